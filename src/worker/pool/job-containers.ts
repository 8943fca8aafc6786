import { isDeepStrictEqual } from 'node:util';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import { type BootedContainer, bootContainer } from '../engines/boot.js';
import type { Container, ContainerSize, EngineProfile, Launcher, SavedMemory } from '../engines/engine.js';
import type { AcquiredContainer, ContainerPurpose } from '../executions/acquired-container.js';
import { maySuitPlan, type WaitingInterpreter } from '../executions/waiting-interpreter.js';
import { containerSizeOf, type Pool } from './pool.js';
import type { Pools } from './pools.js';
import type { RemovalQueue } from './removal-queue.js';
import { startContainer } from './start-container.js';

const EXECUTION_OOM_CHECK_INTERVAL_MS = 2000;
/**
 * Sandboxes are checked less often, because each check is three calls to the engine and a worker can have a hundred.
 */
const SANDBOX_OOM_CHECK_INTERVAL_MS = 10_000;

export interface ContainerSources {
  pools: Pools;
  removals: RemovalQueue;
  metrics: Metrics;
}

/** This is read whenever a container is acquired, and not before. */
export interface ContainerSubject {
  /** This is the name by which pools and metrics know the template. */
  readonly template: string;
  /** This is the digest of its image. */
  readonly image: string;
}

export interface ContainerOrigin extends ContainerSubject {
  readonly launcher: Launcher;
}

/** This is the execution that a container is for. */
export interface ContainerUse {
  /** This is the id of its API key. */
  owner: string;
  plan: ExecutionPlan;
}

export type HeldContainer = AcquiredContainer & Pick<Container, 'freeze' | 'resize' | 'vm'>;

/** Gets the containers of one execution or sandbox, from a pool if it can, and destroys them. None is ever reused. */
export class JobContainers {
  private readonly acquired: Promise<BootedContainer>[] = [];
  private readonly held: HeldContainer[] = [];
  private readonly pendingRemovals: Promise<void>[] = [];
  private endRun: (() => void) | undefined;
  private programContainer: AcquiredContainer | undefined;
  private mayUsePool = true;
  private hasUsedPool = false;
  /** The label under which the metrics count these containers. */
  private stateLabel: 'busy' | 'sandbox' = 'busy';

  constructor(
    private readonly launcher: Launcher,
    private readonly subject: ContainerSubject,
    private readonly sources: ContainerSources,
  ) {}

  get profile(): EngineProfile {
    return this.launcher.profile;
  }

  get programHasRun(): boolean {
    return this.programContainer?.hasRun === true;
  }

  get usedCpuMs(): number {
    return this.held.reduce((sum, { usedCpuMs = 0 }) => sum + usedCpuMs, 0);
  }

  /** This is the waiting interpreter in which the program ran, if it did. */
  get usedInterpreter(): WaitingInterpreter | undefined {
    return this.programHasRun ? this.programContainer?.waiting : undefined;
  }

  readonly acquire = async (
    size: ContainerSize,
    purpose: ContainerPurpose,
    use?: ContainerUse,
  ): Promise<HeldContainer> => {
    if (purpose === 'sandbox') this.stateLabel = 'sandbox';
    const { template, image } = this.subject;
    const origin = { launcher: this.launcher, template, image };
    const container = await this.takeOrStart(origin, containerSizeOf(size), purpose, use);
    if (purpose === 'run') this.programContainer = container;
    return container;
  };

  /** Starts a sandbox's container from its saved memory. Returns undefined if the launcher has no way to. */
  async restore(size: ContainerSize, memory: SavedMemory): Promise<HeldContainer | undefined> {
    const { launcher, subject } = this;
    const { restore } = launcher;
    if (!restore) return undefined;
    this.stateLabel = 'sandbox';
    const spec = { image: subject.image, ...containerSizeOf(size) };
    const booting = bootContainer({ start: () => restore(spec, memory) }, spec);
    this.track(booting);
    return this.hold(await booting, launcher, size, { warm: false, waiting: undefined });
  }

  /** Gets a container that is not the program's, and may be of another template. */
  acquireFrom(origin: ContainerOrigin, size: ContainerSize, purpose: ContainerPurpose): Promise<HeldContainer> {
    return this.takeOrStart(origin, containerSizeOf(size), purpose);
  }

