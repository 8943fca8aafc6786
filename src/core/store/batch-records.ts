// What an api does to batches for their callers: create, read, cancel and erase.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { type Batch, batchStatusSchema } from '../contract/batch.js';
import { MB } from '../contract/disk.js';
import { statusSchema } from '../contract/execution.js';
import { idempotencyConflict, Problem } from '../contract/problems.js';
import { STORED_LIMIT_NAMES, type StoredLimitName, storedLimitReached } from '../contract/quotas.js';
import type { Webhook } from '../contract/webhook.js';
import type { Caller } from './api-keys.js';
import type { BatchFile } from './batch-files.js';
import { type EndedExecutions, priorStateSchema, STOCK_OUTCOMES } from './ended-executions.js';
import { RedisUnavailableError } from './errors.js';
import { toIsoTime } from './execution-rows.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { type PageQuery, readPage } from './pages.js';
import { GONE_NAMES, goneMeanwhile } from './planned-execution.js';
import { withStoreErrors } from './redis.js';

export interface NewBatch extends Caller {
  id: string;
  requestId: string;
  trace?: string | undefined;
  total: number;
  files: readonly BatchFile[];
  /** The batch holds these trees of snapshots and of built templates until it ends. */
  trees: readonly string[];
  images: readonly string[];
  metadata: Readonly<Record<string, string>>;
  webhook: Webhook | undefined;
  retentionMs: number;
  idempotencyHash: string | undefined;
  fingerprint: string;
  maxBatches: number;
  storedMb: number;
}

type RoomQuery = Pick<NewBatch, 'owner' | 'idempotencyHash' | 'maxBatches' | 'storedMb'>;

type CreateArguments = Omit<NewBatch, 'metadata' | 'webhook' | 'storedMb'> & {
  metadata: string;
  webhook: string | undefined;
  storedQuotaBytes: number;
};

const scripts = {
  findRoom: loadScript<Omit<RoomQuery, 'storedMb'> & { storedQuotaBytes: number }>('batches/find-room'),
  create: loadScript<CreateArguments>('batches/create'),
  retract: loadScript<{ id: string }>('batches/retract'),
  list: loadScript<PageQuery & { owners: readonly string[] }>('batches/list'),
  cancel: loadScript<{ id: string; owner: string; cancelledOutcome: string; emptyOutput: string }>('batches/cancel'),
  erase: loadScript<{ id: string; owner: string }>('batches/erase'),
};

const refusalSchema = z.enum([...GONE_NAMES, ...STORED_LIMIT_NAMES, 'batches', 'earlierGone']);
const roomSchema = z.union([z.tuple([z.number(), z.enum(STORED_LIMIT_NAMES)]), refusalSchema, z.literal('repeated')]);
const createReplySchema = z.union([
  z.tuple([z.enum(['created', 'repeated', 'conflict']), z.string(), z.string()]),
  refusalSchema,
]);
const rowSchema = z.tuple([z.string(), z.string()]);
const priorStatesSchema = z.array(priorStateSchema).nullable();

/** A method that takes an owner treats another owner's batch as absent. */
export class BatchRecords {
  /** These batches were refused while their create was unanswered. */
  private readonly retractions = new Set<string>();

  constructor(
    private readonly redis: Redis,
    private readonly endedExecutions: EndedExecutions,
  ) {}

  /** Throws a `Problem` if there is no room. Returns undefined if the request will be a repeat, which needs none. */
  async findRoom({
    owner,
    idempotencyHash,
    maxBatches,
    storedMb,
  }: RoomQuery): Promise<{ bytes: number; limit: StoredLimitName } | undefined> {
    const args = { owner, idempotencyHash, maxBatches, storedQuotaBytes: storedMb * MB };
    const reply = roomSchema.parse(await scripts.findRoom(this.redis, args));
    if (reply === 'repeated') return undefined;
    if (typeof reply === 'string') throw toProblem(reply, maxBatches, storedMb);
    return { bytes: reply[0], limit: reply[1] };
  }

