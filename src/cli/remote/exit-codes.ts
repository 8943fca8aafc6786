import { constants } from 'node:os';
import type { EndedExecution } from '../../client/index.js';

/**
 * Codes 124 to 126 mean much what they mean for `timeout` and `docker run`. Running out of memory has a code of
 * its own, so that 137 means SIGKILL and nothing else.
 */
export const EXIT_CODES = { outOfMemory: 123, timedOut: 124, fumehoodFailed: 125, compileError: 126 } as const;

export const EXIT_CODES_HELP = `
Exit code:
  the program's own, or
  ${EXIT_CODES.outOfMemory}    it ran out of memory
  ${EXIT_CODES.timedOut}    it ran out of time
  ${EXIT_CODES.fumehoodFailed}    it could not be run, or its artifacts could not be saved
  ${EXIT_CODES.compileError}    it did not compile
  130    it was cancelled, as by Ctrl-C
  128+N  signal N killed it`;

/** Follows the shell's rule of 128 plus the signal's number. A name that Node does not know may end in that number. */
export function exitCodeOfSignal(signal: string): number {
  const signalNumbers: Record<string, number | undefined> = { ...constants.signals };
  const trailingNumber = Number(/\d+$/.exec(signal)?.[0] ?? 0);
  return 128 + (signalNumbers[signal] ?? trailingNumber);
}

/** A sandbox names the signal that killed a command only in words, and SIGKILL as "killed". */
export function exitCodeOfKilledCommand(description: string): number {
  return exitCodeOfSignal(/SIG\w+/.exec(description)?.[0] ?? 'SIGKILL');
}

export const BROKEN_PIPE_EXIT_CODE = exitCodeOfSignal('SIGPIPE');

/**
 * A program can exit with any of our codes by itself, so every code that is not the program's comes with a
 * `message`.
 */
export function exitStatusOf({ status, exitCode, signal, error }: EndedExecution): { code: number; message?: string } {
  if (status === 'out_of_memory') return { code: EXIT_CODES.outOfMemory, message: 'The program ran out of memory.' };
  if (status === 'timed_out') return { code: EXIT_CODES.timedOut, message: 'The program ran out of time.' };
  if (status === 'compile_error') return { code: EXIT_CODES.compileError, message: 'The program did not compile.' };
  if (status === 'cancelled') return { code: exitCodeOfSignal('SIGINT'), message: 'Cancelled.' };
  if (error) return { code: EXIT_CODES.fumehoodFailed, message: `error: ${error.message} (${error.code})` };
  if (signal) return { code: exitCodeOfSignal(signal), message: `The program was killed by ${signal}.` };
  if (exitCode === null) return { code: exitCodeOfSignal('SIGKILL'), message: 'The program ended its own container.' };
  return { code: exitCode };
}
