// What an api does to executions for their callers: create, cancel and erase.
import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { maxRunningOf, type Policy } from '../config/policy.js';
import { NO_ROOM_FOR_APPROVAL } from '../contract/approval.js';
import { MB } from '../contract/disk.js';
import type { Execution } from '../contract/execution.js';
import { Problem } from '../contract/problems.js';
import {
  QUEUE_QUOTA_NAMES,
  type Quotas,
  queueFull,
  rateLimited,
  STORED_LIMIT_NAMES,
  storedLimitReached,
} from '../contract/quotas.js';
import type { ExecutionRequest } from '../contract/request.js';
import type { Webhook } from '../contract/webhook.js';
import type { ObjectStore } from '../storage/object-store.js';
import type { Caller, DeferredKeyCheck } from './api-keys.js';
import type { NewApproval } from './approvals.js';
import { type EndedExecutions, priorStateSchema, STOCK_OUTCOMES } from './ended-executions.js';
import { RedisUnavailableError } from './errors.js';
import { queuedExecution } from './execution-rows.js';
import { RECORD_VERSION } from './keyspace.js';
import { loadScript } from './lua-script.js';
import {
  GONE_NAMES,
  goneMeanwhile,
  type PlannedExecution,
  queueOf,
  type StoredInput,
  storeInput,
} from './planned-execution.js';

/**
 * Only calls that were under way when Redis fell silent need a retraction, and there are no more of those than
 * the api has HTTP connections.
 */
const MAX_RETRACTIONS = 100_000;

export interface Submission extends Caller, PlannedExecution {
  /** The parts of the API key's policy that apply to queueing. */
  policy: Pick<Policy, 'concurrency' | 'running' | 'runtime'>;
  /** If this is set, the key has not been checked yet. A request that is refused is not counted against its rate. */
  keyCheck?: DeferredKeyCheck;
  requestId: string;
  trace?: string | undefined;
  /** If the caller waits for the result, this is the id of its api's `PubSub`. */
  waitingApi?: string;
  request: ExecutionRequest;
  webhook?: Webhook | undefined;
  /** If this is set, the execution gets no job until a person has approved it. */
  approval?: NewApproval | undefined;
  retentionMs: number;
  quotas: Quotas;
  /** The API key's quota of stored results. */
  storedMb: number;
  /** How much all keys together can store, or Infinity if storage has no fixed size. */
  capacityBytes: number;
  /** The hashes of the caller's idempotency key and of the request's body. */
  idempotency?: { key: string; fingerprint: string };
}

export type SubmitResult =
  { outcome: 'created'; id: string; execution: Execution } | { outcome: 'repeated' | 'conflict'; id: string };

interface CreateArguments extends Caller, StoredInput, Partial<DeferredKeyCheck> {
  id: string;
  recordVersion: number;
  requestId: string;
  trace?: string;
  waitingApi?: string;
  queue: string;
  addsJob: boolean;
  spec: string;
  language: string | null;
  compiles: boolean;
  checker?: string;
  tree?: string;
  image?: string;
  queueTimeoutMs: number;
  retentionMs: number;
  idempotencyHash?: string;
  fingerprint?: string;
  concurrency?: number;
  maxRunning?: number;
  webhook?: string;
  keepRequest?: boolean;
  approval?: string;
  maxOwnerQueued: number;
  maxOwnerBytes: number;
  maxTotalQueued: number;
  maxTotalBytes: number;
  storedQuotaBytes: number;
  capacityBytes?: number;
}

const scripts = {
  create: loadScript<CreateArguments>('executions/create'),
  addJob: loadScript<{ id: string }>('executions/add-job'),
  retract: loadScript<{ id: string; inputFile?: string }>('executions/retract'),
  cancel: loadScript<{ id: string; owner: string; cancelledOutcome: string; emptyOutput: string }>('executions/cancel'),
  erase: loadScript<{ id: string; owner: string }>('executions/erase'),
};

const refusalSchema = z.enum([...QUEUE_QUOTA_NAMES, ...STORED_LIMIT_NAMES, ...GONE_NAMES, 'concurrency', 'approvals']);
const createReplySchema = z.union([
  z.tuple([z.enum(['created', 'repeated', 'conflict']), z.string(), z.number()]),
  z.tuple([z.literal('rateLimited'), z.number()]),
  refusalSchema,
]);
type CreateReply = z.infer<typeof createReplySchema>;

export class Submissions {
  /** The executions that were refused while their create was unanswered, each with the key of its input file. */
  private readonly retractions = new Map<string, string | undefined>();

  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
    private readonly endedExecutions: EndedExecutions,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** An execution is accepted as soon as its record exists. One that is refused leaves nothing behind. */
  async submit(submission: Submission): Promise<SubmitResult> {
    const newId = `ex_${randomBytes(12).toString('hex')}`;
    const queue = queueOf(submission, submission.policy.runtime);
    const input = await storeInput(this.objects, newId, JSON.stringify(submission.request));
    const reply = await this.createRecord(newId, queue, input, submission);
    if (typeof reply === 'string') throw toProblem(reply, submission, input.inputBytes);
    if (reply[0] === 'rateLimited') throw rateLimited(submission.quotas.eachKey, reply[1]);
    const [outcome, id, createdAt] = reply;
    // If adding the job fails, `Maintenance.addMissingJobs` adds it later. A repeated request adds it too, in case the
    // first request broke off before this step.
    if (outcome !== 'conflict' && hasOutsideEffects(submission))
      await scripts.addJob(this.redis, { id }).catch(this.onError);
    if (outcome !== 'created') return { outcome, id };
    const execution = { ...queuedExecution(id, submission.spec, createdAt), approvalId: submission.approval?.id };
    return { outcome, id, execution };
  }

