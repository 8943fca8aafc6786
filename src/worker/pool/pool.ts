import { isDeepStrictEqual } from 'node:util';
import type { PoolSize, Template } from '../../core/config/template.js';
import type { Limits } from '../../core/contract/limits.js';
import { backoffMs } from '../backoff.js';
import type { BootedContainer } from '../engines/boot.js';
import type { ContainerSize, ContainerSpec, Launcher } from '../engines/engine.js';
import { writableFolders } from '../engines/hardening.js';
import type { ContainerPurpose } from '../executions/acquired-container.js';
import { enforcedLimits } from '../executions/environment.js';
import { type InterpreterCommand, interpreterCommandFor } from '../executions/waiting-interpreter.js';
import { PoolDemand } from './demand.js';
import { type ForkSource, forkServerStarter, type StartForkServer } from './fork-source.js';
import type { RemovalQueue } from './removal-queue.js';
import { overheadMbOf, WarmContainer } from './warm-container.js';

const FIRST_BACKOFF_MS = 500;
/** A new limit must be this far above the memory in use. One below it is an error on cgroup v1, and a kill on v2. */
const RESIZE_MARGIN_MB = 16;
/** This is far more than a container uses with only the guest in it. */
const EMPTY_CONTAINER_MB = 64;
/** A pool's containers are all alike, so it measures the memory of one at most this often. */
const MEASURE_INTERVAL_MS = 10_000;

/** All that a pool's containers are made from. When any of it changes, the pool is replaced. */
export interface PoolSpec {
  launcher: Launcher;
  template: Template;
  purpose: ContainerPurpose;
  image: string;
  limits: Limits & ContainerSize;
  /** A key that outruns the pool may get a fork server. */
  mayFork?: boolean;
}

/** A pool with these takes its interpreters from a fork server. */
export interface PoolForks {
  source: ForkSource;
  /** This stands in for the memory that a container uses, until one has been measured. */
  assumedUsedMb: number;
}

export interface PoolDependencies {
  startContainer(launcher: Pick<Launcher, 'start'>, template: string, spec: ContainerSpec): Promise<BootedContainer>;
  removals: RemovalQueue;
}

export function containerSizeOf(size: ContainerSize): ContainerSize {
  const { memoryMb, cpus, pids, diskMb, homeMb, folders, hasCallerFolders } = size;
  return { memoryMb, cpus, pids, diskMb, homeMb, folders, ...(hasCallerFolders && { hasCallerFolders }) };
}

/** Keeps started containers of one kind. Each leaves the pool for good, to serve one job or to be removed. */
export class Pool {
  /** The oldest container comes first. */
  private containers: WarmContainer[] = [];
  private readonly demand = new PoolDemand();
  private lastUsedMb: number | undefined;
  private measureAt = 0;
  private failures = 0;
  private retryAt = 0;
  target = 0;
  size: PoolSize = { min: 0, max: 0 };
  /** This is undefined if the pool's containers have no waiting interpreter. */
  readonly interpreter: InterpreterCommand | undefined;
  /** This is undefined if there can be no fork server for that interpreter. */
  readonly startForkServer: StartForkServer | undefined;
  private readonly containerSpec: ContainerSpec;

  constructor(
    readonly spec: PoolSpec,
    private readonly dependencies: PoolDependencies,
    readonly forks?: PoolForks,
  ) {
    const { launcher, template, purpose, image, limits, mayFork } = spec;
    this.containerSpec = { image, ...containerSizeOf(limits) };
    if (purpose === 'run') this.interpreter = interpreterCommandFor(template, enforcedLimits(limits, launcher.profile));
    if (mayFork) this.startForkServer = forkServerStarter(launcher, this.containerSpec, this.interpreter);
  }

  get ready(): number {
    return this.containers.filter(({ isReady }) => isReady).length;
  }

  get starting(): number {
    return this.containers.length - this.ready;
  }

  /** The memory that one container of this pool uses while it waits. */
  get usedMb(): number {
    const unmeasuredMb = this.spec.purpose === 'sandbox' ? EMPTY_CONTAINER_MB : this.spec.limits.memoryMb;
    return this.lastUsedMb ?? this.forks?.assumedUsedMb ?? unmeasuredMb;
  }

