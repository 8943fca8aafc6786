import { type ExecutionResult, withoutOutput } from '../../core/contract/results.js';
import type { NumberedEvent } from '../../core/store/attempts.js';
import { RedisFullError, RedisUnavailableError } from '../../core/store/errors.js';
import type { ActiveAttempt } from './active-attempt.js';
import { recordEnd } from './execution-metrics.js';
import { reportFault } from './faults.js';
import { resultIfNotHandedBack, tryHandBack } from './hand-back.js';
import { saveResult } from './save-result.js';

/** An execution that was handed back is queued again, for another worker to run. */
export type AttemptEnding = 'ended' | 'handed back';

/** Stores the result, unless the worker's shutdown cut the attempt short and another worker can run it again. */
export async function storeOrHandBack(active: ActiveAttempt, produced: ExecutionResult): Promise<AttemptEnding> {
  const { job, publisher } = active;
  const { abandon } = job.context;
  publisher.endOutput();

  let result = produced;
  if (abandon.aborted && result.status === 'cancelled') {
    if (await tryHandBack(active)) return 'handed back';
    result = resultIfNotHandedBack(active, result);
  }

  try {
    await storeResult(active, result, publisher.eventLog.events);
  } catch (error) {
    if (error instanceof RedisUnavailableError || error instanceof RedisFullError) throw error;
    if (abandon.aborted && (await tryHandBack(active))) return 'handed back';
    // The output could not be stored. A cancelled run must not become an error that invites a retry.
    const fault = reportFault(job, error);
    await storeResult(active, result.status === 'cancelled' ? withoutOutput(result) : fault, []);
  }
  return 'ended';
}

async function storeResult(
  active: ActiveAttempt,
  result: ExecutionResult,
  events: readonly NumberedEvent[],
): Promise<void> {
  const { job, attempt, publisher, trace } = active;
  const options = {
    attempts: job.context.attempts,
    attempt,
    events,
    neverRan: result.status === 'error' && !job.containers.programHasRun && attempt.number === 1,
    uncounted: active.isUncounted,
    cancel: publisher.cancel,
    abandon: job.context.abandon,
    log: job.log,
  };
  const wasSaved = !publisher.isSuperseded && (await trace.step('store result', () => saveResult(result, options)));
  if (wasSaved) {
    recordEnd(job, attempt, result);
    trace.noteStored(result);
  } else {
    job.log.info('the execution was erased, or ended elsewhere');
    trace.noteNotStored('superseded');
  }
}
