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
const MAX_WORKERS_READ_EACH_TIME = 8;
const MAX_AGE_MS_PER_WORKER = 10;

function remembered<T>(answers: Map<string, T>, question: string, find: () => T): T {
  const answer = answers.get(question) ?? find();
  answers.set(question, answer);
  return answer;
}

export class FleetSnapshot {
  readonly ready: readonly WorkerStatus[];
  /** Each execution asks these questions, and each answer takes a look at every worker. The keys come from the config file. */
  private readonly hostSizes = new Map<string, HostSize>();
  private readonly absences = new Map<string, boolean>();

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
  readonly hostSizeFor = (template: Template): HostSize => {
    const name = servedNameOf(template);
    return remembered(this.hostSizes, name, () => smallestHost(workersAbleToServe(this.workers, name)));
  };

  /**
   * A template that a worker can fetch or build does not count as missing. Nor does any while no worker is ready, so
   * executions queue until the workers return.
   */
  lacksTemplate(template: Template, runtime?: string): boolean {
    const name = servedNameOf(template);
    return remembered(this.absences, `${name} ${runtime}`, () => {
      // A worker that is not ready lists no proved runtimes, but it may prove the required one when it recovers.
      const mayServeLater = workersAbleToServe(this.workers, name).some(({ whyNotReady }) => whyNotReady !== null);
      return this.ready.length > 0 && !mayServeLater && workersAbleToServe(this.workers, name, runtime).length === 0;
    });
  }

  /** Tells whether workers have the template's image, and none of those can run the language in it. */
  lacksLanguage(template: Template, language: Language): boolean {
    if (!isOptionalIn(template, language)) return false;
    const images = this.ready.flatMap(({ offers }) => offers).filter((offer) => offer.template === template.name);
    const hasLanguage = images.some(({ versions }) => Object.hasOwn(versions, language.name));
    return images.length > 0 && !hasLanguage;
  }

  notInstalledProblem(template: Template, field: string): Problem {
    const fault = this.workers.find(({ faults }) => Object.hasOwn(faults, template.name))?.faults[template.name];
    return new Problem('template_not_installed', `${field}: the ${describeMissingTemplate(template, fault)}`);
  }
}

export class Fleet {
  private last: { snapshot: FleetSnapshot; takenAt: number } | undefined;
  private reading: Promise<FleetSnapshot> | undefined;

  constructor(private readonly registry: Pick<WorkerRegistry, 'list'>) {}

  /** Reading the statuses costs more for each worker, so those of a large fleet are read at intervals, and not for each call. */
  async current(): Promise<FleetSnapshot> {
    const { last } = this;
    if (!last || last.snapshot.workers.length <= MAX_WORKERS_READ_EACH_TIME) return this.read();
    const maxAgeMs = Math.min(last.snapshot.workers.length * MAX_AGE_MS_PER_WORKER, SNAPSHOT_TTL_MS);
    if (performance.now() - last.takenAt < maxAgeMs) return last.snapshot;
    this.reading ??= this.read().finally(() => {
      this.reading = undefined;
    });
    return this.reading;
  }

  /** Reuses a fresh snapshot that has a ready worker, which saves a trip to Redis on the path of every execution. */
  async recent(): Promise<FleetSnapshot> {
    const { last } = this;
    const isReusable = last && last.snapshot.ready.length > 0 && performance.now() - last.takenAt < SNAPSHOT_TTL_MS;
    return isReusable ? last.snapshot : this.current();
  }

  private async read(): Promise<FleetSnapshot> {
    this.last = { snapshot: new FleetSnapshot(await this.registry.list()), takenAt: performance.now() };
    return this.last.snapshot;
  }
}
