// Builds a language's image when an execution is first waiting for it. If no worker can get the image, this has the
// waiting executions ended, because they would otherwise stay in their queue until their time ran out.
import type { Redis } from 'ioredis';
import { isBuiltOnFirstUse, requiredRuntimes } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { describeMissingTemplate, type OperatorTemplate } from '../../core/config/template.js';
import { findBusyQueues, type QueueKey, queueName } from '../../core/store/queues.js';
import { type BuildableTemplate, type WorkerRegistry, workersAbleToServe } from '../../core/store/worker-registry.js';
import type { Readiness } from '../readiness.js';
import type { BackgroundBuilds } from './background-builds.js';
import { readLock } from './lock.js';

/** A trial is repeated twice within this, and a worker that restarts is back. */
const RECOVERY_MS = 90_000;

export interface FirstUseOptions {
  id: string;
  redis: Redis;
  config: CurrentConfig;
  dataDir: string;
  installImages: boolean;
  registry: Pick<WorkerRegistry, 'list'>;
  backgroundBuilds: Pick<BackgroundBuilds, 'request' | 'progressOf' | 'buildFaultOf' | 'postponeRetry'>;
  isFetchable(template: string): boolean;
  readiness(): Pick<Readiness, 'inventory' | 'launcher'>;
}

export class FirstUseBuilds {
  /** These are the templates that this worker has failed to get, and the runtimes for which no other worker can. */
  private hopeless: QueueKey[] = [];
  /** For each queue whose template has a fault here, this holds the time until which its executions may go on waiting. */
  private waitsUntil = new Map<string, number>();

  constructor(private readonly options: FirstUseOptions) {}

  /** These are the templates that the worker does not serve yet, and would build if they were asked for. */
  get buildable(): BuildableTemplate[] {
    const { backgroundBuilds, readiness } = this.options;
    return this.lacking
      .filter(({ name }) => !Object.hasOwn(readiness().inventory.faults, name) && !backgroundBuilds.buildFaultOf(name))
      .map(({ name }) => ({ template: name, progress: backgroundBuilds.progressOf(name) }));
  }

  /** This says why each template that the worker has tried to get can't be served, by its name. */
  get faults(): Record<string, string> {
    const faults = this.lacking.map(({ name }) => [name, this.faultOf(name)]);
    return Object.fromEntries(faults.filter(([, fault]) => fault !== undefined));
  }

  /** The worker takes the jobs of these queues only to end them. */
  get hopelessQueues(): QueueKey[] {
    return this.hopeless.filter(({ template }) => this.faultOf(template) !== undefined);
  }

  /** Returns the error for an execution that needs the template, if no worker can get it. */
  whyHopeless({ template: name, runtime }: QueueKey): string | undefined {
    const template = this.options.config().templates.get(name);
    const isHopeless = this.hopelessQueues.some((key) => key.template === name && key.runtime === runtime);
    return template && isHopeless ? `The ${describeMissingTemplate(template, this.faultOf(name))}` : undefined;
  }

  /** Starts the builds that are due, and does not wait for them. */
  async review(): Promise<void> {
    const { redis, dataDir, backgroundBuilds, readiness } = this.options;
    if (!readiness().launcher) return;
    const queues = this.lacking.flatMap(({ name }) => this.queuesOf(name));
    const awaited = new Set((await findBusyQueues(redis, queues)).map(({ template }) => template));
    if (awaited.size > 0) {
      const lock = await readLock(dataDir);
      for (const { template } of this.buildable) {
        // A locked image needs no build. The worker serves it as soon as it has passed its trial.
        if (awaited.has(template) && !lock.templates[template]) backgroundBuilds.request(template);
      }
      // Otherwise two workers could take turns at a slow build that fails, and each would count on the other for ever.
      for (const template of awaited) backgroundBuilds.postponeRetry(template);
    }
    this.hopeless = await this.findHopeless();
  }

  private get lacking(): OperatorTemplate[] {
    const { config, installImages, readiness } = this.options;
    if (!installImages) return [];
    const current = config();
    return [...current.templates.values()].filter(
      (template) => isBuiltOnFirstUse(template, current) && !readiness().inventory.installed.has(template.name),
    );
  }

  private queuesOf(template: string): QueueKey[] {
    return [undefined, ...requiredRuntimes(this.options.config())].map((runtime) => ({ template, runtime }));
  }

  /** Returns undefined while the worker has the template, or may still get it. */
  private faultOf(name: string): string | undefined {
    const { backgroundBuilds, isFetchable, readiness } = this.options;
    const { installed, faults } = readiness().inventory;
    if (installed.has(name) || isFetchable(name) || backgroundBuilds.progressOf(name)) return undefined;
    return Object.hasOwn(faults, name) ? faults[name] : backgroundBuilds.buildFaultOf(name);
  }

  private async findHopeless(): Promise<QueueKey[]> {
    const { id, registry, readiness } = this.options;
    const queues = Object.keys(this.faults).flatMap((name) => this.queuesOf(name));
    const others = queues.length === 0 ? [] : (await registry.list()).filter((worker) => worker.id !== id);
    const now = performance.now();
    const deadlineOf = (queue: QueueKey): number => {
      if (workersAbleToServe(others, queue.template, queue.runtime).length > 0) return now + RECOVERY_MS;
      // A fault of a locked image can pass by itself. A build has had its second try already.
      const mayPass = Object.hasOwn(readiness().inventory.faults, queue.template);
      return this.waitsUntil.get(queueName(queue)) ?? (mayPass ? now + RECOVERY_MS : now);
    };
    this.waitsUntil = new Map(queues.map((queue) => [queueName(queue), deadlineOf(queue)]));
    return queues.filter((queue) => deadlineOf(queue) <= now);
  }
}
