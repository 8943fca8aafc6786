import { LARGE_RUNTIME_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const ruby: LanguageDefinition = {
  name: 'ruby',
  aliases: ['rb'],
  description: 'Ruby with its standard library and Minitest.',
  filename: 'main.rb',
  apt: ['ruby'],
  limits: LARGE_RUNTIME_LIMITS,
  version: ['ruby', '--version'],
  run: ['env', 'RUBY_THREAD_VM_STACK_SIZE={{stackBytes}}', 'ruby', `-r${DRIVERS_DIR}/unbuffered.rb`, '{{main}}'],
  errors: {
    stackOverflow: /stack level too deep \(SystemStackError\)/,
    noMemory: /\(NoMemoryError\)/,
    missingPackage: /cannot load such file -- (\w[\w/.-]{0,100})/,
  },
};
