import { LARGE_RUNTIME_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';
import { ERLANG_VM_ENV } from './erlang-vm.js';

export const erlang: LanguageDefinition = {
  name: 'erlang',
  aliases: ['erl', 'escript'],
  description: 'Erlang/OTP with crypto and EUnit.',
  filename: 'main.erl',
  apt: ['erlang-base', 'erlang-crypto', 'erlang-eunit'],
  limits: LARGE_RUNTIME_LIMITS,
  version: ['sh', '-c', 'cat /usr/lib/erlang/releases/*/OTP_VERSION'],
  env: ERLANG_VM_ENV,
  build: ['escript', `${DRIVERS_DIR}/erlang-build.escript`, '{{buildDir}}', '{{main}}', '{{otherSources}}'],
  run: ['erl', '-noshell', '-pa', '{{buildDir}}', '-s', 'fumehood_start', '-extra'],
};
