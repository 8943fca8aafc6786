// The policy of hardening.ts, in Docker's terms. Nothing else in Fumehood sets an option of a container that runs code.
import type Docker from 'dockerode';
import { MB } from '../../../core/contract/disk.js';
import { CONFINE_PATH, MAX_TERMINALS, nextHostUid, SHARE_DIVISOR } from '../allowances.js';
import type { ContainerSize, ContainerSpec, EngineProfile } from '../engine.js';
import {
  guestCommandFor,
  HOSTNAME,
  kernelMemoryMb,
  MAX_OPEN_FILES,
  mountPointOf,
  OWN_KERNEL,
  ROOT_HOST_UID,
  SHARED_FOLDERS_VARIABLE,
  sharedFoldersValue,
  UID,
  type WritableFolder,
  writableFolders,
} from '../hardening.js';
import { FOLDER_SHARING_SECCOMP_PROFILE, ROOT_SECCOMP_PROFILE, SECCOMP_PROFILE } from './seccomp-profile.js';

/** The guest is one more process than a program's own. */
const GUEST_PROCESSES = 1;
const EMPTY_READ_ONLY_TMPFS = 'ro,size=4k';
/** This is Docker's own list without /proc/sys, which `confine` makes read-only once it has set the container's share. */
const READ_ONLY_PATHS_FOR_ROOT = ['/proc/bus', '/proc/fs', '/proc/irq', '/proc/sysrq-trigger'];

export interface LaunchSettings {
  profile: EngineProfile;
  labels: Record<string, string>;
  /** These mounts hold the guest's files, and are all read-only. */
  mounts: Docker.MountSettings[];
  /** Skipping Docker's network set-up doubles the rate of containers, but leaves /etc/hosts to us. */
  skipNetworkSetup: boolean;
  /** The daemon's default is no seccomp profile, so each container asks for the built-in one. */
  requestsSeccomp: boolean;
}

export function createOptions(
  spec: ContainerSpec,
  imageVolumes: readonly string[],
  settings: LaunchSettings,
): Docker.ContainerCreateOptions {
  const { profile, mounts, skipNetworkSetup } = settings;
  const hasAllowances = profile.allowances !== undefined;
  const hostUid = hostUidFor(profile);
  const folders = writableFolders(spec, profile);
  const sharedFolders = sharedFoldersValue(folders);
  const needsConfine = hasAllowances || sharedFolders !== '';

  // The library's types lack `CgroupnsMode`.
  const hostConfig: Docker.HostConfig & { CgroupnsMode: string } = {
    Runtime: profile.runtime,
    Init: false, // The guest must be PID 1, whatever the daemon's default is.
    NetworkMode: 'none', // The container has only its own loopback.
    ExtraHosts: skipNetworkSetup ? [] : [`${HOSTNAME}:127.0.0.1`], // Programs expect their host's name to resolve.
    IpcMode: 'private', // No other container can join this one's shared memory.
    CgroupnsMode: 'private', // The container sees its own cgroup, and none of the host's.
    CapDrop: ['ALL'], // No program can hold a capability.
    // With no-new-privileges, running a setuid file gains nothing.
    SecurityOpt: ['no-new-privileges', ...seccompOptions(settings, sharedFolders !== ''), ...appArmorOptions(settings)],
    ReadonlyRootfs: true, // A writable root would be on the host's disk, with no cap.
    Tmpfs: tmpfsMounts(folders, imageVolumes, hostUid),
    Mounts: hasAllowances ? [...mounts, CAPPED_TERMINALS] : mounts,
    ...(profile.hasRoot && { ReadonlyPaths: READ_ONLY_PATHS_FOR_ROOT }),
    ...resourceOptions(spec, profile),
    Ulimits: ulimits(spec, profile),
    LogConfig: { Type: 'none', Config: {} }, // With a log driver, the daemon would write all output to its disk.
    RestartPolicy: { Name: 'no' }, // A container is used only once.
  };
  return {
    Image: spec.image, // This is a digest, because a tag can be moved.
    // Nothing of the image's runs before the guest.
    Entrypoint: [...(needsConfine ? confineCommand(profile) : []), ...guestCommandFor(profile)],
    Cmd: [],
    Healthcheck: { Test: ['NONE'] }, // Nothing of the image's runs beside the guest.
    User: `${hostUid}:${UID}`, // This is never root, whichever user the image names.
    WorkingDir: '/',
    Hostname: HOSTNAME,
    // Programs get only the image's variables from here. A request's go over the stream, unseen by `docker inspect`.
    Env: needsConfine ? [`${SHARED_FOLDERS_VARIABLE}=${sharedFolders}`] : [],
    Labels: settings.labels, // The reaper finds leftover containers by these labels.
    NetworkDisabled: skipNetworkSetup,
    OpenStdin: true, // The worker speaks to the guest over its stdin.
    StdinOnce: true, // The guest reads end-of-file, and exits, when its worker dies.
    HostConfig: hostConfig,
  };
}

