// The part of a worker's memory that one sandbox has now, which the kernel enforces as its container's limit.
// A grant also tracks how much the sandbox uses and how active it is, which is what the balancer decides by.
import pLimit from 'p-limit';
import type { ActivityReading } from '../usage.js';
import { type Activity, HEADROOM_MB, type MemoryClaim } from './plan.js';

/** A call that has been open for longer is a stream that is being followed, and no longer a sign of work. */
const RECENT_CALL_MS = 30_000;
/** A sandbox that uses this share of one core is working. */
const BUSY_CPU_SHARE = 0.05;
/** CPU use is judged over at least this long. */
const CPU_WINDOW_MS = 400;
/** This much CPU time is discounted for each reading, because the guest answers it from inside the sandbox. */
const READING_CPU_MS = 5;
/** How old a reading may be while the sandbox has less than its full limit. */
const MAX_READING_AGE_MS: Record<Activity, number> = { working: 200, starting: 200, background: 500, idle: 2000 };
const MAX_READING_AGE_AT_FULL_MS = 5000;
/** A guest that takes longer than this to answer may be starved of memory. */
export const READING_OVERDUE_MS = 900;
/** After the engine has failed to change a limit, it is not asked again sooner. */
const RETRY_AFTER_MS = 5000;

export interface GrantedContainer {
  setLimit(memoryMb: number): Promise<void>;
  read(): Promise<ActivityReading>;
}

export interface GrantOptions {
  /** The id of the sandbox's key. */
  owner: string;
  /** The limit that the sandbox was created with. */
  fullMb: number;
  /** The memory that the container costs the host outside its limit. */
  overheadMb: number;
  canResize: boolean;
  /** The memory that its saved files and its volumes will take. */
  filesMb?: number;
}

export class MemoryGrant implements MemoryClaim {
  readonly fullMb: number;
  /** While a change is under way, or after one has failed, this is the higher of the old and the new limit. */
  heldMb = 0;
  isStarting = true;
  /** A frozen container can't be read. */
  isFrozen = false;
  /** While the worker writes saved files into the container, it counts as using at least this much. */
  expectedMb: number;

  private container: GrantedContainer | undefined;
  /** While a change is under way, or after one has failed, this is the lower of the old and the new limit. */
  private guaranteedMb = 0;
  private readonly calls = new Set<{ beganAt: number }>();
  private callEndedAt = -Infinity;
  private reading: (ActivityReading & { at: number }) | undefined;
  private pendingRead: { beganAt: number; heldMb: number; done: Promise<void> } | undefined;
  private isUsingCpu = false;
  private cpuWindow: { beganAt: number; cpuMs: number } | undefined;
  private failedAt = -Infinity;
  private readonly oneAtATime = pLimit(1);

  constructor(readonly options: GrantOptions) {
    this.fullMb = options.fullMb;
    this.expectedMb = options.filesMb ?? 0;
  }

  get hasCalls(): boolean {
    return this.calls.size > 0;
  }

  get isFull(): boolean {
    return this.guaranteedMb === this.fullMb;
  }

  get isAdjustable(): boolean {
    return this.options.canResize && performance.now() - this.failedAt > RETRY_AFTER_MS;
  }

  /**
   * A sandbox whose reading is overdue is assumed to use the whole limit that it had when it was asked. Its limit is
   * therefore raised by one step at most.
   */
  get usedMb(): number {
    return Math.max(this.expectedMb, (this.isReadingOverdue ? this.pendingRead?.heldMb : this.reading?.usedMb) ?? 0);
  }

  get activity(): Activity {
    const now = performance.now();
    if ([...this.calls].some(({ beganAt }) => now - beganAt < RECENT_CALL_MS)) return 'working';
    if (this.isStarting) return 'starting';
    if (this.isUsingCpu && !this.isFrozen) return 'working';
    const isQuiet = this.calls.size === 0 && !this.isUsingCpu && !this.wasCalledSinceReading;
    return isQuiet && !this.reading?.hasProcesses ? 'idle' : 'background';
  }

