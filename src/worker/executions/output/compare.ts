// Compares a program's output with what was expected.
import type { Comparison } from '../../../core/planning/judging.js';

/** This is narrower than what `Number` takes, which includes hexadecimal, "Infinity" and the empty text. */
const DECIMAL_NUMBER = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;

export function sameOutput(actual: Buffer, expected: string, comparison: Comparison): boolean {
  switch (comparison.mode) {
    case 'exact':
      return actual.equals(Buffer.from(expected));
    case 'lines':
      return sameParts(significantLines(actual.toString()), significantLines(expected), Object.is);
    case 'tokens':
      return sameParts(
        tokens(actual.toString()),
        tokens(expected),
        (token, expectedToken) => token === expectedToken || isClose(token, expectedToken, comparison.floatTolerance),
      );
  }
}

function sameParts(
  actual: Generator<string>,
  expected: Generator<string>,
  matches: (part: string, expectedPart: string) => boolean,
): boolean {
  for (const part of actual) {
    const next = expected.next();
    if (next.done || !matches(part, next.value)) return false;
  }
  return expected.next().done === true;
}

/** The style of line ends does not count, nor does white space at the end of a line or of the whole text. */
function* significantLines(text: string): Generator<string> {
  for (const [, line = ''] of text.trimEnd().matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) yield line.trimEnd();
}

function* tokens(text: string): Generator<string> {
  for (const [token] of text.matchAll(/\S+/g)) yield token;
}

function isClose(token: string, expectedToken: string, tolerance: number | undefined): boolean {
  if (tolerance === undefined || !DECIMAL_NUMBER.test(token) || !DECIMAL_NUMBER.test(expectedToken)) return false;
  const expected = Number(expectedToken);
  const scale = Math.max(1, Math.abs(expected));
  // Rounding must not push a difference that is exactly the tolerance, such as that of 1.1 and 1 at 0.1, over it.
  return Number.isFinite(expected) && Math.abs(Number(token) - expected) <= (tolerance + Number.EPSILON) * scale;
}