function hostUidFor({ hasRoot, allowances }: EngineProfile): number {
  if (hasRoot) return ROOT_HOST_UID;
  return allowances === 'own user' ? nextHostUid() : UID;
}

/** Returns the limits that can also be changed while a container runs. */
export function resourceOptions(
  { memoryMb, cpus, pids }: Omit<ContainerSize, 'diskMb'>,
  profile: EngineProfile,
): Docker.HostConfig {
  const memoryBytes = (memoryMb + kernelMemoryMb(profile)) * MB;
  return {
    Memory: memoryBytes,
    // This caps memory and swap together, and the kernel rounds the extra byte down to no swap. If we asked for exactly
    // no swap, runc would not tell systemd, which would then lift the limit when it is next reloaded.
    MemorySwap: memoryBytes + 1,
    NanoCpus: Math.round(cpus * 1e9),
    PidsLimit: profile.ownKernel ? OWN_KERNEL.maxHostTasks(pids, profile.cpus) : pids + GUEST_PROCESSES,
  };
}

function ulimits({ pids }: ContainerSize, profile: EngineProfile): Docker.Ulimit[] {
  const limits = [
    { Name: 'nofile', Soft: MAX_OPEN_FILES, Hard: MAX_OPEN_FILES },
    { Name: 'core', Soft: 0, Hard: 0 },
  ];
  // We never set nproc on the host's kernel, which could count the user's processes in all containers together.
  if (profile.ownKernel) limits.push({ Name: 'nproc', Soft: pids + GUEST_PROCESSES, Hard: pids + GUEST_PROCESSES });
  if (profile.sharedLimits) {
    const { pendingSignals, messageQueueBytes } = profile.sharedLimits;
    limits.push(
      { Name: 'sigpending', Soft: pendingSignals, Hard: pendingSignals },
      { Name: 'msgqueue', Soft: messageQueueBytes, Hard: messageQueueBytes },
    );
  }
  return limits;
}

/** Returns the options of each tmpfs, by its path. */
function tmpfsMounts(
  folders: readonly WritableFolder[],
  imageVolumes: readonly string[],
  hostUid: number,
): Record<string, string> {
  const mounts: Record<string, string> = {};
  // Left uncovered, each of an image's VOLUMEs would be a writable folder on the host's disk, with no cap.
  for (const path of imageVolumes) mounts[path] = EMPTY_READ_ONLY_TMPFS;
  for (const folder of folders) {
    const { sizeBytes, inodes, mode, exec, isShared } = folder;
    const flags = `rw,nosuid,nodev,${exec ? 'exec' : 'noexec'}`;
    const options = `${flags},size=${sizeBytes},nr_inodes=${inodes},mode=${mode},uid=${hostUid},gid=${UID}`;
    // `confine` can't make a mount point in a read-only root, so a shared folder gets an empty mount to lie over.
    mounts[mountPointOf(folder)] = isShared ? EMPTY_READ_ONLY_TMPFS : options;
  }
  return mounts;
}

/**
 * Only a mount option can cap terminals, and Docker lets us set none on the devpts that it mounts. So this devpts takes
 * its place, as a volume that is removed with the container.
 */
const CAPPED_TERMINALS: Docker.MountSettings = {
  Type: 'volume',
  Source: '',
  Target: '/dev/pts',
  VolumeOptions: {
    NoCopy: true,
    Labels: {},
    DriverConfig: {
      Name: 'local',
      Options: {
        type: 'devpts',
        device: 'devpts',
        o: `nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,max=${MAX_TERMINALS}`,
      },
    },
  },
};

/** With no option, the daemon's own profile applies. The guest adds its filter on top of whichever profile it is. */
function seccompOptions({ profile, requestsSeccomp }: LaunchSettings, hasSharedFolders: boolean): string[] {
  if (profile.hasRoot) return [`seccomp=${ROOT_SECCOMP_PROFILE}`];
  if (profile.allowances === 'own user') {
    return [`seccomp=${hasSharedFolders ? FOLDER_SHARING_SECCOMP_PROFILE : SECCOMP_PROFILE}`];
  }
  return requestsSeccomp ? ['seccomp=builtin'] : [];
}

/**
 * A container with a deferred AppArmor profile starts unconfined. `confine` enters the profile before the guest runs,
 * and ends the container if it can't. The proof of isolation checks that the guest is under the profile.
 */
function appArmorOptions({ profile }: LaunchSettings): string[] {
  return profile.deferredAppArmor ? ['apparmor=unconfined'] : [];
}

/**
 * `confine` makes a user namespace before the guest runs. A container's own user appears in it as `UID`, and folders
 * can be shared in it without any privilege on the host.
 */
function confineCommand({ deferredAppArmor, hasRoot }: EngineProfile): string[] {
  const appArmor = deferredAppArmor ? [`--apparmor=${deferredAppArmor}`] : [];
  const root = hasRoot ? ['--root', `--share=${SHARE_DIVISOR}`] : [];
  return [CONFINE_PATH, `--user=${UID}`, ...appArmor, ...root, '--'];
}
