import { type Language, PROGRAM_PATH } from './language.js';
import { translationUnits } from './sources.js';

export const GCC_FLAGS = ['-O2', '-pthread', '-I.', '-Iinclude', '-o', PROGRAM_PATH];

/** When stdout is a pipe, the C library buffers it, and a crash or a timeout would lose that output. */
export const LINE_BUFFERED_PROGRAM = ['stdbuf', '-oL', PROGRAM_PATH];

/** A write for each line costs CPU time, which must not count against a program that is judged by it. */
export const runProgram: Language['run'] = (_sources, { cpuMs }) =>
  cpuMs === undefined ? [...LINE_BUFFERED_PROGRAM] : [PROGRAM_PATH];

export const c: Language = {
  name: 'c',
  aliases: ['gcc'],
  template: 'gcc',
  version: ['gcc', '-dumpfullversion'],
  filename: () => 'main.c',
  build: (sources) => ['gcc', ...GCC_FLAGS, '-x', 'c', ...translationUnits(sources, /\.c$/), '-lm'],
  run: runProgram,
};
