// Chooses the user that a container runs as on the host. Inside it is `UID` or root, but the kernel goes by this user.
import { readFileSync } from 'node:fs';
import { type Allowances, HOST_UIDS, includesOwnUser, nextHostUid } from '../allowances.js';
import type { EngineProfile } from '../engine.js';
import { ROOT_HOST_UID, UID } from '../hardening.js';

/** Only the host's own user namespace has this many ids. */
const ALL_IDS = 2 ** 32 - 1;

export interface HostUser {
  uid: number;
  gid: number;
}

export function isRootWorker(): boolean {
  return process.geteuid?.() === 0;
}

/**
 * Returns the user that stands for all containers, or undefined where that is the worker's own user. It is never root,
 * because root with no capabilities can still write most of /proc/sys.
 */
export function sharedHostUser(): HostUser | undefined {
  return isRootWorker() ? { uid: UID, gid: UID } : undefined;
}

/**
 * Only a root worker can give each container a user of its own, and only if the worker's user namespace has the ids.
 * The namespace of an unprivileged LXC host lacks them.
 */
export function allowancesOfHost(): Allowances {
  return isRootWorker() ? allowancesOfRoot(readFileSync('/proc/self/uid_map', 'utf8')) : 'own share';
}

export function allowancesOfRoot(uidMap: string): Allowances {
  for (const range of uidMap.trim().split('\n')) {
    const [first = 0, , count = 0] = range.trim().split(/\s+/).map(Number);
    if (count === ALL_IDS) return 'own user';
    if (first <= HOST_UIDS.first && first + count >= HOST_UIDS.first + HOST_UIDS.count) return 'own user and share';
  }
  return 'own share';
}

/** Returns the user of containers with root, or undefined where that is the worker's own user. */
export function rootHostUser(): HostUser | undefined {
  return sharedHostUser() && { uid: ROOT_HOST_UID, gid: UID };
}

/** Returns the user for one container, as its spawner knows it. An unprivileged spawner knows the worker's user as `UID`. */
export function containerUidFor({ hasRoot, allowances }: EngineProfile): number {
  if (hasRoot) return rootHostUser()?.uid ?? UID;
  return includesOwnUser(allowances) ? nextHostUid() : UID;
}
