// Restores a backup. Objects are written first, and Redis only once the whole file has matched its checksum, so a backup
// that is damaged or cut short changes nothing.
import { createHash, type Hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Redis } from 'ioredis';
import { extract } from 'tar-stream';
import type { ObjectStore } from '../../core/storage/object-store.js';
import { ObjectNotFoundError } from '../../core/storage/storage.js';
import { ApiKeyStore } from '../../core/store/api-keys.js';
import { isOutage } from '../../core/store/errors.js';
import { KeyChanges } from '../../core/store/key-changes.js';
import type { KeyRecord } from '../../core/store/key-records.js';
import { redisKeys } from '../../core/store/keyspace.js';
import { withStoreErrors } from '../../core/store/redis.js';
import { codeOf, OperatorError } from '../../core/system/errors.js';
import {
  BACKUP_VERSION,
  type BackupTotals,
  ENTRY_NAMES,
  isBackedUp,
  type Manifest,
  manifestSchema,
  OBJECTS_PREFIX,
  slicesOf,
} from './archive.js';
import { type DumpedKey, parseDumpLine, replaceKeys } from './redis-dump.js';

const MAX_SMALL_ENTRY_BYTES = 4096;

interface Contents {
  manifest: Manifest;
  keys: DumpedKey[];
  totals: BackupTotals;
  /** These are the objects that storage has already, with other bytes. */
  differing: string[];
}

/** `checkStillStopped` is called just before Redis is changed, because copying the objects can take hours. */
export async function restoreBackup(
  redis: Redis,
  objects: ObjectStore,
  input: Readable,
  checkStillStopped: () => Promise<void>,
): Promise<Pick<Contents, 'manifest' | 'totals'> & { revokedNames: string[] }> {
  const written: string[] = [];
  let contents: Contents;
  try {
    contents = await readArchive(input, objects, written);
  } catch (error) {
    for (const key of written) await objects.delete(key).catch(() => {});
    const isExplained = error instanceof OperatorError || isOutage(error) || /^E[A-Z]+$/.test(codeOf(error) ?? '');
    throw isExplained ? error : notABackup();
  }
  await deleteDamaged(objects, contents.differing);
  await checkStillStopped();
  const revokedHashes = await withStoreErrors(redis.smembers(redisKeys.revokedApiKeys));
  const keysBefore = await new ApiKeyStore(redis).list();
  await replaceKeys(redis, contents.keys);
  await keepLaterSecrets(redis, keysBefore);
  return { ...contents, revokedNames: await revokeAgain(redis, revokedHashes) };
}

/** The backup has matched its checksum, so it is storage's copies that are wrong. A stream can't be read twice. */
async function deleteDamaged(objects: ObjectStore, keys: readonly string[]): Promise<void> {
  if (keys.length === 0) return;
  for (const key of keys) await objects.delete(key);
  throw new OperatorError(
    `Storage had damaged copies of ${keys.length} of the backup's objects, such as ${keys[0]}. They are deleted now. ` +
      'Run this command again to write them.',
  );
}

/** A key that was rotated or expired after the backup was made must stay so. */
async function keepLaterSecrets(redis: Redis, keysBefore: readonly KeyRecord[]): Promise<void> {
  const restored = new Map((await new ApiKeyStore(redis).list()).map((record) => [record.id, record]));
  for (const record of keysBefore) {
    const inBackup = restored.get(record.id);
    const isLater = inBackup !== undefined && (record.changedAt ?? '') > (inBackup.changedAt ?? '');
    if (isLater) await new KeyChanges(redis).keepThroughRestore(record);
  }
}

/** An API key that was revoked after the backup was made must not work again. Returns the names of those keys. */
async function revokeAgain(redis: Redis, hashes: readonly string[]): Promise<string[]> {
  if (hashes.length === 0) return [];
  await withStoreErrors(redis.sadd(redisKeys.revokedApiKeys, ...hashes));
  const names = (await new ApiKeyStore(redis).list()).flatMap(({ name, hash }) => (hashes.includes(hash) ? name : []));
  for (const name of names) await new KeyChanges(redis).revoke(name);
  return names;
}

function notABackup(): OperatorError {
  return new OperatorError(
    'This is not a whole backup: it is damaged, cut short, compressed, or some other file. Nothing was changed.',
  );
}

async function readArchive(input: Readable, objects: ObjectStore, written: string[]): Promise<Contents> {
  const archive = extract();
  input.on('error', (error) => archive.destroy(error)).pipe(archive);
  const hash = createHash('sha256');
  const keys: DumpedKey[] = [];
  const totals = { keys: 0, objects: 0, bytes: 0 };
  const differing: string[] = [];
  let manifest: Manifest | undefined;
  for await (const entry of archive) {
    const { name, size = 0 } = entry.header;
    const isSmall = size <= MAX_SMALL_ENTRY_BYTES;
    if (name === ENTRY_NAMES.checksum && manifest && isSmall) {
      if ((await text(entry)) !== hash.digest('hex')) break;
      return { manifest, keys, differing, totals: { ...totals, keys: keys.length } };
    }
    const chunks = hashed(Readable.from(entry), hash.update(`${name}\0${size}\0`));
    const key = name.slice(OBJECTS_PREFIX.length);
    if (name === ENTRY_NAMES.manifest && isSmall) {
      manifest = parseManifest(await text(chunks));
    } else if (name === ENTRY_NAMES.redis && manifest) {
      await readLines(chunks, (line) => keys.push(parseDumpLine(line)));
    } else if (name.startsWith(OBJECTS_PREFIX) && isBackedUp(key) && manifest) {
      // A backup that turns out to be damaged must not spoil an object that is there, so none is overwritten.
      const storedDigest = await digestOfStored(objects, key, size);
      if (storedDigest === undefined) {
        written.push(key);
        await objects.put(key, { sizeBytes: size, chunks });
      } else if (storedDigest !== (await digestOf(chunks))) {
        differing.push(key);
      }
      totals.objects++;
      totals.bytes += size;
    } else {
      break;
    }
  }
  throw notABackup();
}

async function* hashed(chunks: AsyncIterable<Buffer>, hash: Hash): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
}

function parseManifest(json: string): Manifest {
  const manifest = manifestSchema.parse(JSON.parse(json));
  if (manifest.v <= BACKUP_VERSION) return manifest;
  throw new OperatorError(`The backup was made by a newer release, ${manifest.release}. Restore it with that one.`);
}

async function readLines(chunks: AsyncIterable<Buffer>, onLine: (line: string) => void): Promise<void> {
  let unfinished = '';
  for await (const chunk of chunks) {
    // The text is ASCII, so no character spans two chunks.
    const lines = chunk.toString().split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) onLine(line);
  }
}

async function digestOf(chunks: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

/** Returns undefined if there is no such object. */
function digestOfStored(objects: ObjectStore, key: string, sizeBytes: number): Promise<string | undefined> {
  return digestOf(slicesOf(objects, { key, sizeBytes })).catch((error: unknown) => {
    if (error instanceof ObjectNotFoundError) return undefined;
    throw error;
  });
}
