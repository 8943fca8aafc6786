import { CONDA_DIR, type LanguageDefinition } from '../definition.js';

export const julia: LanguageDefinition = {
  name: 'julia',
  aliases: ['jl'],
  description: 'Julia with its standard library.',
  filename: 'main.jl',
  apt: ['patchelf'],
  conda: ['julia=1.12'],
  // This library asks for an executable stack that it does not need, and Debian's C library refuses to load it then.
  setup: [`patchelf --clear-execstack "$(realpath ${CONDA_DIR}/lib/libopenlibm.so)"`],
  limits: { memoryMb: 1024, pids: 128 },
  version: ['julia', '--version'],
  env: { JULIA_CPU_THREADS: '{{cpus}}', JULIA_NUM_THREADS: '{{cpus}}' },
  run: ['julia', '--startup-file=no', '--heap-size-hint={{memoryMb}}M', '--', '{{main}}'],
  errors: {
    stackOverflow: /\bStackOverflowError\b/,
    noMemory: /OutOfMemoryError\(\)/,
    missingPackage: /Package (\w{1,100}) not found in current path/,
  },
};
