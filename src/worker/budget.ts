// What a worker may have under way. With no more than the host can serve, load shows as time in the queue,
// and not as programs that run out of time.
import type { Config } from '../config/config.js';
import type { CompileLimits } from '../config/file-schema.js';
import { largestDiskMb } from '../contract/disk.js';
import type { Header } from '../contract/execution.js';
import type { HostSize } from '../contract/limits.js';
import type { EngineProfile } from '../engine/engine.js';
import { findLanguage } from '../languages/index.js';

/** The rest is for the kernel, Docker and Fumehood itself. */
const SHARE_OF_HOST_MEMORY = 0.75;
/** Sums of fractions of a core are not exact. */
const SLACK = 1e-6;

export type Cost = HostSize;

export class Budget {
  private total: Cost = { cpus: 0, memoryMb: 0 };
  private readonly spent: Cost = { cpus: 0, memoryMb: 0 };
  /** The most that one execution can have. Undefined until the engine has been met. */
  largest: HostSize | undefined;
  /** What sandboxes really use. Their limits are not set aside, or a host could hold only a few. */
  sandboxesMb = 0;

  constructor(private readonly chosen: Partial<Cost>) {}

  fitTo(host: EngineProfile): void {
    this.total = {
      cpus: this.chosen.cpus ?? host.cpus,
      memoryMb: this.chosen.memoryMb ?? Math.floor(host.memoryMb * SHARE_OF_HOST_MEMORY),
    };
    this.largest = { cpus: Math.min(this.total.cpus, host.cpus), memoryMb: this.total.memoryMb };
  }

  /** What running executions and sandboxes have left. Warm containers may use it. */
  get freeMemoryMb(): number {
    return this.total.memoryMb - this.spent.memoryMb - this.sandboxesMb;
  }

  get isOverdrawn(): boolean {
    return this.sandboxesMb > this.total.memoryMb;
  }

  get isIdle(): boolean {
    return this.spent.memoryMb === 0 && this.largest !== undefined;
  }

  /** One that is larger than the whole budget gets it all, and runs alone. */
  hasRoomFor({ cpus, memoryMb }: Cost): boolean {
    return this.isIdle || (this.spent.cpus + cpus <= this.total.cpus + SLACK && memoryMb <= this.freeMemoryMb);
  }

  /** Returns the way to give it back. */
  spend({ cpus, memoryMb }: Cost): () => void {
    const add = (sign: number): void => {
      this.spent.cpus += sign * cpus;
      this.spent.memoryMb += sign * memoryMb;
    };
    add(1);
    return () => add(-1);
  }
}

export function compileBudgetOn(host: HostSize, { limits: { compile } }: Config): CompileLimits {
  const memoryMb = Math.min(compile.memoryMb, host.memoryMb);
  return {
    ...compile,
    cpus: Math.min(compile.cpus, host.cpus),
    memoryMb,
    diskMb: Math.min(compile.diskMb, largestDiskMb(memoryMb)),
  };
}

/** A compiler's second core is not counted: it has that only while no other container wants it. */
export function costOf({ language, limits }: Header, config: Config): Cost {
  const builds = findLanguage(language ?? '')?.build !== undefined;
  return { cpus: limits.cpus, memoryMb: limits.memoryMb + (builds ? config.limits.compile.memoryMb : 0) };
}
