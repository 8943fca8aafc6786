// Starts and removes this worker's containers, and counts them.
import { type BootedContainer, boot } from '../../engine/boot.js';
import type { ContainerSpec, Launcher } from '../../engine/engine.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';

const REMOVALS_AT_ONCE = 4;
/** With this many left to remove, nothing new starts, so removal can't fall behind without bound. */
const MOST_UNREMOVED = 32;

export class Yard {
  private readonly discarded: BootedContainer[] = [];
  private readonly removers = new Set<Promise<void>>();

  constructor(
    private readonly metrics: Metrics,
    private readonly log: Log,
    private readonly onRemoved: () => void,
  ) {}

  get unremoved(): number {
    return this.discarded.length + this.removers.size;
  }

  get isBackedUp(): boolean {
    return this.unremoved >= MOST_UNREMOVED;
  }

  async start(launcher: Launcher, template: string, spec: ContainerSpec): Promise<BootedContainer> {
    const stopTimer = this.metrics.containerStartSeconds.startTimer({ template });
    const booted = await boot(launcher, spec).catch((error: unknown) => {
      this.metrics.containerFailures.inc({ operation: 'start' });
      throw error;
    });
    stopTimer();
    return booted;
  }

  /** Its processes end and its memory is free at once. Only Docker's bookkeeping waits its turn. */
  discard(booted: BootedContainer): void {
    booted.guest.close();
    this.discarded.push(booted);
    this.removeNext();
  }

  async cleared(): Promise<void> {
    while (this.removers.size > 0) await Promise.all(this.removers);
  }

  private removeNext(): void {
    const container = this.removers.size < REMOVALS_AT_ONCE ? this.discarded.shift()?.container : undefined;
    if (!container) return;
    const removal = container
      .destroy()
      .catch((err: unknown) => {
        this.metrics.containerFailures.inc({ operation: 'remove' });
        this.log.warn({ err, container: container.id }, 'a container is left to the reaper');
      })
      .finally(() => {
        this.removers.delete(removal);
        this.removeNext();
        this.onRemoved();
      });
    this.removers.add(removal);
  }
}
