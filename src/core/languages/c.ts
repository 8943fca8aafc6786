import { type Language, PROGRAM_PATH } from './language.js';
import { translationUnits } from './sources.js';

export const GCC_FLAGS = ['-O2', '-pthread', '-I.', '-Iinclude', '-o', PROGRAM_PATH];

/** When stdout is a pipe, the C library buffers it, and a crash or a timeout would lose that output. */
export const LINE_BUFFERED_PROGRAM = ['stdbuf', '-oL', PROGRAM_PATH];

export const runProgram: Language['run'] = (_sources, { isJudgedByCpu }) =>
  isJudgedByCpu ? [PROGRAM_PATH] : [...LINE_BUFFERED_PROGRAM];

export const c: Language = {
  name: 'c',
  aliases: ['gcc'],
  template: 'gcc',
  version: ['gcc', '-dumpfullversion'],
  filename: () => 'main.c',
  build: (sources) => ['gcc', ...GCC_FLAGS, '-x', 'c', ...translationUnits(sources, /\.c$/), '-lm'],
  run: runProgram,
};
