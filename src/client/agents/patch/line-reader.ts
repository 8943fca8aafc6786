import { PatchError } from '../errors.js';

/** A header with two paths of the greatest length fits, even if every byte is escaped. */
const MAX_KEPT_LINE_BYTES = 64 * 1024;

/** Reads a patch line by line. A line is a string with one character for each byte, and a very long one is cut. */
export class LineReader {
  /** This is the next line, or undefined at the end. */
  line: string | undefined;
  private number = 0;
  private offset = 0;

  constructor(private readonly bytes: Buffer) {
    this.advance();
  }

  /** Returns the next line's groups and moves on, if it matches. */
  take(pattern: RegExp): string[] | undefined {
    const match = this.line === undefined ? null : pattern.exec(this.line);
    if (match) this.advance();
    return match?.slice(1);
  }

  expect(pattern: RegExp, what: string): string[] {
    return this.take(pattern) ?? this.fail(`should be ${what}`);
  }

  expectExactly(text: string, what: string): void {
    if (this.line !== text) this.fail(`should be ${what}`);
    this.advance();
  }

  fail(problem: string): never {
    throw new PatchError(`The patch is not as "fumehood agent" writes one: line ${this.number} ${problem}.`);
  }

  private advance(): void {
    this.number++;
    if (this.offset === this.bytes.length) {
      this.line = undefined;
      return;
    }
    const end = this.bytes.indexOf('\n', this.offset);
    if (end < 0) this.fail('is cut short');
    this.line = this.bytes.toString('latin1', this.offset, Math.min(end, this.offset + MAX_KEPT_LINE_BYTES));
    this.offset = end + 1;
  }
}
