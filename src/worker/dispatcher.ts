// This is where a queued job is claimed. The dispatcher takes jobs from every queue that this worker can serve,
// reserves each one's cost in the worker's budget, and passes it on to be run (see executions/run-execution.ts). It
// never keeps a job that it has no room for, so another worker is free to take it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { RedisFullError } from '../core/store/errors.js';
import type { PubSub } from '../core/store/pub-sub.js';
import { QueueListener } from '../core/store/queue-listener.js';
import { type ClaimedJob, QueueConsumer, type QueueKey, queueName } from '../core/store/queues.js';
import { Wakeup } from '../core/system/wakeup.js';
import type { ResourceBudget, ResourceCost } from './budget.js';

/**
 * Polling finds the jobs that pub/sub did not announce: a dead worker's, or those added while our connection was down.
 */
const POLL_INTERVAL_MS = 1000;
/** On an idle worker, this pause lets a job reach its container before the dispatcher looks for the next. */
const HEAD_START_MS = 2;

interface WatchedQueue {
  name: string;
  key: QueueKey;
  consumer: QueueConsumer;
  mayHaveJobs: boolean;
  unsubscribe(): void;
}

/** A job's part of the budget. Releasing either part early lets the next job start sooner, and is safe to repeat. */
export interface Reservation {
  /** Call this when none of the job's programs will run again. */
  releaseCores(): void;
  /** Call this when the job holds no container. */
  releaseMemory(): void;
}

export interface DispatcherOptions {
  redis: Redis;
  pubSub: PubSub;
  /** Returns the queues that jobs may be taken from now. There are none while the worker is not ready. */
  queueKeys(): QueueKey[];
  budget: ResourceBudget;
  /** Returns the cost of a job at the default limits. With less than that free, no job is claimed. */
  defaultCost(): ResourceCost;
  /** Resolves to undefined for a job that has nothing left to run. */
  costOf(job: ClaimedJob): Promise<ResourceCost | undefined>;
  /** This is called for a job that cannot have its memory until a sandbox has given up its container. */
  onBlockedBySandboxes(): void;
  onStoreFull(): void;
  onError(error: unknown): void;
  /** Runs the job, and must not reject. What the job has not released by its end is released then. */
  handle(job: ClaimedJob, key: QueueKey, reservation: Reservation): Promise<void>;
}

export class Dispatcher {
  /** The queues by name, in the order in which they get their turns. */
  private queues = new Map<string, WatchedQueue>();
  private readonly runningJobs = new Set<Promise<void>>();
  private readonly wakeup = new Wakeup();
  private readonly listener: QueueListener;
  private readonly loop: Promise<void>;
  private isStopped = false;
  /**
   * The cost of a job that was requeued for its size. Until that much is free, smaller jobs must not keep passing it.
   */
  private awaitedCost: ResourceCost | undefined;

  constructor(private readonly options: DispatcherOptions) {
    this.listener = new QueueListener(options.redis, options.pubSub.id);
    this.loop = this.run();
  }

  /** Call this when `queueKeys` may return something new. */
  readonly wake = (): void => this.wakeup.notify();

  /** Stops claiming jobs, and resolves when those under way have ended. */
  async drain(): Promise<void> {
    this.isStopped = true;
    this.wakeup.notify();
    await this.loop;
    await this.listener.listenTo([]).catch(this.options.onError);
    await Promise.all(this.runningJobs);
    for (const queue of this.queues.values()) queue.unsubscribe();
    await Promise.allSettled([...this.queues.values()].map(({ consumer }) => consumer.close()));
  }

  private async run(): Promise<void> {
    let nextPollAt = 0;
    while (!this.isStopped) {
      if (performance.now() >= nextPollAt) {
        for (const queue of this.queues.values()) queue.mayHaveJobs = true;
        nextPollAt = performance.now() + POLL_INTERVAL_MS;
        // Another worker may have taken the large job that this one was keeping room for.
        this.awaitedCost = undefined;
        this.listener.renewSoon();
      }
      const queue = this.nextQueue();
      if (queue) await this.dispatchFrom(queue);
      else await this.waitForWork(nextPollAt);
    }
  }

