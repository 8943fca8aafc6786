// Tells which of the operator's images a worker is using, so that only the others are evicted from its host.
import type { CurrentConfig } from '../../../core/config/live-config.js';
import { changeLock, entriesOf, guestEntriesOf, readLock } from '../lock.js';
import type { HeldImage } from './fetched-images.js';

export interface ImageUseOptions {
  dataDir: string;
  config: CurrentConfig;
  /** Returns the digests of the guest and of the templates that the worker offers now. */
  offeredImages(): readonly string[];
}

export interface LockedImages {
  all: ReadonlySet<string>;
  /** These were fetched, and no template that a worker must always have is among their users. */
  dispensable: ReadonlySet<string>;
}

export class ImageUse {
  /** This counts the executions and sandboxes that have each image, by its digest. */
  private readonly holders = new Map<string, number>();
  private readonly recentlyHeld = new Set<string>();

  constructor(private readonly options: ImageUseOptions) {}

  /** The image must be one that the worker offers. */
  hold(digest: string): HeldImage {
    const count = (step: number): void => {
      const holders = (this.holders.get(digest) ?? 0) + step;
      if (holders === 0) this.holders.delete(digest);
      else this.holders.set(digest, holders);
      this.recentlyHeld.add(digest);
    };
    count(1);
    return { digest, release: () => count(-1) };
  }

  /** `used` are the images that have been held since the last call. `needed` are those that must stay on the host. */
  takeReport(): { used: Set<string>; needed: Set<string> } {
    const used = new Set([...this.recentlyHeld, ...this.holders.keys()]);
    this.recentlyHeld.clear();
    return { used, needed: new Set([...this.holders.keys(), ...this.options.offeredImages()]) };
  }

  /** Takes a fetched image out of the lock, so that the host's workers stop offering it. */
  withdraw(digest: string): Promise<void> {
    return changeLock(this.options.dataDir, ({ templates }) => {
      for (const [name, entry] of Object.entries(templates)) {
        if (entry.fetched && entry.digest === digest) delete templates[name];
      }
    });
  }

  async readLocked(): Promise<LockedImages> {
    const lock = await readLock(this.options.dataDir);
    const { templates } = this.options.config();
    const all = new Set(entriesOf(lock).map(({ digest }) => digest));
    const dispensable = new Set(all);
    for (const { digest } of guestEntriesOf(lock)) dispensable.delete(digest);
    for (const [name, { digest, fetched }] of Object.entries(lock.templates)) {
      if (!fetched || templates.get(name)?.essential) dispensable.delete(digest);
    }
    return { all, dispensable };
  }
}
