// Removes the containers that this worker has finished with, a few at a time and off the path of any request.
import type { Log } from '../../core/telemetry/log.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { BootedContainer } from '../engines/boot.js';
import type { Container, EngineProfile } from '../engines/engine.js';

/** There can be one removal under way for each core, and this many on any host. */
const MIN_CONCURRENT_REMOVALS = 4;
/**
 * With this many times as many containers left to remove, the worker starts no more, so removal can't fall behind without
 * bound.
 */
const MAX_PENDING_FACTOR = 8;

export class RemovalQueue {
  private readonly queued: { container: Container; resolve(): void }[] = [];
  private readonly inProgress = new Set<Promise<void>>();
  private stillBooting = 0;
  private maxConcurrent = MIN_CONCURRENT_REMOVALS;

  constructor(
    private readonly metrics: Metrics,
    private readonly log: Log,
    private readonly onRemoved: () => void,
  ) {}

  fitTo({ cpus }: Pick<EngineProfile, 'cpus'>): void {
    this.maxConcurrent = Math.max(MIN_CONCURRENT_REMOVALS, Math.ceil(cpus));
  }

  get pending(): number {
    return this.stillBooting + this.queued.length + this.inProgress.size;
  }

  get isBackedUp(): boolean {
    return this.pending >= MAX_PENDING_FACTOR * this.maxConcurrent;
  }

  /**
   * Unless the container is frozen, its processes end and its memory is free at once, and only the engine's bookkeeping
   * waits its turn. The promise resolves when that is done too, and never rejects.
   */
  add({ guest, container }: BootedContainer): Promise<void> {
    guest.close();
    return new Promise((resolve) => {
      this.queued.push({ container, resolve });
      this.removeNext();
    });
  }

  /** Counts the container at once, and queues it when it has started. One that fails to start leaves nothing behind. */
  addWhenBooted(booting: Promise<BootedContainer>): void {
    this.stillBooting++;
    booting.then(
      (booted) => {
        this.stillBooting--;
        return this.add(booted);
      },
      () => {
        this.stillBooting--;
      },
    );
  }

  async drained(): Promise<void> {
    while (this.inProgress.size > 0) await Promise.all(this.inProgress);
  }

  private removeNext(): void {
    if (this.inProgress.size >= this.maxConcurrent) return;
    const next = this.queued.shift();
    if (!next) return;
    const { container, resolve } = next;
    const removal = container
      .destroy()
      .catch((error: unknown) => {
        this.metrics.containerFailures.inc({ operation: 'remove' });
        this.log.warn({ err: error, container: container.id }, 'a container is left to the reaper');
      })
      .finally(() => {
        this.inProgress.delete(removal);
        this.removeNext();
        this.onRemoved();
        resolve();
      });
    this.inProgress.add(removal);
  }
}
