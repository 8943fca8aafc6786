import type { Writable } from 'node:stream';

/** Passes all the chunks of a `writev` to `target` in one system call, without copying them. */
export function writeThrough(
  target: Writable,
  chunks: readonly { chunk: Buffer }[],
  done: (error?: Error | null) => void,
): void {
  target.cork();
  for (const [index, { chunk }] of chunks.entries())
    target.write(chunk, index === chunks.length - 1 ? done : undefined);
  target.uncork();
}
