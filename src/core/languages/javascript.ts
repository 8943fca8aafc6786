import { GUEST_DIR } from '../contract/guest-dir.js';
import type { Limits } from '../contract/limits.js';
import type { Language } from './language.js';

const STACK_MARGIN_KB = 512;

/** V8 does not read the limit on the stack. It must give up a little before that, or the overflow would be a crash. */
export function nodeCommand({ stackMb }: Limits): string[] {
  return ['node', `--stack-size=${stackMb * 1024 - STACK_MARGIN_KB}`];
}

export const javascript: Language = {
  name: 'javascript',
  aliases: ['js', 'node', 'nodejs', 'mjs', 'cjs'],
  template: 'node',
  version: ['node', '--version'],
  // With a .js extension, Node tells an ES module from CommonJS by its syntax.
  filename: () => 'main.js',
  // By default V8 gives up at about half of the memory limit. With this heap size, only the kernel enforces it.
  env: ({ memoryMb }) => ({
    NODE_OPTIONS: `--require=${GUEST_DIR}/drivers/node-preload.cjs --max-old-space-size=${memoryMb}`,
  }),
  run: ({ main }, limits) => [...nodeCommand(limits), main],
  waiting: {
    env: (baseEnv) => ({ NODE_OPTIONS: `${baseEnv.NODE_OPTIONS} --require=${GUEST_DIR}/drivers/node-waiting.cjs` }),
    // UV_HTTP_RETRIES is for uv, the installer, and not for libuv.
    readsAtStart: /^(NODE_(?!ENV$)|UV_(?!HTTP_RETRIES$)|V8_|ICU_|(FORCE|NO)_COLOR$)/,
    // Node looked for a package.json when it started, and has cached the fact that there was none.
    canRun: (files) => !files.some(({ path }) => path === 'package.json'),
  },
};
