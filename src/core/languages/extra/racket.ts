import { LARGE_RUNTIME_LIMITS } from '../default-limits.js';
import type { LanguageDefinition } from '../definition.js';

export const racket: LanguageDefinition = {
  name: 'racket',
  aliases: ['rkt'],
  description: 'Racket with RackUnit.',
  filename: 'main.rkt',
  apt: ['racket'],
  limits: LARGE_RUNTIME_LIMITS,
  version: ['racket', '--version'],
  // Racket buffers a pipe, and a timeout would lose that output.
  run: ['racket', '-l', 'racket/base', '-e', "(file-stream-buffer-mode (current-output-port) 'line)", '-u', '{{main}}'],
  errors: { missingPackage: /collection not found\n +for module path: ([\w/-]{1,100})/ },
};
