import { COMPILER_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const haskell: LanguageDefinition = {
  name: 'haskell',
  aliases: ['hs', 'ghc'],
  description: 'GHC with its own libraries, such as array, bytestring, containers, mtl and text.',
  filename: 'Main.hs',
  apt: ['ghc'],
  // The runtime copies the whole stack to the heap when it overflows, and both must fit in the memory.
  limits: { ...COMPILER_LIMITS, stackMb: 128 },
  version: ['ghc', '--numeric-version'],
  build: [
    'ghc',
    '-O',
    '-v0',
    // The runtime then leaves arguments such as +RTS to the program, and still reads GHCRTS.
    '-rtsopts=ignore',
    '-outputdir',
    '/tmp/.objects',
    '-main-is',
    'LineBuffered.main',
    '-o',
    '{{program}}',
    `${DRIVERS_DIR}/LineBuffered.hs`,
    '{{main}}',
  ],
  run: ['env', 'GHCRTS=-K{{stackMb}}m -M{{memoryMb}}m', '{{program}}'],
  errors: {
    stackOverflow: /Stack space overflow|: stack overflow$/m,
    noMemory: /Heap exhausted|: heap overflow$/m,
    missingPackage: /Could not find module [‘`]([\w.]{1,100})/,
  },
};
