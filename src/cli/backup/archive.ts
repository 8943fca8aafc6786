// A backup is a tar file with these entries, in this order:
//
//   manifest.json   the format's version, and when and by which release it was made
//   redis.jsonl     a line for each key
//   storage/KEY     each object
//   sha256          the hash of the names and the contents of all the entries before it
import { z } from 'zod';
import { MB } from '../../core/contract/disk.js';
import type { ObjectStore } from '../../core/storage/object-store.js';
import type { ListedObject } from '../../core/storage/storage.js';
import {
  BATCHES_FOLDER,
  EXECUTIONS_FOLDER,
  IDENTITY_FOLDER,
  KEYS_FOLDER,
  PACKS_FOLDER,
} from '../../core/store/object-keys.js';

const SLICE_BYTES = 4 * MB;

export const BACKUP_VERSION = 1;
export const ENTRY_NAMES = { manifest: 'manifest.json', redis: 'redis.jsonl', checksum: 'sha256' };
export const OBJECTS_PREFIX = 'storage/';
export const BACKED_UP_FOLDERS: readonly string[] = [
  IDENTITY_FOLDER,
  KEYS_FOLDER,
  EXECUTIONS_FOLDER,
  BATCHES_FOLDER,
  PACKS_FOLDER,
];

export const manifestSchema = z.object({ v: z.number(), createdAt: z.iso.datetime(), release: z.string() });
export type Manifest = z.infer<typeof manifestSchema>;

export interface BackupTotals {
  keys: number;
  objects: number;
  bytes: number;
}

/** A file that a folder's storage is still writing ends in ".draft", and is no object yet. */
export function isBackedUp(key: string): boolean {
  const [, folder = ''] = /^(\w+\/)\w[\w.-]*$/.exec(key) ?? [];
  return BACKED_UP_FOLDERS.includes(folder) && !key.endsWith('.draft');
}

/** It stops early if the object is shorter than `sizeBytes`. */
export async function* slicesOf(
  objects: ObjectStore,
  { key, sizeBytes }: Pick<ListedObject, 'key' | 'sizeBytes'>,
): AsyncGenerator<Buffer> {
  for (let offset = 0; offset < sizeBytes; offset += SLICE_BYTES) {
    const slice = await objects.read(key, { offset, length: SLICE_BYTES });
    yield slice;
    if (slice.length < SLICE_BYTES) return;
  }
}
