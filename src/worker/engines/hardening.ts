// The whole policy of what a container may do, under every engine. A request chooses the size of its limits, and no
// request or setting loosens anything else.
//
//   Image             It is named by digest, because a tag can be moved. Its own command never runs: PID 1 is the
//                     guest, our small program that starts the caller's programs.
//   User              Programs run as `UID`, and never as the host's root, so root's files stay closed to them.
//   Capabilities      Programs have none, and may make no user namespace, which would give them some.
//   Privileges        The no_new_privs flag is set, so running a setuid file gains nothing.
//   Network           There is only a private loopback. Allowed hosts are reached through the worker's proxy, over the
//                     guest's stream, so a mistake in the proxy's set-up leaves the container closed.
//   Root file system  It is read-only, as is every mount from the host, so a program can leave nothing on the host.
//   Writable folders  There are three, each a private tmpfs of bounded size, so files die with the container. A sandbox
//                     has some more, such as /workspace, which take their space from its home folder's.
//   Limits            Memory (with no swap), CPU, processes and open files are capped, and core dumps are off, so that
//                     one container cannot starve the host.
//   System calls      Seccomp refuses those that reach the host or that kernel exploits rely on. The guest adds its own
//                     filter, which holds even under a runtime that ignores the engine's.
//   AppArmor          Under Docker, programs run in its AppArmor profile if the host has one. Where that profile forbids
//                     the user namespace that allowances.ts needs, our launcher (src/guest/native/confine) enters
//                     it just before the guest starts.
//   Allowances        The kernel counts inotify watches, pipe buffers and the like outside any cgroup. Where the host
//                     permits, a container has a host user of its own or a fixed share of them, and a cap on
//                     terminals, so it cannot use them up for the others. allowances.ts has the details.
//   Single use        A container serves one execution or one sandbox and is destroyed, so nothing reaches the next.
//
// Root. The operator can give a template's sandboxes root, and never an execution. That changes only these:
//
//   User              Programs are uid 0 of the container's own user namespace. On the host they are `ROOT_HOST_UID`.
//   Capabilities      Programs have CAP_DAC_OVERRIDE there. It applies only to files of that user's, whose modes their
//                     owner could change anyway.
//   Root file system  It is an overlay, whose changes are in the home folder's tmpfs. So they are bounded in the same
//                     way, and never reach the host's disk. src/guest/native/confine/system.c makes it.
//   Allowances        All such containers are one user of the host, and each has a share of that user's allowances.
//
// A microVM. Under that engine, all of the above holds inside a VM that serves one container, and so does this:
//
//   Kernel            It is the VM's own, and is treated as hostile. The host enforces memory, CPU and time from outside.
//   Devices           There are two serial ports, a console and one read-only disk, so no network and no shared folder.
//   QEMU              It is an unprivileged user, in namespaces and a cgroup of its own, under our seccomp filter and its
//                     own. It sees nothing of the host but its own image and the VM's files, all read-only.
//
// The policy is expressed in these files:
//
//   docker/create-options.ts     Docker's options
//   bubblewrap/arguments.ts      the bubblewrap engine's mounts, with the limits in bubblewrap/cgroups/
//   src/guest/native/spawner/    that engine's namespaces, in container.c
//   microvm/machine.ts           a VM's devices, with QEMU's confinement in microvm/jail.ts
//   syscall-policy.ts            the engines' seccomp rules (some Docker hosts keep the daemon's own profile instead)
//   src/guest/native/seccomp.c   the guest's seccomp filter
//
// A worker runs nobody's code until a real container has passed every check in proof/protections.ts.
import { auxiliaryFoldersMb, inodeLimitFor, MB } from '../../core/contract/disk.js';
import { GUEST_DIR } from '../../core/contract/guest-dir.js';
import { SANDBOX_HOME, SANDBOX_WORKSPACE, SYSTEM_ROOT } from '../../core/contract/sandbox.js';
import type { ContainerSize, EngineProfile } from './engine.js';

/** Programs see this as their user and their group. allowances.ts says who they are on the host. */
export const UID = 65534;

/**
 * A container with root is this user on the host, unless its worker is unprivileged and can be only itself. The user must
 * own the image's files, so it can't differ between containers. Debian and systemd give the id to no account.
 */
export const ROOT_HOST_UID = 65529;

/** The name is fixed, so that it says nothing about the host, and so that one hosts file serves every container. */
export const HOSTNAME = 'fumehood';

/** Docker gives this PATH to an image that sets none. */
export const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** We set this limit ourselves, because engines' defaults run from a thousand to a billion. */
export const MAX_OPEN_FILES = 1024;

/**
 * Some runtimes, such as gVisor, give each container a kernel of its own. The host then sees that kernel's memory and
 * threads, and not the program's. So the host's caps leave room for them, and the inner kernel counts the processes.
 */
export const OWN_KERNEL = {
  memoryMb: 32,
  /** gVisor gives a process's main thread no more stack than this, whatever its limit says. */
  maxStackMb: 128,
  /** This cap is generous, because reaching it crashes the container. Each process or core takes two tasks or more. */
  maxHostTasks: (pids: number, hostCpus: number): number => 256 + 4 * (pids + hostCpus),
};

