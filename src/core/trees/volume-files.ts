// A volume's tree as a map in memory, in which it is listed, changed and merged. The map holds no content.
import { MB } from '../contract/disk.js';
import { SandboxError } from '../contract/sandbox.js';
import { DamagedTreeError } from './errors.js';
import type { TreeReader } from './reader.js';
import {
  type Block,
  checkXattr,
  type Entry,
  encodeBlock,
  encodeEntry,
  parseBlock,
  parseEntry,
  payloadOf,
  RecordType,
  type TreeRecord,
  typeOf,
} from './records.js';
import type { Tree } from './tree.js';

const MAX_VOLUME_ENTRIES = 50_000;
const MAX_VOLUME_INDEX_BYTES = 16 * MB;
/** The path of a volume's top folder is empty, and every other begins with a slash. */
export const ROOT_PATH = '';
const CLEAN_NAME = /^(?!\.\.?$)[^/]{1,255}$/;

export interface VolumeEntry extends Entry {
  /** Each name of a file with hard links has an entry of its own, so that it can be changed apart from the others. */
  kind: Exclude<Entry['kind'], 'hard link'>;
  /** This is the path of which it was a hard link. It is saved as one again unless either has changed. */
  linkedTo?: string;
  blocks: readonly Block[];
  xattrs: readonly TreeRecord[];
  owner?: { uid: number; gid: number };
}

/** Each entry's folder is in the map too. */
export type VolumeFiles = Map<string, VolumeEntry>;

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/'));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function newEntry(path: string, kind: VolumeEntry['kind'], mode: number): VolumeEntry {
  const now = BigInt(Date.now()) * 1_000_000n;
  return { path, kind, mode, sizeBytes: 0n, modifiedNs: now, accessedNs: now, target: '', blocks: [], xattrs: [] };
}

function volumeTooLarge(): SandboxError {
  return new SandboxError(
    'no_space',
    `A volume may have ${MAX_VOLUME_ENTRIES} files and folders, and ${MAX_VOLUME_INDEX_BYTES / MB} MiB of their names ` +
      'and attributes. Remove some, or pack them into an archive.',
  );
}

/** Builds the map from records, and checks all that the code which uses it relies on, because a guest wrote them. */
export class VolumeFilesBuilder {
  readonly files: VolumeFiles = new Map();
  private latest: (VolumeEntry & { blocks: Block[]; xattrs: TreeRecord[] }) | undefined;
  private indexBytes = 0;

  add(record: TreeRecord): void {
    this.indexBytes += record.length;
    if (this.indexBytes > MAX_VOLUME_INDEX_BYTES) throw volumeTooLarge();
    const type = typeOf(record);
    const { latest } = this;
    if (type === RecordType.entry) {
      this.addEntry(parseEntry(record));
    } else if (type === RecordType.owner && latest) {
      latest.owner = { uid: payloadOf(record).readUInt32BE(0), gid: payloadOf(record).readUInt32BE(4) };
    } else if (!latest || latest.linkedTo !== undefined) {
      throw new DamagedTreeError('a record belongs to no entry');
    } else if (type === RecordType.block) {
      // The record is copied, because it can be a part of a large chunk, which it would keep in memory.
      latest.blocks.push(checkedBlock(parseBlock(Buffer.from(record)), latest));
    } else {
      checkXattr(record);
      latest.xattrs.push(Buffer.from(record));
    }
  }

  private addEntry(entry: Entry): void {
    const { files } = this;
    const { path, kind } = entry;
    const isInFolder = path[0] === '/' && files.get(parentOf(path))?.kind === 'folder' && CLEAN_NAME.test(nameOf(path));
    if (files.has(path) || !(isInFolder || (path === ROOT_PATH && kind === 'folder'))) {
      throw new DamagedTreeError('an entry is in no folder');
    }
    if (files.size > MAX_VOLUME_ENTRIES) throw volumeTooLarge();
    this.latest = kind === 'hard link' ? this.copyOfTarget(entry) : { ...entry, kind, blocks: [], xattrs: [] };
    files.set(path, this.latest);
  }

