// Turns a failure of the service, as opposed to one of the program, into a result that the caller can read.
import { BUILT_TEMPLATES } from '../../core/config/template.js';
import { Problem } from '../../core/contract/problems.js';
import { type ExecutionResult, emptyResult, serviceErrorResult } from '../../core/contract/results.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { ObjectNotFoundError, StorageUnavailableError } from '../../core/storage/storage.js';
import { OperatorError } from '../../core/system/errors.js';
import { EngineError } from '../engines/engine.js';
import { GuestLostError, GuestSyscallError } from '../guest-client/connection.js';
import type { ActiveAttempt } from './active-attempt.js';
import { CheckerError } from './checker.js';
import type { Job } from './job.js';

export async function withFaultsAsResults(
  { job, publisher }: ActiveAttempt,
  produceResult: () => Promise<ExecutionResult>,
): Promise<ExecutionResult> {
  try {
    return await produceResult();
  } catch (error) {
    const wasWaitingForInput = error instanceof StorageUnavailableError || error instanceof ObjectNotFoundError;
    const wasInterrupted = error === publisher.cancel.reason;
    if ((wasWaitingForInput || wasInterrupted) && publisher.cancel.aborted) return emptyResult('cancelled');
    if (error instanceof CheckerError) return serviceErrorResult('checker_failed', error.message);
    return reportFault(job, error);
  }
}

/**
 * Returns the result that stands for the error. It also logs a fault of ours, and tells the worker if its engine
 * failed.
 */
export function reportFault(job: Job, error: unknown): ExecutionResult {
  if (error instanceof Problem || error instanceof OperatorError) {
    return serviceErrorResult(
      'worker_refused',
      `The worker's host, settings or version do not allow it. ${error.message}`,
    );
  }
  job.log.error({ err: error }, 'an execution failed through a fault of ours');
  if (error instanceof SandboxError) return serviceErrorResult('storage_failed', error.message);
  if (error instanceof ObjectNotFoundError) {
    return serviceErrorResult('storage_failed', 'Its request is missing from storage.');
  }
  if (error instanceof StorageUnavailableError) {
    const step = job.containers.programHasRun ? 'It ran, and its result could not be stored' : 'It could not be read';
    return serviceErrorResult('storage_failed', `${step}. ${error.message}`);
  }
  // A caller made a built image, so its failure says nothing of the engine, and must not stop other keys' work.
  if (error instanceof EngineError && job.template !== BUILT_TEMPLATES) job.context.onEngineFailure(error.message);
  if (error instanceof EngineError || error instanceof GuestLostError || error instanceof GuestSyscallError) {
    return serviceErrorResult('engine_failed', error.message);
  }
  return serviceErrorResult('internal_error', "The worker failed. Its log has the cause, under this execution's id.");
}
