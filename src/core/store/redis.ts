// The connection to Redis, which fails fast during an outage and recovers by itself.

import { once } from 'node:events';
import { Redis } from 'ioredis';
import { messageOf } from '../system/errors.js';
import type { Log } from '../telemetry/log.js';
import { isForbidden, toStoreError } from './errors.js';
import { clientOptionsFor, type RedisAddress } from './redis-address.js';

/** A silence this long counts as an outage. Large data goes to storage, so no command takes that long to send. */
const REPLY_TIMEOUT_MS = 2500;
const SILENCE_CHECK_INTERVAL_MS = 250;
const COMMAND_TIMEOUT_MS = 15_000;
/** While the address still leads to a replica, each refused write would otherwise open a new connection. */
const MIN_FAILOVER_RECONNECT_INTERVAL_MS = 1000;
/** Reconnections that follow each other within this long belong to one failover, which is logged once. */
const FAILOVER_LOG_GAP_MS = 10_000;
const RETRY_DELAY_STEP_MS = 50;
const MAX_RETRY_DELAY_MS = 500;
const KEEP_ALIVE_MS = 10_000;
/** Each BullMQ queue adds its own listeners to the shared connection. */
const MAX_LISTENERS = 1000;

function retryDelayMs(attempt: number): number {
  return Math.min(attempt * RETRY_DELAY_STEP_MS, MAX_RETRY_DELAY_MS);
}

/**
 * Drops a connection whose commands get no answer. It counts checks and not time, because after this process has
 * stalled, the answer may be lying unread in the socket.
 */
function dropWhenSilent(redis: Redis): void {
  let lastBytesRead = 0;
  let silentChecks = 0;
  const check = (): void => {
    const { stream, commandQueue } = redis;
    const isSilent = stream && !stream.destroyed && commandQueue.length > 0 && stream.bytesRead === lastBytesRead;
    lastBytesRead = stream?.bytesRead ?? 0;
    silentChecks = isSilent ? silentChecks + 1 : 0;
    if (silentChecks * SILENCE_CHECK_INTERVAL_MS >= REPLY_TIMEOUT_MS) {
      stream.destroy(new Error(`No answer came for ${REPLY_TIMEOUT_MS} ms.`));
    }
  };
  const timer = setInterval(check, SILENCE_CHECK_INTERVAL_MS).unref();
  redis.once('end', () => clearInterval(timer));
}

/** Joins the commands that are sent in one tick into one write, which Redis then reads and answers at once. */
class BatchingRedis extends Redis {
  override sendCommand(...args: Parameters<Redis['sendCommand']>): unknown {
    const { stream } = this;
    if (this.status === 'ready' && !stream.writableCorked) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
    return super.sendCommand(...args);
  }
}

/** Returns ioredis's `reconnectOnError`. A READONLY error means that a failover has made the server a replica. */
function reconnectAfterFailover(log: Log, onFailover: () => void): (error: Error) => boolean {
  let reconnectedAt = -Infinity;
  return ({ message }) => {
    const sinceReconnectMs = performance.now() - reconnectedAt;
    if (!/\bREADONLY\b/.test(message) || sinceReconnectMs < MIN_FAILOVER_RECONNECT_INTERVAL_MS) return false;
    if (sinceReconnectMs > FAILOVER_LOG_GAP_MS) log.warn('Redis has become a replica: reconnecting');
    reconnectedAt = performance.now();
    onFailover();
    return true;
  };
}

/** Every failed reconnection raises an error, so an error is logged only when it differs from the one before. */
function logOutages(redis: Redis, log: Log): void {
  let lastReason: string | undefined;
  redis.on('error', (error) => {
    const reason = messageOf(error);
    if (reason !== lastReason) log.error({ reason }, 'Redis is unavailable');
    lastReason = reason;
  });
  redis.on('ready', () => {
    if (lastReason !== undefined) log.info('Redis is back');
    lastReason = undefined;
  });
}

/**
 * While Redis is away, a command fails at once and is never sent later. The client reconnects by itself, also when a
 * failover has made its server a replica. Then it calls `onFailover`.
 */
export function connectRedis(address: RedisAddress, log: Log, onFailover: () => void = () => {}): Redis {
  const redis = new BatchingRedis(address.url, {
    ...clientOptionsFor(address),
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    maxRetriesPerRequest: 0,
    commandTimeout: COMMAND_TIMEOUT_MS,
    connectTimeout: REPLY_TIMEOUT_MS,
    retryStrategy: retryDelayMs,
    sentinelRetryStrategy: retryDelayMs,
    sentinelReconnectStrategy: retryDelayMs,
    reconnectOnError: reconnectAfterFailover(log, onFailover),
    keepAlive: KEEP_ALIVE_MS,
  });
  dropWhenSilent(redis);
  redis.setMaxListeners(MAX_LISTENERS);
  logOutages(redis, log);
  return redis;
}

/**
 * Returns a function to call when `leader` reconnects for a failover. `follower` then reconnects too, once `leader` has.
 * If it went first, the address could move between the two, and nothing would ever take it off the old server.
 */
export function followAfterFailover(follower: Redis, leader: Redis): () => void {
  let waitsFor: 'leader' | 'follower' | undefined;
  const reconnectIfDue = (): void => {
    // If ioredis is told this while it is asking sentinels, it never connects again.
    if (waitsFor !== 'follower' || follower.status !== 'ready') return;
    waitsFor = undefined;
    follower.disconnect(true);
  };
  follower.on('ready', reconnectIfDue);
  leader.on('ready', () => {
    if (waitsFor === 'leader') waitsFor = 'follower';
    reconnectIfDue();
  });
  return () => {
    waitsFor = 'leader';
  };
}

/** Wraps every call to Redis, so that callers can tell an outage from a bug, and no error quotes a command. */
export async function withStoreErrors<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    throw toStoreError(error);
  }
}

/** Returns one section of INFO, or '' if Redis's access list forbids that command, as a common one does. */
export async function readInfo(redis: Redis, section: 'server' | 'memory'): Promise<string> {
  try {
    return await withStoreErrors(redis.info(section));
  } catch (error) {
    if (isForbidden(error)) return '';
    throw error;
  }
}

/** Calls `listener` each time the connection is ready, and now if it is. */
export function whenConnected(redis: Redis, listener: () => void): void {
  redis.on('ready', listener);
  if (redis.status === 'ready') listener();
}

/** Resolves when the connection is ready or has failed, whichever comes first. */
export async function waitForFirstConnect(redis: Redis): Promise<void> {
  if (redis.status === 'ready') return;
  await once(redis, 'ready', { signal: AbortSignal.timeout(2 * REPLY_TIMEOUT_MS) }).catch(() => {});
}

export function warnOfEviction(redis: Redis, log: Log): void {
  whenConnected(redis, async () => {
    const info = await redis.info('memory').catch(() => '');
    if (/^maxmemory_policy:(?!noeviction)/m.test(info)) {
      log.warn('Redis may evict queued work: set its maxmemory-policy to noeviction');
    }
  });
}

/** Returns the time by Redis's clock, from which every stored time comes. */
export async function redisTimeMs(redis: Redis): Promise<number> {
  const [seconds, micros] = await withStoreErrors(redis.time());
  return Number(seconds) * 1000 + Math.floor(Number(micros) / 1000);
}