  /** The copy counts against the limit, because a change to either name makes it one. */
  private copyOfTarget({ path, target }: Entry): NonNullable<VolumeFilesBuilder['latest']> {
    const first = this.files.get(target);
    if (!first || first.kind === 'folder') throw new DamagedTreeError('a hard link leads to no file');
    this.indexBytes += recordsOf(first).reduce((sum, { length }) => sum + length, 0);
    if (this.indexBytes > MAX_VOLUME_INDEX_BYTES) throw volumeTooLarge();
    return { ...first, path, linkedTo: target, owner: undefined, blocks: [...first.blocks], xattrs: [...first.xattrs] };
  }
}

export function checkedBlock(
  block: Block,
  { kind, blocks, sizeBytes }: Pick<VolumeEntry, 'kind' | 'blocks' | 'sizeBytes'>,
): Block {
  const previous = blocks.at(-1);
  const earliest = previous ? previous.offset + BigInt(previous.length) : 0n;
  if (kind !== 'file' || block.offset < earliest || block.offset + BigInt(block.length) > sizeBytes) {
    throw new DamagedTreeError('a block is outside its file');
  }
  return block;
}

export async function loadVolumeFiles(reader: TreeReader, tree: Tree | undefined): Promise<VolumeFiles> {
  const builder = new VolumeFilesBuilder();
  for await (const records of tree ? reader.index(tree) : []) {
    for (const record of records) builder.add(record);
  }
  return builder.files;
}

/** Compares what a program would call a change. That leaves out the owner, the atime, and the mtime of a folder. */
export function isSameEntry(a: VolumeEntry | undefined, b: VolumeEntry | undefined): boolean {
  if (!a || !b) return a === b;
  return (
    hasSameContent(a, b) &&
    a.mode === b.mode &&
    (a.kind === 'folder' || a.modifiedNs === b.modifiedNs) &&
    hasSameXattrs(a, b)
  );
}

export function hasSameContent(a: VolumeEntry, b: VolumeEntry): boolean {
  const isSameBlock = ({ offset, hash }: Block, index: number): boolean =>
    b.blocks[index]?.offset === offset && b.blocks[index].hash.equals(hash);
  return (
    a.kind === b.kind &&
    a.sizeBytes === b.sizeBytes &&
    a.target === b.target &&
    a.blocks.length === b.blocks.length &&
    a.blocks.every(isSameBlock)
  );
}

function hasSameXattrs(a: VolumeEntry, b: VolumeEntry): boolean {
  if (a.xattrs.length !== b.xattrs.length) return false;
  const sorted = b.xattrs.toSorted(Buffer.compare);
  return a.xattrs.toSorted(Buffer.compare).every((xattr, index) => sorted[index]?.equals(xattr));
}

/** Returns the entries as an export orders them: depth first, by the bytes of their names. */
export function inTreeOrder(entries: Iterable<VolumeEntry>): VolumeEntry[] {
  return [...entries]
    .map((entry) => ({ entry, key: entry.path.replaceAll('/', '\0') }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ entry }) => entry);
}

/** Returns the records from which a guest makes the entry. */
export function recordsOf(entry: VolumeEntry): TreeRecord[] {
  return [encodeEntry(entry), ...entry.xattrs, ...entry.blocks.map((block) => encodeBlock(block))];
}

/** Returns the record that makes the entry a hard link again, if the other name is among `earlier` and still the same. */
export function hardLinkRecordOf(entry: VolumeEntry, earlier: VolumeFiles): TreeRecord | undefined {
  const first = entry.linkedTo === undefined ? undefined : earlier.get(entry.linkedTo);
  return first && isSameEntry(first, entry)
    ? encodeEntry({ ...entry, kind: 'hard link', target: first.path })
    : undefined;
}

export function haveSameEntries(a: VolumeFiles, b: VolumeFiles): boolean {
  return a.size === b.size && [...a.values()].every((entry) => isSameEntry(entry, b.get(entry.path)));
}
