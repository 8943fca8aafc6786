// How many executions have each status, as one bar or as a list.
import type { VNode } from 'preact';
import type { ExecutionStatus } from '../../core/contract/execution.js';
import { formatCount, sumOf, toLabel } from '../format.js';
import { Link } from '../navigation.js';
import { toneOf } from './badge.js';

export type StatusCounts = Partial<Record<ExecutionStatus, number>>;

/** This is a record so that the compiler asks for each new status. Lists keep its order. */
const IS_OPEN: Record<ExecutionStatus, boolean> = {
  succeeded: false,
  wrong_output: false,
  failed: false,
  timed_out: false,
  out_of_memory: false,
  compile_error: false,
  error: false,
  cancelled: false,
  running: true,
  queued: true,
};
export const STATUSES = Object.keys(IS_OPEN) as ExecutionStatus[];

export function isOpen(status: ExecutionStatus): boolean {
  return IS_OPEN[status];
}

function presentIn(counts: StatusCounts): [ExecutionStatus, number][] {
  return STATUSES.flatMap((status) => (counts[status] ? [[status, counts[status]]] : []));
}

export function StatusBar({ counts }: { counts: StatusCounts }): VNode {
  const present = presentIn(counts);
  const summary = present.map(([status, count]) => `${toLabel(status)}: ${formatCount(count)}`).join(', ');
  return (
    <div class="status-bar" role="img" aria-label={summary} title={summary}>
      {present.map(([status, count]) => (
        <span key={status} class={status === 'queued' ? undefined : toneOf(status)} style={{ flexGrow: count }} />
      ))}
    </div>
  );
}

export function StatusList({
  counts,
  linkOf,
}: {
  counts: StatusCounts;
  linkOf(status: ExecutionStatus): string;
}): VNode {
  const total = sumOf(Object.values(counts));
  return (
    <ul class="status-list">
      {presentIn(counts).map(([status, count]) => (
        <li key={status}>
          <Link to={linkOf(status)}>
            <span class={`legend ${toneOf(status)}`}>{toLabel(status)}</span>
            <strong>{formatCount(count)}</strong>
            <span class="muted">{((100 * count) / total).toFixed(1)}%</span>
          </Link>
        </li>
      ))}
    </ul>
  );
}
