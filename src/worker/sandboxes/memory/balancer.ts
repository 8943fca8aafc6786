// Keeps the memory limits of a worker's sandboxes within its budget, and moves memory to those that need it.
//
// The limits that the kernel enforces never add up to more than the budget, however fast a program allocates: one is
// raised only with memory that is free, or that lowering another has already freed. Measurements decide who gets the
// memory, but the bound doesn't depend on them.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { withTimeout } from '../../../core/system/deadline.js';
import { type RepeatingTask, repeat } from '../../../core/system/repeat.js';
import type { Log } from '../../../core/telemetry/log.js';
import type { ResourceBudget, SandboxMemory } from '../../budget.js';
import { WorkerFullError } from '../slots.js';
import { type GrantOptions, MemoryGrant, READING_OVERDUE_MS } from './grant.js';
import { HEADROOM_MB, type LimitChange, type MemorySupply, minLimitMb, planCuts, planRaises } from './plan.js';

const BALANCE_INTERVAL_MS = 250;
/** Where memory is short, a new sandbox is admitted only on readings that are this recent. */
const FRESH_READING_MS = 200;
/** A sandbox whose guest is starved must not hold up the others. */
const READING_TIMEOUT_MS = READING_OVERDUE_MS + 100;
/** If the engine is slower than this, a call goes ahead with the limit that its sandbox has. */
const BALANCE_TIMEOUT_MS = 5000;
/** A slower reading is left for the next pass, so that a slow guest does not delay other sandboxes' calls. */
const ROUTINE_READING_TIMEOUT_MS = 25;
/** A call waits this long at most for other sandboxes' calls to end, and then goes ahead with its sandbox's limit. */
const HEADROOM_TIMEOUT_MS = 20_000;
const HEADROOM_POLL_INTERVAL_MS = 50;
/** A new sandbox is placed only where it can have this much, or its full limit if that is less. */
const ROOM_TO_GROW_MB = 256;
/** Warm containers get at most this share of the budget at sandboxes' expense, and less while sandboxes are working. */
const MAX_POOL_SHARE = { idle: 1 / 8, working: 1 / 32 };
/** Sandboxes count as working for this long after a call, so that warm containers are not remade between calls. */
const WORKING_AFTER_CALL_MS = 10_000;
const WARN_INTERVAL_MS = 10 * 60_000;

export interface WarmPools {
  /** Returns the memory that the pools would take if they were full. */
  desiredMb(): number;
  /** Drops the warm containers that no longer fit. */
  makeRoom(): void;
}

export class MemoryBalancer implements SandboxMemory {
  private readonly grants = new Set<MemoryGrant>();
  /** These are executions, and sandboxes that can't be resized, which wait for memory to be freed. */
  private readonly demands = new Set<{ memoryMb: number }>();
  /** Maps each owner to the share of the budget that it must leave to other keys. */
  private readonly sharesForOthers = new Map<string, number>();
  private readonly oneAtATime = pLimit(1);
  private readonly balancing: RepeatingTask;
  private nextPass: Promise<void> | undefined;
  private lastCallAt = -Infinity;
  private warnedAt = -Infinity;

  constructor(
    private readonly budget: ResourceBudget,
    private readonly pools: WarmPools,
    private readonly log: Log,
  ) {
    budget.sandboxes = this;
    this.balancing = repeat(
      BALANCE_INTERVAL_MS,
      () => this.balance(),
      (err) => log.error({ err }, "sandboxes' memory could not be balanced"),
    );
  }

  get heldMb(): number {
    return this.sumMb((grant) => grant.heldMb);
  }

  get neededMb(): number {
    return this.sumMb(minLimitMb);
  }

  /** Whether a sandbox that is working lacks its headroom, which only a shortage of the worker's can cause. */
  get isShort(): boolean {
    const hasNoneToGive = this.budget.obtainableMemoryMb < HEADROOM_MB.working;
    return hasNoneToGive && [...this.grants].some((grant) => grant.activity === 'working' && grant.lacksHeadroom);
  }

