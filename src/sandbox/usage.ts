// What a sandbox uses, as its own kernel files tell it.
import { HOME, type SandboxSize, type Usage } from '../contract/sandbox.js';
import type { Guest } from '../guest/guest.js';

/** An hour of them, at one every five seconds. */
const MOST_SAMPLES = 720;
const FILE_BYTES = 8192;

/** The first that can be read. Empty if none can. */
async function readFirst(guest: Guest, ...paths: string[]): Promise<string> {
  const texts = await Promise.all(paths.map((path) => guest.readFile(path, FILE_BYTES).then(String, () => '')));
  return texts.find(Boolean) ?? '';
}

/** The file under cgroup v2, or else under v1. */
function readCgroup(guest: Guest, v2: string, v1: string): Promise<string> {
  return readFirst(guest, `/sys/fs/cgroup/${v2}`, `/sys/fs/cgroup/${v1}`);
}

function numberIn(text: string, name: string): number {
  return Number(new RegExp(`^${name}:? +(\\d{1,16})\\b`, 'm').exec(text)?.[1] ?? 0);
}

export async function forksRefused(guest: Guest): Promise<number> {
  return numberIn(await readCgroup(guest, 'pids.events', 'pids/pids.events'), 'max');
}

async function readMemory(guest: Guest): Promise<{ total: number; cache: number }> {
  const [current, stat] = await Promise.all([
    readCgroup(guest, 'memory.current', 'memory/memory.usage_in_bytes'),
    readCgroup(guest, 'memory.stat', 'memory/memory.stat'),
  ]);
  if (Number(current) > 0)
    return { total: Number(current), cache: numberIn(stat, 'active_file') + numberIn(stat, 'inactive_file') };
  // With no cgroup to be seen, the container has a kernel of its own, and this file is about it alone.
  const info = await readFirst(guest, '/proc/meminfo');
  return { total: 1024 * Math.max(0, numberIn(info, 'MemTotal') - numberIn(info, 'MemFree')), cache: 0 };
}

async function readCpuMs(guest: Guest): Promise<number> {
  const text = await readCgroup(guest, 'cpu.stat', 'cpuacct/cpuacct.usage');
  return numberIn(text, 'usage_usec') / 1e3 || Number(text) / 1e6 || 0;
}

export class UsageLog {
  readonly samples: Usage[] = [];
  private last: { at: number; cpuMs: number } | undefined;

  constructor(
    private readonly guest: Guest,
    private readonly size: SandboxSize,
  ) {}

  async sample(): Promise<void> {
    const { guest, size } = this;
    const [memory, cpuMs, home, tmp] = await Promise.all([
      readMemory(guest),
      readCpuMs(guest),
      guest.usedBytes(HOME),
      guest.usedBytes('/tmp'),
    ]);
    const at = Date.now();
    const busy = this.last && at > this.last.at ? (cpuMs - this.last.cpuMs) / (at - this.last.at) / size.cpus : 0;
    this.last = { at, cpuMs };
    this.samples.push({
      at,
      cpuShare: cpuMs > 0 ? Math.max(0, Math.min(1, busy)) : null,
      memoryBytes: Math.max(0, Math.min(size.memoryMb * 2 ** 20, memory.total - memory.cache)),
      cacheBytes: memory.cache,
      diskBytes: home + tmp,
    });
    if (this.samples.length > MOST_SAMPLES) this.samples.shift();
  }
}
