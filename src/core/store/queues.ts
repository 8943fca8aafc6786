// The BullMQ queues. A job carries only an execution's id and size: its record is the authority on all else. Jobs are
// added by lua/includes/job.lua.
import { randomUUID } from 'node:crypto';
import { createRedisBackend, type Job, Queue, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { messageOf } from '../system/errors.js';
import { redisKeys } from './keyspace.js';
import { wakeListeners } from './queue-listener.js';
import { withStoreErrors } from './redis.js';

/** A dead worker's job returns to the queue once its lock has lapsed, within two checks for stalled jobs. */
const LOCK_DURATION_MS = 12_000;
const LOCK_RENEWAL_INTERVAL_MS = LOCK_DURATION_MS / 4;
const STALL_CHECK_INTERVAL_MS = 3000;
const POSTPONE_DELAY_MS = 1000;
const LOST_JOB_PATTERN = /Missing (key|lock) for job|Lock mismatch|is not in the active state/;

const SHARED_OPTIONS = {
  prefix: redisKeys.queuePrefix,
  // Without these two options, a queue created while Redis is down would hang, or stay broken after it returns.
  skipWaitingForReady: true,
  skipVersionCheck: true,
};

export interface QueueKey {
  template: string;
  /** The container runtime that the API key's policy requires, if any. */
  runtime?: string;
}

/**
 * BullMQ can't fetch selectively, so there is a queue for each kind of job, template and required runtime,
 * and a worker takes from those that it can serve.
 */
export function queueName({ template, runtime = 'any' }: QueueKey): string {
  return `execution.${template}.${runtime}`;
}

/** Returns those of the queues in which an execution is waiting. */
export async function findBusyQueues(redis: Redis, keys: readonly QueueKey[]): Promise<QueueKey[]> {
  if (keys.length === 0) return [];
  const counters = keys.map((key) => `waiting:${queueName(key)}`);
  const counts = await withStoreErrors(redis.hmget(redisKeys.accounts, ...counters));
  return keys.filter((_key, index) => counts[index] !== null);
}

/**
 * By default BullMQ opens a blocking connection for each queue. Nothing here blocks, so this factory drops the third
 * argument, by which BullMQ asks for one, and all queues share one connection.
 */
const withNoBlockingConnection: typeof createRedisBackend = (name, options) => createRedisBackend(name, options);

/** The api's side of all queues. */
export class JobQueues {
  private readonly queues = new Map<string, Queue>();

  constructor(
    private readonly redis: Redis,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** This only keeps `depth` accurate, because a worker would drop a job whose execution has ended anyway. */
  async remove(name: string, id: string): Promise<void> {
    await withStoreErrors(this.openQueue(name).remove(id)).catch(this.onError);
  }

  depth(name: string): Promise<number> {
    return withStoreErrors(this.openQueue(name).count());
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.queues.values()].map((queue) => queue.close()));
  }

  private openQueue(name: string): Queue {
    let queue = this.queues.get(name);
    if (!queue) {
      // Nobody reads BullMQ's own events, so keep as few as it allows.
      queue = new Queue(name, { ...SHARED_OPTIONS, connection: this.redis, streams: { events: { maxLen: 1 } } });
      // A queue's errors only repeat those of the connection, which logs them itself.
      queue.on('error', () => {});
      this.queues.set(name, queue);
    }
    return queue;
  }
}

const containersSchema = z.object({ memoryMb: z.number().positive(), compiles: z.boolean() });
const jobSizeSchema = containersSchema.extend({
  cpus: z.number().positive(),
  checker: containersSchema.extend({ template: z.string() }).optional(),
});

/** A worker needs this to work out an execution's cost. `compiles` says that it also needs a compiler's container. */
export type JobSize = z.infer<typeof jobSizeSchema>;

/** A job that a worker holds. Its lock is renewed until it is completed or put back. */
export interface ClaimedJob {
  id: string;
  /** A job that version 0.1.0 queued has no size, which is then only in its record. */
  size: JobSize | undefined;
  /** This is BullMQ's lock token, new each time that a worker takes the job. It also names the attempt in the record. */
  claim: string;
  complete(): Promise<void>;
  requeue(): Promise<void>;
  /** Puts the job back with a short delay. */
  postpone(): Promise<void>;
}

/** A worker's side of one queue. Jobs are fetched by hand, so that all queues can share one budget. */
export class QueueConsumer {
  private readonly bullWorker: Worker;

  constructor(
    readonly name: string,
    private readonly redis: Redis,
    private readonly onError: (error: unknown) => void,
  ) {
    const options = {
      ...SHARED_OPTIONS,
      connection: redis,
      lockDuration: LOCK_DURATION_MS,
      stalledInterval: STALL_CHECK_INTERVAL_MS,
      // The record counts the attempts, and decides when there have been too many.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    };
    this.bullWorker = new Worker(name, null, options, withNoBlockingConnection);
    // BullMQ stops looking for dead workers' jobs after some errors, so look again after any.
    const timer = setTimeout(() => this.bullWorker.startStalledCheckTimer(), STALL_CHECK_INTERVAL_MS).unref();
    this.bullWorker.on('error', () => timer.refresh());
  }

  /** Returns undefined at once if the queue is empty. */
  async claimNext(): Promise<ClaimedJob | undefined> {
    const claim = randomUUID();
    const job: Job | undefined = await withStoreErrors(this.bullWorker.getNextJob(claim, { block: false }));
    if (!job?.id) return undefined;
    const renewLock = (): void => {
      withStoreErrors(job.extendLock(claim, LOCK_DURATION_MS)).catch(this.onError);
    };
    const renewal = setInterval(renewLock, LOCK_RENEWAL_INTERVAL_MS);
    // If a renewal or the move fails, the lock lapses and the job is handed out again, which the record makes harmless.
    const settle = async (move: Promise<unknown>): Promise<void> => {
      clearInterval(renewal);
      await withStoreErrors(move).catch((error: unknown) => {
        // BullMQ has already given the job to another worker, as it does after a stall or an outage.
        if (!LOST_JOB_PATTERN.test(messageOf(error))) this.onError(error);
      });
    };
    return {
      id: job.id,
      size: jobSizeSchema.safeParse(job.data?.size).data,
      claim,
      complete: () => settle(job.moveToCompleted(null, claim, false)),
      requeue: () => settle(job.moveToWait(claim).then(() => wakeListeners(this.redis, this.name))),
      postpone: () => settle(job.moveToDelayed(Date.now() + POSTPONE_DELAY_MS, claim)),
    };
  }

  close(): Promise<void> {
    return this.bullWorker.close(true);
  }
}
