// Which sandboxes exist, and which worker holds each, as apis see it. sandbox-leases.ts is the workers' side.
// The record owns the sandbox. One that no worker holds is "stored", and one whose record is gone is dead.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { STORED_LIMIT_NAMES } from '../contract/quotas.js';
import { type EndReason, endReasonSchema, type Lifetime } from '../contract/sandbox.js';
import { RedisUnavailableError } from './errors.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';
import { type SandboxRecord, sandboxRowSchema, toSandboxRecord } from './sandbox-rows.js';
import { SandboxTokens } from './sandbox-tokens.js';
import { WORKER_STATUS_TTL_MS, type WorkerEndpoint, workerStatusSchema } from './worker-registry.js';

/** This is a sandbox that a worker holds. */
export interface LocatedSandbox extends SandboxRecord {
  worker: string;
  endpoint: WorkerEndpoint;
}

export type FoundSandbox = LocatedSandbox | (SandboxRecord & { worker: undefined });

/** This is the record of a snapshot or of a sandbox, whose files and settings a new sandbox starts with. */
export interface SandboxSource {
  key: string;
  /** If this is given, the record must still point to this tree. */
  tree?: string;
}

export interface Reservation extends Pick<SandboxRecord, 'id' | 'owner' | 'tokens' | 'description'> {
  keyName: string;
  quotas: Pick<ReserveArguments, 'maxSandboxes' | 'maxStored' | 'storedQuotaBytes'>;
  source?: SandboxSource;
  /** The hashes of the caller's idempotency key and of the request's body. */
  idempotency: { key: string; fingerprint: string } | undefined;
}

interface ReserveArguments {
  id: string;
  owner: string;
  keyName: string;
  /** How many sandboxes the owner may have, apart from those that are paused and stored. */
  maxSandboxes: number;
  /** How many of those it may have. */
  maxStored: number;
  storedQuotaBytes: number;
  accessToken: string;
  trafficToken: string;
  spec: string;
  volumes: string[];
  image?: string;
  source?: string;
  sourceTree?: string;
  idempotencyHash?: string;
  fingerprint?: string;
}

export interface RestoreClaim {
  id: string;
  /** This token is unique to one attempt at placing the sandbox. */
  placer: string;
  ttlMs: number;
  /** Only the first call gives these two. */
  epoch?: number;
  maxSandboxes?: number;
}

const scripts = {
  reserve: loadScript<ReserveArguments>('sandboxes/reserve'),
  find: loadScript<{ id: string }>('sandboxes/find'),
  list: loadScript<{ owner: string }>('sandboxes/list'),
  assign: loadScript<{ id: string; worker: string; placer?: string }>('sandboxes/assign'),
  beginRestore: loadScript<RestoreClaim>('sandboxes/begin-restore'),
  changeStored: loadScript<{ id: string; epoch: number; lifetime: string; storedFor?: EndReason }>(
    'sandboxes/change-stored',
  ),
  erase: loadScript<{ id: string; reason?: EndReason }>('sandboxes/erase'),
  takeFromSilentWorker: loadScript<{ id: string; maxSilenceMs: number; workerStatusTtlMs: number }>(
    'sandboxes/take-from-silent-worker',
  ),
  heartbeatAndPrune: loadScript('sandboxes/heartbeat-and-prune'),
};

const text = z.string();
const findReplySchema = z.tuple([sandboxRowSchema, text.nullable()]).nullable();
const reserveOutcomeSchema = z.enum([
  'reserved',
  'repeated',
  'conflict',
  'full',
  'tooManyStored',
  'sourceChanged',
  'revoked',
  ...STORED_LIMIT_NAMES,
]);
export type ReserveOutcome = z.infer<typeof reserveOutcomeSchema>;
const restoreOutcomeSchema = z.enum(['placing', 'full', 'changed']);
const endSchema = z.tuple([text, endReasonSchema]).transform(([owner, reason]) => ({ owner, reason }));

export class SandboxRecords {
  readonly tokens: SandboxTokens;

  constructor(private readonly redis: Redis) {
    this.tokens = new SandboxTokens(redis);
  }

