// Turns a stream of bytes into the blocks of a stored file, and back. The hash is the one that a guest uses.
import { createXXHash128 } from 'hash-wasm';
import { SandboxError } from '../contract/sandbox.js';
import { inBlocks } from '../system/blocks.js';
import { withIdleTimeout } from '../system/deadline.js';
import type { TreeDraft } from './draft.js';
import { DamagedTreeError } from './errors.js';
import type { TreeReader } from './reader.js';
import { BLOCK_BYTES, type Block } from './records.js';

/** A slow caller keeps about this much content in memory. */
const READ_BYTES = 16 * BLOCK_BYTES;
/** An upload that sends nothing for this long is ended, because it holds one of its key's few places. */
const IDLE_TIMEOUT_MS = 60_000;
const ZEROS = Buffer.alloc(BLOCK_BYTES);

export interface StoredContent {
  blocks: readonly Block[];
  sizeBytes: bigint;
}

const hasher = await createXXHash128();

function hashOf(content: Buffer): Buffer {
  return Buffer.from(hasher.init().update(content).digest('binary'));
}

function inTimelyBlocks(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const onIdle = (): Error =>
    new SandboxError('timed_out', `Nothing more of a file arrived for ${IDLE_TIMEOUT_MS / 1000} s.`);
  return inBlocks(withIdleTimeout(chunks, IDLE_TIMEOUT_MS, onIdle), BLOCK_BYTES);
}

/**
 * A block that is among `stored` is not stored again, and one of zeros becomes a hole, as it does when a guest sends the
 * file. `onBlock` is called before each is added, and may throw.
 */
export async function storeContent(
  draft: TreeDraft,
  chunks: AsyncIterable<Buffer>,
  stored: readonly Block[],
  onBlock: (newBytes: number) => void,
): Promise<StoredContent> {
  const known = new Map(stored.map((block) => [block.hash.toString('hex'), block]));
  const blocks: Block[] = [];
  let offset = 0n;
  for await (const content of inTimelyBlocks(chunks)) {
    if (content.equals(ZEROS.subarray(0, content.length))) {
      onBlock(0);
    } else {
      const hash = hashOf(content);
      const same = known.get(hash.toString('hex'));
      onBlock(same ? 0 : content.length);
      blocks.push({ ...(same ?? draft.addContent(content)), offset, hash });
    }
    offset += BigInt(content.length);
    await draft.keepPace(1);
  }
  return { blocks, sizeBytes: offset };
}

/** A hole is read as zeros. */
export function readContent(reader: TreeReader, file: StoredContent): AsyncGenerator<Buffer> {
  return withHoles(file, readBlocks(reader, file.blocks));
}

/** Yields each block's content, once it is checked. The blocks may be those of many files, and are read in batches. */
export async function* readBlocks(reader: TreeReader, blocks: Iterable<Block>): AsyncGenerator<Buffer, void> {
  for (const batch of inBatches(blocks)) {
    for (const { block, content } of await reader.blocks(batch)) {
      if (!hashOf(content).equals(block.hash)) throw new DamagedTreeError('a file does not match its checksum');
      yield content;
    }
  }
}

/** Yields the file's bytes. It takes from `contents` just one item for each of the file's blocks. */
export async function* withHoles(
  { blocks, sizeBytes }: StoredContent,
  contents: AsyncIterator<Buffer, void>,
): AsyncGenerator<Buffer> {
  let offset = 0n;
  for (const block of blocks) {
    const { value } = await contents.next();
    if (!value) throw new DamagedTreeError('a file lacks a block');
    yield* zeros(block.offset - offset);
    yield value;
    offset = block.offset + BigInt(block.length);
  }
  yield* zeros(sizeBytes - offset);
}

function* inBatches(blocks: Iterable<Block>): Generator<Block[]> {
  let batch: Block[] = [];
  let bytes = 0;
  for (const block of blocks) {
    batch.push(block);
    bytes += block.length;
    if (bytes < READ_BYTES) continue;
    yield batch;
    batch = [];
    bytes = 0;
  }
  if (batch.length > 0) yield batch;
}

function* zeros(count: bigint): Generator<Buffer> {
  for (let left = count; left > 0; left -= BigInt(BLOCK_BYTES))
    yield ZEROS.subarray(0, Math.min(BLOCK_BYTES, Number(left)));
}
