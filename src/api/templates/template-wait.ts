// Lets a request for a sandbox wait while its template is being built, or while the first worker is starting.
//
// E2B's SDKs give up after 60 s by default, with an error that names no cause, and don't tell the server if they would
// wait longer. So a first request is answered just before that, with the build's progress. Its Retry-After reaches past
// the 60 s, so only an SDK with a longer timeout sends it again, and that request then waits for the whole build.

import { servedNameOf, type Template } from '../../core/config/template.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { type WorkerStatus, workersServing } from '../../core/store/worker-registry.js';
import type { FleetSnapshot } from '../fleet.js';
import { isReadyForSandboxes } from '../sandboxes/worker-client.js';
import { type BuildStatus, type TemplateBuilds, templateUnavailable } from './template-builds.js';

const FIRST_WAIT_MS = 55_000;
const RETRY_AFTER_SECONDS = 5;
/** A request counts as a retry if it comes this long after its key was told to retry for that template. */
const RETRY_WINDOW_MS = { from: 4500, to: 8000 };
const RETRY_WAIT_MS = 30 * 60_000;
const POLL_INTERVAL_MS = 500;

export interface Waiter {
  /** This is the id of the caller's key. */
  owner: string;
  /** This many of the key's calls may wait at once. */
  maxWaiting: number;
  /** Returns true once the caller has hung up, or the api has begun to shut down. */
  isAbandoned(): boolean;
}

export interface ServedTemplate {
  /** These are all of the deployment's workers, and at least one of them is ready to serve the template. */
  workers: readonly WorkerStatus[];
  /** Workers that lack the template have been asked to build it. Only a create that fails waits for their answers. */
  buildStatus: Promise<BuildStatus>;
  hasWaited: boolean;
}

export class TemplateWait {
  /** Each entry stands for one answer that asked for a retry. Its key is a key's id and a template's name. */
  private readonly expectedRetries = new Set<{ key: string; askedAt: number }>();
  private readonly waiters = new Set<Waiter>();

  constructor(
    private readonly fleet: { current(): Promise<Pick<FleetSnapshot, 'workers'>> },
    private readonly builds: Pick<TemplateBuilds, 'request'>,
  ) {}

  /** Returns at once if a ready worker has the template, and throws at once if none is on its way to having it. */
  async untilServed(template: Template, waiter: Waiter): Promise<ServedTemplate> {
    const retryKey = `${waiter.owner} ${template.name}`;
    const deadline = performance.now() + (this.takeExpectedRetry(retryKey) ? RETRY_WAIT_MS : FIRST_WAIT_MS);
    let progress: string | undefined;
    try {
      for (;;) {
        const { workers } = await this.fleet.current();
        const buildStatus = this.builds.request(template, workers);
        const isServed = workersServing(workers, servedNameOf(template)).some(isReadyForSandboxes);
        if (isServed) return { workers, buildStatus, hasWaited: progress !== undefined };

        const builds = await buildStatus;
        // A host that is busy with the build may miss one answer, and that must not end a wait that has begun.
        progress = describeProgress(workers, builds) ?? (builds.isUnknown ? progress : undefined);
        if (progress === undefined) throw templateUnavailable(template, workers, builds);
        if (!this.admit(waiter)) throw stillBeingBuilt(template, progress);
        if (performance.now() >= deadline) {
          this.expectRetry(retryKey);
          throw stillBeingBuilt(template, progress);
        }
        await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
        if (waiter.isAbandoned()) throw stillBeingBuilt(template, progress);
      }
    } finally {
      this.waiters.delete(waiter);
    }
  }

  /** Returns false if the waiter's key has all the waiting calls that it may have. */
  private admit(waiter: Waiter): boolean {
    if (this.waiters.has(waiter)) return true;
    const waiting = [...this.waiters].filter(({ owner }) => owner === waiter.owner);
    if (waiting.length >= waiter.maxWaiting) return false;
    this.waiters.add(waiter);
    return true;
  }

  private expectRetry(key: string): void {
    const retry = { key, askedAt: performance.now() };
    this.expectedRetries.add(retry);
    setTimeout(() => this.expectedRetries.delete(retry), RETRY_WINDOW_MS.to).unref();
  }

  private takeExpectedRetry(key: string): boolean {
    const latest = performance.now() - RETRY_WINDOW_MS.from;
    const retry = [...this.expectedRetries].find((each) => each.key === key && each.askedAt <= latest);
    return retry !== undefined && this.expectedRetries.delete(retry);
  }
}

/** Returns a sentence about what the wait is for, or undefined if waiting would not help. */
function describeProgress(workers: readonly WorkerStatus[], builds: BuildStatus): string | undefined {
  if (builds.isBuilding) return `${builds.progress ?? 'A worker is building it'}.`;
  if (workers.some(isReadyForSandboxes)) return undefined;
  return workers.find(({ isStarting }) => isStarting)?.whyNotReady ?? undefined;
}

function stillBeingBuilt({ name }: Template, progress: string): SandboxError {
  return new SandboxError(
    'unavailable',
    `The template "${name}" is being built for its first use, which takes a few minutes. ${progress} ` +
      'Try again then, or give this call a request timeout of 10 minutes, and it will wait.',
    RETRY_AFTER_SECONDS,
  );
}
