// Keeps Redis informed of the queues on which a worker waits, so that a new job wakes a worker that has room for it.
// Workers also poll, so a message that is lost or early only costs time.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { loadScript } from './lua-script.js';

const scripts = {
  listen: loadScript<{ listener: string; join: readonly string[]; leave: readonly string[] }>('workers/listen'),
  wake: loadScript<{ queue: string }>('workers/wake'),
};
const namesSchema = z.array(z.string());

export async function wakeListeners(redis: Redis, queue: string): Promise<void> {
  await scripts.wake(redis, { queue });
}

export class QueueListener {
  private queues: readonly string[] = [];
  private mustRenew = false;

  /** `id` is that of the process's `PubSub`. */
  constructor(
    private readonly redis: Redis,
    private readonly id: string,
  ) {}

  /** Has the next call of `listenTo` join all its queues again. Redis forgets a listener that it could not reach. */
  renewSoon(): void {
    this.mustRenew = true;
  }

  /** Leaves every other queue. Returns those of these queues that got a job before the worker could be told of it. */
  async listenTo(queues: readonly string[]): Promise<string[]> {
    const join = queues.filter((queue) => this.mustRenew || !this.queues.includes(queue));
    const leave = this.queues.filter((queue) => !queues.includes(queue));
    this.queues = queues;
    this.mustRenew = false;
    if (join.length + leave.length === 0) return [];
    return namesSchema.parse(await scripts.listen(this.redis, { listener: this.id, join, leave }));
  }
}
