// A job that the dispatcher has claimed, with what the worker provides to run it and the ways to settle it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { HostSize } from '../../core/contract/limits.js';
import { Problem } from '../../core/contract/problems.js';
import type { InstalledPackages } from '../../core/planning/other-templates.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import type { Attempt, AttemptStore } from '../../core/store/attempts.js';
import { isOutage } from '../../core/store/errors.js';
import type { PubSub } from '../../core/store/pub-sub.js';
import type { ClaimedJob } from '../../core/store/queues.js';
import type { Log } from '../../core/telemetry/log.js';
import type { Tracer } from '../../core/telemetry/tracing/tracer.js';
import type { ImageTree } from '../../core/trees/image.js';
import type { TreeStore } from '../../core/trees/tree-store.js';
import type { Reservation } from '../dispatcher.js';
import type { Egress } from '../egress/egress.js';
import type { Launcher } from '../engines/engine.js';
import type { BuiltImages } from '../images/built/built-images.js';
import type { HeldImage } from '../images/fetched/fetched-images.js';
import {
  type ContainerOrigin,
  type ContainerSources,
  type ContainerSubject,
  JobContainers,
} from '../pool/job-containers.js';
import type { UsageMeter } from '../usage-meter.js';
import { retryDuringOutage } from './retry-during-outage.js';

/** This pause lets the result reach its caller before the removal of containers takes the cores of an idle worker. */
const CLEANUP_DELAY_MS = 5;

/** The parts of the worker that all jobs share. */
export interface JobContext extends ContainerSources {
  attempts: AttemptStore;
  trees: TreeStore;
  images: BuiltImages;
  pubSub: PubSub;
  config: CurrentConfig;
  egress: Egress;
  meter: UsageMeter;
  installedPackages(): InstalledPackages;
  log: Log;
  tracer: Tracer | undefined;
  /** Aborts when the worker is shutting down and its grace period is over. */
  abandon: AbortSignal;
  /** Returns whether any execution has reserved cores. */
  isBusy(): boolean;
  onEngineFailure(reason: string): void;
}

/** What this worker runs a job on. */
export interface JobTarget {
  launcher: Launcher;
  /** This is the name of the job's queue's template, which is one for all built templates. */
  template: string;
  /** The job releases this. For a built template there is none yet, because only the record says which it needs. */
  image: HeldImage | undefined;
  /** This is set if the execution has a checker. The job releases its image too. */
  checker?: { launcher: Launcher; template: string; image: HeldImage };
  /** The most that one execution can have on this worker. */
  maxSize: HostSize;
  /** This is set if no worker can get an image that the execution needs. The execution then ends with this error. */
  refusal?: string;
}

export class Job implements ContainerSubject {
  readonly template: string;
  readonly containers: JobContainers;
  log: Log;
  private heldImage: HeldImage | undefined;

  constructor(
    private readonly claimed: ClaimedJob,
    readonly target: JobTarget,
    readonly context: JobContext,
    private readonly reservation: Reservation,
  ) {
    this.log = context.log.child({ executionId: claimed.id });
    this.template = target.template;
    this.heldImage = target.image;
    this.containers = new JobContainers(target.launcher, this, context);
  }

  get image(): string {
    if (!this.heldImage) throw new Error("The built template's image has not been fetched.");
    return this.heldImage.digest;
  }

  /**
   * Marks the execution as running on this worker (core/store/lua/attempts/start.lua). Returns undefined if there is
   * nothing to run, and 'retry later' if it can't be claimed yet, as when another worker may still be running it.
   */
  claimRecord(): Promise<Attempt | 'retry later' | undefined> {
    const { attempts, abandon } = this.context;
    return retryDuringOutage(() => attempts.start(this.claimed.id, this.claimed.claim), abandon);
  }

  /** Fetches a built template's image, and has the job's containers start from it. Call this before any has started. */
  async useBuiltImage(tree: ImageTree, cancel: AbortSignal): Promise<void> {
    this.heldImage = await this.context.images.hold(tree, cancel);
  }

  checkerOrigin({ checker }: ExecutionPlan): ContainerOrigin {
    const origin = this.target.checker;
    if (!origin || origin.template !== checker?.template.name) {
      throw new Problem('invalid_request', "Since it was accepted, its checker's language has got another template.");
    }
    return { ...origin, image: origin.image.digest };
  }

  /** This is safe to call after `destroyContainers`. */
  async close(): Promise<void> {
    const { containers, heldImage } = this;
    await containers.destroyAll();
    for (const image of [heldImage, this.target.checker?.image]) {
      if (image) void containers.whenRemoved().then(image.release, image.release);
    }
  }

  /** Lets the next job have the cores while this one's result is being stored. */
  releaseCores(): void {
    this.reservation.releaseCores();
  }

  async destroyContainers(): Promise<void> {
    if (!this.context.isBusy()) await sleep(CLEANUP_DELAY_MS);
    await this.containers.destroyAll();
  }

  /**
   * Releases the job's memory. Call this after `destroyContainers`, so that the next job starts only when
   * these containers have freed their memory and count as waiting for removal.
   */
  complete(): Promise<void> {
    this.reservation.releaseMemory();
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
