// Decompresses zstd as a stream, with the reference decoder built for WebAssembly. Node 20's zlib has no zstd.
// The decoder gives at most 128 KiB at a time, and refuses a frame whose window is over 128 MiB.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ZSTDDecoder } from 'zstddec/stream';

/** The decoder takes its input in slices of this size, which bounds the work that is left when a reader gives up. */
const SLICE_BYTES = 16 * 1024;
const MIN_FRAME_BYTES = 8;
/**
 * The library does not report the decoder's errors: it tries again for ever, and each try gives no output.
 * Sound data gives no output at most once for each frame in a slice, and once more at each end of the slice.
 */
const MAX_EMPTY_STEPS = SLICE_BYTES / MIN_FRAME_BYTES + 2;

async function* slicesOf(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer, undefined> {
  for await (const chunk of source) {
    for (let start = 0; start < chunk.length; start += SLICE_BYTES) yield chunk.subarray(start, start + SLICE_BYTES);
  }
}

/** Drives one run of the library's decoder, which pulls its input synchronously and so needs a slice kept ready. */
class Decoding {
  /** If this is undefined when the decoder wants more, the input has ended. */
  nextSlice: Buffer | undefined;
  private emptySteps = 0;
  private readonly steps: Iterator<Uint8Array, undefined>;

  constructor(decoder: ZSTDDecoder) {
    this.steps = decoder.decodeStreaming(this.input());
  }

  /** Takes at most one slice. Returns some output, which may be empty, or undefined at the end. */
  step(): Uint8Array | undefined {
    if (this.emptySteps > MAX_EMPTY_STEPS) {
      throw new Error('its zstd data is damaged, or needs a window of over 128 MiB');
    }
    try {
      const output = this.steps.next().value;
      if (output?.length === 0) this.emptySteps++;
      return output;
    } catch (cause) {
      // The library throws only when the input ends inside a frame.
      throw new Error('it breaks off', { cause });
    }
  }

  /** The library frees the decoder's memory only on reaching the end of its input. */
  close(): void {
    this.nextSlice = undefined;
    try {
      while (this.step()) {
        // The remaining output is discarded.
      }
    } catch {
      // The input was cut short here on purpose, or the reader has already been told of the damage.
    }
  }

  private *input(): Generator<Buffer> {
    while (this.nextSlice) {
      const slice = this.nextSlice;
      this.nextSlice = undefined;
      this.emptySteps = 0;
      yield slice;
    }
  }
}

export async function* decompressZstd(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const decoder = new ZSTDDecoder();
  await decoder.init();
  const decoding = new Decoding(decoder);
  const slices = slicesOf(source);
  try {
    for (;;) {
      decoding.nextSlice ??= (await slices.next()).value;
      const output = decoding.step();
      if (!output) return;
      if (output.length > 0) yield Buffer.from(output.buffer, output.byteOffset, output.length);
      // A few bytes can stand for gigabytes, and the worker's timers must run meanwhile.
      await nextTurn();
    }
  } finally {
    decoding.close();
    await slices.return(undefined);
  }
}
