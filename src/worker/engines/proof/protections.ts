// The checks that the proof of isolation makes of the policy in hardening.ts. Each judges only what observe.ts saw.
import { SANDBOX_HOME, SYSTEM_ROOT } from '../../../core/contract/sandbox.js';
import { isContainerUid, MAX_TERMINALS, SHARE_DIVISOR } from '../allowances.js';
import { HOSTNAME, MAX_OPEN_FILES, OWN_KERNEL, UID } from '../hardening.js';
import { detectFeatures, hasOwnKernel, isEveryFolderBounded } from './features.js';
import { parseMountinfo, writableMemoryMounts } from './mountinfo.js';
import type { Observations } from './observe.js';

export interface Protection {
  name: string;
  /** This completes "Isolation could not be proved: …" when the protection does not hold. */
  failure: string;
  /** This takes its place for a container with root, where it would mislead. */
  failureWithRoot?: string;
  remedy: string;
  holds(observed: Observations): boolean;
}

/** The kernel grants a CPU quota in advance and counts a period only at its end, so the metered time lags this much. */
const UNMETERED_MS = 200;

/** An inode takes about four times this. On a host that does not count the kernel's own memory, it takes none. */
const MIN_INODE_BYTES = 256;

/** These file systems hold no file of the host's. */
const VIRTUAL_FILE_SYSTEMS = new Set(['tmpfs', 'proc', 'devpts', 'devtmpfs', 'mqueue', 'cgroup', 'cgroup2']);

/** A runtime builds each of these folders in a tmpfs that belongs to root, and leaves it read-write. */
const RUNTIME_FOLDERS = ['/dev', '/sys/fs/cgroup'];

/** This is the bit of CAP_DAC_OVERRIDE. */
const ROOT_CAPABILITIES = 2n;

function statusField({ status }: Observations, name: string): string[] {
  const value = new RegExp(`^${name}:(.*)$`, 'm').exec(status)?.[1];
  // An empty list would pass every check, so a missing field gets a value that passes none.
  return value?.trim().split(/\s+/) ?? ['missing'];
}

/** In a user namespace, any group that is not mapped there shows as `UID`. */
function runsAsItsUser(observed: Observations): boolean {
  const id = String(observed.profile.hasRoot ? 0 : UID);
  return (
    !observed.isHostsRoot &&
    [...statusField(observed, 'Uid'), ...statusField(observed, 'Gid')].every((each) => each === id) &&
    statusField(observed, 'Groups').every((each) => ['', id, String(UID)].includes(each))
  );
}

function hasOnlyItsCapabilities(observed: Observations): boolean {
  const expected = (observed.profile.hasRoot ? ROOT_CAPABILITIES : 0n).toString(16).padStart(16, '0');
  return ['CapPrm', 'CapEff', 'CapBnd'].every((set) => statusField(observed, set).join() === expected);
}

/** A namespace's root can write some of the kernel's settings, and some of the guest's, with no capability. */
function areSettingsClosedToRoot({ mountinfo, profile }: Observations): boolean {
  const mounts = parseMountinfo(mountinfo);
  const isReadOnly = (path: string): boolean => mounts.findLast((mount) => mount.path === path)?.isReadWrite === false;
  return !profile.hasRoot || ['/proc/sys', '/proc/1'].every(isReadOnly);
}

/** A writable system is left out. The check of `disk` shows that its changes go to a bounded tmpfs. */
function writableMounts({ mountinfo, profile }: Observations): string[] {
  const mounts = parseMountinfo(mountinfo);
  // A root that is not listed has not been shown to be read-only.
  if (!mounts.some(({ path }) => path === '/')) return ['/'];
  return mounts
    .filter(({ path, type, isReadWrite }) => isReadWrite && (path === '/' || !VIRTUAL_FILE_SYSTEMS.has(type)))
    .filter(({ path, type }) => !(profile.hasRoot && path === SYSTEM_ROOT && type === 'overlay'))
    .map(({ path }) => path);
}

/** Any other read-write tmpfs would have no bound that we know of, and would not be cleared between cases. */
function hasOnlyOurFolders({ mountinfo, folders, facts }: Observations): boolean {
  return writableMemoryMounts(mountinfo).every((path) => {
    const wasAskedFor = folders.some((folder) => folder.path === path);
    const isDevice = facts.get(`device:${path}`) === 1;
    const isClosedToPrograms = RUNTIME_FOLDERS.includes(path) && facts.get(`writable:${path}`) === 0;
    return wasAskedFor || isDevice || isClosedToPrograms;
  });
}

