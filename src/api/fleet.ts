// What the workers can run, as an api knows it from the statuses that they publish in Redis.
import { describeMissingTemplate, isOptionalIn, servedNameOf, type Template } from '../core/config/template.js';
import type { HostSize } from '../core/contract/limits.js';
import { Problem } from '../core/contract/problems.js';
import type { Language } from '../core/languages/language.js';
import {
  type InstalledTemplate,
  smallestHost,
  type WorkerRegistry,
  type WorkerStatus,
  workersAbleToServe,
  workersServing,
} from '../core/store/worker-registry.js';

const SNAPSHOT_TTL_MS = 5000;

export class FleetSnapshot {
  readonly ready: readonly WorkerStatus[];

  constructor(readonly workers: readonly WorkerStatus[]) {
    this.ready = workers.filter(({ whyNotReady }) => whyNotReady === null);
  }

  get whyNotReady(): string | undefined {
    if (this.ready.length > 0) return undefined;
    if (this.workers.length === 0) return 'No worker is running. Start one with: fumehood worker';
    const reasons = new Set(this.workers.map(({ whyNotReady }) => whyNotReady));
    return `No worker is ready. ${[...reasons].join(' ')}`;
  }

  installedTemplate({ name }: Template): InstalledTemplate | undefined {
    const offered = this.ready.flatMap(({ offers }) => offers);
    const fetchable = this.ready.flatMap((worker) => worker.fetchable ?? []);
    return [...offered, ...fetchable].find(({ template }) => template === name);
  }

  /** Returns a worker's words for how far it has come, if the template's first image is being built. */
  buildProgressOf(template: string): string | undefined {
    if (workersServing(this.ready, template).length > 0) return undefined;
    const builds = this.ready.flatMap(({ buildable }) => buildable ?? []);
    return builds.find((each) => each.template === template && each.progress)?.progress;
  }

  /** If no worker is known to have the template, the size is unbounded, and the worker that takes the job checks it. */
  readonly hostSizeFor = (template: Template): HostSize =>
    smallestHost(workersAbleToServe(this.workers, servedNameOf(template)));

  /**
   * A template that a worker can fetch or build does not count as missing. Nor does any while no worker is ready, so
   * executions queue until the workers return.
   */
  lacksTemplate(template: Template, runtime?: string): boolean {
    // A worker that is not ready lists no proved runtimes, but it may prove the required one when it recovers.
    const mayServeLater = workersAbleToServe(this.workers, servedNameOf(template)).some(
      ({ whyNotReady }) => whyNotReady !== null,
    );
    return (
      this.ready.length > 0 &&
      !mayServeLater &&
      workersAbleToServe(this.workers, servedNameOf(template), runtime).length === 0
    );
  }

  /** Tells whether workers have the template's image, and none of those can run the language in it. */
  lacksLanguage(template: Template, language: Language): boolean {
    const images = this.ready.flatMap(({ offers }) => offers).filter((offer) => offer.template === template.name);
    const hasLanguage = images.some(({ versions }) => Object.hasOwn(versions, language.name));
    return isOptionalIn(template, language) && images.length > 0 && !hasLanguage;
  }

  notInstalledProblem(template: Template, field: string): Problem {
    const fault = this.workers.find(({ faults }) => Object.hasOwn(faults, template.name))?.faults[template.name];
    return new Problem('template_not_installed', `${field}: the ${describeMissingTemplate(template, fault)}`);
  }
}

export class Fleet {
  private last: { snapshot: FleetSnapshot; takenAt: number } | undefined;

  constructor(private readonly registry: WorkerRegistry) {}

  async current(): Promise<FleetSnapshot> {
    this.last = { snapshot: new FleetSnapshot(await this.registry.list()), takenAt: performance.now() };
    return this.last.snapshot;
  }

  /** Reuses a fresh snapshot that has a ready worker, which saves a trip to Redis on the path of every execution. */
  async recent(): Promise<FleetSnapshot> {
    const { last } = this;
    const isReusable = last && last.snapshot.ready.length > 0 && performance.now() - last.takenAt < SNAPSHOT_TTL_MS;
    return isReusable ? last.snapshot : this.current();
  }
}
