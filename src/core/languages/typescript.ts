import { GUEST_DIR } from '../contract/guest-dir.js';
import { javascript, nodeCommand } from './javascript.js';
import { BUILD_DIR, type Language } from './language.js';
import { mainFileAndMatching } from './sources.js';

const DRIVERS = `${GUEST_DIR}/drivers/typescript`;

export const typescript: Language = {
  name: 'typescript',
  aliases: ['ts', 'mts', 'cts'],
  template: 'node',
  // Types are never checked, so it is Node's version that decides which code works.
  version: javascript.version,
  filename: () => 'main.ts',
  env: javascript.env,
  build: (sources) => [
    'sh',
    `${DRIVERS}/build.sh`,
    BUILD_DIR,
    ...mainFileAndMatching(sources, /(?<!\.d)\.([cm]?ts|tsx)$/).filter((path) => !path.includes('node_modules/')),
  ],
  // The loader is given as an option of node, so that worker threads and forked children inherit it.
  run: ({ main }, limits) => [...nodeCommand(limits), `--require=${DRIVERS}/loader.cjs`, main],
};
