// Calls the api as the signed-in key.
import type { HttpRequest } from '../../client/connection.js';
import { ApiError } from '../../client/errors.js';
import { parseJson, readText } from '../../client/read-body.js';
import { type Query, withQuery } from '../navigation.js';
import { connectionFor, currentSession } from './session.js';

/** A list that is read whole has at most 10,000 items, in pages of 1,000. */
const MAX_PAGES = 10;

export interface CallOptions {
  query?: Query;
  body?: object;
  headers?: Record<string, string>;
  /** An admin names here the key that owns what the call is about. */
  owner?: string | undefined;
  signal?: AbortSignal;
}

export interface ListPage<T> {
  items: T[];
  nextCursor: string | null;
}

type Method = HttpRequest['method'];

export async function callForText(
  method: Method,
  path: string,
  { query = {}, body, headers, owner, signal }: CallOptions = {},
): Promise<{ text: string; headers: Headers }> {
  const response = await connectionFor(owner).open({
    method,
    path: withQuery(path, query),
    body: body && JSON.stringify(body),
    headers,
    signal,
  });
  return { text: await readText(response.chunks), headers: response.headers };
}

/** Makes one attempt. An empty reply gives null. */
export async function call<T = unknown>(method: Method, path: string, options?: CallOptions): Promise<T> {
  return parseJson<T>((await callForText(method, path, options)).text || 'null');
}

/** Reads a page of one of the /v1 lists, whose items are under `field`. */
export async function getPage<T>(path: string, field: string, options: CallOptions): Promise<ListPage<T>> {
  const page = await call<Record<string, T[]> & { nextCursor: string | null }>('GET', path, options);
  return { items: page[field] ?? [], nextCursor: page.nextCursor };
}

/** Reads a page of one of E2B's lists, which have their cursor in a header. */
export async function getE2bPage<T>(path: string, options: CallOptions): Promise<ListPage<T>> {
  const { text, headers } = await callForText('GET', path, options);
  return { items: parseJson<T[]>(text), nextCursor: headers.get('x-next-token') };
}

/** Follows a list's cursors until it has `wanted` items. A filtered page can be short or empty, and still have a next. */
export async function collectPages<T>(
  load: (cursor: string | undefined) => Promise<ListPage<T>>,
  { from, wanted = Infinity }: { from?: string | undefined; wanted?: number } = {},
): Promise<ListPage<T>> {
  let page = await load(from);
  for (let count = 1; count < MAX_PAGES && page.nextCursor && page.items.length < wanted; count++) {
    const next = await load(page.nextCursor);
    page = { items: [...page.items, ...next.items], nextCursor: next.nextCursor };
  }
  return page;
}

/** Returns the path of a list across all keys for an admin, and that of the key's own list for anyone else. */
export function scopedPath(name: string): string {
  return currentSession().isAdmin ? `/v1/admin/${name}` : `/v1/${name}`;
}

export function isNotFound(error: unknown): boolean {
  return error instanceof ApiError && error.status === 404;
}

/** Use this with `catch`, where a missing thing is no failure. */
export function nullIfNotFound(error: unknown): null {
  if (isNotFound(error)) return null;
  throw error;
}
