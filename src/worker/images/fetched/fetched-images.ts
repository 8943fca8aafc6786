// Fetches images from storage when they are needed, and evicts those that are not, within a bound on disk.
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { MB } from '../../../core/contract/disk.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { OPERATOR } from '../../../core/store/image-records.js';
import { unlessAborted } from '../../../core/system/deadline.js';
import { messageOf } from '../../../core/system/errors.js';
import { withFileLock } from '../../../core/system/shared-files.js';
import type { Metrics } from '../../../core/telemetry/metrics.js';
import type { Engine } from '../../engines/engine.js';
import type { ImageImporter } from '../../engines/image-store.js';
import type { ImageInstaller } from '../installer.js';
import { Eviction, type EvictionOptions, isLeased, totalBytesOf } from './eviction.js';
import type { ImageUse } from './image-use.js';
import { type Ledger, type LedgerEntry, readLedger, withLedger } from './ledger.js';

/** A worker renews its leases at each review. A dead worker's keep their images for this long. */
const LEASE_MS = 5 * 60_000;
const MAX_CONCURRENT_FETCHES = 2;
/** One key's images that are in use may take this much of the bound, so that other keys' still find room. */
const MAX_SHARE_PER_OWNER = 0.75;
const ROOM_WAIT_MS = 30_000;
const ROOM_POLL_INTERVAL_MS = 500;
const OTHER_FETCH_WAIT_MS = 60 * 60_000;

export interface ImageSource {
  /** This is the id of the image's tree. */
  id: string;
  /** The archive of an image of OPERATOR's is in the form of `docker save`. Any other has the image's files. */
  owner: string;
  bytes: number;
  openArchive(): Promise<Readable>;
}

/** The image stays on the host until it is released. Release it once its containers have been removed. */
export interface HeldImage {
  digest: string;
  release(): void;
}

export interface FetchedImagesOptions extends EvictionOptions {
  /** This is the worker's id. */
  id: string;
  dataDir: string;
  imageCacheMb: number;
  engine: Pick<Engine, 'canRun'>;
  importer: ImageImporter;
  installer: Pick<ImageInstaller, 'listUnpacked' | 'releaseUnpacked'>;
  use: Pick<ImageUse, 'withdraw' | 'takeReport' | 'readLocked'>;
  metrics: Metrics;
}

interface Use {
  holders: number;
  leasedUntil: number;
  /** This resolves with the digest once the image is known to be on the host. */
  ensuring?: Promise<string> | undefined;
}

