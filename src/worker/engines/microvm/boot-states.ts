// Keeps the state of each kind of VM as it is after its boot, with a container in it that has run nothing yet. The workers
// of one user share these folders, because each appears whole, by a rename.
//
//   KEY/memory    the VM's memory, a sparse file that every VM from this state maps
//   KEY/devices   the rest of its state
import { mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreMissing, renameUnlessPresent } from '../bubblewrap/rootfs/cache.js';

/** Beyond this many, the states that were used longest ago are removed. Each takes about 100 MiB of disk. */
export const MAX_BOOT_STATES = 48;
const PARTIAL_PREFIX = 'partial-';
/** A boot takes far less than this, so the process that left an older partial folder has died. */
const ABANDONED_AFTER_MS = 10 * 60_000;

export interface BootState {
  memoryFile: string;
  devicesFile: string;
}

function filesIn(folder: string): BootState {
  return { memoryFile: join(folder, 'memory'), devicesFile: join(folder, 'devices') };
}

export class BootStates {
  private readonly lookups = new Map<string, Promise<BootState>>();

  constructor(private readonly folder: string) {}

  /** If there is no state with this key, `boot` must write and sync its two files. */
  get(key: string, boot: (state: BootState) => Promise<void>): Promise<BootState> {
    const lookup = this.lookups.get(key) ?? this.findOrMake(key, boot).finally(() => this.lookups.delete(key));
    this.lookups.set(key, lookup);
    return lookup;
  }

  /** VMs that have started from the state go on. It is moved away first, so that no part of it is taken for the whole. */
  async remove(key: string): Promise<void> {
    await this.inPartialFolder((partial) => rename(join(this.folder, key), join(partial, key)).catch(ignoreMissing));
  }

  private async findOrMake(key: string, boot: (state: BootState) => Promise<void>): Promise<BootState> {
    const path = join(this.folder, key);
    const now = new Date();
    const isPresent = await utimes(path, now, now).then(() => true, ignoreMissing);
    if (isPresent) return filesIn(path);
    await this.inPartialFolder(async (partial) => {
      await boot(filesIn(partial));
      await renameUnlessPresent(partial, path);
    });
    await this.prune();
    return filesIn(path);
  }

  private async inPartialFolder(work: (partial: string) => Promise<void>): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const partial = await mkdtemp(join(this.folder, PARTIAL_PREFIX));
    await work(partial).finally(() => rm(partial, { recursive: true, force: true }));
  }

  private async prune(): Promise<void> {
    const states: { key: string; usedAt: number }[] = [];
    for (const name of await readdir(this.folder)) {
      const path = join(this.folder, name);
      const stats = await stat(path).catch(ignoreMissing);
      if (!stats) continue;
      if (!name.startsWith(PARTIAL_PREFIX)) states.push({ key: name, usedAt: stats.mtimeMs });
      else if (Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
    }
    const oldest = states.sort((a, b) => b.usedAt - a.usedAt).slice(MAX_BOOT_STATES);
    for (const { key } of oldest) await this.remove(key);
  }
}
