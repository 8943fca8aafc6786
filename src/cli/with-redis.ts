import type { Redis } from 'ioredis';
import { EndedExecutions } from '../core/store/ended-executions.js';
import { connectRedis, waitForFirstConnect } from '../core/store/redis.js';
import { messageOf } from '../core/system/errors.js';
import { printToStderr } from '../core/system/terminal.js';
import { createLog } from '../core/telemetry/log.js';
import type { Settings } from '../server/settings.js';
import { openRedisServer } from '../server/wiring.js';

/** Connects to Redis for the length of one command, and starts the private Redis if that is needed. */
export async function withRedis(settings: Settings, use: (redis: Redis) => Promise<void>): Promise<void> {
  const server = await openRedisServer(settings);
  const redis = connectRedis(server, createLog('silent'));
  redis.once('error', (error) => printToStderr(`Redis at ${new URL(server.url).host}: ${error.message}`));
  try {
    await waitForFirstConnect(redis);
    await use(redis);
  } finally {
    redis.disconnect();
    await server.close();
  }
}

/** This is for a command that ends executions, whose jobs must then be removed. */
export async function withEndedExecutions(redis: Redis, use: (ended: EndedExecutions) => Promise<void>): Promise<void> {
  // The import is dynamic because BullMQ takes longer to load than the other commands take to run.
  const { JobQueues } = await import('../core/store/queues.js');
  const queues = new JobQueues(redis, (error) => printToStderr(`warning: ${messageOf(error)}`));
  await use(new EndedExecutions(queues, () => {})).finally(() => queues.close());
}
