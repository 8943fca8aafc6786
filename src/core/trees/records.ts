// A tree is a saved set of files: a sandbox's, a snapshot's, a volume's or a built image's. Only a guest ever turns one back
// into files, apart from an image, which worker/images/built/archive.ts checks and hands to the engine.
//
//   tree   a small record in Redis (tree.ts) that names its packs
//   pack   an object in storage. It never changes, and later trees share it for as long as they use any of it
//   block  up to 64 KiB of a file's content, at some offset in a pack
//   index  the records below, one after another, in packs of their own
//
// The guest sends and takes the same records, with the content inside them. src/guest/native/tree.h has their fields,
// and a test checks that the numbers in the two files agree.
import { MAX_PATH_BYTES } from '../system/path-limits.js';
import { DamagedTreeError } from './errors.js';

export const RECORD_HEADER_BYTES = 5;
export const MAX_RECORD_PAYLOAD_BYTES = 72 * 1024;
export const BLOCK_BYTES = 64 * 1024;
export const PACK_BYTES = 4 * 1024 * 1024;
export const HASH_BYTES = 16;
export const BLOCK_FIELDS_BYTES = 48;

export const RecordType = {
  entry: 1,
  xattr: 2,
  block: 3,
  identity: 4,
  summary: 5,
  remove: 6,
  overwrite: 7,
  known: 8,
  // The guest never sees the next two, which belong to the entry before them.
  /** The pairs that a caller attached to a sandbox's file, as JSON. */
  metadata: 32,
  /** The u32 uid and gid that a caller gave an entry of a volume. */
  owner: 33,
} as const;

/** A kind's number is its place here, counted from 1. A writable system's tree also has whiteouts, which come after these. */
const ENTRY_KINDS = ['folder', 'file', 'symlink', 'hard link', 'fifo'] as const;
const NS_PER_SECOND = 1_000_000_000n;
const ENTRY_OFFSETS = { kind: 5, mode: 9, size: 13, modified: 21, accessed: 33, path: 45 };
const BLOCK_OFFSETS = { offset: 5, length: 13, hash: 17, pack: 33, packOffset: 49 };
/** A text is a u32 length, the bytes and a NUL. */
const TEXT_OVERHEAD_BYTES = 5;

/** A record is kept as its bytes, with its header. */
export type TreeRecord = Buffer;

/** A name can be any bytes, so paths and targets are latin1, with one character for each byte. */
export interface Entry {
  path: string;
  kind: (typeof ENTRY_KINDS)[number];
  mode: number;
  sizeBytes: bigint;
  modifiedNs: bigint;
  accessedNs: bigint;
  /** This is a symbolic link's text, or the earlier path of which a hard link is another name. */
  target: string;
}

export interface BlockLocation {
  pack: string;
  packOffset: number;
  length: number;
}

export interface Block extends BlockLocation {
  /** This is where the block belongs in its file. What no block covers is a hole. */
  offset: bigint;
  hash: Buffer;
}