/** A shared folder with a file system of its own would have the whole allowance again. */
function sharesAsAsked({ folders, facts }: Observations): boolean {
  const homeFileSystem = facts.get(`fileSystem:${SANDBOX_HOME}`);
  return folders.every(({ path, isShared }) => {
    if (path === SYSTEM_ROOT) return facts.get('systemFileChanged') === 1 && facts.get('systemFolderReplaced') === 1;
    const isOnHome = homeFileSystem !== undefined && facts.get(`fileSystem:${path}`) === homeFileSystem;
    return facts.get(`writable:${path}`) === 1 && (isOnHome || !isShared);
  });
}

/** The options of a tmpfs name its owner as the host knows it, and the probe shows that programs run as that owner. */
function hasOwnUser({ mountinfo, facts }: Observations): boolean {
  const tmp = parseMountinfo(mountinfo).findLast(({ path }) => path === '/tmp');
  const owner = tmp?.options.find((option) => option.startsWith('uid='))?.slice('uid='.length);
  return facts.get('owned:/tmp') === 1 && isContainerUid(Number(owner));
}

function hasOwnShare({ facts, workerLimits, profile }: Observations): boolean {
  const workerLimit = (name: string): number => {
    const soft = new RegExp(`^Max ${name} +(\\S+)`, 'm').exec(workerLimits)?.[1];
    return soft === 'unlimited' ? Infinity : Number(soft);
  };
  const totals = {
    inotifyInstances: facts.get('hostInotifyInstances') ?? 0,
    inotifyWatches: facts.get('hostInotifyWatches') ?? 0,
    pendingSignals: workerLimit('pending signals'),
    messageQueueBytes: workerLimit('msgqueue size'),
    ...profile.sharedLimits,
  };
  return Object.entries(totals).every(([name, total]) => Number(facts.get(name)) <= total / SHARE_DIVISOR);
}

function keepsAllowancesApart(observed: Observations): boolean {
  const { facts, profile } = observed;
  if (!profile.allowances) return true;
  const hasOwnAllowances = profile.allowances === 'own user' ? hasOwnUser(observed) : hasOwnShare(observed);
  const capsTerminals = (facts.get('terminals') ?? Infinity) <= MAX_TERMINALS;
  return hasOwnAllowances && capsTerminals && facts.get('aioContextMade') === 0;
}

/** A container with a kernel of its own may lack these features, because that harms nothing outside the container. */
function hasFeatureOrOwnKernel(
  observed: Observations,
  feature: 'survivesOom' | 'appliesSeccomp' | 'shieldsGuest' | 'boundsInodes',
): boolean {
  const features = detectFeatures(observed);
  return features[feature] || features.ownKernel;
}

function isCpuLimited({ cpuQuota, stats, size }: Observations): boolean {
  // We read the quota and do not time a program, because a busy host slows a program just as a limit does.
  const [quota, period] = cpuQuota.trim().split(/\s+/).map(Number);
  if ((quota ?? 0) / (period ?? 1) === size.cpus) return true;
  // A kernel of its own hides the host's cgroup, so there we go by the host's count of the CPU time used.
  if (stats === undefined) return false;
  return stats.meteredMs > 0 && stats.cpuMs <= size.cpus * (stats.meteredMs + UNMETERED_MS);
}

function areProcessesLimited({ facts, size, stats, profile }: Observations): boolean {
  const refusesForks = (facts.get('forks') ?? Infinity) < size.pids;
  const capsHostTasks = !stats || stats.maxTasks <= OWN_KERNEL.maxHostTasks(size.pids, profile.cpus);
  return refusesForks && capsHostTasks;
}

function canDetectOom(observed: Observations): boolean {
  const { memoryOverrun } = observed;
  if (memoryOverrun === 'container killed') return hasFeatureOrOwnKernel(observed, 'survivesOom');
  if (memoryOverrun.oomKills === null) return false;
  // A program that was not killed fails the check of the memory limit instead.
  return memoryOverrun.signal === null || memoryOverrun.oomKills > 0;
}

const ALTERED_OPTIONS_REMEDY = 'Look for a socket proxy, plugin or runtime that changes the options of containers.';

