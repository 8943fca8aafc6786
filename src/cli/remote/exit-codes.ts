import { constants } from 'node:os';
import type { EndedExecution } from '../../client/index.js';

/** 124 to 126 are used much as `timeout` and `docker run` use them. 137 is left to mean SIGKILL, and only that. */
export const EXIT = { outOfMemory: 123, timedOut: 124, ownFault: 125, compileError: 126 } as const;

export const EXIT_CODES_HELP = `
Exit code:
  the program's own, or
  ${EXIT.outOfMemory}    it ran out of memory
  ${EXIT.timedOut}    it ran out of time
  ${EXIT.ownFault}    it could not be run, or its artifacts could not be saved
  ${EXIT.compileError}    it did not compile
  130    it was cancelled, as by Ctrl-C
  128+N  signal N killed it`;

export function exitCodeOfSignal(signal: string): number {
  const numbers: Record<string, number | undefined> = { ...constants.signals };
  return 128 + (numbers[signal] ?? Number(/\d+$/.exec(signal)?.[0] ?? 0));
}

export const READER_LEFT = exitCodeOfSignal('SIGPIPE');

/** `words` are there whenever the code is not the program's own, since a program can exit with any of ours. */
export function endingOf({ status, exitCode, signal, error }: EndedExecution): { code: number; words?: string } {
  if (status === 'out_of_memory') return { code: EXIT.outOfMemory, words: 'The program ran out of memory.' };
  if (status === 'timed_out') return { code: EXIT.timedOut, words: 'The program ran out of time.' };
  if (status === 'compile_error') return { code: EXIT.compileError, words: 'The program did not compile.' };
  if (status === 'cancelled') return { code: exitCodeOfSignal('SIGINT'), words: 'Cancelled.' };
  if (error) return { code: EXIT.ownFault, words: `error: ${error.message} (${error.code})` };
  if (signal) return { code: exitCodeOfSignal(signal), words: `The program was killed by ${signal}.` };
  if (exitCode === null) return { code: exitCodeOfSignal('SIGKILL'), words: 'The program ended its own container.' };
  return { code: exitCode };
}
