import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const ruby: LanguageDefinition = {
  name: 'ruby',
  aliases: ['rb'],
  description: 'Ruby with its standard library and Minitest.',
  filename: 'main.rb',
  apt: ['ruby'],
  // At an overflow, Ruby makes a string for each of a million frames, which takes several times the stack's memory.
  limits: { memoryMb: 1024, pids: 128 },
  version: ['ruby', '--version'],
  run: ['env', 'RUBY_THREAD_VM_STACK_SIZE={{stackBytes}}', 'ruby', `-r${DRIVERS_DIR}/unbuffered.rb`, '{{main}}'],
  errors: {
    stackOverflow: /stack level too deep \(SystemStackError\)/,
    noMemory: /\(NoMemoryError\)/,
    missingPackage: /cannot load such file -- (\w[\w/.-]{0,100})/,
  },
};
