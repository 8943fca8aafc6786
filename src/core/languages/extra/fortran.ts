import { COMPILER_LIMITS } from '../default-limits.js';
import type { LanguageDefinition } from '../definition.js';

export const fortran: LanguageDefinition = {
  name: 'fortran',
  aliases: ['f90', 'f95', 'f03', 'f08', 'gfortran'],
  description: 'GNU Fortran.',
  filename: 'main.f90',
  apt: ['gfortran'],
  limits: COMPILER_LIMITS,
  version: ['gfortran', '-dumpfullversion'],
  env: { GFORTRAN_UNBUFFERED_PRECONNECTED: 'y' },
  // A module must be compiled before the files that use it, so the main file comes last.
  build: ['gfortran', '-O2', '-ffree-line-length-none', '-o', '{{program}}', '{{otherSources}}', '{{main}}'],
  run: ['{{program}}'],
  errors: { missingPackage: /Cannot open module file [‘'](\w{1,100})\.mod/ },
};
