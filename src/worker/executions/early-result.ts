// Decides whether an attempt ends before its program runs: it was cancelled, it has no image, or a rerun would not be safe.
import type { ExecutionRequest } from '../../core/contract/request.js';
import { type ExecutionResult, emptyResult, serviceErrorResult } from '../../core/contract/results.js';
import type { Attempt } from '../../core/store/attempts.js';
import { WORKER_LOST_RESULT } from '../../core/store/ended-executions.js';
import type { ActiveAttempt } from './active-attempt.js';

/** A run with no network has no outside effects, so it is safe to run again after its worker was lost. */
const MAX_RERUNS = 1;

export const LOST_WITH_EGRESS_RESULT = serviceErrorResult(
  'worker_lost',
  'Its worker stopped. It could reach other hosts, so it was not run again: check what it did before you retry.',
);

/** Returns undefined if the program should run. An attempt that may not rerun it is marked as uncounted. */
export function resultWithoutRunning(active: ActiveAttempt, request: ExecutionRequest): ExecutionResult | undefined {
  const lostResult = resultIfNoRerun(active.attempt, request);
  active.isUncounted = lostResult !== undefined;
  if (lostResult && !active.attempt.cancelRequested) return lostResult;
  if (active.publisher.cancel.aborted) return emptyResult('cancelled');
  const { refusal } = active.job.target;
  return refusal ? serviceErrorResult('worker_refused', refusal) : undefined;
}

function resultIfNoRerun(attempt: Attempt, request: ExecutionRequest): ExecutionResult | undefined {
  if (attempt.lost === 0) return undefined;
  if (request.network?.allow?.length) return LOST_WITH_EGRESS_RESULT;
  return attempt.lost > MAX_RERUNS ? WORKER_LOST_RESULT : undefined;
}
