import { DEFAULT_CONFIG } from '../../src/core/config/config.js';
import { desiredPools } from '../../src/worker/pool/desired-pools.js';

/** Returns the pools for executions that a worker with only the `python` template would keep. */
export function poolsFor(config = DEFAULT_CONFIG, cpus = 2) {
  const launcher = { profile: { cpus } };
  const readiness = {
    inventory: { installed: new Map([['python', { image: 'sha256:1' }]]), sandboxFolders: new Map() },
    launcherFor: () => launcher,
    sandboxLauncherFor: () => launcher,
  };
  return desiredPools(readiness, config, { cpus, memoryMb: 8192 }).filter(({ purpose }) => purpose === 'run');
}
