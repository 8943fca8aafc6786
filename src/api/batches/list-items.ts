import { type ExecutionSummary, summarySchema } from '../../core/contract/execution.js';
import type { ListQuery } from '../../core/store/execution-records.js';
import { hasFilter, matchesFilters } from '../executions/list-query.js';
import type { Services } from '../services.js';
import { batchNotFound, requireBatch } from './batch-watch.js';

/** With a filter, a page looks at this many items, and may so have fewer than were asked for. */
const FILTERED_PAGE_ITEMS = 1000;

/** Returns one page of a batch's executions, from the last index to the first. The cursor is the last one looked at. */
export async function listBatchItems(
  owner: string,
  batchId: string,
  query: ListQuery,
  services: Services,
): Promise<{ executions: ExecutionSummary[]; nextCursor: string | null }> {
  const { limit, cursor } = query;
  const { total } = await requireBatch(owner, batchId, services);
  let remaining = Math.min(total, Number(cursor ?? total));
  const length = Math.min(remaining, hasFilter(query) ? FILTERED_PAGE_ITEMS : limit);
  const indexes = Array.from({ length }, (_, offset) => remaining - 1 - offset);
  const items = await services.batchItems.read(owner, batchId, indexes);
  if (!items) throw batchNotFound();

  const executions: ExecutionSummary[] = [];
  for (const item of items) {
    if (executions.length === limit) break;
    if (matchesFilters(item, query)) executions.push(summarySchema.parse(item));
    remaining--;
  }
  return { executions, nextCursor: remaining > 0 ? String(remaining) : null };
}
