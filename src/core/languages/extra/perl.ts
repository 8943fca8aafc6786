import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const perl: LanguageDefinition = {
  name: 'perl',
  aliases: ['pl'],
  description: 'Perl with its core modules.',
  filename: 'main.pl',
  apt: ['perl'],
  // A recursion a million calls deep needs more than the usual memory.
  limits: { memoryMb: 512 },
  version: ['perl', '-e', 'print $^V'],
  run: ['perl', `-I${DRIVERS_DIR}`, '-MUnbuffered', '{{main}}'],
  errors: { missingPackage: /you may need to install the ([\w:]{1,100}) module/ },
};
