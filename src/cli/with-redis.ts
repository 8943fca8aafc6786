import type { Redis } from 'ioredis';
import type { Settings } from '../config/settings.js';
import { connectRedis, firstAttempt } from '../store/redis.js';
import { createLog } from '../telemetry/log.js';
import { tell } from './terminal.js';
import { openRedisServer } from './wiring.js';

/** For a command that needs the store for a moment. */
export async function withRedis(settings: Settings, use: (redis: Redis) => Promise<void>): Promise<void> {
  const server = await openRedisServer(settings);
  const redis = connectRedis(server.url, createLog('silent'));
  redis.once('error', (error) => tell(`Redis at ${new URL(server.url).host}: ${error.message}`));
  try {
    await firstAttempt(redis);
    await use(redis);
  } finally {
    redis.disconnect();
    await server.close();
  }
}
