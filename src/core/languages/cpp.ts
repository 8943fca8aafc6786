import { GCC_FLAGS, runProgram } from './c.js';
import type { Language } from './language.js';
import { translationUnits } from './sources.js';

export const cpp: Language = {
  name: 'cpp',
  aliases: ['c++', 'cc', 'cxx', 'g++'],
  template: 'gcc',
  version: ['g++', '-dumpfullversion'],
  filename: () => 'main.cpp',
  // deploy/images/gcc/Dockerfile precompiles iostream and bits/stdc++.h with these flags, so change both together.
  build: (sources) => [
    'g++',
    '-std=gnu++23',
    ...GCC_FLAGS,
    '-x',
    'c++',
    ...translationUnits(sources, /\.(cpp|cc|cxx)$/),
  ],
  run: runProgram,
};
