import { LARGE_RUNTIME_LIMITS } from '../default-limits.js';
import type { LanguageDefinition } from '../definition.js';

export const clojure: LanguageDefinition = {
  name: 'clojure',
  aliases: ['clj'],
  description: 'Clojure on the JVM.',
  filename: 'main.clj',
  apt: ['clojure'],
  limits: LARGE_RUNTIME_LIMITS,
  version: ['dpkg-query', '--show', 'clojure'],
  run: ['java', '{{jvmFlags}}', '-cp', '/usr/share/java/clojure.jar:.', 'clojure.main', '{{main}}'],
  errors: {
    stackOverflow: /\(StackOverflowError\)/,
    noMemory: /\(OutOfMemoryError\)/,
    missingPackage: /Could not locate ([\w/]{1,100})__init\.class/,
  },
};
