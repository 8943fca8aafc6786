import { COMPILER_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const ocaml: LanguageDefinition = {
  name: 'ocaml',
  aliases: ['ml'],
  description: 'OCaml with its standard library, Str and Unix.',
  filename: 'main.ml',
  apt: ['ocaml', 'libc6-dev'],
  limits: COMPILER_LIMITS,
  version: ['ocamlopt', '-version'],
  build: ['bash', `${DRIVERS_DIR}/ocaml-build.sh`, '{{program}}', '{{main}}', '{{otherSources}}'],
  run: ['env', 'OCAMLRUNPARAM=l={{stackWords}}', '{{program}}'],
  errors: {
    stackOverflow: /exception Stack[_ ]overflow/,
    noMemory: /exception Out[_ ]of[_ ]memory/,
    missingPackage: /Unbound module "?(\w{1,100})/,
  },
};