  /**
   * Stops using the pools, because a pooled container can have died unnoticed. Returns true if a second try with new
   * containers is safe and could end differently.
   */
  shouldRetryWithoutPool(): boolean {
    const isWorthRetrying = this.hasUsedPool && this.mayUsePool && !this.programHasRun;
    this.mayUsePool = false;
    return isWorthRetrying;
  }

  /** Resolves when every container is queued for removal. It is safe to call this again. */
  async destroyAll(): Promise<void> {
    const { removals, metrics } = this.sources;
    this.endRun?.();
    const acquired = this.acquired.splice(0);
    const queueForRemoval = async (booting: Promise<BootedContainer>): Promise<void> => {
      const booted = await booting;
      this.pendingRemovals.push(removals.add(booted));
    };
    await Promise.allSettled(acquired.map(queueForRemoval));
    metrics.containers.dec({ state: this.stateLabel }, acquired.length);
  }

  /** Resolves when the engine has removed the containers. Call it after `destroyAll`. */
  async whenRemoved(): Promise<void> {
    await Promise.all(this.pendingRemovals);
  }

  private async takeOrStart(
    { launcher, template, image }: ContainerOrigin,
    size: ContainerSize,
    purpose: ContainerPurpose,
    use?: ContainerUse,
  ): Promise<HeldContainer> {
    const { pools, metrics } = this.sources;
    const shared = this.mayUsePool ? pools.find({ launcher, image }, template, purpose) : undefined;
    const fitsPool = shared?.serves(size) ?? true;
    const pool =
      shared && fitsPool && use && couldUseFork(shared, use.plan) ? pools.poolForKey(shared, use.owner) : shared;
    const pooled = fitsPool ? pool?.take() : undefined;
    const warm = pooled?.booted !== undefined;
    pools.makeRoom();
    if (warm) metrics.poolHits.inc({ template });
    else metrics.poolMisses.inc({ template, reason: fitsPool ? 'empty' : 'limits' });

    const booting = pooled?.booting ?? startContainer(launcher, template, { image, ...size }, metrics);
    this.track(booting);
    if (pooled) this.hasUsedPool = true;
    const { container, guest } = pooled?.booted ?? (await pools.waitFor(booting));
    // Refills don't pause for a sandbox, because it lives on, and more sandboxes may be asked for right behind it.
    if (purpose !== 'sandbox') this.endRun ??= pools.beginRun(warm);

    const needsResize = pool && pooled && !isDeepStrictEqual(size, containerSizeOf(pool.spec.limits));
    if (needsResize) await container.resize(size);
    if (!launcher.profile.survivesOom) watchForOom({ container, guest }, purpose);
    return this.hold({ container, guest }, launcher, size, { warm, waiting: pooled?.waiting });
  }

  private track(booting: Promise<BootedContainer>): void {
    this.acquired.push(booting);
    this.sources.metrics.containers.inc({ state: this.stateLabel });
  }

  private hold(
    { container, guest }: BootedContainer,
    launcher: Launcher,
    size: ContainerSize,
    fromPool: Pick<HeldContainer, 'warm' | 'waiting'>,
  ): HeldContainer {
    const held = {
      ...fromPool,
      guest,
      vm: container.vm,
      runtime: { ...launcher.profile, size, hadOom: container.hadOom },
      diagnose: container.diagnose,
      freeze: container.freeze,
      resize: container.resize,
    };
    this.held.push(held);
    return held;
  }
}

/** A program with egress gets variables that an interpreter reads as it starts. */
function couldUseFork({ startForkServer, interpreter }: Pool, plan: ExecutionPlan): boolean {
  return startForkServer !== undefined && interpreter !== undefined && !plan.network && maySuitPlan(interpreter, plan);
}

/**
 * When the host kills one part of a container's own kernel for memory, the rest can hang with no sign of it inside.
 * So the engine is polled, and the guest's connection is closed if that has happened.
 */
function watchForOom({ container, guest }: BootedContainer, purpose: ContainerPurpose): void {
  const intervalMs = purpose === 'sandbox' ? SANDBOX_OOM_CHECK_INTERVAL_MS : EXECUTION_OOM_CHECK_INTERVAL_MS;
  const timer = setTimeout(async () => {
    const hadOom = await container.hadOom(false).catch(() => false);
    if (hadOom) guest.close('The container ran out of memory.');
    else if (!guest.lost) timer.refresh();
  }, intervalMs);
  void guest.whenLost.then(() => clearTimeout(timer));
}
