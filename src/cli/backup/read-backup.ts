// Restores a backup. Objects are written first, and Redis only once the whole file has matched its checksum, so a backup
// that is damaged or cut short changes nothing.
import { createHash, type Hash } from 'node:crypto';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Redis } from 'ioredis';
import { extract } from 'tar-stream';
import type { ObjectStore } from '../../core/storage/object-store.js';
import { ObjectNotFoundError } from '../../core/storage/storage.js';
import { isOutage } from '../../core/store/errors.js';
import { codeOf, OperatorError } from '../../core/system/errors.js';
import {
  BACKUP_VERSION,
  type BackupTotals,
  ENTRY_NAMES,
  isBackedUp,
  type Manifest,
  manifestSchema,
  OBJECTS_PREFIX,
} from './archive.js';
import { type DumpedKey, parseDumpLine, replaceKeys } from './redis-dump.js';

const MAX_SMALL_ENTRY_BYTES = 4096;

interface Contents {
  manifest: Manifest;
  keys: DumpedKey[];
  totals: BackupTotals;
}

export async function restoreBackup(
  redis: Redis,
  objects: ObjectStore,
  input: Readable,
): Promise<Omit<Contents, 'keys'>> {
  const written: string[] = [];
  let contents: Contents;
  try {
    contents = await readArchive(input, objects, written);
  } catch (error) {
    // A later try leaves alone the objects that it finds, so none from a damaged file may stay.
    for (const key of written) await objects.delete(key).catch(() => {});
    const isExplained = error instanceof OperatorError || isOutage(error) || /^E[A-Z]+$/.test(codeOf(error) ?? '');
    throw isExplained ? error : notABackup();
  }
  await replaceKeys(redis, contents.keys);
  return contents;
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
  let manifest: Manifest | undefined;
  for await (const entry of archive) {
    const { name, size = 0 } = entry.header;
    const isSmall = size <= MAX_SMALL_ENTRY_BYTES;
    if (name === ENTRY_NAMES.checksum && manifest && isSmall) {
      if ((await text(entry)) !== hash.digest('hex')) break;
      return { manifest, keys, totals: { ...totals, keys: keys.length } };
    }
    const chunks = hashed(Readable.from(entry), hash.update(`${name}\0${size}\0`));
    const key = name.slice(OBJECTS_PREFIX.length);
    if (name === ENTRY_NAMES.manifest && isSmall) {
      manifest = parseManifest(await text(chunks));
    } else if (name === ENTRY_NAMES.redis && manifest) {
      for await (const line of createInterface({ input: Readable.from(chunks) })) keys.push(parseDumpLine(line));
    } else if (name.startsWith(OBJECTS_PREFIX) && isBackedUp(key) && manifest) {
      await storeUnlessPresent(objects, key, { sizeBytes: size, chunks }, written);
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

/** An object never changes, so one that is there already is the same, and a damaged backup can't spoil it. */
async function storeUnlessPresent(
  objects: ObjectStore,
  key: string,
  content: { sizeBytes: number; chunks: AsyncIterable<Buffer> },
  written: string[],
): Promise<void> {
  const existing = await objects.read(key, { offset: 0, length: 1 }).catch((error: unknown) => {
    if (!(error instanceof ObjectNotFoundError)) throw error;
  });
  if (existing) {
    await Readable.from(content.chunks).forEach(() => {});
    return;
  }
  written.push(key);
  await objects.put(key, content);
}
