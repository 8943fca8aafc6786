// The policy of hardening.ts, in the terms of the bubblewrap engine. It makes a container in two steps:
//
//   1. Once for each image, bubblewrap builds a read-only view of it, and starts our spawner there.
//   2. For each container, the spawner makes new user, pid, mount, network, IPC, UTS and cgroup namespaces, adds the
//      mounts below, and drops every capability (src/guest/native/spawner/container.c).
//
// The rest is in cgroups/ (memory, CPU and processes) and in seccomp.ts. bubblewrap always sets no_new_privs.
import { posix } from 'node:path';
import { GUEST_DIR, SYSTEM_COPY_DIR } from '../../../core/contract/guest-dir.js';
import { SANDBOX_HOME } from '../../../core/contract/sandbox.js';
import { MAX_TERMINALS } from '../allowances.js';
import { DEFAULT_PATH, HOSTNAME, mountPointOf, UID, type WritableFolder } from '../hardening.js';
import type { CgroupTree } from './cgroups/cgroup.js';
import type { Rootfs } from './rootfs/cache.js';

/**
 * The spawner has these, and no container does. Under a worker that is not root, they mean nothing on the host. Each is
 * given with its number in the kernel.
 */
export const SPAWNER_CAPABILITIES = {
  CAP_SETUID: 7, // It makes each container another user.
  CAP_SETGID: 6, // It maps a container's group.
  CAP_DAC_OVERRIDE: 1, // It makes cgroups, in folders that have no write permission.
  CAP_KILL: 5, // It ends a container whose stream has closed.
  CAP_SYS_ADMIN: 21, // It mounts /proc, and makes a fork server's namespaces.
  CAP_NET_ADMIN: 12, // It raises a fork server's loopback interface.
  CAP_SETPCAP: 8, // It empties a fork server's bounding set of capabilities.
};

const HARMLESS_DEVICES = ['null', 'zero', 'full', 'random', 'urandom', 'tty'];
const HOST_PROGRAM_PATHS = ['/usr', '/bin', '/lib', '/lib64', '/etc/ld.so.cache'];
/** A bwrap from Nix, Guix or Homebrew has its libraries elsewhere in its store. */
const PACKAGE_STORES = ['/nix/store', '/gnu/store', '/home/linuxbrew'];

/** These are the folders of the host from which a spawner's view is made. */
export interface ViewSources {
  imageFolders: readonly string[];
  cgroupFolders: readonly string[];
}

/** Returns the arguments with which `program`, which is bwrap, confines a spawner. Its view and its command must follow. */
export function confinementArguments(program: string, isRoot: boolean, sources: ViewSources): string[] {
  return [...(isRoot ? [] : lockingArguments(program, sources)), ...isolationArguments(isRoot)];
}

/**
 * Returns the mounts that let `program` and the host's other programs run. They never include the host's root itself:
 * bubblewrap remounts every mount below a folder that it binds, and fails if one goes meanwhile, as Docker's often do.
 */
export function hostProgramArguments(program: string): string[] {
  // No other store is named, because bubblewrap fails at a path that it may not look up, as under ProtectHome.
  const store = PACKAGE_STORES.find((folder) => program.startsWith(`${folder}/`));
  const prefix = store ?? posix.dirname(posix.dirname(program));
  const paths = new Set([...HOST_PROGRAM_PATHS, prefix === '/' ? program : prefix]);
  return [...paths].flatMap((path) => ['--ro-bind-try', path, path]);
}

/**
 * Returns the arguments of a first bwrap, which runs the spawner's own. A spawner could undo any mount that was made in
 * its own user namespace, and so write to the images. The kernel locks the flags of those that come from an outer one.
 */
function lockingArguments(program: string, { imageFolders, cgroupFolders }: ViewSources): string[] {
  return [
    ['--unshare-user', '--die-with-parent'],
    hostProgramArguments(program),
    ['--dir', '/tmp', '--bind', '/proc', '/proc'], // The second bwrap builds its view in one, and reads the other.
    ...HARMLESS_DEVICES.map((name) => ['--dev-bind', `/dev/${name}`, `/dev/${name}`]),
    ...cgroupFolders.map((folder) => ['--bind', folder, folder]),
    ...imageFolders.map((folder) => ['--ro-bind', folder, folder]),
    ['--', program],
  ].flat();
}

/**
 * A root worker's spawner gets no user namespace. The kernel would charge the allowances of every container in it to
 * root, so one of them could use up what the others need.
 */
export function isolationArguments(isRoot: boolean): string[] {
  return [
    isRoot ? [] : ['--unshare-user', '--uid', String(UID), '--gid', String(UID)],
    ['--unshare-pid', '--as-pid-1'], // Every container ends with its spawner.
    ['--die-with-parent'], // Even a spawner that is stuck ends when its worker dies.
    ['--unshare-net', '--unshare-ipc', '--unshare-uts'], // The spawner needs none of the host's.
    ['--cap-drop', 'ALL'],
    ...Object.keys(SPAWNER_CAPABILITIES).map((capability) => ['--cap-add', capability]),
    ['--new-session'], // A program cannot reach the worker's terminal.
    ['--clearenv'], // No variable of the worker's reaches a container.
    ['--chdir', '/'],
  ].flat();
}