  /**
   * Grants memory to a new sandbox, or throws if the worker has too little. `shareForOthers` is the share of the
   * budget that a key with over half of it must leave to other keys.
   */
  async admit(options: GrantOptions, shareForOthers: number): Promise<MemoryGrant> {
    const { budget } = this;
    const { owner, fullMb, overheadMb, canResize } = options;
    const grant = new MemoryGrant(options);
    this.sharesForOthers.set(owner, shareForOthers);
    const hasRoomForFullLimit = (): boolean => this.supply.freeMb - this.supply.reserveMb >= fullMb + overheadMb;
    if (!hasRoomForFullLimit()) {
      await this.takeReadings((other) => other.activity !== 'idle' && other.isReadingOlderThan(FRESH_READING_MS));
    }

    const minMb = canResize ? Math.min(ROOM_TO_GROW_MB + grant.expectedMb, fullMb) : fullMb;
    // Like an execution, a sandbox that is larger than the whole budget gets it all.
    const costMb = Math.min(budget.totalMemoryMb, minMb + overheadMb);
    this.checkRoomFor(costMb, owner, shareForOthers);

    // Where memory is short, the sandbox starts with what a balancing pass gives it. Otherwise it gets its full limit.
    if (canResize && !hasRoomForFullLimit()) {
      this.grants.add(grant);
      await withTimeout(BALANCE_TIMEOUT_MS, this.balance());
      if (grant.heldMb >= minLimitMb(grant)) return grant;
      this.release(grant);
      throw memoryIsFull();
    }
    if (budget.freeMemoryMb < costMb) await this.reclaim(costMb);
    if (budget.freeMemoryMb < costMb) throw memoryIsFull();
    this.grants.add(grant);
    await grant.setLimit(fullMb);
    this.pools.makeRoom();
    return grant;
  }

  /** Call this once the sandbox's container has been told to end. */
  release(grant: MemoryGrant): void {
    this.grants.delete(grant);
  }

  /** Raises a sandbox's limit as far as possible for a call. Returns a function to call when the call has ended. */
  async beginCall(grant: MemoryGrant): Promise<() => void> {
    const endCall = grant.beginCall();
    this.lastCallAt = performance.now();
    if (!grant.isFull) await withTimeout(BALANCE_TIMEOUT_MS, this.balance());
    // Sandboxes that are called at once take turns. Otherwise each would start with too little memory, and be killed.
    const deadline = performance.now() + HEADROOM_TIMEOUT_MS;
    while (grant.lacksHeadroom && this.willFreeMemoryFor(grant) && performance.now() < deadline) {
      await sleep(HEADROOM_POLL_INTERVAL_MS);
      await withTimeout(BALANCE_TIMEOUT_MS, this.balance());
    }
    return endCall;
  }

  async reclaim(memoryMb: number): Promise<void> {
    const demand = { memoryMb };
    this.demands.add(demand);
    try {
      await withTimeout(BALANCE_TIMEOUT_MS, this.balance());
    } finally {
      // The demand stands until the caller has had its turn to take the memory.
      setImmediate(() => this.demands.delete(demand));
    }
  }

  stop(): Promise<void> {
    return this.balancing.stop();
  }

  private checkRoomFor(costMb: number, owner: string, shareForOthers: number): void {
    const { obtainableMemoryMb, totalMemoryMb } = this.budget;
    if (obtainableMemoryMb < costMb) throw memoryIsFull();
    const hasOverHalf = this.sumMb(minLimitMb, owner) > totalMemoryMb / 2;
    if (hasOverHalf && obtainableMemoryMb < costMb + totalMemoryMb * shareForOthers) {
      throw new SandboxError(
        'unavailable',
        'The rest of its memory is kept for other keys (FUMEHOOD_WORKER_MEMORY_MB).',
      );
    }
  }

  private get supply(): MemorySupply {
    const isWorking =
      performance.now() - this.lastCallAt < WORKING_AFTER_CALL_MS ||
      [...this.grants].some(({ activity }) => activity === 'working');
    const poolShare = isWorking ? MAX_POOL_SHARE.working : MAX_POOL_SHARE.idle;
    const poolMb = Math.min(this.pools.desiredMb(), Math.floor(this.budget.totalMemoryMb * poolShare));
    const demandedMb = [...this.demands].reduce((sum, { memoryMb }) => sum + memoryMb, 0);
    const freeMb = Math.min(this.budget.freeMemoryMb, this.ownerNearestItsCap()?.leftMb ?? Infinity);
    return { freeMb, reserveMb: poolMb + demandedMb };
  }

  /** Returns the key whose sandboxes can grow least before they reach the memory that is kept for other keys. */
  private ownerNearestItsCap(): { owner: string; leftMb: number } | undefined {
    const leftByOwner = new Map<string, number>();
    for (const { options, heldMb } of this.grants) {
      const shareForOthers = this.sharesForOthers.get(options.owner);
      if (!shareForOthers) continue;
      const leftMb = leftByOwner.get(options.owner) ?? Math.floor(this.budget.totalMemoryMb * (1 - shareForOthers));
      leftByOwner.set(options.owner, leftMb - heldMb - options.overheadMb);
    }
    const [nearest] = [...leftByOwner].sort(([, a], [, b]) => a - b);
    if (!nearest) return undefined;
    const [owner, leftMb] = nearest;
    return { owner, leftMb };
  }

