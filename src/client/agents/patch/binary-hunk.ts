// Reads one hunk of a binary change, to learn how large a file it makes. A few lines can stand for gigabytes.
import { constants, inflateSync } from 'node:zlib';
import type { LineReader } from './line-reader.js';

const BASE85_DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
const DATA_LINE = /^[A-Za-z]((?:[!#-&(-+\-0-9;-Z^-~]{5}){1,13})$/;
/** This many lines hold zlib's tables and the sizes with which a delta starts. */
const LEADING_LINES = 16;

function decodeBase85(text: string): Buffer {
  const bytes = Buffer.alloc((text.length / 5) * 4);
  for (let group = 0; group < text.length / 5; group++) {
    const digits = [...text.slice(group * 5, group * 5 + 5)];
    const value = digits.reduce((sum, digit) => sum * 85 + BASE85_DIGITS.indexOf(digit), 0);
    bytes.writeUInt32BE(value >>> 0, group * 4);
  }
  return bytes;
}

/** A delta starts with the sizes of its source and its result, each in groups of 7 bits with the lowest first. */
function resultSizeOf(compressedStart: Buffer): number | undefined {
  let delta: Buffer;
  try {
    delta = inflateSync(compressedStart, { finishFlush: constants.Z_SYNC_FLUSH });
  } catch {
    return undefined;
  }
  const isLast = (byte: number): boolean => byte < 0x80;
  const rest = delta.subarray(delta.findIndex(isLast) + 1);
  const length = rest.findIndex(isLast) + 1;
  if (length === 0) return undefined;
  return rest.subarray(0, length).reduceRight((sum, byte) => sum * 0x80 + (byte & 0x7f), 0);
}

/** Returns the most bytes that git needs for the hunk's data or for its result. */
export function readBinaryHunk(lines: LineReader): number {
  const [kind, size] = lines.expect(/^(literal|delta) (\d{1,15})$/, 'the start of binary data');
  const leading: string[] = [];
  for (let isFull = true; lines.line !== ''; ) {
    // Only the last line may be short. A line's first letter gives its length, and this reader ignores that.
    if (!isFull) lines.fail('should be the end of the binary data');
    const lengthLetter = lines.line?.[0];
    const [digits = ''] = lines.expect(DATA_LINE, 'binary data');
    isFull = lengthLetter === 'z';
    if (leading.length < LEADING_LINES) leading.push(digits);
  }
  const resultSize = kind === 'delta' ? resultSizeOf(decodeBase85(leading.join(''))) : 0;
  if (resultSize === undefined) lines.fail('ends a delta that cannot be read');
  lines.expectExactly('', 'empty');
  return Math.max(Number(size), resultSize);
}