  /** A queue that may still have jobs is one that the worker can't take from now, so others are to be told of those. */
  private async waitForWork(deadline: number): Promise<void> {
    const empty = [...this.queues.values()].filter(({ mayHaveJobs }) => !mayHaveJobs);
    const withJobs = await this.listener.listenTo(empty.map(({ name }) => name)).catch(this.options.onError);
    if (!withJobs?.length) return this.wakeup.sleep(deadline - performance.now());
    for (const queue of empty) queue.mayHaveJobs ||= withJobs.includes(queue.name);
  }

  /** Returns the queue whose turn it is, or undefined if none may have jobs or the budget has no room. */
  private nextQueue(): WatchedQueue | undefined {
    const servable = new Map(this.options.queueKeys().map((key) => [queueName(key), key]));
    for (const [name, key] of servable) {
      if (!this.queues.has(name)) this.queues.set(name, this.watch(name, key));
    }
    if (!this.options.budget.canMakeRoomFor(this.awaitedCost ?? this.options.defaultCost())) return undefined;
    return [...this.queues.values()].find(({ name, mayHaveJobs }) => mayHaveJobs && servable.has(name));
  }

  private watch(name: string, key: QueueKey): WatchedQueue {
    const queue: WatchedQueue = {
      name,
      key,
      consumer: new QueueConsumer(name, this.options.redis, this.options.onError),
      mayHaveJobs: true,
      unsubscribe: this.options.pubSub.subscribe('work', name, () => {
        queue.mayHaveJobs = true;
        this.wakeup.notify();
      }),
    };
    return queue;
  }

  /** Claims the queue's next job, and starts it if the budget has room. */
  private async dispatchFrom(queue: WatchedQueue): Promise<void> {
    const { budget, costOf, defaultCost, onStoreFull, onError } = this.options;
    // The flag is cleared before the claim, so that a job which is announced during the call is not missed.
    queue.mayHaveJobs = false;
    // If the claim fails, the next poll tries again.
    const job = await queue.consumer.claimNext().catch((error: unknown) => {
      if (error instanceof RedisFullError) onStoreFull();
      else onError(error);
    });
    this.awaitedCost = undefined;
    if (!job) return;

    const cost = (await costOf(job).catch(onError)) ?? defaultCost();
    queue.mayHaveJobs = true;
    await budget.makeRoomFor(cost);
    if (!budget.hasRoomFor(cost)) return this.putBack(job, queue, cost);

    // The queue goes to the back, so that one busy template can't starve the rest.
    this.queues.delete(queue.name);
    this.queues.set(queue.name, queue);
    const wasIdle = budget.isIdle;
    this.start(job, queue.key, cost);
    if (wasIdle) await sleep(HEAD_START_MS);
  }

  /** Returns a job that does not fit to its queue. */
  private putBack(job: ClaimedJob, queue: WatchedQueue, cost: ResourceCost): Promise<void> {
    // A sandbox or a build can last for hours, and smaller jobs must not wait behind this one for so long.
    const obstacle = this.options.budget.findLastingObstacle(cost);
    if (obstacle === 'a sandbox') this.options.onBlockedBySandboxes();
    if (obstacle) return job.postpone();
    this.awaitedCost = cost;
    // The queue goes to the front, so that this job is the one that gets the room.
    this.queues = new Map([[queue.name, queue], ...this.queues]);
    return job.requeue();
  }

  private start(job: ClaimedJob, key: QueueKey, { cpus, memoryMb }: ResourceCost): void {
    const reservation = {
      releaseCores: this.reserve({ cpus, memoryMb: 0 }),
      releaseMemory: this.reserve({ cpus: 0, memoryMb }),
    };
    const running = this.options.handle(job, key, reservation).finally(() => {
      reservation.releaseCores();
      reservation.releaseMemory();
      this.runningJobs.delete(running);
    });
    this.runningJobs.add(running);
  }

  /** Returns a function that releases the reservation, the first time that it is called. */
  private reserve(cost: ResourceCost): () => void {
    let release: (() => void) | undefined = this.options.budget.reserve(cost);
    return () => {
      if (!release) return;
      release();
      release = undefined;
      this.wakeup.notify();
    };
  }
}
