// Copies the deployment's keys out of Redis and back in. Other keys in the same Redis are left alone.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { KEY_PREFIX, redisKeys } from '../../core/store/keyspace.js';
import { assembleScript } from '../../core/store/lua-script.js';
import { withStoreErrors } from '../../core/store/redis.js';
import { messageOf, OperatorError } from '../../core/system/errors.js';

/** If a backup dies, deletion from storage goes on after this long. */
export const DELETION_HOLD_MS = 60_000;
const DUMP_TIMEOUT_MS = 10 * 60_000;

const bufferSchema = z.instanceof(Buffer);
const dumpSchema = z.array(z.tuple([bufferSchema, z.number(), bufferSchema]));
const lineSchema = z.tuple([z.string().startsWith(KEY_PREFIX), z.number(), z.base64()]);

/** `expiresAt` is 0 for a key that does not expire. */
export type DumpedKey = [key: string, expiresAt: number, valueBase64: string];

/** The usual connection takes a silence of seconds for an outage, and these commands can take longer. */
async function withPatientConnection<T>(redis: Redis, use: (connection: Redis) => Promise<T>): Promise<T> {
  const connection = redis.duplicate({ commandTimeout: DUMP_TIMEOUT_MS, enableOfflineQueue: true });
  connection.on('error', () => {});
  return withStoreErrors(use(connection)).finally(() => connection.disconnect());
}

/** Returns a line of JSON for each key. From this moment nothing is deleted from storage, for `DELETION_HOLD_MS`. */
export async function dumpRedis(redis: Redis): Promise<Buffer[]> {
  const args = [assembleScript('deployment/dump'), 0, 'prefix', KEY_PREFIX, 'holdMs', DELETION_HOLD_MS];
  const reply = await withPatientConnection(redis, (connection) => connection.callBuffer('EVAL', args));
  return dumpSchema.parse(reply).map(([key, expiresAt, value]) => {
    const line: DumpedKey = [key.toString(), expiresAt, value.toString('base64')];
    return Buffer.from(`${JSON.stringify(line)}\n`);
  });
}

export function parseDumpLine(line: string): DumpedKey {
  return lineSchema.parse(JSON.parse(line));
}

export function listOwnKeys(redis: Redis): Promise<string[]> {
  return withPatientConnection(redis, (connection) => connection.keys(`${KEY_PREFIX}*`));
}

/** Replaces all of the deployment's keys in one transaction. */
export async function replaceKeys(redis: Redis, keys: readonly DumpedKey[]): Promise<void> {
  await checkReadable(redis, keys[0]);
  const existing = await listOwnKeys(redis);
  const results = await withPatientConnection(redis, (connection) => {
    const transaction = connection.multi();
    for (const key of existing) transaction.del(key);
    for (const [key, expiresAt, value] of keys)
      transaction.restore(key, expiresAt, Buffer.from(value, 'base64'), 'ABSTTL');
    return transaction.exec();
  });
  const failure = results?.find(([error]) => error)?.[0];
  if (failure)
    throw new OperatorError(
      `Redis refused a part of the backup: ${failure.message}. Restore it again, with --replace.`,
    );
}

/** A transaction goes on after an error, so the format is tried on one key before anything is deleted. */
async function checkReadable(redis: Redis, sample: DumpedKey | undefined): Promise<void> {
  if (!sample) return;
  await redis
    .restore(redisKeys.backup, DELETION_HOLD_MS, Buffer.from(sample[2], 'base64'), 'REPLACE')
    .catch((error: unknown) => {
      throw new OperatorError(
        `This Redis cannot read the backup (${messageOf(error)}). Use the kind that it was made from, in that version or a later one.`,
      );
    });
  await withStoreErrors(redis.del(redisKeys.backup));
}
