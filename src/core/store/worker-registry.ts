// Each worker's expiring status, which says what it can serve. It feeds /readyz, /v1/languages and the reaper.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { BUILT_TEMPLATES } from '../config/template.js';
import type { HostSize } from '../contract/limits.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

export const WORKER_STATUS_TTL_MS = 10_000;

// The field names in these schemas are stored in Redis, where processes of other releases read them.

const installedTemplateSchema = z.object({
  template: z.string(),
  image: z.string(),
  /** This describes the image, which may be older than the config file. A worker of version 0.1.0 gives none. */
  description: z.string().optional(),
  /** The version of each language in the image, by the language's name. */
  versions: z.record(z.string(), z.string()),
});
export type InstalledTemplate = z.infer<typeof installedTemplateSchema>;

const buildableTemplateSchema = z.object({
  template: z.string(),
  /** While the image is being built, this says how far that has come, in a sentence with no full stop. */
  progress: z.string().optional(),
});
export type BuildableTemplate = z.infer<typeof buildableTemplateSchema>;

const workerEndpointSchema = z.object({
  /** The address of the worker's internal port. */
  url: z.string(),
  /** Every call to that port must carry this secret. */
  secret: z.string(),
  /** How many more sandboxes the worker may hold. */
  room: z.number(),
  /** Its engine saves and restores a sandbox's memory, with its processes. */
  keepsMemory: z.boolean().optional(),
});
export type WorkerEndpoint = z.infer<typeof workerEndpointSchema>;

export const workerStatusSchema = z.object({
  v: z.literal(1),
  id: z.string(),
  /** The name of the machine or container, by which an operator can tell workers apart. */
  host: z.string().optional(),
  /** This is null when the worker is ready. */
  whyNotReady: z.string().nullable(),
  /** The worker is not ready yet, but has met no fault, so a caller can wait for it. */
  isStarting: z.boolean().optional(),
  /** The most that the worker can give one execution. This is null until the worker has reached its engine. */
  largest: z.object({ cpus: z.number(), memoryMb: z.number() }).nullable(),
  /** The templates that the worker can serve. */
  offers: z.array(installedTemplateSchema),
  /** The templates that the worker would fetch from storage if they were asked for. It knows none of their versions. */
  fetchable: z.array(installedTemplateSchema).optional(),
  /** The languages' templates that the worker would build if an execution were waiting for them. */
  buildable: z.array(buildableTemplateSchema).optional(),
  /** The templates that are installed but cannot be served, each with the reason. */
  faults: z.record(z.string(), z.string()),
  /** The runtimes that some API key requires, and whose isolation the worker has proved. */
  runtimes: z.array(z.string()).optional(),
  /** How many builds it has taken and not ended. A worker that gives no number serves no built template either. */
  builds: z.number().optional(),
  /** This is absent if the worker does not host sandboxes. */
  sandboxes: workerEndpointSchema.optional(),
});
export type WorkerStatus = z.infer<typeof workerStatusSchema>;

export function workersServing(workers: readonly WorkerStatus[], template: string, runtime?: string): WorkerStatus[] {
  return workers.filter((worker) => offers(worker, template) && hasProved(worker, runtime));
}

function offers(worker: WorkerStatus, template: string): boolean {
  if (template === BUILT_TEMPLATES) return worker.builds !== undefined;
  return worker.offers.some((installed) => installed.template === template);
}

function hasProved({ runtimes }: WorkerStatus, runtime: string | undefined): boolean {
  return runtime === undefined || runtimes?.includes(runtime) === true;
}

export function canFetch({ fetchable }: WorkerStatus, template: string): boolean {
  return fetchable?.some((each) => each.template === template) === true;
}

export function canBuild({ buildable }: WorkerStatus, template: string): boolean {
  return buildable?.some((each) => each.template === template) === true;
}

/** This is as `workersServing`, but with the workers that would have to fetch or build the template first. */
export function workersAbleToServe(
  workers: readonly WorkerStatus[],
  template: string,
  runtime?: string,
): WorkerStatus[] {
  return workers.filter(
    (worker) =>
      (offers(worker, template) || canFetch(worker, template) || canBuild(worker, template)) &&
      hasProved(worker, runtime),
  );
}

export function whyNoRuntime(runtime: string): string {
  return `This key's code must run on ${runtime}, and no worker that has the template has proved that runtime.`;
}

/** The smallest host bounds a request, because any worker may get the work. With no size known, there is no bound. */
export function smallestHost(workers: readonly WorkerStatus[]): HostSize {
  const minOf = (resource: keyof HostSize): number =>
    Math.min(...workers.map(({ largest }) => largest?.[resource] ?? Infinity));
  return { cpus: minOf('cpus'), memoryMb: minOf('memoryMb') };
}

const scripts = {
  publish: loadScript<{ id: string; status: string; ttlMs: number }>('workers/publish'),
  list: loadScript('workers/list'),
};

export class WorkerRegistry {
  constructor(private readonly redis: Redis) {}

  async publish(status: WorkerStatus): Promise<void> {
    await scripts.publish(this.redis, { id: status.id, status: JSON.stringify(status), ttlMs: WORKER_STATUS_TTL_MS });
  }

  async remove(id: string): Promise<void> {
    await withStoreErrors(this.redis.del(redisKeys.worker(id)));
  }

  async isAlive(id: string): Promise<boolean> {
    return (await withStoreErrors(this.redis.exists(redisKeys.worker(id)))) === 1;
  }

  /** Leaves out any worker whose status this release cannot read. */
  async list(): Promise<WorkerStatus[]> {
    const statuses = z.array(z.string()).parse(await scripts.list(this.redis, {}));
    return statuses
      .flatMap((json) => workerStatusSchema.safeParse(JSON.parse(json)).data ?? [])
      .sort((a, b) => a.id.localeCompare(b.id));
  }
}
