import type { LanguageDefinition } from '../definition.js';

export const lua: LanguageDefinition = {
  name: 'lua',
  description: 'Lua.',
  filename: 'main.lua',
  apt: ['lua5.4'],
  version: ['lua5.4', '-v'],
  run: ['stdbuf', '-oL', 'lua5.4', '{{main}}'],
  errors: { depthLimit: /: stack overflow$/m, missingPackage: /module '([\w.-]{1,100})' not found:/ },
};
