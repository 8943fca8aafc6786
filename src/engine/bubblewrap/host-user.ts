import { UID } from '../hardening.js';

/**
 * Whom containers run as on the host, where that is not the worker's own user. Inside they are always `UID`, but the
 * kernel goes by this one, and root with no capabilities can still write most of /proc/sys.
 */
export function hostUser(): { uid: number; gid: number } | undefined {
  return process.getuid?.() === 0 || process.geteuid?.() === 0 ? { uid: UID, gid: UID } : undefined;
}
