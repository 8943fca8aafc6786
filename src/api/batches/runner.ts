// Keeps running batches going. Only a few of a batch's items are in Redis at a time: the runner feeds the next ones to the
// queues as workers take them, and moves results to storage as they gather. It keeps no state that matters, so any api
// goes on where another has stopped.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { policyOf, storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { BatchProgress, BatchSteps } from '../../core/store/batch-steps.js';
import type { PubSub } from '../../core/store/pub-sub.js';
import { Wakeup } from '../../core/system/wakeup.js';

const LEASE_MS = 3000;
/** A batch is looked at when one of its items ends, but no more often than the first of these, nor less than the second. */
const MIN_PAUSE_MS = 20;
const MAX_PAUSE_MS = 250;
/** Each step may have a file of a batch in memory. */
const MAX_STEPS_AT_ONCE = 8;

/** A batch keeps this many times as many items queued as workers took since the last look, within these bounds. */
const QUEUED = { timesTaken: 8, min: 32, max: 512 };
/** No more are fed while the queued requests have this size. */
const FULL_QUEUE_BYTES = 8 * 1024 * 1024;
/** Results are archived when their records take this much of Redis, which 200 small ones do. */
const FULL_TAIL_BYTES = 1024 * 1024;

export interface BatchRunnerOptions {
  steps: BatchSteps;
  pubSub: PubSub;
  config: CurrentConfig;
  /** Storage with a fault must not be written. */
  mayUseStorage(): boolean;
  onError(error: unknown): void;
}

export class BatchRunner {
  private readonly runs = new Map<string, Promise<void>>();
  private readonly stopping = new AbortController();
  private readonly limit = pLimit(MAX_STEPS_AT_ONCE);

  constructor(private readonly options: BatchRunnerOptions) {
    // Every batch's pause listens to this signal.
    setMaxListeners(0, this.stopping.signal);
  }

  /** Takes up each running batch that no api is running. */
  async startAll(): Promise<void> {
    for (const id of await this.options.steps.listRunning()) this.start(id, { isCreator: false });
  }

  /** After a failure the batch is dropped, and the next `startAll` takes it up again. */
  start(id: string, { isCreator }: { isCreator: boolean }): void {
    if (this.runs.has(id) || this.stopping.signal.aborted) return;
    const run = this.run(id, isCreator).catch(this.options.onError);
    this.runs.set(
      id,
      run.finally(() => this.runs.delete(id)),
    );
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.runs.values());
  }

  private async run(id: string, isCreator: boolean): Promise<void> {
    const { steps, pubSub, mayUseStorage } = this.options;
    const { signal } = this.stopping;
    const run = new BatchRun(id, this.options);
    const wakeup = new Wakeup();
    const unsubscribe = pubSub.subscribe('batch', id, wakeup.notify);
    try {
      while (!signal.aborted && mayUseStorage()) {
        const progress = await steps.inspect(id, { runner: pubSub.id, isCreator, leaseMs: LEASE_MS });
        if (!progress) return;
        if (await this.limit(() => run.step(progress))) continue;
        const lookedAt = performance.now();
        await wakeup.sleep(MAX_PAUSE_MS, signal);
        await sleep(Math.max(0, MIN_PAUSE_MS - (performance.now() - lookedAt)));
      }
    } finally {
      unsubscribe();
    }
  }
}

class BatchRun {
  /** These are the lines of the file of requests that is being fed, from the index `first` on. */
  private unfed: { first: number; lines: string[] } = { first: 0, lines: [] };
  private startedAtLastLook: number | undefined;
  private isRedisShortOfRoom = false;
  private wantedQueued = QUEUED.min;

  constructor(
    private readonly id: string,
    private readonly options: BatchRunnerOptions,
  ) {}

  /** Does the next thing that the batch needs. Returns false if there was nothing to do. */
  async step(progress: BatchProgress): Promise<boolean> {
    const { steps } = this.options;
    const { isCancelled, total, fed, ended, archived, tailBytes } = progress;
    const hasLastResults = ended === (isCancelled ? fed : total);
    // A result takes far less room once it is archived, so the tail must never be what the batch is waiting for.
    const needsRoom = progress.isAtStoredLimit || this.isRedisShortOfRoom;
    if (ended > archived && (hasLastResults || needsRoom || tailBytes >= FULL_TAIL_BYTES)) {
      await steps.archive(this.id);
      return true;
    }
    if (fed === total) return false;
    if (!isCancelled) return this.feed(progress);
    if (archived < fed) return false;
    await steps.skip(this.id, progress, (await this.readUnfed(progress)).splice(0));
    return true;
  }

  private async feed(progress: BatchProgress): Promise<boolean> {
    const { steps, config } = this.options;
    const { keyName, fed, queued, queuedBytes, ended, isAtStoredLimit } = progress;
    this.followDemand(fed - queued);
    // Feeding many at once saves calls.
    if (queued > this.wantedQueued / 2 || queuedBytes >= FULL_QUEUE_BYTES) return false;
    if (isAtStoredLimit && fed > ended) return false;
    const lines = (await this.readUnfed(progress)).slice(0, this.wantedQueued - queued);
    const count = await steps.feed(this.id, fed, lines, policyOf(config(), keyName), storedMbOf(config(), keyName));
    this.isRedisShortOfRoom = count < lines.length;
    // A line that had no room may be a large one, which must not stay in memory while the batch waits.
    this.unfed = { first: fed + count, lines: this.isRedisShortOfRoom ? [] : this.unfed.lines.slice(count) };
    return !this.isRedisShortOfRoom;
  }

  /** The number grows at once, so that a large fleet is kept busy, and shrinks by one at each look. */
  private followDemand(started: number): void {
    const taken = started - (this.startedAtLastLook ?? started);
    this.startedAtLastLook = started;
    this.wantedQueued = Math.min(QUEUED.max, Math.max(QUEUED.min, this.wantedQueued - 1, taken * QUEUED.timesTaken));
  }

  private async readUnfed({ fed, nextInput }: BatchProgress): Promise<string[]> {
    if (this.unfed.first !== fed || this.unfed.lines.length === 0) {
      const lines = await this.options.steps.readInputs(nextInput);
      this.unfed = { first: fed, lines: lines.slice(fed - nextInput.first) };
    }
    return this.unfed.lines;
  }
}
