// Archives and layers come plain, in gzip or in zstd, and only their first bytes say which.
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { decompressZstd } from './zstd.js';

const MAGIC_BYTES = 4;
/** These match hexadecimal. A zstd stream may also open with a skippable frame, which has any of 16 magic numbers. */
const MAGIC = { gzip: /^1f8b/, zstd: /^(28b52ffd|5.2a4d18)/ };

export interface DecompressOptions {
  /** The decoder keeps its memory after damaged input, so only the operator's archives may use it. */
  allowsZstd?: boolean;
}

export async function* decompress(
  source: AsyncIterable<Buffer>,
  { allowsZstd = false }: DecompressOptions,
): AsyncGenerator<Buffer> {
  const chunks = source[Symbol.asyncIterator]();
  try {
    const head = await readHead(chunks);
    const whole = prepend(head, chunks);
    const magic = head.toString('hex', 0, MAGIC_BYTES);
    // A failure in the pipeline reaches the reader through its last stream.
    if (MAGIC.gzip.test(magic)) yield* pipeline(Readable.from(whole), createGunzip(), () => {});
    else if (!MAGIC.zstd.test(magic)) yield* whole;
    else if (allowsZstd) yield* decompressZstd(whole);
    else throw new Error('it is compressed with zstd, and only gzip is supported');
  } finally {
    await chunks.return?.();
  }
}

/** Reads until it has at least `MAGIC_BYTES`, or the input ends. */
async function readHead(chunks: AsyncIterator<Buffer>): Promise<Buffer> {
  let head = Buffer.alloc(0);
  while (head.length < MAGIC_BYTES) {
    const next = await chunks.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  return head;
}

async function* prepend(head: Buffer, rest: AsyncIterator<Buffer>): AsyncGenerator<Buffer> {
  yield head;
  yield* { [Symbol.asyncIterator]: () => rest };
}
