import { COMPILER_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const pascal: LanguageDefinition = {
  name: 'pascal',
  aliases: ['pas', 'fpc', 'freepascal'],
  description: 'Free Pascal with the Free Component Library.',
  filename: 'main.pas',
  apt: ['fp-compiler', 'fp-units-fcl', 'binutils'],
  limits: COMPILER_LIMITS,
  version: ['fpc', '-iV'],
  build: [
    'fpc',
    '-O2',
    '-l-',
    '-v0ew',
    // The compiler loads this unit into the program, and leaves the object files in /tmp.
    `-Fu${DRIVERS_DIR}`,
    '-Falinebuffered',
    '-FU/tmp',
    '-o{{program}}',
    '{{main}}',
  ],
  run: ['{{program}}'],
  errors: { missingPackage: /Can't find unit (\w{1,100}) used by/ },
};