  /** Returns the outcome and an id. For 'repeated' and 'conflict', the id is that of the earlier sandbox. */
  async reserve(reservation: Reservation): Promise<[ReserveOutcome, string]> {
    const reply = await scripts.reserve(this.redis, {
      ...reservation.quotas,
      id: reservation.id,
      owner: reservation.owner,
      keyName: reservation.keyName,
      accessToken: reservation.tokens.access,
      trafficToken: reservation.tokens.traffic,
      spec: JSON.stringify(reservation.description),
      volumes: (reservation.description.volumeMounts ?? []).map(({ id }) => id),
      image: reservation.description.image?.id,
      source: reservation.source?.key,
      sourceTree: reservation.source?.tree,
      idempotencyHash: reservation.idempotency?.key,
      fingerprint: reservation.idempotency?.fingerprint,
    });
    return z.tuple([reserveOutcomeSchema, text]).parse(reply);
  }

  /** Returns 'placing' until a worker has first taken the sandbox, and undefined if it is dead. */
  async find(id: string): Promise<FoundSandbox | 'placing' | undefined> {
    const reply = findReplySchema.parse(await scripts.find(this.redis, { id }));
    if (!reply) return undefined;
    const [row, workerStatusJson] = reply;
    const record = toSandboxRecord(row);
    if (!record) return 'placing';
    const { worker } = record;
    if (worker === undefined) return { ...record, worker };
    const endpoint = workerStatusJson ? workerStatusSchema.parse(JSON.parse(workerStatusJson)).sandboxes : undefined;
    if (!endpoint) {
      throw new RedisUnavailableError("The sandbox's worker has not been heard from since Redis was reached.");
    }
    return { ...record, worker, endpoint };
  }

  /** Returns the owner's sandboxes that a worker holds or has held. */
  async list(owner: string): Promise<SandboxRecord[]> {
    const rows = z.array(sandboxRowSchema).parse(await scripts.list(this.redis, { owner }));
    return rows.flatMap((row) => toSandboxRecord(row) ?? []);
  }

  /**
   * From now on, only this worker may take the sandbox. Returns the new epoch, or undefined if the record is gone or
   * `placer` has lost its claim.
   */
  async assignTo(id: string, worker: string, placer?: string): Promise<number | undefined> {
    const epoch = await scripts.assign(this.redis, { id, worker, placer });
    return typeof epoch === 'number' ? epoch : undefined;
  }

  /** Claims the right to place a stored sandbox, renews it, or with a `ttlMs` of 0 gives it up. */
  async claimRestore(claim: RestoreClaim): Promise<z.infer<typeof restoreOutcomeSchema>> {
    return restoreOutcomeSchema.parse(await scripts.beginRestore(this.redis, claim));
  }

  /** Returns false if the sandbox is no longer stored as it was found. */
  async changeStored({ id, epoch }: SandboxRecord, lifetime: Lifetime, storedFor?: EndReason): Promise<boolean> {
    return (await scripts.changeStored(this.redis, { id, epoch, lifetime: JSON.stringify(lifetime), storedFor })) === 1;
  }

  /** Erases the record, whichever worker holds it. */
  async erase(id: string, reason?: EndReason): Promise<void> {
    await scripts.erase(this.redis, { id, reason });
  }

  /** Returns why the sandbox ended, or undefined if it never existed or ended long ago. */
  async endOf(id: string): Promise<{ owner: string; reason: EndReason } | undefined> {
    const fields = await withStoreErrors(this.redis.hmget(redisKeys.sandboxEnd(id), 'owner', 'reason'));
    return endSchema.safeParse(fields).data;
  }

  /** Returns how long the sandbox's worker has been silent, or undefined if the sandbox now has no worker. */
  async takeFromSilentWorker(id: string, maxSilenceMs: number): Promise<number | undefined> {
    const args = { id, maxSilenceMs, workerStatusTtlMs: WORKER_STATUS_TTL_MS };
    const silenceMs = await scripts.takeFromSilentWorker(this.redis, args);
    return typeof silenceMs === 'number' ? silenceMs : undefined;
  }

  /** Tells whether the deployment has more than one API key. */
  async hasSeveralKeys(): Promise<boolean> {
    return (await withStoreErrors(this.redis.hlen(redisKeys.apiKeys))) > 1;
  }

  /** An api calls this every second. It notes that Redis is answering, and settles a few sandboxes that no worker does. */
  async heartbeatAndPrune(): Promise<void> {
    await scripts.heartbeatAndPrune(this.redis, {});
  }
}
