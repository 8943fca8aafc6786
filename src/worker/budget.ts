// Tracks the cores and memory that a worker's jobs have reserved. A worker runs no more than its host can serve, so
// load shows as time in the queue, and not as programs that run out of time.
import type { Config } from '../core/config/config.js';
import type { CompileLimits } from '../core/config/file-schema.js';
import { maxDiskMb } from '../core/contract/disk.js';
import type { HostSize } from '../core/contract/limits.js';
import type { JobSize } from '../core/store/queues.js';
import type { EngineProfile } from './engines/engine.js';
import { vmOverheadMb } from './engines/hardening.js';

/** The rest of the host's memory is for the kernel, Docker and Fumehood itself. */
const SHARE_OF_HOST_MEMORY = 0.75;
/** Floating-point sums of fractions of a core are not exact. */
const CPU_TOLERANCE = 1e-6;

export type ResourceCost = HostSize;

/** The part of the budget that sandboxes hold. */
export interface SandboxMemory {
  /** The sum of the memory limits that the kernel enforces on the sandboxes now. */
  readonly heldMb: number;
  /** What the sandboxes would keep if their limits were lowered as far as they may be. */
  readonly neededMb: number;
  /** Lowers the sandboxes' limits until this much of the budget is free, as far as that is possible. */
  reclaim(memoryMb: number): Promise<void>;
}

export class ResourceBudget {
  private total: ResourceCost = { cpus: 0, memoryMb: 0 };
  private readonly reserved: ResourceCost = { cpus: 0, memoryMb: 0 };
  /** This is the part of the reserved memory that builds have. */
  private buildsMb = 0;
  /** The most that one execution can have. This is undefined until `fitTo` has given the host's size. */
  maxExecutionSize: HostSize | undefined;
  sandboxes: SandboxMemory = { heldMb: 0, neededMb: 0, reclaim: async () => {} };

  constructor(private readonly configured: Partial<ResourceCost>) {}

  fitTo(host: EngineProfile): void {
    this.total = {
      cpus: this.configured.cpus ?? host.cpus,
      memoryMb: this.configured.memoryMb ?? Math.floor(host.memoryMb * SHARE_OF_HOST_MEMORY),
    };
    this.maxExecutionSize = { cpus: Math.min(this.total.cpus, host.cpus), memoryMb: this.total.memoryMb };
  }

  get totalMemoryMb(): number {
    return this.total.memoryMb;
  }

  /** The memory that running executions and sandboxes leave free. Warm containers may use it. */
  get freeMemoryMb(): number {
    return this.total.memoryMb - this.reserved.memoryMb - this.sandboxes.heldMb;
  }

  /** The memory that would be free if sandboxes gave up all that they can spare. */
  get obtainableMemoryMb(): number {
    return Math.max(this.freeMemoryMb, this.total.memoryMb - this.reserved.memoryMb - this.sandboxes.neededMb);
  }

  get hasReservedCpus(): boolean {
    return this.reserved.cpus > CPU_TOLERANCE;
  }

  /** True if the worker has neither an execution nor a sandbox. */
  get isIdle(): boolean {
    return this.reserved.memoryMb === 0 && this.sandboxes.heldMb === 0 && this.maxExecutionSize !== undefined;
  }

  /** An idle worker has room for any job, so one that is larger than the whole budget runs alone. */
  hasRoomFor(cost: ResourceCost): boolean {
    return this.isIdle || (this.hasCpusFor(cost) && cost.memoryMb <= this.freeMemoryMb);
  }

  /** Returns true if `makeRoomFor` is likely to succeed. */
  canMakeRoomFor(cost: ResourceCost): boolean {
    return this.isIdle || (this.hasCpusFor(cost) && cost.memoryMb <= this.obtainableMemoryMb);
  }

  /** Says what must end before the job fits, if the end of every execution would not be enough. */
  findLastingObstacle({ memoryMb }: ResourceCost): 'a build' | 'a sandbox' | undefined {
    const { heldMb, neededMb } = this.sandboxes;
    const besideBuildsMb = this.total.memoryMb - this.buildsMb;
    if (this.buildsMb > 0 && memoryMb > besideBuildsMb) return 'a build';
    return heldMb > 0 && memoryMb > besideBuildsMb - Math.min(heldMb, neededMb) ? 'a sandbox' : undefined;
  }

  /** Takes back from sandboxes what they can spare, if that would be enough. Ask `hasRoomFor` afterwards. */
  async makeRoomFor(cost: ResourceCost): Promise<void> {
    if (!this.hasRoomFor(cost) && this.canMakeRoomFor(cost)) await this.sandboxes.reclaim(cost.memoryMb);
  }

  /** Returns a function that releases the reservation. */
  reserve({ cpus, memoryMb }: ResourceCost): () => void {
    this.reserved.cpus += cpus;
    this.reserved.memoryMb += memoryMb;
    return () => {
      this.reserved.cpus -= cpus;
      this.reserved.memoryMb -= memoryMb;
    };
  }

  /** Returns a function that releases the reservation. */
  reserveForBuild(memoryMb: number): () => void {
    const release = this.reserve({ cpus: 0, memoryMb });
    this.buildsMb += memoryMb;
    return () => {
      this.buildsMb -= memoryMb;
      release();
    };
  }

  /** Sandboxes and builds take no cores from the budget, so a lone execution may have any number. */
  private hasCpusFor({ cpus }: ResourceCost): boolean {
    const hasNoExecutions = this.reserved.memoryMb === this.buildsMb;
    return hasNoExecutions || this.reserved.cpus + cpus <= this.total.cpus + CPU_TOLERANCE;
  }
}

/** Returns the configured limits for a compiler, lowered to what this host can give. */
export function compileBudgetOn(host: HostSize, config: Config): CompileLimits {
  const { compile } = config.limits;
  const memoryMb = Math.min(compile.memoryMb, host.memoryMb);
  return {
    ...compile,
    cpus: Math.min(compile.cpus, host.cpus),
    memoryMb,
    diskMb: Math.min(compile.diskMb, maxDiskMb(memoryMb)),
  };
}

/**
 * `compiles` is false for a request with a `command`, whatever its language, because no compiler starts for it.
 * A compiler's second core is not counted: it has that only while no other container wants it. A checker takes
 * turns with the program, so it needs only memory.
 */
export function costOf(size: JobSize, config: Config, profile: Pick<EngineProfile, 'vm'> = {}): ResourceCost {
  const onHost = (memoryMb: number): number => memoryMb + vmOverheadMb(profile, memoryMb);
  const memoryOf = ({ memoryMb, compiles }: Pick<JobSize, 'memoryMb' | 'compiles'>): number =>
    onHost(memoryMb) + (compiles ? onHost(config.limits.compile.memoryMb) : 0);
  return { cpus: size.cpus, memoryMb: memoryOf(size) + (size.checker ? memoryOf(size.checker) : 0) };
}
