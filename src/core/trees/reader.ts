// Reads a tree from storage, a few MiB at a time, so that memory use does not depend on its size.
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { MB } from '../contract/disk.js';
import type { ObjectStore } from '../storage/object-store.js';
import { type ByteRange, ObjectNotFoundError } from '../storage/storage.js';
import { packKey } from '../store/object-keys.js';
import { DamagedTreeError } from './errors.js';
import {
  BLOCK_FIELDS_BYTES,
  type BlockLocation,
  MAX_RECORD_PAYLOAD_BYTES,
  PACK_BYTES,
  parseBlockLocation,
  RECORD_HEADER_BYTES,
  RecordParser,
  RecordType,
  type TreeRecord,
  typeOf,
} from './records.js';
import type { Tree } from './tree.js';

/** About this much content is read at a time. */
const BATCH_BYTES = 4 * MB;
/** Two blocks with no more than this between them are read in one request. */
const MAX_GAP_BYTES = 256 * 1024;
const MAX_CONCURRENT_READS = 8;
const MAX_SPARE_BUFFERS = 4;

/** A block to read, and the place in a buffer where it is wanted. */
interface WantedBlock extends BlockLocation {
  at: number;
}

interface PackRead extends ByteRange {
  pack: string;
  blocks: WantedBlock[];
}

export class TreeReader {
  /** Large buffers are used again, because making one for each read keeps the garbage collector busy. */
  private readonly spareBuffers: Buffer[] = [];

  constructor(private readonly objects: ObjectStore) {}

  /** Yields the records of the index, a pack at a time. */
  async *index(tree: Tree): AsyncGenerator<TreeRecord[]> {
    for (const { id, bytes, sha256 } of tree.index) {
      const pack = await this.read(id, 0, Buffer.allocUnsafe(bytes));
      if (createHash('sha256').update(pack).digest('hex') !== sha256) {
        throw new DamagedTreeError('their list does not match its checksum');
      }
      yield new RecordParser().push(pack);
    }
  }

  /**
   * Yields the records as a guest takes them, with each block's content. One batch is read ahead, and two buffers take
   * turns, so a batch is valid only until the next is asked for.
   */
  async *withContent(lists: AsyncIterable<TreeRecord[]> | Iterable<TreeRecord[]>): AsyncGenerator<Buffer> {
    const buffers: Buffer[] = [];
    let previous: Promise<Buffer> | undefined;
    for await (const records of lists) {
      for (const batch of splitIntoBatches(records)) {
        const free = buffers.length === 2 ? buffers.shift() : undefined;
        const buffer = free && free.length >= batch.totalBytes ? free : newBatchBuffer(batch.totalBytes);
        buffers.push(buffer);
        const next = this.fill(batch, buffer.subarray(0, batch.totalBytes));
        // The consumer may stop before it gets to this batch.
        next.catch(() => {});
        if (previous) yield await previous;
        previous = next;
      }
    }
    if (previous) yield await previous;
  }

  /** Returns each block with its content. The caller bounds how many are read at once. */
  async blocks<T extends BlockLocation>(blocks: readonly T[]): Promise<{ block: T; content: Buffer }[]> {
    let totalBytes = 0;
    const wanted = blocks.map((block) => {
      totalBytes += block.length;
      return { ...block, block, at: totalBytes - block.length };
    });
    const buffer = Buffer.allocUnsafe(totalBytes);
    await this.readInto(buffer, wanted);
    return wanted.map(({ block, at, length }) => ({ block, content: buffer.subarray(at, at + length) }));
  }

  private async fill({ records, locations }: Batch, buffer: Buffer): Promise<Buffer> {
    const wanted: WantedBlock[] = [];
    let at = 0;
    for (const [index, record] of records.entries()) {
      const location = locations[index];
      buffer.set(record, at);
      if (location) {
        const { pack, packOffset, length } = location;
        buffer.writeUInt32BE(BLOCK_FIELDS_BYTES + length, at);
        wanted.push({ pack, packOffset, length, at: at + record.length });
      }
      at += record.length + (location?.length ?? 0);
    }
    await this.readInto(buffer, wanted);
    return buffer;
  }

  private async readInto(buffer: Buffer, wanted: readonly WantedBlock[]): Promise<void> {
    await pLimit(MAX_CONCURRENT_READS).map(planReads(wanted), async (read) => {
      const isLarge = read.length > MAX_GAP_BYTES;
      const scratch = isLarge
        ? (this.spareBuffers.pop() ?? Buffer.allocUnsafe(PACK_BYTES))
        : Buffer.allocUnsafe(read.length);
      const bytes = await this.read(read.pack, read.offset, scratch.subarray(0, read.length));
      for (const { at, packOffset, length } of read.blocks) {
        bytes.copy(buffer, at, packOffset - read.offset, packOffset - read.offset + length);
      }
      if (isLarge && this.spareBuffers.length < MAX_SPARE_BUFFERS) this.spareBuffers.push(scratch);
    });
  }

  /** Returns `target`, once it is full. */
  private async read(pack: string, offset: number, target: Buffer): Promise<Buffer> {
    const filledBytes = await this.objects.readInto(packKey(pack), offset, target).catch((error: unknown) => {
      throw error instanceof ObjectNotFoundError ? new DamagedTreeError('storage lacks a part of them') : error;
    });
    if (filledBytes !== target.length) throw new DamagedTreeError('a part of them is cut short in storage');
    return target;
  }
}

interface Batch {
  records: TreeRecord[];
  /** This has an item for each record, which is undefined unless the record is a block's. */
  locations: (BlockLocation | undefined)[];
  totalBytes: number;
}

/** The buffer for a full batch is large enough for any other. */
function newBatchBuffer(bytes: number): Buffer {
  return Buffer.allocUnsafe(bytes < BATCH_BYTES ? bytes : BATCH_BYTES + RECORD_HEADER_BYTES + MAX_RECORD_PAYLOAD_BYTES);
}

function* splitIntoBatches(records: readonly TreeRecord[]): Generator<Batch> {
  let batch: Batch = { records: [], locations: [], totalBytes: 0 };
  for (const record of records) {
    const location = typeOf(record) === RecordType.block ? parseBlockLocation(record) : undefined;
    batch.records.push(record);
    batch.locations.push(location);
    batch.totalBytes += record.length + (location?.length ?? 0);
    if (batch.totalBytes < BATCH_BYTES) continue;
    yield batch;
    batch = { records: [], locations: [], totalBytes: 0 };
  }
  if (batch.totalBytes > 0) yield batch;
}

function compareLocations(a: BlockLocation, b: BlockLocation): number {
  if (a.pack === b.pack) return a.packOffset - b.packOffset;
  return a.pack < b.pack ? -1 : 1;
}

function planReads(wanted: readonly WantedBlock[]): PackRead[] {
  const reads: PackRead[] = [];
  for (const block of wanted.toSorted(compareLocations)) {
    const { pack, packOffset, length } = block;
    const last = reads.at(-1);
    if (last?.pack === pack && packOffset <= last.offset + last.length + MAX_GAP_BYTES) {
      last.length = Math.max(last.length, packOffset + length - last.offset);
      last.blocks.push(block);
    } else {
      reads.push({ pack, offset: packOffset, length, blocks: [block] });
    }
  }
  return reads;
}
