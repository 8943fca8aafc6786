/**
 * Cuts a stream into blocks of one size, of which only the last may be shorter. It yields the same buffer each time, so
 * a block must be used up before the next is asked for.
 */
export async function* inBlocks(chunks: AsyncIterable<Buffer>, blockBytes: number): AsyncGenerator<Buffer> {
  const block = Buffer.allocUnsafe(blockBytes);
  let filledBytes = 0;
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length; ) {
      const copiedBytes = chunk.copy(block, filledBytes, offset);
      offset += copiedBytes;
      filledBytes = (filledBytes + copiedBytes) % blockBytes;
      if (filledBytes === 0) yield block;
    }
  }
  if (filledBytes > 0) yield block.subarray(0, filledBytes);
}
