// A pool's containers serve any key, and each starts an interpreter of its own. When one key asks for them faster than
// that, it gets a pool of its own, whose interpreters are forks of one that has already started. This file decides when.
import { backoffMs } from '../backoff.js';
import { ForkSource } from './fork-source.js';
import { Pool, type PoolDependencies } from './pool.js';

/** A key gets a fork server at this many misses in one window. A server pays for itself in a few programs. */
const MISSES_FOR_A_SERVER = 3;
const MISS_WINDOW_MS = 10_000;
/** A key keeps its server until it has not used it for this long. */
const MAX_IDLE_MS = 30_000;
/** Further keys use the shared pools, until a server has been given up. */
const MAX_SERVERS = 32;
/** Earlier failures are forgotten once a key has had a server for this long. */
const HEALTHY_AFTER_MS = 60_000;
const FAILURE_BACKOFF = { firstMs: 10_000, maxMs: 60 * 60_000 };

interface KeyPool {
  shared: Pool;
  owner: string;
  source: ForkSource;
  pool: Pool;
  createdAt: number;
  usedAt: number;
}

/** This is what is known of the demand for one shared pool's forks. */
interface ForkDemand {
  missesByOwner: Map<string, number>;
  windowEndsAt: number;
  failures: number;
  retryAt: number;
}

export interface ForkPoolsOptions extends PoolDependencies {
  /** Returns the memory that is free beside all pools. */
  spareMemoryMb(): number;
  /** This is called when a pool can be filled, or must be dropped. */
  onChange(): void;
  onFailure(error: unknown, template: string): void;
}

export class ForkPools {
  private keyPools: KeyPool[] = [];
  private readonly demands = new WeakMap<Pool, ForkDemand>();
  private readonly closing = new Set<Promise<void>>();

  constructor(private readonly options: ForkPoolsOptions) {}

  get all(): Pool[] {
    return this.keyPools.map(({ pool }) => pool);
  }

  /** Returns the pool from which the key should take a waiting interpreter: its own if that is ready, or else `shared`. */
  choose(shared: Pool, owner: string): Pool {
    const own = this.keyPools.find((each) => each.shared === shared && each.owner === owner);
    if (own) own.usedAt = performance.now();
    else if (shared.ready === 0) this.noteMiss(shared, owner);
    return own?.source.isReady ? own.pool : shared;
  }

  /** Drops the pools that have failed or gone unused, or whose shared pool is no longer among `sharedPools`. */
  reconcile(sharedPools: readonly Pool[]): void {
    for (const keyPool of this.keyPools) {
      const { shared, source, pool, createdAt, usedAt } = keyPool;
      if (source.failure !== undefined) this.noteFailure(shared, source.failure);
      else if (performance.now() - createdAt > HEALTHY_AFTER_MS) this.demandFor(shared).failures = 0;
      const isWanted = sharedPools.includes(shared) && performance.now() - usedAt < MAX_IDLE_MS;
      if (isWanted && source.failure === undefined) pool.resize({ min: 1, max: shared.size.max });
      else this.drop(pool);
    }
  }

  /** Ends the pool's server, and removes its containers. */
  drop(pool: Pool): void {
    const dropped = this.keyPools.find((each) => each.pool === pool);
    if (!dropped) return;
    this.keyPools = this.keyPools.filter((other) => other !== dropped);
    pool.close();
    const closing = dropped.source.close().finally(() => this.closing.delete(closing));
    this.closing.add(closing);
  }

  async close(): Promise<void> {
    this.reconcile([]);
    await Promise.all(this.closing);
  }

  private noteMiss(shared: Pool, owner: string): void {
    const now = performance.now();
    const demand = this.demandFor(shared);
    if (!shared.startForkServer || now < demand.retryAt) return;
    if (now > demand.windowEndsAt) {
      demand.missesByOwner.clear();
      demand.windowEndsAt = now + MISS_WINDOW_MS;
    }
    const misses = (demand.missesByOwner.get(owner) ?? 0) + 1;
    demand.missesByOwner.set(owner, misses);
    // The server takes as much memory as one container, and is of no use without room for another.
    const hasRoom = this.keyPools.length < MAX_SERVERS && 2 * shared.containerMb <= this.options.spareMemoryMb();
    if (misses < MISSES_FOR_A_SERVER || !hasRoom) return;

    demand.missesByOwner.delete(owner);
    const source = new ForkSource(shared.startForkServer, this.options.onChange);
    const pool = new Pool(shared.spec, this.options, { source, assumedUsedMb: shared.usedMb });
    this.keyPools.push({ shared, owner, source, pool, createdAt: now, usedAt: now });
  }

  private noteFailure(shared: Pool, error: unknown): void {
    const demand = this.demandFor(shared);
    demand.retryAt = performance.now() + backoffMs(FAILURE_BACKOFF.firstMs, demand.failures, FAILURE_BACKOFF.maxMs);
    demand.failures++;
    this.options.onFailure(error, shared.spec.template.name);
  }

  private demandFor(shared: Pool): ForkDemand {
    const demand = this.demands.get(shared) ?? { missesByOwner: new Map(), windowEndsAt: 0, failures: 0, retryAt: 0 };
    this.demands.set(shared, demand);
    return demand;
  }
}
