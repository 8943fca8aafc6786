// Keeps a worker's images in step with those in storage. It fetches what is asked for or has been built again elsewhere,
// and tells the apis what the worker could fetch.
import type { Redis } from 'ioredis';
import { requiredRuntimes } from '../../../core/config/config.js';
import type { CurrentConfig } from '../../../core/config/live-config.js';
import type { OperatorTemplate } from '../../../core/config/template.js';
import type { ImageRecords, StoredImage } from '../../../core/store/image-records.js';
import { findBusyQueues } from '../../../core/store/queues.js';
import type { InstalledTemplate } from '../../../core/store/worker-registry.js';
import { backoffMs } from '../../backoff.js';
import type { Engine } from '../../engines/engine.js';
import type { Readiness } from '../../readiness.js';
import type { BackgroundBuilds } from '../background-builds.js';
import { contentsOf, contentsOfOutdated } from '../contents.js';
import { entryOf, type ImageInstaller, type Installable, storedNameOf } from '../installer.js';
import { type ImageLock, readLock } from '../lock.js';
import type { ImageSupplier } from './supplier.js';

/** No caller is waiting for a replacement, and each try can move gigabytes, so the pause doubles. */
const UPDATE_RETRY_AFTER_MS = { first: 30_000, max: 60 * 60_000 };
const UPKEEP_INTERVAL_MS = 60_000;

export interface ImageSyncOptions {
  redis: Redis;
  config: CurrentConfig;
  dataDir: string;
  installer: Pick<ImageInstaller, 'guest'>;
  imageRecords: Pick<ImageRecords, 'keep'>;
  supplier: Pick<ImageSupplier, 'listStored' | 'digestAtSource'>;
  backgroundBuilds: Pick<BackgroundBuilds, 'fetch' | 'fetchFaults'>;
  readiness(): Pick<Readiness, 'inventory' | 'launcher'>;
  engine: Pick<Engine, 'describe'>;
}

/** This is the last attempt to replace a template's locked image. */
interface Update {
  /** This sums up what was known of the template then. While that stays the same, only a failure is tried again. */
  circumstances: string;
  failures: number;
  retryAt: number;
}

export class ImageSync {
  private stored: readonly StoredImage[] = [];
  private readonly updates = new WeakMap<OperatorTemplate, Update>();
  /** This tells whether the engine has each runtime that a template names. */
  private readonly hasRuntime = new Map<string, boolean>();
  private nextUpkeepAt = 0;

  constructor(private readonly options: ImageSyncOptions) {}

  /** These are the templates that the worker does not serve yet, and would fetch if they were asked for. */
  get fetchable(): InstalledTemplate[] {
    const { config, readiness, backgroundBuilds } = this.options;
    const { installed, faults } = readiness().inventory;
    const { fetchFaults } = backgroundBuilds;
    return [...config().templates.values()].flatMap((template) => {
      const { name, languages, runtime } = template;
      const image = this.findObtainable(template);
      if (!image || installed.has(name) || Object.hasOwn({ ...faults, ...fetchFaults }, name)) return [];
      if (runtime && !this.hasRuntime.get(runtime)) return [];
      const versions = Object.fromEntries(languages.map((language) => [language.name, 'unknown']));
      const { description } = contentsOfOutdated(template, image);
      return { template: name, image: image.digest, description, versions };
    });
  }

  /** Starts the fetches that are due, and does not wait for them. */
  async review(): Promise<void> {
    const { config, dataDir, supplier, readiness } = this.options;
    this.stored = await supplier.listStored();
    if (!readiness().launcher) return;
    const lock = await readLock(dataDir);
    if (performance.now() >= this.nextUpkeepAt) {
      // A worker that shares no images wants none, so those from before it was set to that expire too.
      await this.options.imageRecords.keep(this.wantedWith(lock));
      for (const runtime of this.hasRuntime.keys()) await this.checkRuntime(runtime);
      this.nextUpkeepAt = performance.now() + UPKEEP_INTERVAL_MS;
    }
    const templates = [...config().templates.values()].filter((template) => this.findObtainable(template));
    for (const { runtime } of templates) {
      if (runtime && !this.hasRuntime.has(runtime)) await this.checkRuntime(runtime);
    }
    const awaited = await this.findAwaited();
    for (const template of templates) {
      if (lock.templates[template.name]) void this.updateIfDue(template, lock);
      else if (awaited.has(template.name)) void this.options.backgroundBuilds.fetch(template);
    }
  }

  /**
   * Choosing an image reads the template's whole build context, so it is done only when something has changed. A change
   * of the lock alone does not count, or two workers with one lock and different recipes would keep undoing each other.
   */
  private async updateIfDue(template: OperatorTemplate, lock: ImageLock): Promise<void> {
    const { readiness, backgroundBuilds } = this.options;
    const { name } = template;
    // A fault may mean that the locked image has been removed from the host.
    const faultyImage = Object.hasOwn(readiness().inventory.faults, name) && lock.templates[name]?.digest;
    const circumstances = JSON.stringify([this.storedAs(name).map(({ digest }) => digest), faultyImage]);
    const last = this.updates.get(template);
    const isSame = last?.circumstances === circumstances;
    if (isSame && performance.now() < last.retryAt) return;

    const outcome = await backgroundBuilds.fetch(template);
    if (outcome === 'done') this.updates.set(template, { circumstances, failures: 0, retryAt: Infinity });
    if (outcome !== 'failed') return;
    const failures = isSame ? last.failures : 0;
    const pauseMs = backoffMs(UPDATE_RETRY_AFTER_MS.first, failures, UPDATE_RETRY_AFTER_MS.max);
    this.updates.set(template, { circumstances, failures: failures + 1, retryAt: performance.now() + pauseMs });
  }

  private async checkRuntime(runtime: string): Promise<void> {
    const profile = await this.options.engine.describe(runtime).catch(() => undefined);
    this.hasRuntime.set(runtime, profile !== undefined);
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
    const targets: Installable[] = [this.options.installer.guest, ...this.options.config().templates.values()];
    return targets.flatMap((target) => {
      const entry = entryOf(lock, target);
      const stored = this.storedAs(storedNameOf(target));
      return entry ? stored.filter(({ inputs }) => inputs === entry.inputs) : stored.slice(0, 1);
    });
  }

  private findObtainable(template: OperatorTemplate): Pick<StoredImage, 'digest' | 'contents'> | undefined {
    const digest = this.options.supplier.digestAtSource(template);
    return digest ? { digest, contents: contentsOf(template) } : this.storedAs(template.name)[0];
  }

  private storedAs(name: string): StoredImage[] {
    return this.stored.filter((image) => image.name === name);
  }
}
