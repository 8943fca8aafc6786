// Judges what observe.ts saw in a container. protections.ts gives each of these checks its name and its remedy.
import { SANDBOX_HOME, SYSTEM_ROOT } from '../../../core/contract/sandbox.js';
import { includesOwnUser, includesShare, isContainerUid, MAX_TERMINALS, SHARE_DIVISOR } from '../allowances.js';
import { hasLimitedKernel, OWN_KERNEL, UID } from '../hardening.js';
import { detectFeatures, isEveryFolderBounded } from './features.js';
import { parseMountinfo, writableMemoryMounts } from './mountinfo.js';
import type { Observations } from './observe.js';

/** The kernel grants a CPU quota in advance and counts a period only at its end, so the metered time lags this much. */
const UNMETERED_MS = 200;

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
export function runsAsItsUser(observed: Observations): boolean {
  const id = String(observed.profile.hasRoot ? 0 : UID);
  return (
    !observed.isHostsRoot &&
    [...statusField(observed, 'Uid'), ...statusField(observed, 'Gid')].every((each) => each === id) &&
    statusField(observed, 'Groups').every((each) => ['', id, String(UID)].includes(each))
  );
}

export function hasOnlyItsCapabilities(observed: Observations): boolean {
  const expected = (observed.profile.hasRoot ? ROOT_CAPABILITIES : 0n).toString(16).padStart(16, '0');
  return ['CapPrm', 'CapEff', 'CapBnd'].every((set) => statusField(observed, set).join() === expected);
}

/** A namespace's root can write some of the kernel's settings, and some of the guest's, with no capability. */
export function areSettingsClosedToRoot({ mountinfo, profile }: Observations): boolean {
  const mounts = parseMountinfo(mountinfo);
  const isReadOnly = (path: string): boolean => mounts.findLast((mount) => mount.path === path)?.isReadWrite === false;
  return !profile.hasRoot || ['/proc/sys', '/proc/1'].every(isReadOnly);
}

/** A writable system is left out. The check of `disk` shows that its changes go to a bounded tmpfs. */
export function writableMounts({ mountinfo, profile }: Observations): string[] {
  const mounts = parseMountinfo(mountinfo);
  // A root that is not listed has not been shown to be read-only.
  if (!mounts.some(({ path }) => path === '/')) return ['/'];
  return mounts
    .filter(({ path, type, isReadWrite }) => isReadWrite && (path === '/' || !VIRTUAL_FILE_SYSTEMS.has(type)))
    .filter(({ path, type }) => !(profile.hasRoot && path === SYSTEM_ROOT && type === 'overlay'))
    .map(({ path }) => path);
}

/** Any other read-write tmpfs would have no bound that we know of, and would not be cleared between cases. */
export function hasOnlyOurFolders({ mountinfo, folders, facts }: Observations): boolean {
  return writableMemoryMounts(mountinfo).every((path) => {
    const wasAskedFor = folders.some((folder) => folder.path === path);
    const isDevice = facts.get(`device:${path}`) === 1;
    const isClosedToPrograms = RUNTIME_FOLDERS.includes(path) && facts.get(`writable:${path}`) === 0;
    return wasAskedFor || isDevice || isClosedToPrograms;
  });
}

/** A shared folder with a file system of its own would have the whole allowance again. */
export function sharesAsAsked({ folders, facts }: Observations): boolean {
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

export function keepsAllowancesApart(observed: Observations): boolean {
  const { facts, profile } = observed;
  if (!profile.allowances) return true;
  if (includesOwnUser(profile.allowances) && !hasOwnUser(observed)) return false;
  if (includesShare(profile.allowances) && !hasOwnShare(observed)) return false;
  const capsTerminals = (facts.get('terminals') ?? Infinity) <= MAX_TERMINALS;
  return capsTerminals && facts.get('aioContextMade') === 0;
}

/** A container with a kernel of its own may lack these, which harms nothing outside it. A VM must have them. */
export function hasFeatureOrOwnKernel(
  observed: Observations,
  feature: 'survivesOom' | 'appliesSeccomp' | 'shieldsGuest' | 'boundsInodes',
): boolean {
  const features = detectFeatures(observed);
  return features[feature] || hasLimitedKernel({ ...observed.profile, ...features });
}

export function isCpuLimited({ cpuQuota, stats, size }: Observations): boolean {
  // We read the quota and do not time a program, because a busy host slows a program just as a limit does.
  const [quota, period] = cpuQuota.trim().split(/\s+/).map(Number);
  if ((quota ?? 0) / (period ?? 1) === size.cpus) return true;
  // A kernel of its own hides the host's cgroup, so there we go by the host's count of the CPU time used.
  if (stats === undefined) return false;
  return stats.meteredMs > 0 && stats.cpuMs <= size.cpus * (stats.meteredMs + UNMETERED_MS);
}

export function areProcessesLimited({ facts, size, stats, profile }: Observations): boolean {
  const refusesForks = (facts.get('forks') ?? Infinity) < size.pids;
  const capsHostTasks = !stats || stats.maxTasks <= OWN_KERNEL.maxHostTasks(size.pids, profile.cpus);
  return refusesForks && capsHostTasks;
}

export function canDetectOom(observed: Observations): boolean {
  const { memoryOverrun } = observed;
  if (memoryOverrun === 'container killed') return hasFeatureOrOwnKernel(observed, 'survivesOom');
  if (memoryOverrun.oomKills === null) return false;
  // A program that was not killed fails the check of the memory limit instead.
  return memoryOverrun.signal === null || memoryOverrun.oomKills > 0;
}

export function areFoldersBounded(observed: Observations): boolean {
  return (
    isEveryFolderBounded(observed, 'bytes', ({ sizeBytes }) => sizeBytes) &&
    hasFeatureOrOwnKernel(observed, 'boundsInodes')
  );
}