const DEVICE_LINKS = {
  stdin: '/proc/self/fd/0',
  stdout: '/proc/self/fd/1',
  stderr: '/proc/self/fd/2',
  fd: '/proc/self/fd',
  ptmx: 'pts/ptmx',
};

/** bubblewrap's own --dev would put an unprivileged spawner in a second user namespace, with no rights over the first. */
const DEVICE_ARGUMENTS: readonly string[] = [
  ['--tmpfs', '/dev'],
  ...HARMLESS_DEVICES.map((name) => ['--dev-bind', `/dev/${name}`, `/dev/${name}`]),
  ...Object.entries(DEVICE_LINKS).map(([name, target]) => ['--symlink', target, `/dev/${name}`]),
  ...['pts', 'shm', 'mqueue'].map((name) => ['--dir', `/dev/${name}`]),
  ['--remount-ro', '/dev'], // Left writable, /dev would be a tmpfs with no cap on its size.
].flat();

/** This is what all the containers of one spawner have in common. */
export interface ImageView {
  image: Rootfs;
  /** These arguments mount the image, if it is not to be mounted as it is. */
  root?: readonly string[];
  guest: Rootfs;
  hasRoot: boolean;
}

export function variablesOf(image: Rootfs): Record<string, string> {
  return { PATH: DEFAULT_PATH, HOSTNAME, ...image.env };
}

/** Returns the mounts and the variables of a view. Each mount is nosuid, and all but the devices are nodev. */
export function viewArguments({ image, root, guest, hasRoot }: ImageView, { parents }: CgroupTree): string[] {
  return [
    root ?? ['--ro-bind', image.path, '/'], // Containers share the unpacked image, so none may change it.
    ['--ro-bind', `${guest.path}${GUEST_DIR}`, GUEST_DIR], // The guest comes from our image, whatever this one holds.
    // Under an unprivileged worker every container's user owns this copy, which has files that only root may read.
    image.hasSystemCopy && !hasRoot ? ['--tmpfs', SYSTEM_COPY_DIR, '--remount-ro', SYSTEM_COPY_DIR] : [],
    ['--proc', '/proc'], // Each container mounts its own over this.
    DEVICE_ARGUMENTS,
    // The spawner makes cgroups in these folders. It takes them out of the view before it makes any container.
    ['--tmpfs', SANDBOX_HOME],
    ...parents.map((parent) => ['--bind', parent, `${SANDBOX_HOME}${parent}`]),
    ...Object.entries(variablesOf(image)).map(([name, value]) => ['--setenv', name, value]),
  ].flat();
}

/** These hold limits of the container's own namespaces, such as on shared memory, which its user could raise. */
export const PROC_READ_ONLY: readonly string[] = ['/proc/sys/kernel', '/proc/sys/fs/mqueue'];
/** These list the keys of the user on the host, and (before Linux 5.13) all of the host's processes. */
export const PROC_HIDDEN: readonly string[] = ['/proc/keys', '/proc/sched_debug'];

/** These are the flags of mount(2). */
export const MS = { RDONLY: 1, NOSUID: 2, NODEV: 4, NOEXEC: 8, REMOUNT: 32, BIND: 4096 };
const INERT = MS.NOSUID | MS.NODEV | MS.NOEXEC;

/** These are the arguments of mount(2). */
export type Mount = readonly [source: string, target: string, type: string, flags: number, options: string];

/** Returns the mounts that one container has of its own. `procPaths` are those of the two lists that this kernel has. */
export function containerMounts(
  folders: readonly WritableFolder[],
  cgroups: Pick<CgroupTree, 'mounts'>,
  procPaths: readonly string[],
): Mount[] {
  return [
    // The guest reads its counters from its cgroup. Nothing else of /sys is shown.
    ...cgroups.mounts.map(({ path, type, options }): Mount => [type, path, type, INERT | MS.RDONLY, options]),
    ['proc', '/proc', 'proc', INERT, ''],
    ...procPaths.flatMap(procMounts),
    ['devpts', '/dev/pts', 'devpts', MS.NOSUID | MS.NOEXEC, `newinstance,ptmxmode=0666,mode=0620,max=${MAX_TERMINALS}`],
    // The guest lists POSIX message queues here, to remove them between cases.
    ['mqueue', '/dev/mqueue', 'mqueue', INERT, ''],
    ...folders.filter(({ isShared }) => !isShared).map(tmpfsMount),
  ];
}

function procMounts(path: string): Mount[] {
  if (PROC_HIDDEN.includes(path)) return [['/dev/null', path, '', MS.BIND, '']];
  return [
    [path, path, '', MS.BIND, ''],
    ['', path, '', MS.BIND | MS.REMOUNT | MS.RDONLY | INERT, ''],
  ];
}

function tmpfsMount(folder: WritableFolder): Mount {
  const { sizeBytes, inodes, mode, exec } = folder;
  const flags = exec ? MS.NOSUID | MS.NODEV : INERT;
  return ['tmpfs', mountPointOf(folder), 'tmpfs', flags, `size=${sizeBytes},nr_inodes=${inodes},mode=${mode}`];
}