  /** Returns the new batch, or the earlier one if its idempotency key has been used for the same request. */
  async create({ metadata, webhook, storedMb, ...fields }: NewBatch): Promise<Batch> {
    const args = {
      ...fields,
      metadata: JSON.stringify(metadata),
      webhook: webhook && JSON.stringify(webhook),
      storedQuotaBytes: storedMb * MB,
    };
    const answer = await scripts.create(this.redis, args).catch((error: unknown) => {
      // A frozen Redis runs the command when it wakes, long after the caller has been refused.
      if (error instanceof RedisUnavailableError && !error.wasAnswered) this.retractions.add(fields.id);
      throw error;
    });
    const reply = createReplySchema.parse(answer);
    if (typeof reply === 'string') throw toProblem(reply, fields.maxBatches, storedMb);
    const [outcome, id, record] = reply;
    if (outcome === 'conflict') throw idempotencyConflict(id);
    return batchFromRecord(id, JSON.parse(record));
  }

  /** Says whether a create that failed may have been stored all the same, so that its files must stay. */
  isInDoubt(id: string): boolean {
    return this.retractions.has(id);
  }

  async retractRefused(): Promise<void> {
    for (const id of this.retractions) {
      await scripts.retract(this.redis, { id });
      this.retractions.delete(id);
    }
  }

  async get(owner: string, id: string): Promise<Batch | undefined> {
    const record = await withStoreErrors(this.redis.hgetall(redisKeys.batch(id)));
    return record.owner === owner ? batchFromRecord(id, record) : undefined;
  }

  /** Returns one page of these owners' batches, newest first. */
  async list(
    owners: readonly string[],
    query: PageQuery,
  ): Promise<{ batches: (Batch & { keyName: string })[]; nextCursor: string | null }> {
    const { rows, nextCursor } = await readPage(rowSchema, query, (page) =>
      scripts.list(this.redis, { owners, ...page }),
    );
    const batches = rows.map(([id, json]) => {
      const record = JSON.parse(json);
      return { ...batchFromRecord(id, record), keyName: record.keyName };
    });
    return { batches, nextCursor };
  }

  /** Returns false if the owner has no such batch. */
  async cancel(owner: string, id: string): Promise<boolean> {
    const { cancelledOutcome, emptyOutput } = STOCK_OUTCOMES;
    const priors = priorStatesSchema.parse(
      await scripts.cancel(this.redis, { id, owner, cancelledOutcome, emptyOutput }),
    );
    const queued = priors?.filter(({ status }) => status === 'queued') ?? [];
    await Promise.all(queued.map((prior) => this.endedExecutions.report(prior, 'cancelled')));
    return priors !== null;
  }

  /** Returns false if the owner has no such batch. */
  async erase(owner: string, id: string): Promise<boolean> {
    const priors = priorStatesSchema.parse(await scripts.erase(this.redis, { id, owner }));
    await Promise.all(priors?.map((prior) => this.endedExecutions.reportErased(prior)) ?? []);
    return priors !== null;
  }
}

export function batchFromRecord(id: string, record: Partial<Record<string, string>>): Batch {
  const countOf = (name: string): number => Number(record[name] ?? 0);
  const queued = countOf('total') - countOf('fed') + countOf('queued');
  const open: Batch['counts'] = { queued, running: countOf('total') - queued - countOf('ended') };
  const counts = statusSchema.options.map((status) => [status, open[status] ?? countOf(`count:${status}`)]);
  return {
    id,
    status: batchStatusSchema.parse(record.status),
    total: countOf('total'),
    counts: Object.fromEntries(counts.filter(([, count]) => count !== 0)),
    metadata: JSON.parse(record.metadata ?? ''),
    createdAt: toIsoTime(record.createdAt) ?? '',
    finishedAt: toIsoTime(record.finishedAt),
    expiresAt: toIsoTime(record.expiresAt),
  };
}

function toProblem(refusal: z.infer<typeof refusalSchema>, maxBatches: number, storedMb: number): Problem {
  switch (refusal) {
    case 'batches':
      return new Problem(
        'queue_full',
        `This key may have ${maxBatches} batches running (quotas.eachKey.batches). Try again when one has ended.`,
      );
    case 'earlierGone':
      return new Problem(
        'not_ready',
        'The batch with this Idempotency-Key was erased while this request arrived. Send it again.',
      );
    case 'revoked':
    case 'snapshotGone':
    case 'templateGone':
      return goneMeanwhile(refusal);
    default:
      return storedLimitReached(refusal, storedMb);
  }
}
