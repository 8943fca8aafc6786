// Turns a stream of bytes into the blocks of a volume's file, and back. The hash is the one that a guest uses.
import { createXXHash128 } from 'hash-wasm';
import { SandboxError } from '../../core/contract/sandbox.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { DamagedTreeError } from '../../core/trees/errors.js';
import type { TreeReader } from '../../core/trees/reader.js';
import { BLOCK_BYTES, type Block } from '../../core/trees/records.js';
import type { VolumeEntry } from '../../core/trees/volume-files.js';

/** At 64 KiB each, a slow caller keeps this many blocks in memory. */
const BLOCKS_PER_READ = 16;
/** An upload that sends nothing for this long is ended, because it holds one of its key's few places. */
const IDLE_TIMEOUT_MS = 60_000;
const ZEROS = Buffer.alloc(BLOCK_BYTES);

const hasher = await createXXHash128();

function hashOf(content: Buffer): Buffer {
  return Buffer.from(hasher.init().update(content).digest('binary'));
}

async function* inBlocks(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const block = Buffer.allocUnsafe(BLOCK_BYTES);
  let filledBytes = 0;
  const iterator = chunks[Symbol.asyncIterator]();
  for (;;) {
    const next = await withTimeout(IDLE_TIMEOUT_MS, iterator.next());
    if (next === TIMED_OUT)
      throw new SandboxError('timed_out', `The upload sent nothing for ${IDLE_TIMEOUT_MS / 1000} s.`);
    if (next.done) break;
    const chunk = next.value;
    for (let offset = 0; offset < chunk.length; ) {
      const copiedBytes = chunk.copy(block, filledBytes, offset);
      offset += copiedBytes;
      filledBytes = (filledBytes + copiedBytes) % BLOCK_BYTES;
      if (filledBytes === 0) yield block;
    }
  }
  if (filledBytes > 0) yield block.subarray(0, filledBytes);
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
): Promise<Pick<VolumeEntry, 'blocks' | 'sizeBytes'>> {
  const known = new Map(stored.map((block) => [block.hash.toString('hex'), block]));
  const blocks: Block[] = [];
  let offset = 0n;
  for await (const content of inBlocks(chunks)) {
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
export async function* readContent(reader: TreeReader, { blocks, sizeBytes }: VolumeEntry): AsyncGenerator<Buffer> {
  let offset = 0n;
  for (let start = 0; start < blocks.length; start += BLOCKS_PER_READ) {
    for (const { block, content } of await reader.blocks(blocks.slice(start, start + BLOCKS_PER_READ))) {
      if (!hashOf(content).equals(block.hash)) throw new DamagedTreeError('a file does not match its checksum');
      yield* zeros(block.offset - offset);
      yield content;
      offset = block.offset + BigInt(block.length);
    }
  }
  yield* zeros(sizeBytes - offset);
}

function* zeros(count: bigint): Generator<Buffer> {
  for (let left = count; left > 0; left -= BigInt(BLOCK_BYTES))
    yield ZEROS.subarray(0, Math.min(BLOCK_BYTES, Number(left)));
}