  get isDueForReading(): boolean {
    return this.isReadingOlderThan(this.isFull ? MAX_READING_AGE_AT_FULL_MS : MAX_READING_AGE_MS[this.activity]);
  }

  isReadingOlderThan(ms: number): boolean {
    return this.wasCalledSinceReading || performance.now() - (this.reading?.at ?? -Infinity) > ms;
  }

  /** Whether the sandbox is below its full limit, with too little room above its use for an ordinary program. */
  get lacksHeadroom(): boolean {
    return this.guaranteedMb < Math.min(this.fullMb, this.usedMb + HEADROOM_MB.working / 2);
  }

  /** Whether the sandbox is working, or has not been read since it was, and so may soon have memory to spare. */
  get mayGoIdle(): boolean {
    return !this.isFrozen && (this.activity === 'working' || this.wasCalledSinceReading);
  }

  /** Returns a function to be called when the call has ended. */
  beginCall(): () => void {
    const call = { beganAt: performance.now() };
    this.calls.add(call);
    return () => {
      this.calls.delete(call);
      this.callEndedAt = performance.now();
    };
  }

  /** Applies the grant to a new container, which starts with the full limit. Nothing may run until this resolves. */
  attach(container: GrantedContainer): Promise<void> {
    return this.oneAtATime(async () => {
      this.container = container;
      if (!this.isFull) await container.setLimit(this.guaranteedMb);
    });
  }

  /** A raise counts from the moment of this call, and a cut only once the engine has made it. */
  async setLimit(memoryMb: number): Promise<void> {
    this.heldMb = Math.max(this.heldMb, memoryMb);
    this.guaranteedMb = Math.min(this.guaranteedMb, memoryMb);
    await this.oneAtATime(async () => {
      try {
        await this.container?.setLimit(memoryMb);
      } catch (error) {
        this.failedAt = performance.now();
        throw error;
      }
      this.heldMb = memoryMb;
      this.guaranteedMb = memoryMb;
    });
  }

  /** A change that failed may or may not have been made. Setting the higher limit again settles which is in force. */
  get isUncertain(): boolean {
    return this.guaranteedMb !== this.heldMb;
  }

  /** Takes a new reading. This never rejects, and does not wait for a reading that is overdue already. */
  async read(): Promise<void> {
    if (!this.container || !this.options.canResize || this.isFrozen || this.isReadingOverdue) return;
    this.pendingRead ??= { beganAt: performance.now(), heldMb: this.heldMb, done: this.readFrom(this.container) };
    await this.pendingRead.done;
  }

  private async readFrom(container: GrantedContainer): Promise<void> {
    const at = performance.now();
    // A failed reading is replaced by a figure at which the limit is neither lowered nor raised again and again.
    const assumedMb = Math.max(this.reading?.usedMb ?? 0, this.heldMb - HEADROOM_MB.background);
    const reading = await container.read().catch(() => ({ usedMb: assumedMb, cpuMs: 0, hasProcesses: true }));
    this.pendingRead = undefined;
    this.updateCpuActivity(reading.cpuMs, at);
    this.reading = { ...reading, at };
  }

  private updateCpuActivity(cpuMs: number, at: number): void {
    const window = this.cpuWindow;
    // The CPU time of a call that has ended says nothing of what the sandbox does now.
    if (!window || this.callEndedAt > window.beganAt) {
      this.isUsingCpu = false;
    } else {
      window.cpuMs += READING_CPU_MS;
      if (at - window.beganAt < CPU_WINDOW_MS) return;
      this.isUsingCpu = cpuMs - window.cpuMs > (at - window.beganAt) * BUSY_CPU_SHARE;
    }
    this.cpuWindow = { beganAt: at, cpuMs };
  }

  private get isReadingOverdue(): boolean {
    return this.pendingRead !== undefined && performance.now() - this.pendingRead.beganAt > READING_OVERDUE_MS;
  }

  private get wasCalledSinceReading(): boolean {
    return this.callEndedAt > (this.reading?.at ?? -Infinity);
  }
}
