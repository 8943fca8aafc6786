// Keeps the state of each kind of VM as it is after its boot, with a container in it that has run nothing yet. The workers
// of one user share these folders, because each appears whole, by a rename.
//
//   KEY/memory    the VM's memory, a sparse file that every VM from this state maps
//   KEY/devices   the rest of its state
import { mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreMissing, renameUnlessPresent } from '../bubblewrap/rootfs/cache.js';

/** All the VMs from one state have their kernel at the same addresses, so no state is used for longer than this. */
export const MAX_STATE_AGE_MS = 24 * 60 * 60_000;
const PARTIAL_PREFIX = 'partial-';
/** A boot takes far less than this, so the process that left an older partial folder has died. */
const ABANDONED_AFTER_MS = 10 * 60_000;

export interface BootFiles {
  memoryFile: string;
  devicesFile: string;
}

export interface BootState extends BootFiles {
  /** Removes this state, unless another has taken its place. VMs that have started from it go on. */
  discard(): Promise<void>;
}

/** This must write and sync both files. */
type Boot = (files: BootFiles) => Promise<void>;

function filesIn(folder: string): BootFiles {
  return { memoryFile: join(folder, 'memory'), devicesFile: join(folder, 'devices') };
}

export class BootStates {
  private readonly lookups = new Map<string, Promise<BootState>>();

  /** Beyond `maxStates`, those that were used longest ago are removed. */
  constructor(
    private readonly folder: string,
    private readonly maxStates: number,
  ) {}

  get(key: string, boot: Boot): Promise<BootState> {
    const lookup = this.lookups.get(key) ?? this.findOrMake(key, boot).finally(() => this.lookups.delete(key));
    this.lookups.set(key, lookup);
    return lookup;
  }

  private async findOrMake(key: string, boot: Boot): Promise<BootState> {
    const path = join(this.folder, key);
    const now = new Date();
    await utimes(path, now, now).catch(ignoreMissing);
    let savedAt = await this.savedAtOf(key);
    if (savedAt === undefined || now.getTime() - savedAt > MAX_STATE_AGE_MS) {
      // With no time, the folder is either absent or has lost a file.
      await this.removeIfSavedAt(key, savedAt);
      await this.inPartialFolder(async (partial) => {
        await boot(filesIn(partial));
        await renameUnlessPresent(partial, path);
      });
      savedAt = await this.savedAtOf(key);
      await this.prune();
    }
    return { ...filesIn(path), discard: () => this.removeIfSavedAt(key, savedAt) };
  }

  private async savedAtOf(key: string): Promise<number | undefined> {
    return (await stat(filesIn(join(this.folder, key)).memoryFile).catch(ignoreMissing))?.mtimeMs;
  }

  private async removeIfSavedAt(key: string, savedAt: number | undefined): Promise<void> {
    if ((await this.savedAtOf(key)) === savedAt) await this.remove(key);
  }

  /** The state is moved away first, so that no part of it is ever taken for the whole. */
  private remove(key: string): Promise<void> {
    return this.inPartialFolder((partial) => rename(join(this.folder, key), join(partial, key)).catch(ignoreMissing));
  }

  private async inPartialFolder(work: (partial: string) => Promise<void>): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const partial = await mkdtemp(join(this.folder, PARTIAL_PREFIX));
    await work(partial).finally(() => rm(partial, { recursive: true, force: true }));
  }

  private async prune(): Promise<void> {
    const states: { key: string; idleMs: number }[] = [];
    for (const name of await readdir(this.folder)) {
      const path = join(this.folder, name);
      const stats = await stat(path).catch(ignoreMissing);
      if (!stats) continue;
      const idleMs = Date.now() - stats.mtimeMs;
      if (!name.startsWith(PARTIAL_PREFIX)) states.push({ key: name, idleMs });
      else if (idleMs > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
    }
    for (const [index, { key, idleMs }] of states.sort((a, b) => a.idleMs - b.idleMs).entries()) {
      if (index >= this.maxStates || idleMs > MAX_STATE_AGE_MS) await this.remove(key);
    }
  }
}
