// Puts a sandbox's saved files into a new container, for a sandbox or for an execution.
import { z } from 'zod';
import { SYSTEM_ROOT } from '../../core/contract/sandbox.js';
import type { TreeReader } from '../../core/trees/reader.js';
import { parseEntryPath, payloadOf, RecordType, type TreeRecord, typeOf } from '../../core/trees/records.js';
import type { Tree } from '../../core/trees/tree.js';
import type { GuestClient } from '../guest-client/guest.js';
import { IMPORT_FLAGS, type TreeArea } from '../guest-client/tree-export.js';
import { importTree } from './transfer.js';

/** A container's own files are its first area, and have their whole paths in a tree. */
export const OWN_AREA: TreeArea = { area: 0, base: '' };

const metadataSchema = z.record(z.string(), z.string());

/** These are the pairs that a caller attached to a file. */
export interface SavedMetadata {
  path: Buffer;
  metadata: Record<string, string>;
}

/**
 * The container must have each root that holds anything. An empty one that is not among `writable` is left out. In a
 * writable system every root has a place, and a saved file replaces the image's.
 */
export async function restoreTree(
  guest: GuestClient,
  reader: TreeReader,
  tree: Tree,
  writable: readonly string[],
): Promise<SavedMetadata[]> {
  const hasSystem = writable.includes(SYSTEM_ROOT);
  const missingRoots = hasSystem ? [] : Object.keys(tree.roots).filter((root) => !writable.includes(root));
  const saved: SavedMetadata[] = [];
  let path = '';
  const isForGuest = (record: TreeRecord): boolean => {
    const type = typeOf(record);
    if (type === RecordType.entry) path = parseEntryPath(record);
    if (type !== RecordType.metadata) return !missingRoots.includes(path);
    const metadata = metadataSchema.parse(JSON.parse(payloadOf(record).toString()));
    saved.push({ path: Buffer.from(path, 'latin1'), metadata });
    return false;
  };
  if (hasSystem) await clearTheWay(guest, reader, tree);
  const flags = hasSystem ? IMPORT_FLAGS.replaces : 0;
  await importTree(guest, reader, { ...OWN_AREA, flags }, recordsOf(reader, tree, isForGuest));
  return saved;
}

/**
 * While a folder of the image is being removed, each entry in it takes an inode. So all removals come first, or a
 * sandbox that was saved with few inodes to spare could never be restored.
 */
function clearTheWay(guest: GuestClient, reader: TreeReader, tree: Tree): Promise<void> {
  const entries = recordsOf(reader, tree, (record) => typeOf(record) === RecordType.entry);
  return importTree(guest, reader, { ...OWN_AREA, flags: IMPORT_FLAGS.replaces | IMPORT_FLAGS.onlyClears }, entries);
}

async function* recordsOf(
  reader: TreeReader,
  tree: Tree,
  isWanted: (record: TreeRecord) => boolean,
): AsyncGenerator<TreeRecord[]> {
  for await (const records of reader.index(tree)) yield records.filter(isWanted);
}