  /** Whether another sandbox has memory that it will give up once its work is over and it has been read again. */
  private willFreeMemoryFor(grant: MemoryGrant): boolean {
    if (!this.grants.has(grant) || !grant.isAdjustable) return false;
    return [...this.grants].some(
      (other) => other !== grant && other.isAdjustable && !other.lacksHeadroom && other.mayGoIdle,
    );
  }

  /** Sums `sizeOf` and the containers' overhead over all grants, or over those of one owner. */
  private sumMb(sizeOf: (grant: MemoryGrant) => number, owner?: string): number {
    let totalMb = 0;
    for (const grant of this.grants) {
      if (owner === undefined || grant.options.owner === owner) totalMb += sizeOf(grant) + grant.options.overheadMb;
    }
    return totalMb;
  }

  /** Passes run one at a time, and callers share the next one that has not begun. */
  private balance(): Promise<void> {
    this.nextPass ??= this.oneAtATime(() => {
      this.nextPass = undefined;
      return this.runPass();
    });
    return this.nextPass;
  }

  private async runPass(): Promise<void> {
    if (this.grants.size === 0) return;
    const all = (): MemoryGrant[] => [...this.grants];
    // A limit whose last change failed is set again, so that the plan starts from known limits.
    const uncertain = all().filter((grant) => grant.isUncertain && grant.isAdjustable);
    await this.apply(uncertain.map((claim) => ({ claim, toMb: claim.heldMb })));
    await this.takeReadings((grant) => grant.isDueForReading, ROUTINE_READING_TIMEOUT_MS);

    // A sandbox is read just before its limit is lowered. If it has less to spare than it seemed to have, the new plan
    // takes from others, which must then be read too.
    const confirmed = new Set<MemoryGrant>();
    let cuts = planCuts(all(), this.supply);
    while (cuts.some(({ claim }) => !confirmed.has(claim))) {
      const donors = new Set(cuts.map(({ claim }) => claim).filter((claim) => !confirmed.has(claim)));
      await this.takeReadings((grant) => donors.has(grant));
      for (const donor of donors) confirmed.add(donor);
      cuts = planCuts(all(), this.supply);
    }
    await this.apply(cuts);

    const raising = this.apply(planRaises(all(), this.supply));
    this.pools.makeRoom();
    await raising;
    await this.raiseOtherKeys();
    this.warnIfShort();
  }

  /** Gives the memory that one key had to leave free to the other keys' sandboxes, up to their minimum limits. */
  private async raiseOtherKeys(): Promise<void> {
    const largestOwner = this.ownerNearestItsCap()?.owner;
    const others = [...this.grants].filter(({ options }) => largestOwner && options.owner !== largestOwner);
    const raising = this.apply(planRaises(others, { freeMb: this.budget.freeMemoryMb, reserveMb: Infinity }));
    if (others.length > 0) this.pools.makeRoom();
    await raising;
  }

  private async takeReadings(
    isWanted: (grant: MemoryGrant) => boolean,
    timeoutMs: number = READING_TIMEOUT_MS,
  ): Promise<void> {
    await withTimeout(timeoutMs, Promise.all([...this.grants].filter(isWanted).map((grant) => grant.read())));
  }

  private async apply(changes: readonly LimitChange<MemoryGrant>[]): Promise<void> {
    const changing = changes.map(({ claim, toMb }) =>
      claim.setLimit(toMb).catch((err: unknown) => {
        // A sandbox that has ended meanwhile has no container to resize.
        if (this.grants.has(claim)) this.log.warn({ err }, "a sandbox's memory limit could not be changed");
      }),
    );
    await Promise.all(changing);
  }

  private warnIfShort(): void {
    const starved = [...this.grants].filter((grant) => grant.activity === 'working' && grant.heldMb < grant.fullMb / 2);
    if (starved.length === 0 || performance.now() - this.warnedAt < WARN_INTERVAL_MS) return;
    this.warnedAt = performance.now();
    this.log.warn(
      { sandboxes: starved.length },
      'working sandboxes have under half of their memory: raise FUMEHOOD_WORKER_MEMORY_MB, or add a worker',
    );
  }
}

function memoryIsFull(): SandboxError {
  return new WorkerFullError('The memory of the worker is full (FUMEHOOD_WORKER_MEMORY_MB).');
}
