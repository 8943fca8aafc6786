// Resizes, freezes and removes a cgroup. These steps are the same under cgroup v1 and v2.
import { readdir, rmdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../../core/system/errors.js';
import { type ContainerSize, EngineTimeoutError } from '../../engine.js';
import type { Cgroup, CgroupTree } from './cgroup.js';
import { writeControl } from './control-files.js';

const TIMEOUT_MS = 20_000;
/** A process that waits for a disk freezes only when the disk answers. After this long, we kill it all the same. */
const FREEZE_BEFORE_KILL_TIMEOUT_MS = 1000;
const MAX_POLL_INTERVAL_MS = 100;

/** Returns whether the condition became true in time. */
async function pollUntil(timeoutMs: number, condition: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  let intervalMs = 1;
  while (!(await condition())) {
    if (performance.now() > deadline) return false;
    await sleep(intervalMs);
    intervalMs = Math.min(MAX_POLL_INTERVAL_MS, intervalMs * 2);
  }
  return true;
}

/** A cgroup can vanish at any time, because another worker's reaper may be removing it too. */
function rethrowUnlessGone(error: unknown): void {
  const code = codeOf(error);
  if (code !== 'ENOENT' && code !== 'ENODEV') throw error;
}

export async function listCgroupNames({ parents }: CgroupTree): Promise<string[]> {
  const listings = await Promise.all(parents.map((parent) => readdir(parent)));
  return [...new Set(listings.flat())];
}

export function setLimits(cgroup: Cgroup, size: Omit<ContainerSize, 'diskMb'>): void {
  for (const [path, value] of cgroup.limitWrites(size, false)) writeControl(path, value);
}

export async function freezeCgroup(cgroup: Cgroup, isFrozen: boolean): Promise<void> {
  const tryChange = (): boolean => {
    // We ask again on every poll, because cgroup v1 can miss a process that forks at that moment.
    cgroup.freeze(isFrozen);
    return cgroup.isFrozen() === isFrozen;
  };
  if (await pollUntil(TIMEOUT_MS, tryChange)) return;
  cgroup.freeze(false);
  throw new EngineTimeoutError(`A container did not ${isFrozen ? 'freeze' : 'thaw'} in ${TIMEOUT_MS / 1000} s.`);
}

function killIfRunning(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

async function killAll(cgroup: Cgroup): Promise<void> {
  const hasKilledAll = cgroup.killAtOnce();
  if (hasKilledAll) return;
  // We freeze first, so that no pid that we read can belong to another process by the time that we kill it.
  cgroup.freeze(true);
  try {
    await pollUntil(FREEZE_BEFORE_KILL_TIMEOUT_MS, cgroup.isFrozen);
    for (const pid of cgroup.listProcesses()) killIfRunning(pid);
  } finally {
    // Under v1, a frozen process does not die.
    cgroup.freeze(false);
  }
}

/** Returns false if the folder still has a process in it. It waits for a lock of the whole host, so in the thread pool. */
async function tryRemoveFolder(folder: string): Promise<boolean> {
  try {
    await rmdir(folder);
  } catch (error) {
    if (codeOf(error) === 'EBUSY') return false;
    rethrowUnlessGone(error);
  }
  return true;
}

/** Kills whatever is in the cgroup, and removes it. A cgroup that is gone already, in whole or in part, is no error. */
export async function removeCgroup(cgroup: Cgroup): Promise<void> {
  const tryRemove = async (): Promise<boolean> => {
    const removals = await Promise.all(cgroup.folders.map(tryRemoveFolder));
    if (removals.every(Boolean)) return true;
    await killAll(cgroup).catch(rethrowUnlessGone);
    return false;
  };
  if (await pollUntil(TIMEOUT_MS, tryRemove)) return;
  throw new EngineTimeoutError(`The processes in ${cgroup.folders[0]} did not end in ${TIMEOUT_MS / 1000} s.`);
}
