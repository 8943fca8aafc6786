// Turns the readings of one sandbox's container into its key's usage.
import type { Caller } from '../../core/store/api-keys.js';
import type { UsageMeter } from '../usage-meter.js';

export interface UsageReading {
  /** This is the CPU time that the container had used at its last sample. */
  cpuMs: number;
  /** This says whether its memory counts from now on. */
  isRunning: boolean;
}

export class SandboxUsageCounter {
  private last: UsageReading = { cpuMs: 0, isRunning: true };
  private lastAt = performance.now();

  constructor(
    private readonly meter: Pick<UsageMeter, 'add'>,
    private readonly caller: Caller,
    private readonly memoryMb: number,
  ) {}

  update(reading: UsageReading): void {
    const { meter, caller, last } = this;
    const now = performance.now();
    if (last.isRunning) meter.add(caller, 'sandboxMbSeconds', (this.memoryMb * (now - this.lastAt)) / 1000);
    meter.add(caller, 'cpuMs', reading.cpuMs - last.cpuMs);
    // A sample that could not be read gives 0, and must not make the earlier time count again.
    this.last = { ...reading, cpuMs: Math.max(reading.cpuMs, last.cpuMs) };
    this.lastAt = now;
  }
}
