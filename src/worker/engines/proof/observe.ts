// Gathers, inside one real container, the observations that the proof of isolation judges.
import { readFileSync } from 'node:fs';
import { GUEST_DIR } from '../../../core/contract/guest-dir.js';
import { TIMED_OUT, withTimeout } from '../../../core/system/deadline.js';
import { GuestLostError } from '../../guest-client/connection.js';
import type { ProcessExit } from '../../guest-client/exit.js';
import type { GuestClient } from '../../guest-client/guest.js';
import { includesShare, MAX_TERMINALS } from '../allowances.js';
import type { BootedContainer } from '../boot.js';
import { type Container, type ContainerSize, type ContainerStats, EngineError, type EngineProfile } from '../engine.js';
import { hasLimitedKernel, kernelMemoryMb, type WritableFolder } from '../hardening.js';
import { writableMemoryMounts } from './mountinfo.js';
import type { VmObservations } from './vm.js';

const PROBE_TIMEOUT_MS = 20_000;
/** The guest enforces the probe's timeout, and has this much longer to report the exit. */
const EXIT_GRACE_MS = 5000;
const SPIN_MS = 400;
const MAX_TEXT_BYTES = 256 * 1024;
/** The memory probe touches this many times the memory limit. */
const MEMORY_OVERRUN_FACTOR = 1.5;
/** The guest's image has this empty folder in its system. */
const FOLDER_OF_THE_IMAGE = '/folder-of-the-image';

export interface Observations {
  /** The container was made with this profile. */
  profile: EngineProfile;
  /** The container should have these limits. */
  size: ContainerSize;
  folders: readonly WritableFolder[];
  /** These are the "name value" lines that the probe printed. Its source is src/guest/native/probe/probe.c. */
  facts: ReadonlyMap<string, number>;
  /** This is the kernel's count of refused forks, for a program that forked until it was refused. */
  forksRefused: number | null;
  /** This is the guest's /proc/self/status. Every program inherits the guest's rights. */
  status: string;
  mountinfo: string;
  hosts: string;
  /** This is the guest's AppArmor profile and mode. It is empty on a host with no AppArmor. */
  appArmorLabel: string;
  /** This is the worker's own /proc/self/limits. It is read only where a container must have a share of them. */
  workerLimits: string;
  /** The guest could open a file that only the host's root may. The uid that it sees can't show that. */
  isHostsRoot: boolean;
  /** This is the exit of a program that overran the memory, or 'container killed' if only the engine saw the OOM. */
  memoryOverrun: ProcessExit | 'container killed';
  /** This is the cgroup's quota and period, in microseconds. */
  cpuQuota: string;
  /** These are read only for a container whose kernel shows nothing of its cgroup. */
  stats: ContainerStats | undefined;
  /** These are made only for a container in a VM. */
  vm?: VmObservations | undefined;
}

/** `folders` are the ones that the container was made with, since a resize does not change them. */
export async function observe(
  { container, guest }: BootedContainer,
  profile: EngineProfile,
  size: ContainerSize,
  folders: readonly WritableFolder[],
): Promise<Observations> {
  const probe = new Probe(guest);
  await probe.run('facts', ...folders.map(({ path }) => path));
  const mountinfo = await readText(guest, '/proc/self/mountinfo');
  await probe.run('mounts', ...writableMemoryMounts(mountinfo));
  if (profile.hasRoot) await probe.run('system', FOLDER_OF_THE_IMAGE);
  if (profile.allowances) await probe.run('allowances', MAX_TERMINALS + 1);
  const { forksRefused } = await probe.run('forks', size.pids * 2);
  if (hasLimitedKernel(profile)) await probe.run('spin', SPIN_MS);
  const hasWorkersLimits = includesShare(profile.allowances) && !profile.sharedLimits;
  return {
    profile,
    size,
    folders,
    facts: probe.facts,
    forksRefused,
    status: await readText(guest, '/proc/self/status'),
    mountinfo,
    workerLimits: hasWorkersLimits ? readFileSync('/proc/self/limits', 'utf8') : '',
    hosts: await readTextOrEmpty(guest, '/etc/hosts'),
    appArmorLabel: await readTextOrEmpty(guest, '/proc/self/attr/apparmor/current'),
    isHostsRoot: await canRead(guest, '/proc/vmallocinfo'),
    cpuQuota: await readCpuQuota(guest),
    stats: hasLimitedKernel(profile) ? await container.readStats() : undefined,
    // This step comes last, because the container may not survive it.
    memoryOverrun: await overrunMemory(probe, container, size.memoryMb + kernelMemoryMb(profile)),
  };
}

/** Runs the probe program in a container, and collects the facts that all its runs print. */
class Probe {
  readonly facts = new Map<string, number>();

  constructor(private readonly guest: GuestClient) {}

  async run(command: string, ...args: (string | number)[]): Promise<ProcessExit> {
    let output = '';
    const { exited, drained } = this.guest.spawn({
      argv: [`${GUEST_DIR}/probe`, command, ...args.map(String)],
      env: {},
      cwd: '/',
      stdin: Buffer.alloc(0),
      timeoutMs: PROBE_TIMEOUT_MS,
      exclusive: true,
      headBytes: MAX_TEXT_BYTES,
      tailBytes: 0,
      onOutput: (_stream, chunk) => {
        output += chunk.toString();
      },
    });
    const ended = await withTimeout(PROBE_TIMEOUT_MS + EXIT_GRACE_MS, Promise.all([exited, drained]));
    if (ended === TIMED_OUT) throw new EngineError(`The probe of ${command} did not end.`);
    for (const [, name = '', value] of output.matchAll(/^(\S+) (\d+)$/gm)) this.facts.set(name, Number(value));
    const [exit] = ended;
    return exit;
  }
}

async function overrunMemory(
  probe: Probe,
  container: Container,
  limitMb: number,
): Promise<Observations['memoryOverrun']> {
  try {
    const exit = await probe.run('memory', limitMb * MEMORY_OVERRUN_FACTOR);
    const failedWithNoOomCount = exit.oomKills === null && exit.exitCode !== 0 && !exit.timedOut;
    if (failedWithNoOomCount && (await container.hadOom(true))) return 'container killed';
    return exit;
  } catch (error) {
    if (error instanceof GuestLostError && (await container.diagnose()).oomKilled) return 'container killed';
    throw error;
  }
}

async function readCpuQuota(guest: GuestClient): Promise<string> {
  const underV2 = await readCgroupFiles(guest, 'cpu.max');
  return underV2 || readCgroupFiles(guest, 'cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us');
}

/** Joins the texts of those files that exist. Which ones do depends on the host's cgroup version. */
async function readCgroupFiles(guest: GuestClient, ...names: string[]): Promise<string> {
  const texts = await Promise.all(names.map((name) => readTextOrEmpty(guest, `/sys/fs/cgroup/${name}`)));
  return texts.join('');
}

async function readText(guest: GuestClient, path: string): Promise<string> {
  return (await guest.readFile(path, MAX_TEXT_BYTES)).toString();
}

function readTextOrEmpty(guest: GuestClient, path: string): Promise<string> {
  return readText(guest, path).catch(() => '');
}

function canRead(guest: GuestClient, path: string): Promise<boolean> {
  return guest.readFile(path, 1).then(
    () => true,
    () => false,
  );
}
