// When a worker's grace period at shutdown runs out, it stops its programs and hands their executions back to the
// queue, for another worker to run from the start.
import type { ExecutionResult } from '../../core/contract/results.js';
import type { ActiveAttempt } from './active-attempt.js';
import { LOST_WITH_EGRESS_RESULT } from './early-result.js';

/** Returns false if the execution must end here, because it has reached other hosts or its caller has cancelled it. */
export async function tryHandBack(active: ActiveAttempt): Promise<boolean> {
  if (hasReachedOtherHosts(active)) return false;
  const wasHandedBack = await active.job.context.attempts.release(active.attempt);
  if (wasHandedBack) active.trace.noteNotStored('handed_back');
  return wasHandedBack;
}

/**
 * Returns the result to store for a stopped program that was not handed back. It is 'cancelled' only if the caller
 * asked.
 */
export function resultIfNotHandedBack(active: ActiveAttempt, cancelled: ExecutionResult): ExecutionResult {
  return hasReachedOtherHosts(active) && !active.publisher.wasCancelled ? LOST_WITH_EGRESS_RESULT : cancelled;
}

function hasReachedOtherHosts({ gateways }: ActiveAttempt): boolean {
  return gateways.some(({ connections }) => connections.hasDialled);
}
