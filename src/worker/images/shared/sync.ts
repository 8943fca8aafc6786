// Keeps a worker's images and those in storage in step. It stores what this host has built, fetches what is asked for or
// has been built again elsewhere, and tells the apis what the worker could fetch.
import type { Redis } from 'ioredis';
import { requiredRuntimes } from '../../../core/config/config.js';
import type { CurrentConfig } from '../../../core/config/live-config.js';
import type { OperatorTemplate } from '../../../core/config/template.js';
import { isOutage } from '../../../core/store/errors.js';
import type { StoredImage } from '../../../core/store/image-records.js';
import { findBusyQueues } from '../../../core/store/queues.js';
import type { InstalledTemplate } from '../../../core/store/worker-registry.js';
import { messageOf } from '../../../core/system/errors.js';
import type { Log } from '../../../core/telemetry/log.js';
import { DockerError } from '../../engines/docker/daemon.js';
import type { Readiness } from '../../readiness.js';
import type { BackgroundBuilds } from '../background-builds.js';
import { contentsOfOutdated } from '../contents.js';
import { entryOf, GUEST_IMAGE, type Installable, storedNameOf } from '../installer.js';
import { type ImageLock, readLock } from '../lock.js';
import type { BuildClaims } from './build-claims.js';
import { type LockedImage, type PushOptions, pushImage } from './push.js';
import type { ImageSupplier } from './supplier.js';

const PUSH_RETRY_AFTER_MS = 5 * 60_000;
const KEEP_INTERVAL_MS = 60_000;

export interface ImageSyncOptions extends PushOptions {
  redis: Redis;
  config: CurrentConfig;
  sharesImages: boolean;
  supplier: Pick<ImageSupplier, 'listStored'>;
  claims: Pick<BuildClaims, 'endIfBuilt'>;
  backgroundBuilds: Pick<BackgroundBuilds, 'fetch' | 'fetchFaults'>;
  readiness(): Pick<Readiness, 'inventory' | 'guestImage' | 'launcher'>;
  log: Log;
}

export class ImageSync {
  private stored: readonly StoredImage[] = [];
  /** This has what was known of each template when storage was last found to have nothing better for it. */
  private readonly settled = new WeakMap<OperatorTemplate, string>();
  /** This has the time before which a locked image is not pushed again, by its name and digest. */
  private readonly nextPushAt = new Map<string, number>();
  private nextKeepAt = 0;

  constructor(private readonly options: ImageSyncOptions) {}

  /** These are the templates that the worker does not serve yet, and would fetch if they were asked for. */
  get fetchable(): InstalledTemplate[] {
    const { config, readiness, backgroundBuilds } = this.options;
    const { installed, faults } = readiness().inventory;
    const { fetchFaults } = backgroundBuilds;
    return [...config().templates.values()].flatMap((template) => {
      const { name, languages } = template;
      const [image] = this.storedAs(name);
      if (!image || installed.has(name) || Object.hasOwn({ ...faults, ...fetchFaults }, name)) return [];
      const versions = Object.fromEntries(languages.map((language) => [language.name, 'unknown']));
      const { description } = contentsOfOutdated(template, image);
      return { template: name, image: image.digest, description, versions };
    });
  }

  /** Starts the fetches that are due, and does not wait for them. */
  async review(): Promise<void> {
    const { config, dataDir, supplier, readiness } = this.options;
    this.stored = await supplier.listStored();
    if (this.stored.length === 0 || !readiness().launcher) return;
    const lock = await readLock(dataDir);
    const awaited = await this.findAwaited();
    for (const template of config().templates.values()) {
      if (lock.templates[template.name]) this.updateIfDue(template, lock);
      else if (awaited.has(template.name)) void this.options.backgroundBuilds.fetch(template);
    }
    if (performance.now() < this.nextKeepAt) return;
    await this.options.imageRecords.keep(this.wantedWith(lock));
    this.nextKeepAt = performance.now() + KEEP_INTERVAL_MS;
  }

