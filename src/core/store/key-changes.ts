// Creates, rotates, expires and revokes API keys. Each change and its entry in the audit log are one script.
import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import type { Actor, AuditEvent } from '../contract/admin/audit.js';
import { type Key, type KeyWithSecret, MAX_KEYS, type NewKey } from '../contract/admin/keys.js';
import { Problem, quoteForMessage } from '../contract/problems.js';
import { sha256 } from '../system/sha256.js';
import { toAuditJson } from './audit-log.js';
import {
  DEFAULT_KEY_NAME,
  describeKey,
  generateKey,
  type KeyRecord,
  parseKeyRecord,
  secretsOf,
} from './key-records.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

interface RecordArguments {
  name: string;
  record: string;
  secrets: unknown[];
  audit?: string;
}

const scripts = {
  put: loadScript<RecordArguments & { id: string; hash: string; mayReplace: boolean; maxKeys: number }>('api-keys/put'),
  replace: loadScript<RecordArguments & { expected: string }>('api-keys/replace'),
  revoke: loadScript<{ name: string; audit: string }>('api-keys/revoke'),
};

const putResultSchema = z.enum(['stored', 'revoked', 'taken', 'full']);
type PutResult = z.infer<typeof putResultSchema>;

export function keyNotFound(name: string): Problem {
  return new Problem('not_found', `There is no key named ${quoteForMessage(name)}. See: fumehood keys list`);
}

/** A method throws a `Problem` if the change can't be made. */
export class KeyChanges {
  constructor(private readonly redis: Redis) {}

  async create({ name, admin, expiresAt }: NewKey, by: Actor = {}): Promise<KeyWithSecret> {
    if (name === DEFAULT_KEY_NAME) {
      throw new Problem('invalid_request', `The key "${name}" comes from FUMEHOOD_API_KEY. Choose another name.`);
    }
    if (expiresAt && Date.parse(expiresAt) <= Date.now()) {
      throw new Problem('invalid_request', 'expiresAt: it is in the past, so the key would never work.');
    }
    const key = generateKey();
    const record = {
      ...newRecord(`key_${randomBytes(8).toString('hex')}`, name, key),
      admin: admin || undefined,
      expiresAt: inUtc(expiresAt),
    };
    const detail = `${admin ? 'An admin key' : 'An ordinary key'}. ${describeExpiry(record.expiresAt)}`;
    const result = await this.put(record, { ...by, action: 'key.create', keyName: name, detail });
    if (result === 'stored') return { ...describeKey(record), key };
    if (result === 'full') throw new Problem('conflict', `There may be ${MAX_KEYS} keys. Revoke some first.`);
    throw new Problem('conflict', `There is already a key named "${name}". Revoke it first, or choose another name.`);
  }

  /** Replaces the default key, which keeps its executions. 'taken' means that `key` already has another name. */
  setDefault(key: string): Promise<PutResult> {
    return this.put(newRecord(DEFAULT_KEY_NAME, DEFAULT_KEY_NAME, key));
  }

  /** The key keeps all that it owns. A secret from an earlier rotation stops working now. */
  async rotate(name: string, graceMs: number, by: Actor = {}): Promise<KeyWithSecret> {
    const key = generateKey();
    const graceEndsAt = new Date(Date.now() + graceMs).toISOString();
    const detail = graceMs > 0 ? `The old secret works until ${graceEndsAt}.` : 'The old secret has stopped working.';
    const changed = await this.replace(name, { ...by, action: 'key.rotate', detail }, (record) => ({
      ...record,
      hash: sha256(key),
      rotatedAt: new Date().toISOString(),
      previous: graceMs > 0 ? { hash: record.hash, expiresAt: graceEndsAt } : undefined,
    }));
    return { ...changed, key };
  }

  setExpiry(name: string, time: string | null, by: Actor = {}): Promise<Key> {
    const expiresAt = inUtc(time);
    const event: AuditEvent = { ...by, action: 'key.expire', detail: describeExpiry(expiresAt) };
    return this.replace(name, event, (record) => ({ ...record, expiresAt }));
  }

  /** Puts back a key's secrets and expiry as they were just before a backup was restored. */
  async keepThroughRestore(record: KeyRecord): Promise<void> {
    const event: AuditEvent = {
      action: 'key.rotate',
      detail: 'A backup was restored, and the key kept its later secret and expiry.',
    };
    await this.replace(record.name, event, () => record);
  }

  async revoke(name: string, by: Actor = {}): Promise<void> {
    const audit = toAuditJson({ ...by, action: 'key.revoke', keyName: name });
    if ((await scripts.revoke(this.redis, { name, audit })) !== 1) throw keyNotFound(name);
  }

  private async put(record: KeyRecord, event?: AuditEvent): Promise<PutResult> {
    const { id, name, hash } = record;
    const args = { id, hash, ...toArguments(record, event), mayReplace: name === DEFAULT_KEY_NAME, maxKeys: MAX_KEYS };
    return putResultSchema.parse(await scripts.put(this.redis, args));
  }

  private async replace(name: string, event: AuditEvent, change: (record: KeyRecord) => KeyRecord): Promise<Key> {
    if (name === DEFAULT_KEY_NAME) {
      throw new Problem(
        'invalid_request',
        `The key "${name}" comes from FUMEHOOD_API_KEY. Change that, or revoke the key.`,
      );
    }
    const expected = await withStoreErrors(this.redis.hget(redisKeys.apiKeys, name));
    if (!expected) throw keyNotFound(name);
    const record = change({ ...parseKeyRecord(expected), changedAt: new Date().toISOString() });
    const args = { expected, ...toArguments(record, { ...event, keyName: name }) };
    if ((await scripts.replace(this.redis, args)) === 1) return describeKey(record);
    throw new Problem('conflict', `Someone else has just changed the key "${name}". Look at it, and try again.`);
  }
}

function newRecord(id: string, name: string, key: string): KeyRecord {
  return { v: 1, id, name, hash: sha256(key), createdAt: new Date().toISOString() };
}

function toArguments(record: KeyRecord, event: AuditEvent | undefined): RecordArguments {
  return {
    name: record.name,
    record: JSON.stringify(record),
    secrets: secretsOf(record),
    audit: event && toAuditJson(event),
  };
}

function inUtc(time: string | null | undefined): string | undefined {
  return time ? new Date(time).toISOString() : undefined;
}

function describeExpiry(expiresAt: string | undefined): string {
  return expiresAt ? `It expires at ${expiresAt}.` : 'It never expires.';
}
