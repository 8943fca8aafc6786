// Docker drops a limit that the host can't enforce, with only a warning. So a worker believes nothing that
// it asked for until it has seen it hold in a real container.
import { MB } from '../contract/disk.js';
import { boot } from './boot.js';
import { type ContainerSize, type Engine, EngineError, type Launcher } from './engine.js';
import { HOSTNAME, OPEN_FILES, UID, writableFolders } from './hardening.js';
import { type Observations, observe } from './observe.js';

const PROOF_SIZE: ContainerSize = { memoryMb: 48, cpus: 0.75, pids: 16, diskMb: 4 };
/** So low that each old limit, were it still in force, would fail its check. */
const RESIZED: ContainerSize = { ...PROOF_SIZE, memoryMb: 20, cpus: 0.5, pids: 8 };

/** File systems that hold no file of the host's. */
const VIRTUAL = new Set(['tmpfs', 'proc', 'devpts', 'devtmpfs', 'mqueue', 'cgroup', 'cgroup2']);

function statusField({ status }: Observations, name: string): string[] {
  return new RegExp(`^${name}:(.*)$`, 'm').exec(status)?.[1]?.trim().split(/\s+/) ?? ['missing'];
}

function writableMounts({ mountinfo }: Observations): string[] {
  const mounts = [...mountinfo.matchAll(/^(?:\S+ ){4}(\S+) (r[ow])\S* (?:.* )?- (\S+) /gm)];
  if (!mounts.some(([, path]) => path === '/')) return ['/'];
  return mounts
    .filter(([, path, access, type = '']) => access === 'rw' && (path === '/' || !VIRTUAL.has(type)))
    .map(([, path = '']) => path);
}

function foldersAreBounded({ facts }: Observations): boolean {
  const isWithin = (name: string, most: number): boolean => {
    const value = facts.get(name) ?? 0;
    return value > 0 && value <= most;
  };
  return writableFolders(PROOF_SIZE).every(
    ({ path, sizeMb, inodes }) => isWithin(`bytes:${path}`, sizeMb * MB) && isWithin(`inodes:${path}`, inodes),
  );
}

/** Each protection, named by what it means when it fails. */
const CHECKS: Record<string, (seen: Observations) => boolean> = {
  [`programs do not run as user ${UID}`]: (seen) =>
    [...statusField(seen, 'Uid'), ...statusField(seen, 'Gid')].every((id) => id === String(UID)) &&
    statusField(seen, 'Groups').every((id) => id === '' || id === String(UID)),
  'programs can hold capabilities': (seen) =>
    ['CapPrm', 'CapEff', 'CapBnd'].every((set) => /^0+$/.test(statusField(seen, set).join())),
  'programs can gain privileges': (seen) => statusField(seen, 'NoNewPrivs').join() === '1',
  "the engine's seccomp profile is not applied": ({ facts }) => facts.get('userNamespaceMade') === 0,
  'programs can tamper with the guest': ({ facts }) =>
    facts.get('guestOpened') === 0 && facts.get('guestStarved') === 0,
  // With uid remapping, Docker mounts the cgroup read-write, and only its files' owner protects them.
  'programs can change their own limits': ({ facts }) => facts.get('limitsOpened') === 0,
  'containers have a network': ({ facts }) => facts.get('outwardInterfaces') === 0,
  'localhost does not resolve': ({ hosts }) => /\slocalhost\b/.test(hosts) && hosts.includes(HOSTNAME),
  'the root or a folder of the host is writable': (seen) => writableMounts(seen).length === 0,
  'a writable folder is not bounded': foldersAreBounded,
  'the memory limit does not hold, or allows swap': ({ memoryHog }) =>
    memoryHog.signal === 'SIGKILL' && !memoryHog.timedOut,
  "the kernel's count of OOM kills cannot be read": ({ memoryHog }) =>
    memoryHog.oomKills !== null && (memoryHog.signal === null || memoryHog.oomKills > 0),
  'the pids limit does not hold': ({ facts, size }) => (facts.get('forks') ?? Infinity) < size.pids,
  // Read and not timed, because a busy host slows a program just as a limit does.
  'the CPU limit does not hold': ({ cpuQuota, size }) => {
    const [quota, period] = cpuQuota.trim().split(/\s+/).map(Number);
    return (quota ?? 0) / (period ?? 1) === size.cpus;
  },
  'open files or core dumps are not limited': ({ facts }) =>
    facts.get('openFiles') === OPEN_FILES && facts.get('coreBytes') === 0,
};

function failedChecks(seen: Observations): string[] {
  return Object.entries(CHECKS).flatMap(([failure, holds]) => (holds(seen) ? [] : [failure]));
}

/** The guest's own image serves, so the proof depends on no template. */
async function prove(launcher: Launcher, guestImage: string): Promise<Launcher> {
  const { container, guest } = await boot(launcher, { image: guestImage, ...PROOF_SIZE });
  const resizeHolds = async (): Promise<boolean> => {
    await container.resize(RESIZED);
    return failedChecks(await observe(guest, RESIZED)).length === 0;
  };
  try {
    const failures = failedChecks(await observe(guest, PROOF_SIZE));
    if (failures.length > 0) throw new EngineError(`Isolation could not be proved: ${failures.join('; ')}.`);
    const canResize = launcher.profile.canResize && (await resizeHolds().catch(() => false));
    return { ...launcher, profile: { ...launcher.profile, canResize } };
  } finally {
    await container.destroy();
  }
}

/** The first of the engine's launchers that passes. There is no other way to get one that runs callers' code. */
export async function provedLauncher(engine: Engine, guestImage: string): Promise<Launcher> {
  let failure: unknown = new EngineError('The engine offers no way to start a container.');
  for (const launcher of await engine.prepare(guestImage)) {
    try {
      return await prove(launcher, guestImage);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
