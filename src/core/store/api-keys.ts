// Checks and lists API keys. key-changes.ts creates and changes them.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { type KeyRecord, parseKeyRecord } from './key-records.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

const MAX_REMEMBERED_KEYS = 10_000;

/** The API key behind a request. Its id, `owner`, owns what it creates, and its name selects its policy. */
export interface Caller {
  owner: string;
  keyName: string;
}

export interface RateLimit {
  requestsPerSecond: number;
  requestBurst: number;
}

/** This stands for a check of a key and its rate that a later call to Redis is to make. */
export interface DeferredKeyCheck extends RateLimit {
  keyHash: string;
}

export interface AdmittedKey extends Caller {
  isAdmin: boolean;
  /** The request must be refused if this is true. */
  hasExpired: boolean;
  /** This is above 0 if the request is over its rate. */
  waitMs: number;
}

const admitScript = loadScript<RateLimit & { hash?: string; owner?: string }>('api-keys/admit');
const admitReplySchema = z.tuple([z.string(), z.number().nullable()]);

export class ApiKeyStore {
  /** An id never changes its name or becomes an admin, so this cache is reloaded only for an id that it lacks. */
  private identitiesById = new Map<string, Pick<KeyRecord, 'name' | 'admin'>>();
  /** This holds the keys that were valid and within their rate when they were last checked. */
  private readonly admittedByHash = new Map<string, Caller>();

  constructor(private readonly redis: Redis) {}

  /**
   * Says whose key has this SHA-256, if any has. Redis decides each time, so a revocation holds at once, and
   * all apis share one count of requests.
   */
  async admit(hash: string, { requestsPerSecond, requestBurst }: RateLimit): Promise<AdmittedKey | undefined> {
    const reply = await admitScript(this.redis, { hash, requestsPerSecond, requestBurst });
    this.admittedByHash.delete(hash);
    if (reply === null) return undefined;
    const [owner, waitMs] = admitReplySchema.parse(reply);
    const identity = await this.identityOf(owner);
    if (!identity) return undefined;
    const caller = { owner, keyName: identity.name };
    if (this.admittedByHash.size >= MAX_REMEMBERED_KEYS) this.admittedByHash.clear();
    if (waitMs === 0) this.admittedByHash.set(hash, caller);
    return { ...caller, isAdmin: identity.admin === true, hasExpired: waitMs === null, waitMs: waitMs ?? 0 };
  }

  /**
   * Returns whose key this was at its last check, without asking Redis. That grants nothing: the request must still pass
   * the returned check, or `admit`, before it leaves anything behind or gets any answer.
   */
  recall(
    keyHash: string,
    { requestsPerSecond, requestBurst }: RateLimit,
  ): (Caller & { check: DeferredKeyCheck }) | undefined {
    const caller = this.admittedByHash.get(keyHash);
    return caller && { ...caller, check: { keyHash, requestsPerSecond, requestBurst } };
  }

  /** Makes the key's next request go through `admit`. */
  forget({ keyHash }: DeferredKeyCheck): void {
    this.admittedByHash.delete(keyHash);
  }

  /** Counts a request that came with a token of the owner's. Returns how long it must wait, which is 0 if it is admitted. */
  async admitOwner(owner: string, { requestsPerSecond, requestBurst }: RateLimit): Promise<number> {
    const [, waitMs] = admitReplySchema.parse(
      await admitScript(this.redis, { owner, requestsPerSecond, requestBurst }),
    );
    return waitMs ?? 0;
  }

  async nameOf(owner: string): Promise<string | undefined> {
    return (await this.identityOf(owner))?.name;
  }

  async find(name: string): Promise<KeyRecord | undefined> {
    const json = await withStoreErrors(this.redis.hget(redisKeys.apiKeys, name));
    return json ? parseKeyRecord(json) : undefined;
  }

  async list(): Promise<KeyRecord[]> {
    const records = await withStoreErrors(this.redis.hvals(redisKeys.apiKeys));
    return records.map(parseKeyRecord).sort((a, b) => a.name.localeCompare(b.name));
  }

  async callers(): Promise<Caller[]> {
    return (await this.list()).map(({ id, name }) => ({ owner: id, keyName: name }));
  }

  private async identityOf(owner: string): Promise<Pick<KeyRecord, 'name' | 'admin'> | undefined> {
    if (!this.identitiesById.has(owner)) {
      const records = await this.list();
      this.identitiesById = new Map(records.map(({ id, name, admin }) => [id, { name, admin }]));
    }
    return this.identitiesById.get(owner);
  }
}
