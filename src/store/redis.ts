import { once } from 'node:events';
import { Redis } from 'ioredis';
import { messageOf } from '../system/errors.js';
import type { Log } from '../telemetry/log.js';

/** Every key and channel starts with this. */
export const PREFIX = 'fumehood:';

/** A silence this long counts as an outage. It is measured from the last byte, so large values are not cut off. */
const SILENCE_MS = 2500;
const COMMAND_DEADLINE_MS = 15_000;

/** Redis is down, frozen or refusing. */
export class StoreUnavailable extends Error {
  override name = 'StoreUnavailable';
}

export class StoreFull extends Error {
  override name = 'StoreFull';
}

/** While Redis is away, a command fails at once and is never sent later. The client reconnects by itself. */
export function connectRedis(url: string, log: Log): Redis {
  const redis = new Redis(url, {
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    maxRetriesPerRequest: 0,
    socketTimeout: SILENCE_MS,
    commandTimeout: COMMAND_DEADLINE_MS,
    connectTimeout: SILENCE_MS,
    retryStrategy: (attempt) => Math.min(attempt * 50, 500),
    keepAlive: 10_000,
  });
  // Each queue adds its own listeners.
  redis.setMaxListeners(1000);
  let lastError: string | undefined;
  redis.on('error', (error) => {
    if (lastError !== messageOf(error)) log.error({ reason: messageOf(error) }, 'Redis is unavailable');
    lastError = messageOf(error);
  });
  redis.on('ready', () => {
    if (lastError !== undefined) log.info('Redis is back');
    lastError = undefined;
  });
  return redis;
}

/** Wraps every call to Redis, so that callers meet only the two errors above. */
export async function stored<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    const message = messageOf(error);
    if (/\bOOM\b/.test(message)) throw new StoreFull('Redis has no memory left for new work.');
    const isOutage = /Stream isn't writeable|max retries|Connection is closed/.test(message);
    // What follows "with args" is the command's arguments.
    throw new StoreUnavailable(
      isOutage ? 'Redis does not answer.' : `Redis failed: ${message.split(', with args')[0]}`,
    );
  }
}

/** Calls `listener` each time the connection is ready, and now if it is. */
export function whenConnected(redis: Redis, listener: () => void): void {
  redis.on('ready', listener);
  if (redis.status === 'ready') listener();
}

/** Resolves when the connection is ready or has failed, whichever comes first. */
export async function firstAttempt(redis: Redis): Promise<void> {
  if (redis.status !== 'ready')
    await once(redis, 'ready', { signal: AbortSignal.timeout(2 * SILENCE_MS) }).catch(() => {});
}

export function warnOfEviction(redis: Redis, log: Log): void {
  whenConnected(redis, async () => {
    const info = await redis.info('memory').catch(() => '');
    if (/^maxmemory_policy:(?!noeviction)/m.test(info))
      log.warn('Redis may evict queued work: set its maxmemory-policy to noeviction');
  });
}

export type Script = (...args: (string | number)[]) => Promise<unknown>;

/** The scripts name their own keys, so Redis Cluster is not supported. */
export function defineScript(redis: Redis, name: string, lua: string): Script {
  redis.defineCommand(name, { numberOfKeys: 0, lua });
  const command: Script = Reflect.get(redis, name);
  return (...args) => stored(command.apply(redis, args));
}
