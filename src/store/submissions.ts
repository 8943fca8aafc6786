// What an api does to executions: create, cancel, erase, and end those that are overdue.

import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import {
  type EndStatus,
  type Execution,
  type FaultCode,
  type Header,
  type Result,
  statusSchema,
} from '../contract/execution.js';
import { Problem } from '../contract/problems.js';
import { QUEUE_QUOTA_NAMES, type QueueQuotas, queueFull } from '../contract/quotas.js';
import type { ExecutionRequest } from '../contract/request.js';
import { emptyResult, faultResult } from '../contract/results.js';
import { SCRIPTS } from './execution-scripts.js';
import type { Caller } from './keys.js';
import { type Queues, queueFor } from './queues.js';
import { queuedExecution } from './records.js';
import { defineScript, type Script } from './redis.js';

export interface Submission extends Caller {
  /** From the key's policy. */
  policy: { concurrency: number | undefined; runtime: string | undefined };
  requestId: string;
  header: Header;
  request: ExecutionRequest;
  queueTimeoutMs: number;
  retentionMs: number;
  quotas: Record<'eachKey' | 'all', QueueQuotas>;
  /** Hashes of the caller's key and of the body. */
  idempotency?: { key: string; fingerprint: string };
}

export type Accepted =
  { outcome: 'created'; id: string; execution: Execution } | { outcome: 'repeated' | 'conflict'; id: string };

/** Told of each execution that ends here, where no worker will count it. */
export type OnEnd = (id: string, header: Header, status: EndStatus, fault?: FaultCode) => void;

/** Kept free from acceptance to the end, so that at least an abridged result can always be stored. */
const RESERVE_BYTES = { execution: 4096, eachCase: 400 };

const createdSchema = z.union([
  z.tuple([z.enum(['created', 'repeated', 'conflict']), z.string(), z.number(), z.number()]),
  z.enum([...QUEUE_QUOTA_NAMES, 'concurrency']),
]);
const beforeSchema = z.tuple([statusSchema, z.string(), z.string()]).nullable();
const sweptSchema = z.array(
  z.tuple([z.string(), z.enum(['queue_timeout', 'worker_lost', 'cancelled']), z.string(), z.string()]),
);

export const WORKER_LOST: Result = faultResult(
  'worker_lost',
  'Its worker stopped answering, and no other could finish it.',
);
const QUEUE_TIMEOUT = faultResult(
  'queue_timeout',
  'No worker took it within queueTimeoutMs. They are all busy or not ready: /readyz says which.',
);
const CANCELLED = emptyResult('cancelled');

export class Submissions {
  private readonly scripts: Record<'create' | 'cancel' | 'erase' | 'sweep', Script>;

  constructor(
    redis: Redis,
    private readonly queues: Queues,
    private readonly onEnd: OnEnd,
  ) {
    this.scripts = {
      create: defineScript(redis, 'createExecution', SCRIPTS.create),
      cancel: defineScript(redis, 'cancelExecution', SCRIPTS.cancel),
      erase: defineScript(redis, 'eraseExecution', SCRIPTS.erase),
      sweep: defineScript(redis, 'sweepExecutions', SCRIPTS.sweep),
    };
  }

  async submit(submission: Submission): Promise<Accepted> {
    const { owner, keyName, policy, requestId, header, request, queueTimeoutMs, retentionMs, quotas, idempotency } =
      submission;
    const queue = queueFor({ template: header.template, runtime: policy.runtime });
    const [headerJson, input] = [JSON.stringify(header), JSON.stringify(request)];
    const created = createdSchema.parse(
      await this.scripts.create(
        ...[`ex_${randomBytes(12).toString('hex')}`, owner, queue, headerJson, input, queueTimeoutMs, retentionMs],
        ...[requestId, idempotency?.key ?? '', idempotency?.fingerprint ?? ''],
        RESERVE_BYTES.execution + RESERVE_BYTES.eachCase * (request.cases?.length ?? 0),
        ...[keyName, policy.concurrency ?? ''],
        ...[quotas.eachKey, quotas.all].flatMap(({ queuedExecutions, queuedBytes }) => [queuedExecutions, queuedBytes]),
      ),
    );
    if (created === 'concurrency') {
      const detail = `This key may have ${policy.concurrency} executions queued or running. Try again when one has ended.`;
      throw new Problem('concurrency_limit', detail, 1);
    }
    if (typeof created === 'string') throw queueFull(created, quotas, Buffer.byteLength(headerJson + input));
    const [outcome, id, priority, createdAt] = created;
    if (outcome === 'conflict') return { outcome, id };
    try {
      // Also for a repeat, in case the first try broke off between the record and the job.
      await this.queues.add(queue, id, priority);
    } catch (error) {
      // The caller is about to hear that it wasn't accepted. If this fails too, the queue timeout ends it.
      if (outcome === 'created') await this.scripts.erase(id, owner).catch(() => {});
      throw error;
    }
    return outcome === 'created' ? { outcome, id, execution: queuedExecution(id, header, createdAt) } : { outcome, id };
  }

  /** A queued one ends here, and a running one when its worker has stopped it. False if there is no such execution. */
  async cancel(owner: string, id: string): Promise<boolean> {
    const before = beforeSchema.parse(
      await this.scripts.cancel(id, owner, JSON.stringify(CANCELLED.outcome), JSON.stringify(CANCELLED.output)),
    );
    if (before?.[0] === 'queued') await this.ended(id, before[1], before[2], 'cancelled');
    return before !== null;
  }

  async erase(owner: string, id: string): Promise<boolean> {
    const before = beforeSchema.parse(await this.scripts.erase(id, owner));
    if (before?.[0] === 'queued' || before?.[0] === 'running') await this.ended(id, before[1], before[2], 'cancelled');
    return before !== null;
  }

  /** Just after an outage, workers that are well look silent too. Then `mayLoseWorkers` must be false. */
  async sweep(mayLoseWorkers: boolean): Promise<void> {
    const parts = [QUEUE_TIMEOUT.outcome, WORKER_LOST.outcome, CANCELLED.outcome, CANCELLED.output].map((part) =>
      JSON.stringify(part),
    );
    for (const [id, why, queue, header] of sweptSchema.parse(
      await this.scripts.sweep(Number(mayLoseWorkers), ...parts),
    )) {
      await (why === 'cancelled' ? this.ended(id, queue, header, why) : this.ended(id, queue, header, 'error', why));
    }
  }

  private ended(id: string, queue: string, header: string, status: EndStatus, fault?: FaultCode): Promise<void> {
    this.onEnd(id, JSON.parse(header), status, fault);
    return this.queues.withdraw(queue, id);
  }
}
