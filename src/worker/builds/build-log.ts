// Gathers a build's log until the worker next reports it. Redis holds the log, so a program's output is bounded here.
import { stripVTControlCharacters } from 'node:util';
import type { BuildLogEntry } from '../../core/contract/builds.js';

const MAX_OUTPUT_LINES = 4000;
const MAX_OUTPUT_CHARACTERS = 400_000;
const MAX_LINE_CHARACTERS = 2000;

/** Removes what could control a terminal. A progress bar rewrites its line, of which only the last state is kept. */
export function toPlainLines(text: string): string[] {
  // A line is cut first, because finding escape sequences can take quadratic time.
  return text
    .split('\n')
    .map((line) => (line.trimEnd().split('\r').at(-1) ?? '').slice(0, MAX_LINE_CHARACTERS))
    .map((line) =>
      stripVTControlCharacters(line)
        .replace(/[^\P{Cc}\t]/gu, '')
        .toWellFormed(),
    )
    .filter((line) => line.trim() !== '');
}

export class BuildLog {
  /** This is `base`, `finalize` or a step's number. It goes into each entry, and into the build's failure. */
  step = 'base';
  /** These have yet to be reported, and `offset` others come before them. */
  readonly pending: BuildLogEntry[] = [];
  offset = 0;
  private unfinishedLine = '';
  private outputLines = 0;
  private outputCharacters = 0;

  add(level: BuildLogEntry['level'], message: string): void {
    this.pending.push({ timestamp: new Date().toISOString(), level, message: message.toWellFormed(), step: this.step });
  }

  /** Takes a program's output in any pieces. End it with a newline. */
  addOutput(text: string): void {
    const output = this.unfinishedLine + text;
    const end = output.lastIndexOf('\n') + 1;
    this.unfinishedLine = output.slice(end).slice(-MAX_LINE_CHARACTERS);
    for (const line of toPlainLines(output.slice(0, end))) {
      if (this.isFull) return;
      this.outputLines++;
      this.outputCharacters += line.length;
      this.add('info', line);
      if (this.isFull)
        this.add('warn', 'The log is full, so no more output is kept. A step that fails still gives its last.');
    }
  }

  markReported(count: number): void {
    this.pending.splice(0, count);
    this.offset += count;
  }

  private get isFull(): boolean {
    return this.outputLines >= MAX_OUTPUT_LINES || this.outputCharacters >= MAX_OUTPUT_CHARACTERS;
  }
}
