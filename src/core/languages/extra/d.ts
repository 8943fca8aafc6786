import { LINE_BUFFERED_PROGRAM } from '../c.js';
import { COMPILER_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const d: LanguageDefinition = {
  name: 'd',
  aliases: ['dlang'],
  description: 'D with LDC and Phobos.',
  filename: 'main.d',
  apt: ['ldc', 'gcc', 'libc6-dev'],
  limits: COMPILER_LIMITS,
  version: ['ldc2', '--version'],
  build: [
    'ldc2',
    '-O',
    '-od=/tmp/.objects',
    '-of={{program}}',
    '{{main}}',
    '{{otherSources}}',
    `${DRIVERS_DIR}/runtime_options.d`,
  ],
  run: LINE_BUFFERED_PROGRAM,
  errors: { noMemory: /core\.exception\.OutOfMemoryError/, missingPackage: /unable to read module `(\w{1,100})`/ },
};