type KernelKind = Pick<EngineProfile, 'ownKernel' | 'vm'>;

/** A VM's kernel is Linux, and gives a container all that the host's would. */
export function hasLimitedKernel({ ownKernel, vm }: KernelKind): boolean {
  return ownKernel && !vm;
}

/** Returns how much memory a container's programs may use beyond its `memoryMb`. */
export function kernelMemoryMb(profile: KernelKind): number {
  return hasLimitedKernel(profile) ? OWN_KERNEL.memoryMb : 0;
}

/** A VM has more memory than its container, and QEMU needs some too. */
export const VM_MEMORY = {
  /** Sizes that round up to the same multiple of this start from one saved state. */
  stepMb: 128,
  kernelMb: 96,
  /** The kernel describes each page in 64 bytes, and keeps some pages free. */
  kernelShare: 1 / 32,
  qemuMb: 64,
  /** Under emulation, QEMU keeps this much translated code. */
  translationMb: 64,
};

export function vmRamMb(memoryMb: number): number {
  const { stepMb, kernelMb, kernelShare } = VM_MEMORY;
  return Math.ceil(memoryMb / stepMb) * stepMb * (1 + kernelShare) + kernelMb;
}

/** Returns how much of the host's memory a VM may take beyond its container's `memoryMb`, or 0 where there is no VM. */
export function vmOverheadMb({ vm }: Pick<EngineProfile, 'vm'>, memoryMb: number): number {
  if (!vm) return 0;
  return vmRamMb(memoryMb) - memoryMb + VM_MEMORY.qemuMb + (vm.accelerator === 'tcg' ? VM_MEMORY.translationMb : 0);
}

/** A tmpfs rounds its size up to whole pages, and this is the largest page that Linux has on arm64 or x86-64. */
const PAGE_BYTES = 64 * 1024;

export interface WritableFolder {
  path: string;
  sizeBytes: number;
  inodes: number;
  mode: string;
  /** Programs build and run their own files. Forbidding that would stop nobody, since memfd_create is allowed. */
  exec: boolean;
  /** The folder is a part of the home folder's tmpfs, and has no space of its own. */
  isShared: boolean;
}

/**
 * Returns the only places where a program can write files, apart from its own message queues in /dev/mqueue.
 * Each is in a private tmpfs, which is bounded in bytes and in inodes.
 * gVisor cannot cap inodes, so there the memory limit bounds the number of files.
 */
export function writableFolders(
  size: ContainerSize,
  { sharesFolders, hasRoot }: Pick<EngineProfile, 'sharesFolders' | 'hasRoot'>,
): WritableFolder[] {
  const { shmMb, homeMb: defaultHomeMb } = auxiliaryFoldersMb(size.memoryMb);
  const { diskMb, homeMb = defaultHomeMb, folders = [] } = size;
  const tmp = { ...tmpfs('/tmp', diskMb), mode: '1777' };
  const shm = { ...tmpfs('/dev/shm', shmMb), mode: '1777', exec: false };
  if (hasRoot) return [tmp, tmpfs(SYSTEM_ROOT, homeMb), shm];
  const sizeMbOf = (path: string): number => (sharesFolders ? homeMb : homeMb * fixedShareOf(path, folders));
  return [
    tmp,
    tmpfs(SANDBOX_HOME, sizeMbOf(SANDBOX_HOME)),
    shm,
    ...folders.map((path) => ({ ...tmpfs(path, sizeMbOf(path)), isShared: sharesFolders })),
  ];
}

/** Returns where the engine mounts the folder's tmpfs. `confine` makes a writable system out of the home folder's. */
export function mountPointOf({ path }: WritableFolder): string {
  return path === SYSTEM_ROOT ? SANDBOX_HOME : path;
}

function tmpfs(path: string, sizeMb: number): WritableFolder {
  const sizeBytes = Math.max(1, Math.floor((sizeMb * MB) / PAGE_BYTES)) * PAGE_BYTES;
  return { path, sizeBytes, inodes: inodeLimitFor(Math.ceil(sizeMb)), mode: '0755', exec: true, isShared: false };
}

/** Where folders can't share their space, home gets half of it, /workspace a quarter, and the others the rest. */
function fixedShareOf(path: string, folders: readonly string[]): number {
  if (folders.length === 0) return 1;
  if (path === SANDBOX_HOME) return 1 / 2;
  if (path === SANDBOX_WORKSPACE) return 1 / 4;
  return 1 / 4 / folders.filter((folder) => folder !== SANDBOX_WORKSPACE).length;
}

/** `confine` reads from this variable which folders to share, and removes it. An image must not get to set it. */
export const SHARED_FOLDERS_VARIABLE = 'FUMEHOOD_SHARED_FOLDERS';

export function sharedFoldersValue(folders: readonly WritableFolder[]): string {
  return folders.flatMap(({ path, isShared }) => (isShared ? path : [])).join(':');
}

export function guestCommandFor({ hasRoot }: Pick<EngineProfile, 'hasRoot'>): string[] {
  return hasRoot ? [`${GUEST_DIR}/guest`, '--root'] : [`${GUEST_DIR}/guest`];
}
