// The kernel counts some resources outside any cgroup, so one container could use them up for all the others.
// We call these resources the kernel's allowances.
//
//   For each user   inotify instances and watches, pipe buffers, epoll watches, descriptors in flight on Unix sockets,
//                   pending signals, message queue bytes, locked memory and processes.
//                   A container gets a user of its own on the host, which a user namespace shows to it as `UID`.
//                   Where the worker cannot give it one, it gets a share of those that a namespace can limit.
//   For the host    terminals and AIO contexts.
//                   A container gets `MAX_TERMINALS` terminals, and the guest's seccomp filter refuses AIO.
//
// Keyrings, fanotify, io_uring, perf and BPF have such counts too, and are refused outright.
import { randomInt } from 'node:crypto';
import { GUEST_DIR } from '../../core/contract/guest-dir.js';

/**
 * A worker that is root only in a user namespace gives both. The kernel also charges inotify, signals and message queues
 * to that namespace's owner, so a user of its own would not keep a container from using those up.
 */
export type Allowances = 'own user' | 'own share' | 'own user and share';

export function includesOwnUser(allowances: Allowances | undefined): boolean {
  return allowances === 'own user' || allowances === 'own user and share';
}

export function includesShare(allowances: Allowances | undefined): boolean {
  return allowances === 'own share' || allowances === 'own user and share';
}

/** This program takes the steps that Docker has no option for. Its source is in src/guest/native/confine. */
export const CONFINE_PATH = `${GUEST_DIR}/confine`;

/** With this cap, 128 sandboxes (a worker's default) leave the 1,024 of 4,096 terminals that Linux keeps for a host. */
export const MAX_TERMINALS = 24;

/** A share is one part in this many. With the kernel's defaults, it is 16 inotify instances and one message queue. */
export const SHARE_DIVISOR = 8;

/** No account has these ids: they lie above the ranges of useradd's subordinate ids and of systemd's containers. */
export const HOST_UIDS = { first: 0x7000_0000, count: 0x0800_0000 };

/**
 * Each process starts at a random offset, so the workers on one host need not coordinate. If two picked the same id,
 * their two containers would only share their allowances.
 */
let lastOffset = randomInt(HOST_UIDS.count);

/** Returns a user id on the host that no other container of this process has. */
export function nextHostUid(): number {
  lastOffset = (lastOffset + 1) % HOST_UIDS.count;
  return HOST_UIDS.first + lastOffset;
}

export function isContainerUid(uid: number): boolean {
  return uid >= HOST_UIDS.first && uid < HOST_UIDS.first + HOST_UIDS.count;
}
