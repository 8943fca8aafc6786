import type { Approval } from '../../../core/contract/approval.js';
import { call, collectPages, getPage, nullIfNotFound } from '../../calls/call.js';
import { currentSession } from '../../calls/session.js';

export const LARGEST_PAGE = 200;

/** Leaves out those that are gone. An ordinary key has no route for one approval, so its latest are searched. */
export async function findApprovals(ids: readonly string[], signal: AbortSignal): Promise<Approval[]> {
  if (ids.length === 0) return [];
  if (currentSession().isAdmin) {
    const found = ids.map((id) => call<Approval>('GET', `/v1/admin/approvals/${id}`, { signal }).catch(nullIfNotFound));
    return (await Promise.all(found)).filter((approval) => approval !== null);
  }
  const loadMatches = async (cursor: string | undefined): Promise<{ items: Approval[]; nextCursor: string | null }> => {
    const page = await getPage<Approval>('/v1/approvals', 'approvals', {
      query: { cursor, limit: LARGEST_PAGE },
      signal,
    });
    return { ...page, items: page.items.filter(({ id }) => ids.includes(id)) };
  };
  return (await collectPages(loadMatches, { wanted: ids.length })).items;
}