export const PROTECTIONS: readonly Protection[] = [
  {
    name: 'kernel',
    failure: "limits that need a kernel of their own are set on the host's",
    remedy: 'Check that the runtime still names the same program in daemon.json.',
    holds: (observed) => !observed.profile.ownKernel || hasOwnKernel(observed),
  },
  {
    name: 'user',
    failure: `programs do not run as user ${UID}`,
    failureWithRoot: 'programs are not the root of a user namespace of their own',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: runsAsItsUser,
  },
  {
    name: 'capabilities',
    failure: 'programs can hold capabilities',
    failureWithRoot: 'programs have other capabilities than CAP_DAC_OVERRIDE',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: hasOnlyItsCapabilities,
  },
  {
    name: 'no new privileges',
    failure: 'programs can gain privileges',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: ({ facts }) => facts.get('noNewPrivileges') === 1,
  },
  {
    name: 'seccomp',
    failure: "the engine's seccomp profile is not applied",
    remedy: "Restore the daemon's default profile.",
    // The engine's profile guards the host's kernel, which a program on a kernel of its own never calls.
    holds: (observed) => hasFeatureOrOwnKernel(observed, 'appliesSeccomp'),
  },
  {
    name: 'deferred profile',
    failure: "programs run outside Docker's AppArmor profile",
    remedy: 'Check that aa-status lists docker-default in enforce mode.',
    holds: ({ profile, appArmorLabel }) =>
      !profile.deferredAppArmor || appArmorLabel.trim() === `${profile.deferredAppArmor} (enforce)`,
  },
  {
    name: 'user namespaces',
    failure: 'programs can make a user namespace',
    remedy: 'Use a runtime that honours seccomp filters.',
    holds: ({ facts }) => facts.get('userNamespaceMade') === 0,
  },
  {
    name: 'mounts',
    failure: 'programs can call mount',
    remedy: 'Use a runtime that honours seccomp filters.',
    holds: ({ facts }) => facts.get('mountRefused') === 1,
  },
  {
    name: 'threads',
    failure: 'the C library cannot start a thread',
    remedy:
      'Use a seccomp profile that answers clone3 with ENOSYS. For gVisor, drop --oci-seccomp from its runtimeArgs.',
    holds: ({ facts }) => facts.get('clone3Absent') === 1,
  },
  {
    name: 'guest',
    failure: 'programs can tamper with the guest',
    remedy: 'Use a runtime that honours seccomp filters and non-dumpable processes.',
    holds: (observed) => hasFeatureOrOwnKernel(observed, 'shieldsGuest') && observed.facts.get('guestStarved') === 0,
  },
  {
    name: 'fixed limits',
    failure: 'programs can change their own limits',
    // With uid remapping, Docker mounts the cgroup read-write, and only its files' owner protects them.
    remedy: `Check that the container's cgroup files do not belong to user ${UID}.`,
    holds: (observed) => observed.facts.get('limitsOpened') === 0 && areSettingsClosedToRoot(observed),
  },
  {
    name: 'network',
    failure: 'containers have a network',
    remedy: `${ALTERED_OPTIONS_REMEDY} For gVisor, add --network=none to its runtimeArgs.`,
    holds: ({ facts }) => facts.get('outwardInterfaces') === 0,
  },
  {
    name: 'localhost',
    failure: 'localhost does not resolve',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: ({ hosts }) => /\slocalhost\b/.test(hosts) && hosts.includes(HOSTNAME),
  },
  {
    name: 'read-only root',
    failure: 'the root or a folder of the host is writable',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: (observed) => writableMounts(observed).length === 0,
  },
  {
    name: 'writable folders',
    failure: 'a folder that was not asked for is writable',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: hasOnlyOurFolders,
  },
  {
    name: 'sandbox folders',
    failure: "a sandbox's folders are read-only, or do not share its home folder's space",
    failureWithRoot: 'the system cannot be changed',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: sharesAsAsked,
  },
  {
    name: 'disk',
    failure: 'a writable folder is not bounded',
    remedy:
      'Use a runtime that honours the size and nr_inodes of a tmpfs. For bubblewrap, boot without cgroup.memory=nokmem.',
    holds: (observed) =>
      isEveryFolderBounded(observed, 'bytes', ({ sizeBytes }) => sizeBytes) &&
      (hasFeatureOrOwnKernel(observed, 'boundsInodes') || (observed.bytesPerInode ?? 0) >= MIN_INODE_BYTES),
  },
  {
    name: 'memory',
    failure: 'the memory limit does not hold, or allows swap',
    remedy: 'Enable or delegate the memory cgroup controller, with swap accounting.',
    holds: ({ memoryOverrun }) =>
      memoryOverrun === 'container killed' || (memoryOverrun.signal === 'SIGKILL' && !memoryOverrun.timedOut),
  },
  {
    name: 'OOM verdict',
    failure: "the kernel's count of OOM kills cannot be read",
    remedy: "Use Linux 4.13 or later, and a runtime that mounts the container's cgroup.",
    holds: canDetectOom,
  },
  {
    name: 'processes',
    failure: 'the pids limit does not hold',
    remedy: 'Enable or delegate the pids cgroup controller.',
    holds: areProcessesLimited,
  },
  {
    name: 'CPU',
    failure: 'the CPU limit does not hold',
    remedy: 'Enable or delegate the cpu cgroup controller.',
    holds: isCpuLimited,
  },
  {
    name: 'open files',
    failure: 'open files or core dumps are not limited',
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: ({ facts }) => facts.get('openFiles') === MAX_OPEN_FILES && facts.get('coreBytes') === 0,
  },
  {
    name: 'allowances',
    failure: "a container can use up the kernel's allowances for its neighbours",
    remedy: ALTERED_OPTIONS_REMEDY,
    holds: keepsAllowancesApart,
  },
];
