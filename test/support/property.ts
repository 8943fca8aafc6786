import fc from 'fast-check';

/** Seeded, so that a failure is the same on every machine. */
export const SEEDED = { seed: 20_261_201, numRuns: 300 };

export function bytes(constraints?: fc.IntArrayConstraints) {
  return fc.uint8Array(constraints).map((array) => Buffer.from(array));
}

export const cutSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

/** The same bytes, as a stream might deliver them. */
export function cut(whole: Buffer, sizes: number[]) {
  const pieces: Buffer[] = [];
  for (let at = 0; at < whole.length; at += pieces[pieces.length - 1].length) {
    pieces.push(whole.subarray(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}
