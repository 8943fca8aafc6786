// The policy of hardening.ts, in bubblewrap's terms. The rest is in cgroups/ (memory, CPU and processes), in
// bwrap-process.ts (open files and core dumps) and in seccomp.ts. bubblewrap always sets no_new_privs.
import { GUEST_DIR, SYSTEM_COPY_DIR } from '../../../core/contract/guest-dir.js';
import { CONFINE_PATH, MAX_TERMINALS, SHARE_DIVISOR } from '../allowances.js';
import type { ContainerSize, EngineProfile } from '../engine.js';
import {
  DEFAULT_PATH,
  guestCommandFor,
  HOSTNAME,
  mountPointOf,
  SHARED_FOLDERS_VARIABLE,
  sharedFoldersValue,
  UID,
  type WritableFolder,
  writableFolders,
} from '../hardening.js';
import type { BindMount } from './cgroups/cgroup.js';
import type { Rootfs } from './rootfs/cache.js';

/** Every container gets these. We use no `-try` option, so a kernel that lacks a namespace starts no container. */
export const ISOLATION_ARGUMENTS: readonly string[] = [
  // bubblewrap always makes a mount namespace, so there is no option for that one.
  ['--unshare-user'], // The container's users and capabilities mean nothing on the host.
  ['--unshare-pid'], // The container can see and signal only its own processes.
  ['--unshare-net'], // The container has only its own loopback.
  ['--unshare-ipc'], // The container's shared memory and message queues are private.
  ['--unshare-uts'], // The container has a host name of its own.
  ['--unshare-cgroup'], // The container sees its own cgroup, and none of the host's.
  ['--disable-userns'], // A further user namespace would give a program capabilities.
  ['--uid', String(UID), '--gid', String(UID)], // Programs see the same unprivileged user under every engine.
  ['--cap-drop', 'ALL'], // No program can hold a capability.
  // `confine` needs these three, in the container's own user namespace. It drops them before the guest runs.
  ['--cap-add', 'CAP_SYS_ADMIN'], // This lets it mount a devpts with a cap on terminals, and a sandbox's folders.
  ['--cap-add', 'CAP_SYS_RESOURCE'], // This lets it lower the namespace's inotify limits.
  ['--cap-add', 'CAP_SETPCAP'], // This lets it empty the bounding set of capabilities.
  ['--hostname', HOSTNAME],
  ['--as-pid-1'], // The guest must be PID 1.
  ['--new-session'], // A program cannot reach the worker's terminal.
  ['--die-with-parent'], // Even a guest that is stuck ends when its worker dies.
  ['--clearenv'], // No variable of the worker's reaches the container.
  ['--chdir', '/'],
].flat();

/** A container with root gets these after the others. `confine` then drops every capability but CAP_DAC_OVERRIDE. */
export const ROOT_ARGUMENTS: readonly string[] = [
  ['--uid', '0', '--gid', '0'],
  // An overlay changes files with the capabilities of whoever mounted it.
  ['--cap-add', 'CAP_DAC_OVERRIDE', '--cap-add', 'CAP_FOWNER', '--cap-add', 'CAP_FSETID', '--cap-add', 'CAP_CHOWN'],
  ['--cap-add', 'CAP_SYS_CHROOT'], // This lets `confine` enter the overlay.
].flat();

/** Returns the command that bubblewrap runs as PID 1. It reads the seccomp filter from `filterFd`. */
export function guestCommand(profile: EngineProfile, filterFd: number): string[] {
  const share = profile.allowances === 'own share' ? [`--share=${SHARE_DIVISOR}`] : [];
  const options = [`--terminals=${MAX_TERMINALS}`, ...share, `--filter=${filterFd}`];
  return [CONFINE_PATH, ...options, ...(profile.hasRoot ? ['--root'] : []), '--', ...guestCommandFor(profile)];
}

/** These hold limits of the container's own namespaces, such as on shared memory, which its user could raise. */
export const PROC_READ_ONLY: readonly string[] = ['/proc/sys/kernel', '/proc/sys/fs/mqueue'];
/** These list the keys of the user on the host, and (before Linux 5.13) all of the host's processes. */
export const PROC_HIDDEN: readonly string[] = ['/proc/keys', '/proc/sched_debug'];

export interface ContainerMounts {
  image: Rootfs;
  /** These arguments mount the image, if it is not to be mounted as it is. */
  root?: readonly string[];
  guest: Rootfs;
  cgroup: readonly BindMount[];
  /** These are the paths of `PROC_READ_ONLY` and `PROC_HIDDEN` that exist on this kernel. */
  procPaths: readonly string[];
}

/** Returns every mount and variable of one container. Each mount is nosuid, and all but the devices are nodev. */
export function mountArguments(size: ContainerSize, mounts: ContainerMounts, hasRoot: boolean = false): string[] {
  const { image, root, guest, cgroup, procPaths } = mounts;
  const folders = writableFolders(size, { sharesFolders: true, hasRoot });
  const variables = {
    PATH: DEFAULT_PATH,
    HOSTNAME,
    ...image.env,
    [SHARED_FOLDERS_VARIABLE]: sharedFoldersValue(folders),
  };
  return [
    root ?? ['--ro-bind', image.path, '/'], // Containers share the unpacked image, so none may change it.
    ['--ro-bind', `${guest.path}${GUEST_DIR}`, GUEST_DIR], // The guest comes from our image, whatever this one holds.
    // Under an unprivileged worker every container's user owns this copy, which has files that only root may read.
    image.hasSystemCopy && !hasRoot ? ['--tmpfs', SYSTEM_COPY_DIR, '--remount-ro', SYSTEM_COPY_DIR] : [],
    // The guest reads its counters from its cgroup. Nothing else of /sys is shown.
    ...cgroup.map(({ from, to }) => ['--ro-bind', from, to]),
    ['--proc', '/proc'],
    ...procPaths.map(procArguments),
    ['--dev', '/dev'], // This holds only harmless devices, such as null, zero and urandom.
    ['--mqueue', '/dev/mqueue'], // The guest lists POSIX message queues here, to remove them between cases.
    ...folders.filter(({ isShared }) => !isShared).map(tmpfsArguments),
    ['--remount-ro', '/dev'], // Left writable, /dev would be a tmpfs with no cap on its size.
    ...Object.entries(variables).map(([name, value]) => ['--setenv', name, value]),
  ].flat();
}

function procArguments(path: string): string[] {
  return PROC_HIDDEN.includes(path) ? ['--dev-bind', '/dev/null', path] : ['--ro-bind', path, path];
}

/** bubblewrap cannot set noexec or cap inodes. The proof of isolation checks instead that files count as memory. */
function tmpfsArguments(folder: WritableFolder): string[] {
  return ['--perms', folder.mode, '--size', String(folder.sizeBytes), '--tmpfs', mountPointOf(folder)];
}
