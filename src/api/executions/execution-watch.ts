// Waits on an execution or a batch that has not ended. A notification by pub/sub can be lost, so every wait also polls.
import type { FastifyReply } from 'fastify';
import { hasEnded } from '../../core/contract/execution.js';
import { Problem } from '../../core/contract/problems.js';
import { RedisUnavailableError } from '../../core/store/errors.js';
import { executionFromRecord, type StoredExecution } from '../../core/store/execution-rows.js';
import type { Channel } from '../../core/store/pub-sub.js';
import { Wakeup } from '../../core/system/wakeup.js';
import type { Services } from '../services.js';

const POLL_INTERVAL_MS = 1000;
/**
 * Accepted work survives an outage, so a caller that is already waiting keeps waiting through one that is shorter than
 * this.
 */
const MAX_OUTAGE_MS = 30_000;

export function executionNotFound(): Problem {
  return new Problem('not_found', 'This key has no execution with that id. It may have expired or been erased.');
}

/** A watch's sleep ends when the execution may have changed, when the caller hangs up, or when the api must stop. */
export class ExecutionWatch {
  private readonly wakeup = new Wakeup();
  private readonly cleanups: (() => void)[];
  private outageSince: number | undefined;
  private lastWritableAt = performance.now();

  constructor(
    id: string,
    channels: readonly Channel[],
    private readonly reply: FastifyReply,
    private readonly services: Services,
  ) {
    const { notify } = this.wakeup;
    reply.raw.on('close', notify);
    this.cleanups = [
      ...channels.map((channel) => services.pubSub.subscribe(channel, id, notify)),
      () => reply.raw.off('close', notify),
    ];
  }

  get isOver(): boolean {
    return hasHungUp(this.reply) || this.services.graceOver.aborted;
  }

  /** Runs a read of the store. It returns undefined during a short outage of Redis, and throws during a long one. */
  async read<T>(call: () => Promise<T>): Promise<T | undefined> {
    try {
      const value = await call();
      this.outageSince = undefined;
      return value;
    } catch (error) {
      this.outageSince ??= performance.now();
      const isBrief = performance.now() - this.outageSince < MAX_OUTAGE_MS;
      if (error instanceof RedisUnavailableError && isBrief) return undefined;
      throw error;
    }
  }

  /** This throws if Redis has refused writes for too long. Reads may still succeed then, but no execution can end. */
  async sleep(maxMs: number = POLL_INTERVAL_MS): Promise<void> {
    const { redisFault } = this.services.health;
    if (!redisFault) this.lastWritableAt = performance.now();
    else if (performance.now() - this.lastWritableAt > MAX_OUTAGE_MS) throw new RedisUnavailableError(redisFault);
    return this.wakeup.sleep(Math.min(maxMs, POLL_INTERVAL_MS), this.services.graceOver);
  }

  close(): void {
    for (const cleanup of this.cleanups) cleanup();
  }
}

export function hasHungUp(reply: FastifyReply): boolean {
  return reply.raw.destroyed || reply.request.raw.socket.destroyed;
}

/** Returns the execution once it has ended, or as it is when the wait is over. */
export async function waitForEnd(
  id: string,
  waitMs: number,
  reply: FastifyReply,
  services: Services,
  justCreated?: StoredExecution,
): Promise<StoredExecution> {
  const deadline = performance.now() + waitMs;
  // Listening begins before the first read, so the end can't fall between the two.
  const watch = new ExecutionWatch(id, ['ended'], reply, services);
  let resultMessage: string | undefined;
  const unsubscribe = services.pubSub.subscribe('results', id, (payload) => {
    resultMessage = payload;
  });
  const getExecution = async (): Promise<StoredExecution> => {
    // Only the execution's creator is known to own it without a read.
    if (resultMessage && justCreated) return executionFromRecord(id, JSON.parse(resultMessage));
    const execution = await services.records.get(reply.request.owner, id);
    if (!execution) throw executionNotFound();
    return execution;
  };
  try {
    // An execution that was queued in this same turn of the event loop needs no read, since no notification can have
    // been missed yet.
    let latest = justCreated ?? (await getExecution());
    while (!hasEnded(latest.status) && !watch.isOver && performance.now() < deadline) {
      await watch.sleep(deadline - performance.now());
      latest = (await watch.read(getExecution)) ?? latest;
    }
    return latest;
  } finally {
    unsubscribe();
    watch.close();
  }
}
