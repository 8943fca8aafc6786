// Writes a backup while the service runs. Redis is copied at one moment, and every object that it points to then is still
// there afterwards, because objects never change and deletion is stopped.
import { createHash } from 'node:crypto';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Redis } from 'ioredis';
import { pack } from 'tar-stream';
import type { ObjectStore } from '../../core/storage/object-store.js';
import { type ListedObject, ObjectNotFoundError } from '../../core/storage/storage.js';
import { redisKeys } from '../../core/store/keyspace.js';
import { withStoreErrors } from '../../core/store/redis.js';
import { OperatorError } from '../../core/system/errors.js';
import { VERSION } from '../../core/system/package-files.js';
import {
  BACKED_UP_FOLDERS,
  BACKUP_VERSION,
  type BackupTotals,
  ENTRY_NAMES,
  isBackedUp,
  type Manifest,
  OBJECTS_PREFIX,
  slicesOf,
} from './archive.js';
import { DELETION_HOLD_MS, dumpRedis } from './redis-dump.js';

const RENEW_INTERVAL_MS = 5000;

export async function writeBackup(redis: Redis, objects: ObjectStore, output: Writable): Promise<BackupTotals> {
  const archive = pack();
  const hash = createHash('sha256');
  const add = (name: string, size: number, chunks: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> => {
    hash.update(`${name}\0${size}\0`);
    async function* hashed(): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        hash.update(chunk);
        yield chunk;
      }
    }
    return pipeline(hashed(), archive.entry({ name, size, mode: 0o600 }));
  };
  const addBuffers = (name: string, buffers: Buffer[]): Promise<void> =>
    add(
      name,
      buffers.reduce((sum, { length }) => sum + length, 0),
      buffers,
    );

  const fill = async (): Promise<BackupTotals> => {
    const manifest: Manifest = { v: BACKUP_VERSION, createdAt: new Date().toISOString(), release: VERSION };
    const lines = await dumpRedis(redis);
    const totals = { keys: lines.length, objects: 0, bytes: 0 };
    await whileDeletionIsStopped(redis, async () => {
      await addBuffers(ENTRY_NAMES.manifest, [Buffer.from(JSON.stringify(manifest))]);
      await addBuffers(ENTRY_NAMES.redis, lines.splice(0));
      for await (const { object, chunks } of readObjects(objects)) {
        await add(OBJECTS_PREFIX + object.key, object.sizeBytes, chunks);
        totals.objects++;
        totals.bytes += object.sizeBytes;
      }
    });
    archive.entry({ name: ENTRY_NAMES.checksum, mode: 0o600 }, hash.digest('hex'));
    archive.finalize();
    return totals;
  };
  const [totals] = await Promise.all([fill(), pipeline(archive, output)]).finally(() => archive.destroy());
  return totals;
}

async function whileDeletionIsStopped(redis: Redis, work: () => Promise<void>): Promise<void> {
  const renew = (): Promise<number> => withStoreErrors(redis.pexpire(redisKeys.backup, DELETION_HOLD_MS));
  let hasLapsed = false;
  const timer = setInterval(async () => {
    hasLapsed ||= (await renew().catch(() => 1)) === 0;
  }, RENEW_INTERVAL_MS);
  await work().finally(() => clearInterval(timer));
  // The mark is left to expire, because another backup may rely on it too.
  if (hasLapsed || (await renew()) === 0) {
    throw new OperatorError(
      'Redis was out of reach for so long that files may be missing from the backup. Make it again.',
    );
  }
}

/** An object that has gone since it was listed was deleted before the backup began, or never had a record. */
async function* readObjects(
  objects: ObjectStore,
): AsyncGenerator<{ object: ListedObject; chunks: AsyncIterable<Buffer> }> {
  async function* joined(first: Buffer, rest: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    yield first;
    yield* rest;
  }
  for (const folder of BACKED_UP_FOLDERS) {
    for await (const object of objects.list(folder)) {
      if (!isBackedUp(object.key)) continue;
      const slices = slicesOf(objects, object);
      const first = await slices.next().catch((error: unknown) => {
        if (!(error instanceof ObjectNotFoundError)) throw error;
      });
      if (first && !first.done) yield { object, chunks: joined(first.value, slices) };
    }
  }
}