  /**
   * A queued execution ends at once, and a running one when its worker has stopped it.
   * Returns false if the owner has no such execution.
   */
  async cancel(owner: string, id: string): Promise<boolean> {
    const { cancelledOutcome, emptyOutput } = STOCK_OUTCOMES;
    const reply = await scripts.cancel(this.redis, { id, owner, cancelledOutcome, emptyOutput });
    const prior = priorStateSchema.nullable().parse(reply);
    if (prior?.status === 'queued') await this.endedExecutions.report(prior, 'cancelled');
    return prior !== null;
  }

  /** Returns false if the owner has no such execution. */
  async erase(owner: string, id: string): Promise<boolean> {
    const prior = priorStateSchema.nullable().parse(await scripts.erase(this.redis, { id, owner }));
    if (prior) await this.endedExecutions.reportErased(prior);
    return prior !== null;
  }

  /** Removes the records of requests that the api refused, but that Redis may have stored all the same. */
  async retractRefused(): Promise<void> {
    for (const [id, inputFile] of this.retractions) {
      await scripts.retract(this.redis, { id, inputFile });
      this.retractions.delete(id);
    }
  }

  private async createRecord(
    id: string,
    queue: string,
    input: StoredInput,
    submission: Submission,
  ): Promise<CreateReply> {
    let mayBeRecorded = false;
    try {
      const args = toCreateArguments(id, queue, input, submission);
      const reply = createReplySchema.parse(await scripts.create(this.redis, args));
      mayBeRecorded = Array.isArray(reply) && reply[0] === 'created';
      return reply;
    } catch (error) {
      // A frozen Redis runs the command when it wakes, long after the caller has been refused.
      mayBeRecorded = error instanceof RedisUnavailableError && !error.wasAnswered;
      if (mayBeRecorded && this.retractions.size < MAX_RETRACTIONS) this.retractions.set(id, input.inputFile);
      throw error;
    } finally {
      if (!mayBeRecorded && input.inputFile) await this.objects.delete(input.inputFile).catch(this.onError);
    }
  }
}

/**
 * If the reply to a create is lost, the caller is refused, though the record exists until it is retracted. A program that
 * can reach other hosts must not run meanwhile, so it gets its job only after that reply. Any other saves the second call.
 */
function hasOutsideEffects({ request }: Submission): boolean {
  return Boolean(request.network?.allow?.length);
}

function toCreateArguments(id: string, queue: string, input: StoredInput, submission: Submission): CreateArguments {
  const { spec, quotas, idempotency, capacityBytes } = submission;
  return {
    id,
    recordVersion: RECORD_VERSION,
    owner: submission.owner,
    keyName: submission.keyName,
    ...submission.keyCheck,
    requestId: submission.requestId,
    trace: submission.trace,
    waitingApi: submission.waitingApi,
    queue,
    addsJob: !hasOutsideEffects(submission),
    spec: JSON.stringify(spec),
    language: spec.language,
    compiles: submission.compiles,
    checker: submission.checker && JSON.stringify(submission.checker),
    tree: submission.tree,
    image: submission.image,
    ...input,
    queueTimeoutMs: submission.queueTimeoutMs,
    retentionMs: submission.retentionMs,
    idempotencyHash: idempotency?.key,
    fingerprint: idempotency?.fingerprint,
    concurrency: submission.policy.concurrency,
    maxRunning: maxRunningOf(submission.policy),
    webhook: submission.webhook && JSON.stringify(submission.webhook),
    keepRequest: submission.keepRequest,
    approval: submission.approval && JSON.stringify(submission.approval),
    maxOwnerQueued: quotas.eachKey.queuedExecutions,
    maxOwnerBytes: quotas.eachKey.queuedBytes,
    maxTotalQueued: quotas.all.queuedExecutions,
    maxTotalBytes: quotas.all.queuedBytes,
    storedQuotaBytes: submission.storedMb * MB,
    capacityBytes: Number.isFinite(capacityBytes) ? capacityBytes : undefined,
  };
}

function toProblem(refusal: z.infer<typeof refusalSchema>, submission: Submission, inputBytes: number): Problem {
  switch (refusal) {
    case 'revoked':
    case 'snapshotGone':
    case 'templateGone':
      return goneMeanwhile(refusal);
    case 'concurrency':
      return new Problem(
        'concurrency_limit',
        `This key may have ${submission.policy.concurrency} executions queued or running. Try again when one has ended.`,
        1,
      );
    case 'approvals':
      return new Problem('queue_full', NO_ROOM_FOR_APPROVAL);
    case 'storedQuota':
    case 'diskShare':
    case 'redisShare':
      return storedLimitReached(refusal, submission.storedMb);
    default:
      return queueFull(refusal, submission.quotas, inputBytes + Buffer.byteLength(JSON.stringify(submission.spec)));
  }
}
