// Keeps a worker's pools of warm containers: it creates and closes pools as needed, and decides when they may refill.
import { isDeepStrictEqual } from 'node:util';
import { Wakeup } from '../../core/system/wakeup.js';
import type { Log } from '../../core/telemetry/log.js';
import type { ContainerPurpose } from '../executions/acquired-container.js';
import type { DesiredPool } from './desired-pools.js';
import { ForkPools } from './fork-pools.js';
import { Pool, type PoolDependencies, type PoolSpec } from './pool.js';

const RECONCILE_INTERVAL_MS = 1000;
/** Most programs end within this time, so they have had a core to themselves throughout. */
const MAX_PAUSE_MS = 1000;
/** A program that has run for less than this is far from any time limit, and can share its core for a moment. */
const SHORT_RUN_MS = 100;
/** Making a container is partly waiting for the kernel or the disk, so it takes this many at once to fill a core. */
const REFILLS_PER_CORE_WHEN_BEHIND = 2;
const FORK_FAILURE_MESSAGE = 'a fork server failed, so programs get new interpreters';

export interface PoolsOptions extends PoolDependencies {
  log: Log;
  /** Returns the pools that there should be now. There are none while the worker is not ready. */
  desired(): DesiredPool[];
  /** Returns the part of the worker's memory that executions and sandboxes leave free. */
  freeMemoryMb(): number;
}

interface Run {
  startedAt: number;
  /** A program that did not have to wait for its container is not kept waiting by the next one's either. */
  pausesRefills: boolean;
}

export class Pools {
  /** These serve every key. */
  private pools: Pool[] = [];
  private readonly forkPools: ForkPools;
  private readonly refillsUnderWay = new Set<Promise<void>>();
  /** This many jobs are waiting for a container to start. */
  private coldStarts = 0;
  /** These executions hold a container for their program. The oldest comes first. */
  private readonly runs = new Set<Run>();
  private readonly wakeup = new Wakeup();
  private readonly loop: Promise<void>;
  private isStopped = false;

  constructor(private readonly options: PoolsOptions) {
    this.forkPools = new ForkPools({
      ...options,
      spareMemoryMb: () => options.freeMemoryMb() - this.memoryMb,
      onChange: this.wake,
      onFailure: (error, template) => options.log.warn({ err: error, template }, FORK_FAILURE_MESSAGE),
    });
    this.loop = this.run();
  }

  get all(): readonly Pool[] {
    return [...this.pools, ...this.forkPools.all];
  }

  /** Call this when `desired` or `freeMemoryMb` may return something new. */
  readonly wake = (): void => this.wakeup.notify();

  find(
    { launcher, image }: Pick<PoolSpec, 'launcher' | 'image'>,
    template: string,
    purpose: ContainerPurpose,
  ): Pool | undefined {
    return this.pools.find(
      ({ spec }) =>
        spec.template.name === template &&
        spec.purpose === purpose &&
        spec.image === image &&
        spec.launcher === launcher,
    );
  }

  /** Returns the pool from which a key should take a container, if its program can use a waiting interpreter of `shared`. */
  poolForKey(shared: Pool, owner: string): Pool {
    return this.forkPools.choose(shared, owner);
  }

  /** Waits for a job's container to start. Meanwhile, refills leave one core to it. */
  async waitFor<T>(booting: Promise<T>): Promise<T> {
    this.coldStarts++;
    try {
      return await booting;
    } finally {
      this.coldStarts--;
      // The job goes on first, so that its run counts.
      setImmediate(() => this.refill());
    }
  }

  /** Call this when an execution has its container, and the function that it returns when its programs have ended. */
  beginRun(wasWarm: boolean): () => void {
    const run = { startedAt: performance.now(), pausesRefills: wasWarm };
    this.runs.add(run);
    this.refill();
    return () => {
      if (this.runs.delete(run)) this.refill();
    };
  }

  /** Removes warm containers until the rest fit in the free memory, because running jobs come first. */
  makeRoom(): void {
    while (this.memoryMb > Math.max(0, this.options.freeMemoryMb())) {
      const largestPool = this.all.reduce((largest, pool) => (pool.memoryMb > largest.memoryMb ? pool : largest));
      if (largestPool.isEmpty) this.forkPools.drop(largestPool);
      else largestPool.removeNewest();
    }
  }

  async close(): Promise<void> {
    this.isStopped = true;
    this.wakeup.notify();
    await this.loop;
    for (const pool of this.pools.splice(0)) pool.close();
    await Promise.all([this.forkPools.close(), ...this.refillsUnderWay]);
  }

  private get memoryMb(): number {
    return this.all.reduce((sum, pool) => sum + pool.memoryMb, 0);
  }

  private async run(): Promise<void> {
    while (!this.isStopped) {
      this.reconcile();
      this.refill();
      await this.wakeup.sleep(RECONCILE_INTERVAL_MS);
    }
  }

  private reconcile(): void {
    const previous = this.pools;
    const current: Pool[] = [];
    for (const { size, ...spec } of this.options.desired()) {
      const pool = previous.find((each) => isDeepStrictEqual(each.spec, spec)) ?? new Pool(spec, this.options);
      pool.resize(size);
      current.push(pool);
    }
    this.pools = current;
    for (const pool of previous) {
      if (!current.includes(pool)) pool.close();
    }
    this.forkPools.reconcile(current);
    this.makeRoom();
  }

  /** Starting a container is all CPU, so refills get the cores that executions leave idle, and half of all at most. */
  private coresForRefills(pool: Pool): number {
    const cores = pool.spec.launcher.profile.cpus;
    const now = performance.now();
    const ages = [...this.runs].map(({ startedAt }) => now - startedAt);
    // When short programs wait for containers anyway, making the next ones meanwhile keeps the cores from idling.
    if (pool.isBehind && pool.hasQuickRefills && ages.every((ageMs) => ageMs < SHORT_RUN_MS))
      return Math.ceil(cores * REFILLS_PER_CORE_WHEN_BEHIND);
    const pauses = [...this.runs].filter((run) => run.pausesRefills && now - run.startedAt < MAX_PAUSE_MS).length;
    // While warm executions run, the worker keeps a core for passing on their output and results.
    const forWarmExecutions = pauses === 0 ? 0 : pauses + 1;
    return Math.min(Math.ceil(cores / 2), cores - this.coldStarts - forWarmExecutions);
  }

  /** Starts as many containers as the pools lack and the cores allow. */
  private refill(): void {
    while (!this.isStopped && !this.options.removals.isBackedUp) {
      const pool = this.nextToRefill();
      if (!pool || this.refillsUnderWay.size >= this.coresForRefills(pool)) return;
      this.startRefill(pool);
    }
  }

  /** Returns the emptiest of the pools that lack a container and have the memory for one. */
  private nextToRefill(): Pool | undefined {
    const spareMb = this.options.freeMemoryMb() - this.memoryMb;
    const candidates = this.all.filter(({ shortfall, containerMb }) => shortfall > 0 && containerMb <= spareMb);
    const containerCount = (pool: Pool): number => pool.ready + pool.starting;
    return candidates.sort((a, b) => containerCount(a) - containerCount(b))[0];
  }

  private startRefill(pool: Pool): void {
    const template = pool.spec.template.name;
    const refill = pool
      .grow()
      .catch((error: unknown) =>
        this.options.log.warn({ err: error, template }, 'a pool could not refill, and backs off'),
      )
      .finally(() => {
        this.refillsUnderWay.delete(refill);
        this.refill();
      });
    this.refillsUnderWay.add(refill);
  }
}