/** Returns a text in the form that an `Entry` has its names in. */
export function toRecordText(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** A name that is not UTF-8 comes out with replacement characters. */
export function fromRecordText(recordText: string): string {
  return Buffer.from(recordText, 'latin1').toString();
}

export function typeOf(record: TreeRecord): number {
  return record.readUInt8(RECORD_HEADER_BYTES - 1);
}

export function payloadOf(record: TreeRecord): Buffer {
  return record.subarray(RECORD_HEADER_BYTES);
}

function newRecord(type: number, payloadBytes: number): TreeRecord {
  const record = Buffer.allocUnsafe(RECORD_HEADER_BYTES + payloadBytes).fill(0);
  record.writeUInt8(type, record.writeUInt32BE(payloadBytes));
  return record;
}

export function encodeRecord(type: number, payload: Buffer): TreeRecord {
  const record = newRecord(type, payload.length);
  payload.copy(record, RECORD_HEADER_BYTES);
  return record;
}

/** Cuts a byte stream into records. Only one that spans two chunks is copied, and into a buffer that is used again. */
export class RecordParser {
  /** One of these holds the unfinished record, and the other the last one that was finished. */
  private buffers: (Buffer | undefined)[] = [];
  private unfinishedBytes = 0;

  /** The records are valid until the next call. */
  push(chunk: Buffer): TreeRecord[] {
    const records: TreeRecord[] = [];
    for (let offset = 0; offset < chunk.length; ) {
      const hasHeader = this.unfinishedBytes === 0 && chunk.length - offset >= RECORD_HEADER_BYTES;
      const wantedBytes = hasHeader ? recordBytesAt(chunk, offset) : this.missingBytes;
      const piece = chunk.subarray(offset, offset + wantedBytes);
      offset += piece.length;
      const record = hasHeader && piece.length === wantedBytes ? piece : this.addPiece(piece);
      if (record) records.push(record);
    }
    return records;
  }

  end(): void {
    if (this.unfinishedBytes > 0) throw new DamagedTreeError('it ends in the middle of a record');
  }

  private get unfinished(): Buffer {
    this.buffers[0] ??= Buffer.allocUnsafe(RECORD_HEADER_BYTES + MAX_RECORD_PAYLOAD_BYTES);
    return this.buffers[0];
  }

  /** Until the header is whole, this counts only to the header's end. */
  private get missingBytes(): number {
    const hasHeader = this.unfinishedBytes >= RECORD_HEADER_BYTES;
    return (hasHeader ? recordBytesAt(this.unfinished, 0) : RECORD_HEADER_BYTES) - this.unfinishedBytes;
  }

  private addPiece(piece: Buffer): TreeRecord | undefined {
    const { unfinished } = this;
    this.unfinishedBytes += piece.copy(unfinished, this.unfinishedBytes);
    if (this.missingBytes > 0) return undefined;
    const record = unfinished.subarray(0, this.unfinishedBytes);
    this.buffers = [this.buffers[1], unfinished];
    this.unfinishedBytes = 0;
    return record;
  }
}

function recordBytesAt(bytes: Buffer, offset: number): number {
  const payloadBytes = bytes.readUInt32BE(offset);
  if (payloadBytes > MAX_RECORD_PAYLOAD_BYTES) throw new DamagedTreeError('a record is too long');
  return RECORD_HEADER_BYTES + payloadBytes;
}

function readText(record: TreeRecord, offset: number): string {
  const start = offset + 4;
  const length = start <= record.length ? record.readUInt32BE(offset) : Infinity;
  if (length > MAX_PATH_BYTES || record.indexOf(0, start) !== start + length) {
    throw new DamagedTreeError('a name is malformed');
  }
  return record.toString('latin1', start, start + length);
}

function writeText(record: TreeRecord, text: string, offset: number): void {
  record.write(text, record.writeUInt32BE(text.length, offset), 'latin1');
}

function readTime(record: TreeRecord, offset: number): bigint {
  const nanoseconds = BigInt(record.readUInt32BE(offset + 8));
  if (nanoseconds >= NS_PER_SECOND) throw new DamagedTreeError('a time is malformed');
  return record.readBigInt64BE(offset) * NS_PER_SECOND + nanoseconds;
}

function writeTime(record: TreeRecord, timeNs: bigint, offset: number): void {
  // A time before 1970 has negative seconds, and its nanoseconds still count forwards.
  const nanoseconds = ((timeNs % NS_PER_SECOND) + NS_PER_SECOND) % NS_PER_SECOND;
  record.writeUInt32BE(Number(nanoseconds), record.writeBigInt64BE((timeNs - nanoseconds) / NS_PER_SECOND, offset));
}

export function parseEntryPath(record: TreeRecord): string {
  return readText(record, ENTRY_OFFSETS.path);
}

/** A whiteout removes whatever the image has at its path. */
export function isWhiteout(entry: TreeRecord): boolean {
  return entry.readUInt32BE(ENTRY_OFFSETS.kind) === ENTRY_KINDS.length + 1;
}

export function parseEntry(record: TreeRecord): Entry {
  const path = parseEntryPath(record);
  const kind = ENTRY_KINDS[record.readUInt32BE(ENTRY_OFFSETS.kind) - 1];
  const sizeBytes = record.readBigInt64BE(ENTRY_OFFSETS.size);
  if (!kind || sizeBytes < 0) throw new DamagedTreeError('an entry is malformed');
  return {
    path,
    kind,
    sizeBytes,
    mode: record.readUInt32BE(ENTRY_OFFSETS.mode) & 0o7777,
    modifiedNs: readTime(record, ENTRY_OFFSETS.modified),
    accessedNs: readTime(record, ENTRY_OFFSETS.accessed),
    target: readText(record, ENTRY_OFFSETS.path + path.length + TEXT_OVERHEAD_BYTES),
  };
}

/** The records that remove or overwrite an entry have the same fields as the entry's own. */
export function encodeEntry(entry: Entry, type: number = RecordType.entry): TreeRecord {
  const targetOffset = ENTRY_OFFSETS.path + entry.path.length + TEXT_OVERHEAD_BYTES;
  const record = newRecord(type, targetOffset + entry.target.length + TEXT_OVERHEAD_BYTES - RECORD_HEADER_BYTES);
  record.writeUInt32BE(ENTRY_KINDS.indexOf(entry.kind) + 1, ENTRY_OFFSETS.kind);
  record.writeUInt32BE(entry.mode, ENTRY_OFFSETS.mode);
  record.writeBigInt64BE(entry.sizeBytes, ENTRY_OFFSETS.size);
  writeTime(record, entry.modifiedNs, ENTRY_OFFSETS.modified);
  writeTime(record, entry.accessedNs, ENTRY_OFFSETS.accessed);
  writeText(record, entry.path, ENTRY_OFFSETS.path);
  writeText(record, entry.target, targetOffset);
  return record;
}

/** Throws unless the record is an xattr's, with a name that the guest can read. */
export function checkXattr(record: TreeRecord): void {
  readText(record, RECORD_HEADER_BYTES);
}

export function parseBlockLocation(record: TreeRecord): BlockLocation {
  const length = record.length >= RECORD_HEADER_BYTES + BLOCK_FIELDS_BYTES && record.readUInt32BE(BLOCK_OFFSETS.length);
  if (!length || length > BLOCK_BYTES) throw new DamagedTreeError('a block is malformed');
  return {
    length,
    pack: record.toString('hex', BLOCK_OFFSETS.pack, BLOCK_OFFSETS.packOffset),
    packOffset: record.readUInt32BE(BLOCK_OFFSETS.packOffset),
  };
}

export function parseBlock(record: TreeRecord): Block {
  return {
    ...parseBlockLocation(record),
    offset: record.readBigInt64BE(BLOCK_OFFSETS.offset),
    hash: record.subarray(BLOCK_OFFSETS.hash, BLOCK_OFFSETS.pack),
  };
}

export function encodeBlock(block: Block, type: number = RecordType.block): TreeRecord {
  const { offset, length, hash, pack, packOffset } = block;
  const record = newRecord(type, BLOCK_FIELDS_BYTES);
  record.writeBigInt64BE(offset, BLOCK_OFFSETS.offset);
  record.writeUInt32BE(length, BLOCK_OFFSETS.length);
  hash.copy(record, BLOCK_OFFSETS.hash);
  record.write(pack, BLOCK_OFFSETS.pack, 'hex');
  record.writeUInt32BE(packOffset, BLOCK_OFFSETS.packOffset);
  return record;
}

/** Returns the content that a block's record carries, which is empty if the content is in storage already. */
export function contentOf(block: TreeRecord): Buffer {
  return block.subarray(RECORD_HEADER_BYTES + BLOCK_FIELDS_BYTES);
}

/** Returns a block's record as an index has it. This changes the bytes of `block`. */
export function withoutContent(block: TreeRecord): TreeRecord {
  block.writeUInt32BE(BLOCK_FIELDS_BYTES);
  return block.subarray(0, RECORD_HEADER_BYTES + BLOCK_FIELDS_BYTES);
}
