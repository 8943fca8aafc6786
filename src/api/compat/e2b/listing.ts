// Filters and paginates a key's sandboxes. This is done in memory, since a quota bounds how many there are.
import type { ListQuery } from '../../../core/contract/e2b/control-requests.js';
import { type SandboxRecord, sortKeyOf } from '../../../core/store/sandbox-rows.js';

/**
 * The SDKs encode each name and value once more than a query string needs. Text that does not decode is kept as it is.
 */
function decodeAgain(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function matchesFilters({ description, lifetime }: SandboxRecord, query: ListQuery): boolean {
  const metadataPairs = [...new URLSearchParams(query.metadata)];
  const earliestStart = query.startedAfter ? Date.parse(query.startedAfter) : 0;
  return (
    (query.state === undefined || query.state.includes(lifetime.state)) &&
    (query.template === undefined || [description.template, description.snapshot].includes(query.template)) &&
    lifetime.startedAt >= earliestStart &&
    metadataPairs.every(([name, value]) => description.metadata[decodeAgain(name)] === decodeAgain(value))
  );
}

export function filterAndPaginate(
  sandboxes: readonly SandboxRecord[],
  query: ListQuery,
): { page: SandboxRecord[]; nextToken: string | undefined } {
  const { order, limit, nextToken } = query;
  const comesAfter = (key: string, other: string): boolean => (order === 'asc' ? key > other : key < other);
  const remaining = sandboxes
    .filter((sandbox) => matchesFilters(sandbox, query))
    .filter((sandbox) => !nextToken || comesAfter(sortKeyOf(sandbox), nextToken))
    .sort((a, b) => (comesAfter(sortKeyOf(a), sortKeyOf(b)) ? 1 : -1));
  const lastOnPage = remaining.length > limit ? remaining[limit - 1] : undefined;
  return { page: remaining.slice(0, limit), nextToken: lastOnPage ? sortKeyOf(lastOnPage) : undefined };
}
