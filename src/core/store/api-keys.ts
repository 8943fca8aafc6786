// API keys. Only a SHA-256 of each is stored: a generated key has 160 random bits, so it needs no slow hash.
import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { OperatorError } from '../system/errors.js';
import { sha256 } from '../system/sha256.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

/** The key from FUMEHOOD_API_KEY has this as both its name and its id. */
const DEFAULT_KEY_NAME = 'default';
const MAX_REMEMBERED_KEYS = 10_000;
const KEY_NAME_PATTERN = /^[a-zA-Z0-9][\w.-]{0,63}$/;

const keyRecordSchema = z.object({
  v: z.literal(1),
  /** The id owns what the key creates. A new key with an old name gets a new id, and sees nothing of the old key's. */
  id: z.string(),
  name: z.string(),
  hash: z.string(),
  createdAt: z.string(),
});
export type KeyRecord = z.infer<typeof keyRecordSchema>;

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

const scripts = {
  put: loadScript<{ id: string; name: string; hash: string; record: string; mayReplace: boolean }>('api-keys/put'),
  revoke: loadScript<{ name: string }>('api-keys/revoke'),
  admit: loadScript<RateLimit & { hash?: string; owner?: string }>('api-keys/admit'),
};

const admitReplySchema = z.tuple([z.string(), z.number()]).nullable();
const putResultSchema = z.enum(['stored', 'revoked', 'taken']);
type PutResult = z.infer<typeof putResultSchema>;

/** A key has the form of an E2B key, because older E2B clients check for that form. */
export function generateKey(): string {
  return `e2b_${randomBytes(20).toString('hex')}`;
}

export class ApiKeyStore {
  /** An id never changes its name, so this cache is reloaded only for an id that it lacks. */
  private namesById = new Map<string, string>();
  /** This holds the keys that were valid and within their rate when they were last checked. */
  private readonly admittedByHash = new Map<string, Caller>();

  constructor(private readonly redis: Redis) {}

  /**
   * Returns whose key this is, and how long to wait if the request is over its rate, or undefined if it is not valid.
   * Redis decides each time, so a revocation holds at once, and all apis share one count.
   */
  async admit(key: string, rate: RateLimit): Promise<(Caller & { waitMs: number }) | undefined> {
    const hash = sha256(key);
    const { requestsPerSecond, requestBurst } = rate;
    const admitted = admitReplySchema.parse(await scripts.admit(this.redis, { hash, requestsPerSecond, requestBurst }));
    this.admittedByHash.delete(hash);
    if (!admitted) return undefined;
    const [owner, waitMs] = admitted;
    const keyName = await this.nameOf(owner);
    if (keyName === undefined) return undefined;
    if (this.admittedByHash.size >= MAX_REMEMBERED_KEYS) this.admittedByHash.clear();
    if (waitMs === 0) this.admittedByHash.set(hash, { owner, keyName });
    return { owner, keyName, waitMs };
  }

  /**
   * Returns whose key this was at its last check, without asking Redis. That grants nothing: the request must still pass
   * the returned check, or `admit`, before it leaves anything behind or gets any answer.
   */
  recall(
    key: string,
    { requestsPerSecond, requestBurst }: RateLimit,
  ): (Caller & { check: DeferredKeyCheck }) | undefined {
    const keyHash = sha256(key);
    const caller = this.admittedByHash.get(keyHash);
    return caller && { ...caller, check: { keyHash, requestsPerSecond, requestBurst } };
  }

  /** Makes the key's next request go through `admit`. */
  forget({ keyHash }: DeferredKeyCheck): void {
    this.admittedByHash.delete(keyHash);
  }

  /** Counts a request that came with a token of the owner's. Returns how long it must wait, which is 0 if it is admitted. */
  async admitOwner(owner: string, { requestsPerSecond, requestBurst }: RateLimit): Promise<number> {
    const reply = await scripts.admit(this.redis, { owner, requestsPerSecond, requestBurst });
    return admitReplySchema.parse(reply)?.[1] ?? 0;
  }

  async nameOf(owner: string): Promise<string | undefined> {
    if (!this.namesById.has(owner)) {
      const records = await this.list();
      this.namesById = new Map(records.map(({ id, name }) => [id, name]));
    }
    return this.namesById.get(owner);
  }

  /** Returns the new key, which can never be read again. */
  async create(name: string): Promise<string> {
    if (!KEY_NAME_PATTERN.test(name)) {
      throw new OperatorError(
        "A key's name is 1 to 64 letters, digits, dots, hyphens and underscores, and starts with a letter or digit.",
      );
    }
    if (name === DEFAULT_KEY_NAME) {
      throw new OperatorError(`The key "${name}" comes from FUMEHOOD_API_KEY. Choose another name.`);
    }
    const key = generateKey();
    const id = `key_${randomBytes(8).toString('hex')}`;
    if ((await this.put(key, { id, name, mayReplace: false })) === 'stored') return key;
    throw new OperatorError(`There is already a key named "${name}". Revoke it first, or choose another name.`);
  }

  /** Replaces the default key, which keeps its executions. 'taken' means that `key` already has another name. */
  setDefault(key: string): Promise<PutResult> {
    return this.put(key, { id: DEFAULT_KEY_NAME, name: DEFAULT_KEY_NAME, mayReplace: true });
  }

  async list(): Promise<KeyRecord[]> {
    const records = await withStoreErrors(this.redis.hvals(redisKeys.apiKeys));
    return records.map((json) => keyRecordSchema.parse(JSON.parse(json))).sort((a, b) => a.name.localeCompare(b.name));
  }

  async revoke(name: string): Promise<void> {
    if ((await scripts.revoke(this.redis, { name })) !== 1) {
      throw new OperatorError(`There is no key named "${name}". See: fumehood keys list`);
    }
  }

  private async put(
    key: string,
    { id, name, mayReplace }: { id: string; name: string; mayReplace: boolean },
  ): Promise<PutResult> {
    const hash = sha256(key);
    const record: KeyRecord = { v: 1, id, name, hash, createdAt: new Date().toISOString() };
    const reply = await scripts.put(this.redis, { id, name, hash, record: JSON.stringify(record), mayReplace });
    return putResultSchema.parse(reply);
  }
}
