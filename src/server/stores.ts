// Connects a service to Redis and to object storage, and starts the background tasks that look after them.
import type { Redis } from 'ioredis';
import { AOF_REWRITE_INTERVAL_MS, rewriteAofIfDue, rewriteAofNow } from '../core/store/aof-rewrite.js';
import { logUnlessOutage } from '../core/store/errors.js';
import { StoreHealth } from '../core/store/health.js';
import { type Channel, PubSub } from '../core/store/pub-sub.js';
import { connectRedis, followAfterFailover, waitForFirstConnect, warnOfEviction } from '../core/store/redis.js';
import { repeat } from '../core/system/repeat.js';
import type { Log } from '../core/telemetry/log.js';
import type { Closer, Roles, Stores } from './parts.js';
import type { Settings } from './settings.js';
import { openObjectStore, openRedisServer } from './wiring.js';

const REDIS_LIVENESS_INTERVAL_MS = 1000;
const AOF_CHECK_INTERVAL_MS = 60_000;

export async function openStores(roles: Roles, settings: Settings, log: Log, closers: Closer[]): Promise<Stores> {
  const redisServer = await openRedisServer(settings);
  const restartTask = repeat(
    REDIS_LIVENESS_INTERVAL_MS,
    () => redisServer.restartIfDown(),
    (err) => log.error({ err }, 'the private Redis could not be restarted'),
  );
  closers.push(() => redisServer.close(), restartTask.stop);

  const subscriber = connectRedis(redisServer, log.child({}, { level: 'silent' }));
  // A failover shows only when a write is refused. The subscriber never writes, so it is told to reconnect too.
  const redis = connectRedis(redisServer, log, () => onFailover());
  const onFailover = followAfterFailover(subscriber, redis);
  closers.push(
    () => redis.disconnect(),
    () => subscriber.disconnect(),
  );
  warnOfEviction(redis, log);
  const pubSub = new PubSub(subscriber, channelsFor(roles));
  await waitForFirstConnect(redis);

  const objects = await openObjectStore(settings);
  const health = await StoreHealth.start(redis, objects, log);
  closers.push(() => health.stop(), startAofRewrites(redis, settings, log));
  return { redis, objects, health, pubSub };
}

function channelsFor(roles: Roles): Channel[] {
  const channels: Channel[] = [];
  if (roles.api) channels.push('progress', 'ended', 'results', 'batch');
  if (roles.worker) channels.push('work', 'cancel', 'deliveries');
  return channels;
}

/**
 * Has Redis rewrite its append-only file regularly, so that deleted data also leaves the disk. An operator's own Redis
 * is left alone unless FUMEHOOD_REDIS_REWRITE_INTERVAL_MS is set.
 */
function startAofRewrites(redis: Redis, settings: Settings, log: Log): Closer {
  const defaultIntervalMs = settings.REDIS_URL ? undefined : AOF_REWRITE_INTERVAL_MS;
  const intervalMs = settings.FUMEHOOD_REDIS_REWRITE_INTERVAL_MS ?? defaultIntervalMs;
  if (intervalMs === undefined) return () => {};
  const onError = logUnlessOutage(log, "Redis's append-only file was not rewritten");
  const task = repeat(Math.min(intervalMs, AOF_CHECK_INTERVAL_MS), () => rewriteAofIfDue(redis, intervalMs), onError);
  return async () => {
    await task.stop();
    // Redis may be stopped next, so this is the last chance. `PrivateRedis.close` does the same for the private one.
    if (settings.REDIS_URL) await rewriteAofNow(redis).catch(onError);
  };
}
