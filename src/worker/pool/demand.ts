import type { PoolSize } from '../../core/config/template.js';

/** A pool that always had a spare container for this long is larger than it needs to be. */
const SHRINK_AFTER_MS = 15_000;
/** A pool counts as behind for this long after a miss. */
const BEHIND_FOR_MS = 1000;

/** Decides how many containers a pool should keep: one more after each miss, and one fewer after each quiet period. */
export class PoolDemand {
  private size = 0;
  /** When the pool last ran out of spares, or last shrank. */
  private quietSince = 0;
  private missedAt = -Infinity;

  isBehind(now: number): boolean {
    return now - this.missedAt < BEHIND_FOR_MS;
  }

  target({ min, max }: PoolSize, now: number): number {
    if (now - this.quietSince > SHRINK_AFTER_MS) {
      this.size--;
      this.quietSince = now;
    }
    this.size = Math.max(min, Math.min(max, this.size));
    return this.size;
  }

  /** `ready` is how many containers the pool had ready when one was asked for. */
  recordTake(ready: number, now: number): void {
    if (ready === 0) {
      this.size++;
      this.missedAt = now;
    }
    if (ready <= 1) this.quietSince = now;
  }
}