  /** The memory that one container of this pool takes on the host. */
  get containerMb(): number {
    return this.usedMb + overheadMbOf(this.spec.launcher.profile, this.spec.limits.memoryMb);
  }

  get isEmpty(): boolean {
    return this.containers.length === 0;
  }

  /** A fork server counts as one more container. */
  get memoryMb(): number {
    return (this.containers.length + (this.forks ? 1 : 0)) * this.containerMb;
  }

  /** The number of containers to start. It is 0 while the pool backs off after a failure, or has no server to fork from. */
  get shortfall(): number {
    const canGrow = performance.now() >= this.retryAt && this.forks?.source.isReady !== false;
    return canGrow ? this.target - this.containers.length : 0;
  }

  /** True if the pool has lately been asked for more containers than it had ready. */
  get isBehind(): boolean {
    return this.demand.isBehind(performance.now());
  }

  /** False if each container imports libraries, which can take a core for a second or more. */
  get hasQuickRefills(): boolean {
    return this.forks !== undefined || this.spec.template.preload.length === 0;
  }

  /**
   * Returns true if the pool's containers have this size or can be resized to it. Mounts are fixed when a container is
   * made, and the other limits can change only if the engine can resize.
   */
  serves(size: ContainerSize): boolean {
    const { limits, launcher } = this.spec;
    if (isDeepStrictEqual(containerSizeOf(size), containerSizeOf(limits))) return true;
    const minMemoryMb = Math.min(limits.memoryMb, (this.lastUsedMb ?? Infinity) + RESIZE_MARGIN_MB);
    if (!launcher.profile.canResize || size.memoryMb < minMemoryMb) return false;
    return isDeepStrictEqual(writableFolders(size, launcher.profile), writableFolders(limits, launcher.profile));
  }

  /**
   * If no container is ready, this returns one that is still starting, which will be ready sooner than a new one. With
   * none of those either, a pool of forks starts one, and any other pool leaves that to the caller.
   */
  take(): WarmContainer | undefined {
    this.removeStale();
    this.demand.recordTake(this.ready, performance.now());
    if (this.isEmpty && this.forks) this.startContainer().prepared.catch(() => {});
    const container = this.containers.find(({ isReady }) => isReady) ?? this.containers[0];
    container?.take();
    this.containers = this.containers.filter((other) => other !== container);
    this.target = this.demand.target(this.size, performance.now());
    return container;
  }

  resize(size: PoolSize): void {
    this.removeStale();
    this.size = size;
    this.target = this.demand.target(size, performance.now());
    // A spare container can wait, and must not add to removals that have fallen behind.
    const { removals } = this.dependencies;
    while (this.containers.length > this.target && !removals.isBackedUp) this.removeNewest();
  }

  /**
   * Starts one more container. Resolves when that is ready or has been taken, and rejects if it fails while in the
   * pool.
   */
  async grow(): Promise<void> {
    const container = this.startContainer();
    try {
      await container.prepared;
      this.lastUsedMb = container.usedMb ?? this.lastUsedMb;
      if (container.usedMb) this.measureAt = performance.now() + MEASURE_INTERVAL_MS;
      this.failures = 0;
    } catch (error) {
      if (!this.containers.includes(container)) return;
      this.remove(container);
      this.retryAt = performance.now() + backoffMs(FIRST_BACKOFF_MS, this.failures);
      this.failures++;
      throw error;
    }
  }

  removeNewest(): void {
    const newest = this.containers.at(-1);
    if (newest) this.remove(newest);
  }

  close(): void {
    for (const container of this.containers) this.remove(container);
  }

  private startContainer(): WarmContainer {
    const { spec, forks, interpreter } = this;
    const booting = this.dependencies.startContainer(
      forks?.source ?? spec.launcher,
      spec.template.name,
      this.containerSpec,
    );
    const measuresMemory = performance.now() >= this.measureAt;
    const container = new WarmContainer(booting, { interpreter, hasFork: forks !== undefined, measuresMemory });
    this.containers.push(container);
    void forks?.source.watch(container);
    return container;
  }

  private removeStale(): void {
    for (const container of this.containers) {
      if (container.isStale) this.remove(container);
    }
  }

  private remove(container: WarmContainer): void {
    container.take();
    this.containers = this.containers.filter((other) => other !== container);
    this.dependencies.removals.addWhenBooted(container.booting);
  }
}
