// Measures a sandbox's memory, CPU and disk use, from the cgroup and /proc files that its guest can read.
import { MB } from '../../core/contract/disk.js';
import type { SandboxSize, UsageSample } from '../../core/contract/sandbox.js';
import type { WritableFolder } from '../engines/hardening.js';
import type { GuestClient } from '../guest-client/guest.js';
import { readCgroup, readCgroupMemoryBytes, readFirstExisting } from '../guest-client/kernel-files.js';

/** A report or a pause waits no longer for a sample, so that a starved guest holds up no other sandbox. */
export const SAMPLE_TIMEOUT_MS = 2000;
/** This keeps an hour of samples, at one every five seconds. */
const MAX_SAMPLES = 720;
/** These span longer than a guest may be silent, so that a short hang of the engine is not taken for full memory. */
const MAX_UNANSWERED_SAMPLES = 6;

/** Returns the number on the line `name 123` or `name: 123`, or 0 if there is no such line. */
function parseField(text: string, name: string): number {
  return Number(new RegExp(`^${name}:? +(\\d{1,16})\\b`, 'm').exec(text)?.[1] ?? 0);
}

async function readMemory(guest: GuestClient): Promise<{ total: number; cache: number }> {
  const [current, stat] = await Promise.all([
    readCgroupMemoryBytes(guest),
    readCgroup(guest, 'memory.stat', 'memory/memory.stat'),
  ]);
  if (current > 0) {
    return { total: current, cache: parseField(stat, 'active_file') + parseField(stat, 'inactive_file') };
  }
  // A container that sees no cgroup has a kernel of its own, so /proc/meminfo describes that container alone.
  const info = await readFirstExisting(guest, '/proc/meminfo');
  return { total: 1024 * Math.max(0, parseField(info, 'MemTotal') - parseField(info, 'MemFree')), cache: 0 };
}

async function readCpuMs(guest: GuestClient): Promise<number> {
  const text = await readCgroup(guest, 'cpu.stat', 'cpuacct/cpuacct.usage');
  // Under cgroup v2 the time is a field in microseconds, and under v1 it is the whole file, in nanoseconds.
  return parseField(text, 'usage_usec') / 1e3 || Number(text) / 1e6 || 0;
}

/** What the worker needs to know to set a sandbox's memory limit. */
export interface ActivityReading {
  /** This includes the sandbox's files, and leaves out the page cache, which the kernel can drop. */
  usedMb: number;
  /** The CPU time that the sandbox has used since it started. */
  cpuMs: number;
  /** Whether the sandbox runs anything but the guest and kernels that are waiting for code. */
  hasProcesses: boolean;
}

export async function readMemoryAndCpu(guest: GuestClient): Promise<Omit<ActivityReading, 'hasProcesses'>> {
  const [memory, cpuMs] = await Promise.all([readMemory(guest), readCpuMs(guest)]);
  return { usedMb: Math.ceil(Math.max(0, memory.total - memory.cache) / MB), cpuMs };
}

export class UsageLog {
  readonly samples: UsageSample[] = [];
  /** Counts the samples that were begun since the last one that succeeded. */
  private unansweredSamples = 0;
  private previous: { at: number; cpuMs: number } | undefined;

  constructor(
    private readonly guest: GuestClient,
    private readonly size: SandboxSize,
    private readonly folders: readonly WritableFolder[],
  ) {}

  /** A sandbox that cannot be measured is assumed to use its whole limit. */
  get memoryBytes(): number {
    return this.unansweredSamples > MAX_UNANSWERED_SAMPLES
      ? this.size.memoryMb * MB
      : (this.samples.at(-1)?.memoryBytes ?? 0);
  }

  /** This is the CPU time that the container had used at the last sample. */
  get cpuMs(): number {
    return this.previous?.cpuMs ?? 0;
  }

  async sample(): Promise<void> {
    const { guest, size } = this;
    this.unansweredSamples++;
    const disks = this.folders.filter(({ path, isShared }) => !isShared && path !== '/dev/shm');
    const [memory, cpuMs, ...usedBytes] = await Promise.all([
      readMemory(guest),
      readCpuMs(guest),
      ...disks.map(({ path }) => guest.usedBytes(path)),
    ]);
    this.unansweredSamples = 0;
    const at = Date.now();
    const { previous } = this;
    const cpuShare = previous && at > previous.at ? (cpuMs - previous.cpuMs) / (at - previous.at) / size.cpus : 0;
    this.previous = { at, cpuMs };
    this.samples.push({
      at,
      cpuShare: cpuMs > 0 ? Math.max(0, Math.min(1, cpuShare)) : null,
      memoryBytes: Math.max(0, Math.min(size.memoryMb * MB, memory.total - memory.cache)),
      cacheBytes: memory.cache,
      diskBytes: usedBytes.reduce((sum, bytes) => sum + bytes, 0),
    });
    if (this.samples.length > MAX_SAMPLES) this.samples.shift();
  }
}
