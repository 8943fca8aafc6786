// Decides which images leave a host, and removes them.
//
// A built image can go as soon as no worker has a lease on it. An operator's image is on offer for as long as the image
// lock names it, so it goes in two steps: first it is taken out of the lock, and when the workers have let it go, it is removed.
import type { Log } from '../../../core/telemetry/log.js';
import type { ImageImporter } from '../../engines/image-store.js';
import type { ImageInstaller } from '../installer.js';
import type { ImageUse, LockedImages } from './image-use.js';
import type { Ledger, LedgerEntry } from './ledger.js';

/** Every worker of the host reports its use of an operator's image several times within this. */
const IDLE_AFTER_MS = 15_000;

export interface EvictionOptions {
  importer: Pick<ImageImporter, 'remove'>;
  installer: Pick<ImageInstaller, 'releaseUnpacked'>;
  use: Pick<ImageUse, 'withdraw'>;
  /** Tells whether storage still has the image's tree. */
  isStored(id: string): Promise<boolean>;
  log: Log;
}

export function isLeased({ leases }: LedgerEntry): boolean {
  return Object.keys(leases).length > 0;
}

export function totalBytesOf(ledger: Ledger): number {
  return [...ledger.values()].reduce((sum, { bytes }) => sum + bytes, 0);
}

function isIdle({ usedAt }: LedgerEntry): boolean {
  return Date.now() - usedAt > IDLE_AFTER_MS;
}

/** This lasts for one change of the ledger, during which no other worker can change it. */
export class Eviction {
  constructor(
    private readonly options: EvictionOptions,
    private readonly ledger: Ledger,
    private readonly locked: LockedImages,
  ) {}

  /** Removes the images that are not in use, and that no worker could want again. */
  async removeObsolete(): Promise<void> {
    for (const [id] of this.removable) {
      if (!(await this.options.isStored(id))) await this.remove(id);
    }
  }

  /** Returns false if the images that are in use take more than that. There may be room when it is called again. */
  async shrinkTo(maxBytes: number): Promise<boolean> {
    const excessBytes = (): number => totalBytesOf(this.ledger) - maxBytes;
    for (const [id] of this.removable) {
      if (excessBytes() > 0) await this.remove(id);
    }
    if (excessBytes() <= 0) return true;
    await this.withdrawIdle(excessBytes());
    return false;
  }

  /** The one that has gone unused for longest comes first. */
  private get byLastUse(): [string, LedgerEntry][] {
    return [...this.ledger].sort(([, a], [, b]) => a.usedAt - b.usedAt);
  }

  private get removable(): [string, LedgerEntry][] {
    const isWanted = (entry: LedgerEntry): boolean =>
      entry.digest !== undefined && (this.locked.all.has(entry.digest) || !isIdle(entry));
    return this.byLastUse.filter(([, entry]) => !isLeased(entry) && !isWanted(entry));
  }

  /** Nothing is taken out of the lock unless that will free enough. */
  private async withdrawIdle(excessBytes: number): Promise<void> {
    const { all, dispensable } = this.locked;
    const chosen: string[] = [];
    let freedBytes = 0;
    for (const [, entry] of this.byLastUse) {
      const { digest, bytes } = entry;
      if (freedBytes >= excessBytes || !digest || !isIdle(entry)) continue;
      if (dispensable.has(digest)) chosen.push(digest);
      // An image that has left the lock already is on its way out.
      if (dispensable.has(digest) || !all.has(digest)) freedBytes += bytes;
    }
    if (freedBytes < excessBytes) return;
    for (const digest of chosen) await this.options.use.withdraw(digest);
  }

  private async remove(id: string): Promise<void> {
    const { importer, installer, log } = this.options;
    const isUnpackedHere = this.ledger.get(id)?.digest === id;
    if (isUnpackedHere) await installer.releaseUnpacked(id);
    else if (!(await importer.remove(id))) return;
    this.ledger.delete(id);
    log.info({ image: id }, 'an image was evicted');
  }
}
