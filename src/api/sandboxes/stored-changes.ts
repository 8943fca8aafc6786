// Works out what a change means for a sandbox that no worker holds. Most need no container, and so no restore.
import type { Config } from '../../core/config/config.js';
import { type Lifetime, latestEndOf, pausedSandboxConflict, withPausedMs } from '../../core/contract/sandbox.js';
import { keepsAllFiles, keepsSavedMemory, sandboxRolledBack } from '../../core/contract/sandbox-end.js';
import type { SandboxChange } from '../../core/contract/worker-calls.js';
import type { SandboxRecord } from '../../core/store/sandbox-rows.js';

/** Returns the sandbox's new lifetime, which is the same object if nothing changes, or 'restore' if it needs a worker. */
export function lifetimeAfter(change: SandboxChange, sandbox: SandboxRecord, config: Config): Lifetime | 'restore' {
  const { lifetime } = sandbox;
  const isPaused = lifetime.state === 'paused';
  switch (change.action) {
    case 'wake':
      return 'restore';
    case 'setNetwork':
      if (isPaused) throw pausedSandboxConflict();
      return 'restore';
    case 'setTimeout':
      if (isPaused) throw pausedSandboxConflict();
      return {
        ...lifetime,
        endAt: Math.min(Date.now() + change.ms, latestEndOf(lifetime, config.sandboxes.maxLifetimeMs)),
      };
    case 'setPausedMs':
      return withPausedMs(lifetime, change.ms);
    case 'pause':
    case 'pauseWithoutMemory':
      checkNothingLost(sandbox);
      return isPaused ? lifetime : { ...lifetime, state: 'paused', endAt: Date.now() + lifetime.pausedMs };
    case 'save':
      checkNothingLost(sandbox);
      return lifetime;
    default:
      return lifetime;
  }
}

/** A pause without memory applies to a sandbox that is running, and a resume without it to one that is paused. */
export function givesUpMemory({ action }: SandboxChange, { lifetime, storedFor }: SandboxRecord): boolean {
  if (lifetime.state === 'running') return action === 'pauseWithoutMemory';
  return action === 'dropMemory' && storedFor !== undefined && keepsSavedMemory(storedFor);
}

function checkNothingLost({ storedFor, savedAt = 0, lifetime: { restored } }: SandboxRecord): void {
  const remedy = 'Connect to it to go on from there.';
  if (restored?.isUntold) throw sandboxRolledBack(restored, remedy);
  if (storedFor && !keepsAllFiles(storedFor))
    throw sandboxRolledBack({ cause: storedFor, filesSavedAt: savedAt }, remedy);
}
