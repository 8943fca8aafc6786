// Loads the page of a list that the URL's cursor names.
import { queryValue } from '../navigation.js';
import { collectPages, type ListPage } from './call.js';
import { type Resource, useResource } from './use-resource.js';

export const PAGE_SIZE = 50;
const REFRESH_MS = 3000;

export type PageLoader<T> = (cursor: string | undefined, signal: AbortSignal) => Promise<ListPage<T>>;

/** Only a first page is refreshed, and only if one call gave it. A search that took more is too costly to repeat. */
export function useList<T>(inputs: readonly unknown[], load: PageLoader<T>, isLive = true): Resource<ListPage<T>> {
  const from = queryValue('cursor');
  const loadPage = async (signal: AbortSignal): Promise<ListPage<T> & { calls: number }> => {
    let calls = 0;
    const countAndLoad = (cursor: string | undefined): Promise<ListPage<T>> => {
      calls++;
      return load(cursor, signal);
    };
    const page = await collectPages(countAndLoad, { from, wanted: PAGE_SIZE });
    return { ...page, calls };
  };
  return useResource([from, isLive, ...inputs], loadPage, {
    refreshMs: isLive && !from ? ({ calls }) => (calls === 1 ? REFRESH_MS : undefined) : undefined,
    holdsStill: true,
  });
}
