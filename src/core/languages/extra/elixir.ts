import { LARGE_RUNTIME_LIMITS } from '../default-limits.js';
import type { LanguageDefinition } from '../definition.js';
import { ERLANG_VM_ENV } from './erlang-vm.js';

export const elixir: LanguageDefinition = {
  name: 'elixir',
  aliases: ['ex', 'exs'],
  description: 'Elixir with ExUnit.',
  filename: 'main.exs',
  apt: ['elixir'],
  limits: LARGE_RUNTIME_LIMITS,
  version: ['elixir', '--short-version'],
  env: ERLANG_VM_ENV,
  run: ['elixir', '{{main}}'],
  errors: { missingPackage: /\(module ([A-Z][\w.]{0,100}) is not available\)/ },
};