export class FetchedImages {
  private readonly uses = new Map<string, Use>();
  private readonly limitFetches = pLimit(MAX_CONCURRENT_FETCHES);
  /** The file lock is polled for, so this process's own changes queue here instead. */
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly options: FetchedImagesOptions,
    private readonly abandon: AbortSignal,
  ) {}

  /** A fetch goes on after `signal` aborts, so that a caller who tries again has less to wait. */
  async hold(source: ImageSource, signal: AbortSignal): Promise<HeldImage> {
    const use = this.uses.get(source.id) ?? { holders: 0, leasedUntil: 0 };
    this.uses.set(source.id, use);
    use.holders++;
    use.ensuring ??= this.ensureOnHost(source, use).finally(() => {
      use.ensuring = undefined;
    });
    try {
      return { digest: await unlessAborted(signal, use.ensuring), release: () => void use.holders-- };
    } catch (error) {
      use.holders--;
      throw error;
    }
  }

  /** Renews this worker's leases, and removes the images that have left storage or are over the bound. */
  async review(): Promise<void> {
    const { dataDir, installer, imageCacheMb, metrics } = this.options;
    const unpacked = await installer.listUnpacked();
    if (this.uses.size + unpacked.length === 0 && (await readLedger(dataDir)).size === 0) return;
    await this.changeLedger(async (ledger, eviction) => {
      // The operator asked for these on this host, so they don't count against the bound. They go when they are replaced.
      for (const digest of unpacked.filter((each) => !ledger.has(each))) {
        ledger.set(digest, { owner: OPERATOR, digest, bytes: 0, usedAt: Date.now(), leases: {} });
      }
      await eviction.removeObsolete();
      await eviction.shrinkTo(imageCacheMb * MB);
      metrics.fetchedImageBytes.set(totalBytesOf(ledger));
    });
  }

  private async ensureOnHost(source: ImageSource, use: Use): Promise<string> {
    const { importer, engine, log } = this.options;
    try {
      if (use.leasedUntil < Date.now() + LEASE_MS / 2) await this.reserve(source, use);
      const digest = (await importer.find(source.id)) ?? (await this.limitFetches(() => this.fetch(source)));
      // The engine remembers things about each image, which may since have been evicted and fetched again.
      await engine.canRun(digest);
      if (source.owner === OPERATOR) await this.noteDigest(source.id, digest);
      return digest;
    } catch (error) {
      if (error instanceof SandboxError || source.owner === OPERATOR) throw error;
      // The cause can name a caller's files.
      log.error(
        { image: source.id, kind: error instanceof Error ? error.name : undefined },
        'an image was not fetched',
      );
      throw new SandboxError('unavailable', `The template's image could not be fetched. ${messageOf(error)}`);
    }
  }

  private noteDigest(id: string, digest: string): Promise<void> {
    return this.changeLedger(async (ledger) => {
      const entry = ledger.get(id);
      if (entry) entry.digest = digest;
    });
  }

  private fetch({ id, owner, bytes, openArchive }: ImageSource): Promise<string> {
    const { dataDir, importer, metrics, log } = this.options;
    const { abandon } = this;
    return withFileLock(join(dataDir, `fetch-${id}`), { waitMs: OTHER_FETCH_WAIT_MS, signal: abandon }, async () => {
      const fetchedMeanwhile = await importer.find(id);
      if (fetchedMeanwhile) return fetchedMeanwhile;
      const stopTimer = metrics.imageFetchSeconds.startTimer();
      const archive = await openArchive();
      try {
        const digest = await importer[owner === OPERATOR ? 'load' : 'add'](id, archive, abandon);
        log.info({ image: id, bytes, seconds: stopTimer() }, 'an image was fetched');
        return digest;
      } catch (error) {
        throw archive.errored ?? error;
      } finally {
        archive.destroy();
      }
    });
  }

  /** The image is listed before it is fetched, so that it is counted, and is found again if this worker dies. */
  private async reserve({ id, owner, bytes }: ImageSource, use: Use): Promise<void> {
    const maxBytes = this.options.imageCacheMb * MB;
    const deadline = performance.now() + ROOM_WAIT_MS;
    const tryToReserve = async (ledger: Ledger, eviction: Eviction): Promise<boolean> => {
      const heldBytes = [...ledger.values()]
        .filter((entry) => entry.owner === owner && isLeased(entry))
        .reduce((sum, entry) => sum + entry.bytes, 0);
      const isOverShare = owner !== OPERATOR && heldBytes > 0 && heldBytes + bytes > maxBytes * MAX_SHARE_PER_OWNER;
      if (isOverShare && !ledger.has(id)) return false;
      if (!ledger.has(id) && !(await eviction.shrinkTo(maxBytes - bytes))) return false;
      const entry = ledger.get(id) ?? { owner, bytes, usedAt: 0, leases: {} };
      ledger.set(id, entry);
      this.renewLease(entry, use);
      return true;
    };
    while (bytes > maxBytes || !(await this.changeLedger(tryToReserve))) {
      if (bytes > maxBytes || performance.now() > deadline) {
        throw new SandboxError(
          'unavailable',
          `The worker has no room for the template's image, of ${Math.ceil(bytes / MB)} MiB, beside those in use. ` +
            'The operator can raise FUMEHOOD_IMAGE_CACHE_MB.',
        );
      }
      await sleep(ROOM_POLL_INTERVAL_MS, undefined, { signal: this.abandon });
    }
  }

  /** Every change first brings this worker's leases up to date. */
  private changeLedger<T>(change: (ledger: Ledger, eviction: Eviction) => Promise<T>): Promise<T> {
    const { dataDir, use } = this.options;
    const withLeasesRenewed = async (ledger: Ledger): Promise<T> => {
      const locked = await use.readLocked();
      this.renewLeases(ledger);
      return change(ledger, new Eviction(this.options, ledger, locked));
    };
    return this.oneAtATime(() => withLedger(dataDir, withLeasesRenewed));
  }

  private renewLeases(ledger: Ledger): void {
    const worker = this.options.id;
    const { used, needed } = this.options.use.takeReport();
    for (const [id, use] of this.uses) {
      if (use.holders === 0 && !use.ensuring) this.uses.delete(id);
    }
    for (const [id, entry] of ledger) {
      const isOthers = ([holder, until]: [string, number]): boolean => holder !== worker && until > Date.now();
      entry.leases = Object.fromEntries(Object.entries(entry.leases).filter(isOthers));
      const use = this.uses.get(id);
      if (use) this.renewLease(entry, use);
      if (entry.digest && used.has(entry.digest)) entry.usedAt = Date.now();
      if (entry.digest && needed.has(entry.digest)) entry.leases[worker] = Date.now() + LEASE_MS;
    }
  }

  private renewLease(entry: LedgerEntry, use: Use): void {
    entry.usedAt = Date.now();
    use.leasedUntil = entry.usedAt + LEASE_MS;
    entry.leases[this.options.id] = use.leasedUntil;
  }
}
