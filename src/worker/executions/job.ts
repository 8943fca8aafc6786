// A job that the dispatcher has claimed, with what the worker provides to run it and the ways to settle it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { HostSize } from '../../core/contract/limits.js';
import type { InstalledPackages } from '../../core/planning/other-templates.js';
import type { Attempt, AttemptStore } from '../../core/store/attempts.js';
import { isOutage } from '../../core/store/errors.js';
import type { PubSub } from '../../core/store/pub-sub.js';
import type { ClaimedJob } from '../../core/store/queues.js';
import type { InstalledTemplate } from '../../core/store/worker-registry.js';
import type { Log } from '../../core/telemetry/log.js';
import type { ImageTree } from '../../core/trees/image.js';
import type { TreeStore } from '../../core/trees/tree-store.js';
import type { Egress } from '../egress/egress.js';
import type { Launcher } from '../engines/engine.js';
import { type BuiltImages, installedAs } from '../images/stored/built-images.js';
import type { HeldImage } from '../images/stored/fetched-images.js';
import { type ContainerSources, JobContainers } from '../pool/job-containers.js';
import { retryDuringOutage } from './retry-during-outage.js';

/** This pause lets the result reach its caller before the removal of containers takes the cores. */
const CLEANUP_DELAY_MS = 5;

/** The parts of the worker that all jobs share. */
export interface JobContext extends ContainerSources {
  attempts: AttemptStore;
  trees: TreeStore;
  images: BuiltImages;
  pubSub: PubSub;
  config: CurrentConfig;
  egress: Egress;
  installedPackages(): InstalledPackages;
  log: Log;
  /** Aborts when the worker is shutting down and its grace period is over. */
  abandon: AbortSignal;
  onEngineFailure(reason: string): void;
}

/** What this worker runs a job on. */
export interface JobTarget {
  launcher: Launcher;
  installed: InstalledTemplate;
  /** The most that one execution can have on this worker. */
  maxSize: HostSize;
}

export class Job {
  containers: JobContainers;
  log: Log;
  private image: HeldImage | undefined;

  constructor(
    private readonly claimed: ClaimedJob,
    public target: JobTarget,
    readonly context: JobContext,
    private readonly releaseBudget: () => void,
  ) {
    this.log = context.log.child({ executionId: claimed.id });
    this.containers = new JobContainers(target.launcher, target.installed, context);
  }

  /**
   * Marks the execution as running on this worker (core/store/lua/attempts/start.lua). Returns undefined if there is
   * nothing to run, and 'retry later' if it can't be claimed yet, as when another worker may still be running it.
   */
  claimRecord(): Promise<Attempt | 'retry later' | undefined> {
    const { attempts, abandon } = this.context;
    return retryDuringOutage(() => attempts.start(this.claimed.id, this.claimed.claim), abandon);
  }

  get hasBuiltImage(): boolean {
    return this.image !== undefined;
  }

  /** Fetches a built template's image, and has the job's containers start from it. Call this before any has started. */
  async useBuiltImage(tree: ImageTree, cancel: AbortSignal): Promise<void> {
    this.image = await this.context.images.hold(tree, cancel);
    this.target = { ...this.target, installed: installedAs(this.image) };
    this.containers = new JobContainers(this.target.launcher, this.target.installed, this.context);
  }

  /** This is safe to call after `destroyContainers`. */
  async close(): Promise<void> {
    const { containers, image } = this;
    await containers.destroyAll();
    if (image) void containers.whenRemoved().then(image.release, image.release);
  }

  async destroyContainers(): Promise<void> {
    await sleep(CLEANUP_DELAY_MS);
    await this.containers.destroyAll();
  }

  /**
   * Releases the job's share of the budget. Call this after `destroyContainers`, so that the next job starts only when
   * these containers have freed their memory and count as waiting for removal.
   */
  complete(): Promise<void> {
    this.releaseBudget();
    return this.claimed.complete();
  }

  /** Completes a job whose execution has nothing to run. */
  async discard(): Promise<void> {
    await this.destroyContainers();
    await this.complete();
  }

  requeue(): Promise<void> {
    return this.claimed.requeue();
  }

  postpone(): Promise<void> {
    return this.claimed.postpone();
  }

  requeueAfterError(error: unknown): Promise<void> {
    this.log.error({ err: error }, 'a job goes back to its queue');
    // With no pause, a fault that recurs would have the workers take this job without end.
    return isOutage(error) ? this.requeue() : this.postpone();
  }
}
