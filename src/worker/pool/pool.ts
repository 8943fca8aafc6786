import { isDeepStrictEqual } from 'node:util';
import type { PoolSize, Template } from '../../core/config/template.js';
import type { Limits } from '../../core/contract/limits.js';
import { backoffMs } from '../backoff.js';
import type { BootedContainer } from '../engines/boot.js';
import type { ContainerSize, ContainerSpec, Launcher } from '../engines/engine.js';
import { kernelMemoryMb, writableFolders } from '../engines/hardening.js';
import type { ContainerPurpose } from '../executions/acquired-container.js';
import { enforcedLimits } from '../executions/environment.js';
import { PoolDemand } from './demand.js';
import type { RemovalQueue } from './removal-queue.js';
import { CONTAINER_OVERHEAD_MB, WarmContainer } from './warm-container.js';

const FIRST_BACKOFF_MS = 500;
/** A new limit must be this far above the memory in use. One below it is an error on cgroup v1, and a kill on v2. */
const RESIZE_MARGIN_MB = 16;
/** This is far more than a container uses with only the guest in it. */
const EMPTY_CONTAINER_MB = 64;

/** All that a pool's containers are made from. When any of it changes, the pool is replaced. */
export interface PoolSpec {
  launcher: Launcher;
  template: Template;
  purpose: ContainerPurpose;
  image: string;
  limits: Limits & ContainerSize;
}

export interface PoolDependencies {
  startContainer(launcher: Launcher, template: string, spec: ContainerSpec): Promise<BootedContainer>;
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
  private failures = 0;
  private retryAt = 0;
  target = 0;

  constructor(
    readonly spec: PoolSpec,
    private readonly dependencies: PoolDependencies,
  ) {}

  get ready(): number {
    return this.containers.filter(({ isReady }) => isReady).length;
  }

  get starting(): number {
    return this.containers.length - this.ready;
  }

  /** The memory that one container of this pool takes on the host. */
  get containerMb(): number {
    const usedMb = this.lastUsedMb ?? this.assumedUsedMb;
    return usedMb + CONTAINER_OVERHEAD_MB + kernelMemoryMb(this.spec.launcher.profile);
  }

  get memoryMb(): number {
    return this.containers.length * this.containerMb;
  }

  /** The number of containers to start. It is 0 while the pool backs off after a failure. */
  get shortfall(): number {
    return performance.now() < this.retryAt ? 0 : this.target - this.containers.length;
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

  /** If no container is ready, this returns one that is still starting, which will be ready sooner than a new one. */
  take(): WarmContainer | undefined {
    this.removeStale();
    this.demand.recordTake(this.ready, performance.now());
    const container = this.containers.find(({ isReady }) => isReady) ?? this.containers[0];
    container?.take();
    this.containers = this.containers.filter((other) => other !== container);
    return container;
  }

  resize(size: PoolSize): void {
    this.removeStale();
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
    const { launcher, template, purpose, image, limits } = this.spec;
    const booting = this.dependencies.startContainer(launcher, template.name, { image, ...containerSizeOf(limits) });
    const interpreter = purpose === 'run' ? { template, limits: enforcedLimits(limits, launcher.profile) } : undefined;
    const container = new WarmContainer(booting, this.assumedUsedMb, interpreter);
    this.containers.push(container);
    try {
      await container.prepared;
      this.lastUsedMb = container.usedMb ?? this.lastUsedMb;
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

  /** The memory that a container is taken to use, until one has been measured. */
  private get assumedUsedMb(): number {
    return this.spec.purpose === 'sandbox' ? EMPTY_CONTAINER_MB : this.spec.limits.memoryMb;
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
