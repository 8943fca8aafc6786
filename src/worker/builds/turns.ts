// Shares a worker among its builds. Together they take at most half of its memory, so that executions go on meanwhile.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ResourceBudget } from '../budget.js';

export const MAX_SHARE_OF_MEMORY = 0.5;
const MAX_RUNNING = 4;
const POLL_INTERVAL_MS = 100;

interface Turn {
  owner: string;
  /** Builds with the same text here start from the same base. */
  base: string;
  memoryMb: number;
  /** While this is set, the build may still be storing its base. */
  isAtBase(): boolean;
}

export class BuildTurns {
  private readonly waiting = new Set<Turn>();
  private readonly running = new Set<Turn>();

  constructor(
    private readonly budget: ResourceBudget,
    private readonly onFreed: () => void,
  ) {}

  /** Returns a function that ends the turn. `onWait` is called once, if the turn does not come at once. */
  async take(turn: Turn, signal: AbortSignal, onWait: () => void): Promise<() => void> {
    // A build's cores are not reserved, as a sandbox's are not.
    const cost = { cpus: 0, memoryMb: turn.memoryMb };
    this.waiting.add(turn);
    try {
      for (let attempt = 0; ; attempt++) {
        if (this.isNext(turn)) await this.budget.makeRoomFor(cost);
        if (this.isNext(turn) && this.budget.hasRoomFor(cost)) break;
        if (attempt === 0) onWait();
        await sleep(POLL_INTERVAL_MS, undefined, { signal });
      }
    } finally {
      this.waiting.delete(turn);
    }
    this.running.add(turn);
    const unreserve = this.budget.reserveForBuild(turn.memoryMb);
    return () => {
      this.running.delete(turn);
      unreserve();
      this.onFreed();
    };
  }

  /** The key with the fewest builds running goes first, and then the build that has waited longest. */
  private isNext(turn: Turn): boolean {
    const running = [...this.running];
    const countOf = ({ owner }: Turn): number => running.filter((each) => each.owner === owner).length;
    const wouldStoreTwice = ({ owner, base }: Turn): boolean =>
      running.some((each) => each.owner === owner && each.base === base && each.isAtBase());
    const [next] = [...this.waiting].filter((each) => !wouldStoreTwice(each)).sort((a, b) => countOf(a) - countOf(b));
    const totalMb = running.reduce((sum, { memoryMb }) => sum + memoryMb, turn.memoryMb);
    const fits = running.length < MAX_RUNNING && totalMb <= this.budget.totalMemoryMb * MAX_SHARE_OF_MEMORY;
    return next === turn && (running.length === 0 || fits);
  }
}
