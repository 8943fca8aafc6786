// Every worker that lacks a sandbox's template fetches it at its first use. If storage lacks it too, and it is meant for
// sandboxes or is a language's, they build it. Workers come and go, so an api looks for such workers at each create.
import { describeMissingTemplate, servedNameOf, type Template } from '../../core/config/template.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { installReplySchema } from '../../core/contract/worker-calls.js';
import { canBuild, canFetch, type WorkerStatus, workersServing } from '../../core/store/worker-registry.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import { readySandboxWorkers, type WorkerClient, type WorkerTarget } from '../sandboxes/worker-client.js';

/** A worker's answer is reused for this long, so that a stream of creates doesn't become a stream of calls. */
const STATUS_TTL_MS = 5000;
/** A worker that has frozen must not hold up the reply to a create. */
const REPLY_TIMEOUT_MS = 5000;

export interface BuildStatus {
  isBuilding: boolean;
  /** A worker that lacks the template gave no answer, so it may be building it. */
  isUnknown?: boolean;
  /** This says how far a worker's build has come. */
  progress?: string | undefined;
  /** This says why a worker can't use or build the template. */
  failure?: string | undefined;
}

export function templateBeingBuilt(template: Template): string {
  return `The template "${template.name}" is being built for its first use on a worker, which takes a few minutes. Try again then.`;
}

/** Returns the error for a create when no ready worker has the template, and none is building it. */
export function templateUnavailable(
  template: Template,
  workers: readonly WorkerStatus[],
  builds: BuildStatus,
): SandboxError {
  // A worker that has the template, but is not ready, may become ready again.
  const mayBecomeReady = workersServing(workers, servedNameOf(template)).some(({ sandboxes }) => sandboxes);
  if (mayBecomeReady || readySandboxWorkers(workers).length === 0) {
    return new SandboxError('unavailable', 'No worker is ready to hold a sandbox. /readyz may say why.');
  }
  const fault = workers.find(({ faults }) => Object.hasOwn(faults, template.name))?.faults[template.name];
  return new SandboxError('not_found', `The ${describeMissingTemplate(template, fault ?? builds.failure)}`);
}

export class TemplateBuilds {
  /** The key is a worker's id and a template's name. */
  private readonly recentStatuses = new Map<string, Promise<BuildStatus>>();

  constructor(private readonly workerClient: WorkerClient) {}

  /** Asks each ready worker that lacks the template to fetch or build it. It never rejects. */
  async request(template: Template, workers: readonly WorkerStatus[]): Promise<BuildStatus> {
    if (template.tree) return { isBuilding: false };
    const serving = new Set(workersServing(workers, servedNameOf(template)));
    // A worker that reports a fault has the template already, and can't use it.
    const lacking = workers
      .filter((worker) => !serving.has(worker) && !Object.hasOwn(worker.faults, template.name))
      .filter((worker) => template.sandbox || canFetch(worker, template.name) || canBuild(worker, template.name));
    const statuses = await Promise.all(
      readySandboxWorkers(lacking).map((target) => this.requestOrReuse(target, template)),
    );
    return {
      isBuilding: statuses.some(({ isBuilding }) => isBuilding),
      isUnknown: statuses.some(({ isUnknown }) => isUnknown),
      progress: statuses.find(({ progress }) => progress)?.progress,
      failure: statuses.find(({ failure }) => failure)?.failure,
    };
  }

  private requestOrReuse(target: WorkerTarget, template: Template): Promise<BuildStatus> {
    const key = `${target.worker} ${template.name}`;
    let status = this.recentStatuses.get(key);
    if (!status) {
      status = this.requestBuild(target, template);
      this.recentStatuses.set(key, status);
      setTimeout(() => this.recentStatuses.delete(key), STATUS_TTL_MS).unref();
    }
    return status;
  }

  private async requestBuild(target: WorkerTarget, template: Template): Promise<BuildStatus> {
    try {
      const call = this.workerClient.call(target, { action: 'install', template: template.name });
      const reply = await withTimeout(REPLY_TIMEOUT_MS, call);
      if (reply === TIMED_OUT) return { isBuilding: false, isUnknown: true };
      return { isBuilding: true, progress: installReplySchema.parse(reply).progress };
    } catch (error) {
      const hasFailed = error instanceof SandboxError && error.code === 'conflict';
      const isUnknown = !(error instanceof SandboxError) || error.code === 'unavailable';
      return { isBuilding: false, isUnknown, failure: hasFailed ? error.message : undefined };
    }
  }
}
