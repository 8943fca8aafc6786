// When an api ends an execution, no worker counts it in the metrics or removes its job, so the api does both here.
import { z } from 'zod';
import { type EndStatus, hasEnded, type ServiceErrorCode, statusSchema } from '../contract/execution.js';
import { type ExecutionResult, emptyResult, serviceErrorResult } from '../contract/results.js';
import type { JobQueues } from './queues.js';

export const WORKER_LOST_RESULT: ExecutionResult = serviceErrorResult(
  'worker_lost',
  'Its worker stopped answering, and no other could finish it.',
);
const QUEUE_TIMEOUT_RESULT = serviceErrorResult(
  'queue_timeout',
  'No worker took it within queueTimeoutMs. They are all busy or not ready: /readyz says which.',
);
const PARKED_TIMEOUT_RESULT = serviceErrorResult(
  'queue_timeout',
  "It did not start within queueTimeoutMs, because its key's results had reached their quota of stored bytes. " +
    'Erase results that you have fetched, or ask for a shorter retentionMs.',
);
const HELD_TIMEOUT_RESULT = serviceErrorResult(
  'queue_timeout',
  'It did not start within queueTimeoutMs, because its key had as many executions running as its policy allows.',
);

/** The JSON that the Lua scripts store when they end an execution for which no worker has given a result. */
export const STOCK_OUTCOMES = {
  queueTimeoutOutcome: JSON.stringify(QUEUE_TIMEOUT_RESULT.outcome),
  parkedOutcome: JSON.stringify(PARKED_TIMEOUT_RESULT.outcome),
  heldOutcome: JSON.stringify(HELD_TIMEOUT_RESULT.outcome),
  workerLostOutcome: JSON.stringify(WORKER_LOST_RESULT.outcome),
  cancelledOutcome: JSON.stringify(emptyResult('cancelled').outcome),
  emptyOutput: JSON.stringify(emptyResult('cancelled').output),
};

const spanFactsSchema = z
  .tuple([z.string(), z.number(), z.number()])
  .transform(([stored, elapsedMs, isBatchItem]) => ({ stored, elapsedMs, isBatchItem: isBatchItem === 1 }));

/** An execution as it was before a script changed it, from `priorState` in lua/includes/record.lua. */
export const priorStateSchema = z
  .tuple([z.string(), statusSchema, z.string(), z.string().nullable(), spanFactsSchema.nullable()])
  .transform(([id, status, queue, language, trace]) => ({ id, status, queue, language, trace }));
export type PriorState = z.infer<typeof priorStateSchema>;

export type OnEnd = (prior: PriorState, status: EndStatus, fault?: ServiceErrorCode) => void;

export class EndedExecutions {
  constructor(
    private readonly queues: JobQueues,
    private readonly onEnd: OnEnd,
  ) {}

  report(prior: PriorState, status: EndStatus, fault?: ServiceErrorCode): Promise<void> {
    this.onEnd(prior, status, fault);
    return this.queues.remove(prior.queue, prior.id);
  }

  /** An execution that is erased before it has ended counts as cancelled. */
  async reportErased(prior: PriorState): Promise<void> {
    if (!hasEnded(prior.status)) await this.report(prior, 'cancelled');
  }
}
