import { LARGE_RUNTIME_LIMITS } from '../default-limits.js';
import type { LanguageDefinition } from '../definition.js';

export const r: LanguageDefinition = {
  name: 'r',
  aliases: ['rscript'],
  description: 'R with its base packages.',
  filename: 'main.R',
  apt: ['r-base-core'],
  limits: LARGE_RUNTIME_LIMITS,
  version: ['Rscript', '--version'],
  run: ['Rscript', '{{main}}'],
  errors: {
    stackOverflow: /C stack usage +\d+ is too close to the limit/,
    depthLimit: /evaluation nested too deeply|node stack overflow|protection stack overflow/,
    noMemory: /cannot allocate vector of size/,
  },
};