  /** Stores the locked images that storage lacks, one at a time. Only an image that has worked here is passed on. */
  async pushAll(stopping: AbortSignal): Promise<void> {
    const { config, dataDir, sharesImages, readiness, supplier, claims } = this.options;
    if (!sharesImages || !readiness().launcher) return;
    const lock = await readLock(dataDir);
    const stored = await supplier.listStored();
    const targets: Installable[] = [GUEST_IMAGE, ...config().templates.values()];
    for (const target of targets) {
      const name = storedNameOf(target);
      const entry = entryOf(lock, target);
      if (!entry || stopping.aborted) continue;
      const { guestImage, inventory } = readiness();
      const hasWorked = (target === GUEST_IMAGE ? guestImage : inventory.installed.get(name)?.image) === entry.digest;
      const isThis = (image: StoredImage): boolean =>
        image.name === name && image.inputs === entry.inputs && image.digest === (entry.fetched ?? entry.digest);
      if (hasWorked && !stored.some(isThis)) await this.pushIfDue({ name, entry }, stopping);
      if (hasWorked || Object.hasOwn(inventory.faults, name)) await claims.endIfBuilt({ name, inputs: entry.inputs });
    }
  }

  private async pushIfDue(locked: LockedImage, stopping: AbortSignal): Promise<void> {
    const { log } = this.options;
    const key = `${locked.name} ${locked.entry.digest} ${locked.entry.inputs}`;
    if (performance.now() < (this.nextPushAt.get(key) ?? 0)) return;
    try {
      if ((await pushImage(this.options, locked, stopping)) === 'stored') {
        log.info({ template: locked.name, image: locked.entry.digest }, 'an image was stored');
        return;
      }
    } catch (error) {
      if (stopping.aborted) return;
      // A bubblewrap host may have no Docker, and the health check reports an outage.
      const level = isOutage(error) || error instanceof DockerError ? 'debug' : 'warn';
      log[level]({ template: locked.name, reason: messageOf(error) }, 'an image was not stored');
    }
    this.nextPushAt.set(key, performance.now() + PUSH_RETRY_AFTER_MS);
  }

  /** Choosing an image reads the template's whole build context, so it is done only when something has changed. */
  private updateIfDue(template: OperatorTemplate, lock: ImageLock): void {
    const { readiness, backgroundBuilds } = this.options;
    const digests = this.storedAs(template.name).map(({ digest }) => digest);
    if (digests.length === 0) return;
    // A fault may mean that the image has been removed from the host.
    const hasFault = Object.hasOwn(readiness().inventory.faults, template.name);
    const state = JSON.stringify([lock.templates[template.name]?.digest, digests, hasFault]);
    if (this.settled.get(template) === state) return;
    void backgroundBuilds.fetch(template).then((hasSucceeded) => hasSucceeded && this.settled.set(template, state));
  }

  /** Returns the names of the fetchable templates for which executions are waiting. */
  private async findAwaited(): Promise<Set<string>> {
    const { redis, config } = this.options;
    const runtimes = [undefined, ...requiredRuntimes(config())];
    const queues = this.fetchable.flatMap(({ template }) => runtimes.map((runtime) => ({ template, runtime })));
    return new Set((await findBusyQueues(redis, queues)).map(({ template }) => template));
  }

  /** A worker wants the stored image of each recipe that it has locked, and the latest of each template that it lacks. */
  private wantedWith(lock: ImageLock): StoredImage[] {
    const targets: Installable[] = [GUEST_IMAGE, ...this.options.config().templates.values()];
    return targets.flatMap((target) => {
      const entry = entryOf(lock, target);
      const stored = this.storedAs(storedNameOf(target));
      return entry ? stored.filter(({ inputs }) => inputs === entry.inputs) : stored.slice(0, 1);
    });
  }

  private storedAs(name: string): StoredImage[] {
    return this.stored.filter((image) => image.name === name);
  }
}
