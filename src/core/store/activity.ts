// Reads the last hour's activity, which lua/includes/activity.lua counts.
import type { Redis } from 'ioredis';
import type { Activity, ActivityPoint } from '../contract/admin/usage.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { redisTimeMs, withStoreErrors } from './redis.js';

export const ALL_KEYS = '*';
const MINUTE_MS = 60_000;
const INTERVAL_MS = 10_000;
const LATENCY_GROWTH = 1.2;

const sampleScript = loadScript<{ readyWorkers: number }>('usage/sample-activity');

type Fields = Record<string, string>;

export class ActivityLog {
  constructor(private readonly redis: Redis) {}

  async sample(readyWorkers: number): Promise<void> {
    await sampleScript(this.redis, { readyWorkers });
  }

  /** `scope` is the id of a key, or `ALL_KEYS`. */
  async read(scope: string, minutes: number): Promise<Activity> {
    const now = await redisTimeMs(this.redis);
    const thisMinute = Math.floor(now / MINUTE_MS);
    const readMinute = async (minute: number): Promise<ActivityPoint[]> => {
      const fieldsOf = (of: string): Promise<Fields> =>
        withStoreErrors(this.redis.hgetall(redisKeys.activity(of, String(minute))));
      const own = await fieldsOf(scope);
      const all = scope === ALL_KEYS ? own : await fieldsOf(ALL_KEYS);
      return Array.from({ length: MINUTE_MS / INTERVAL_MS }, (_, interval) =>
        toPoint(minute * MINUTE_MS + interval * INTERVAL_MS, interval, own, all),
      );
    };
    const points = await Promise.all(
      Array.from({ length: minutes + 1 }, (_, ago) => readMinute(thisMinute - minutes + ago)),
    );
    const begun = points.flat().filter(({ at }) => Date.parse(at) <= now);
    return { intervalMs: INTERVAL_MS, points: begun.slice((-minutes * MINUTE_MS) / INTERVAL_MS) };
  }
}

function toPoint(atMs: number, interval: number, own: Fields, all: Fields): ActivityPoint {
  const countsOf = (kind: string): [string, number][] => {
    const prefix = `${interval}:${kind}:`;
    return Object.entries(own).flatMap(([name, count]) =>
      name.startsWith(prefix) ? [[name.slice(prefix.length), Number(count)]] : [],
    );
  };
  const buckets = countsOf('latency').sort(([a], [b]) => Number(a) - Number(b));
  const workers = all[`${interval}:workers`];
  return {
    at: new Date(atMs).toISOString(),
    counts: Object.fromEntries(countsOf('status')),
    p50Ms: percentileOf(buckets, 0.5),
    p95Ms: percentileOf(buckets, 0.95),
    p99Ms: percentileOf(buckets, 0.99),
    queued: Number(own[`${interval}:queued`] ?? 0),
    readyWorkers: workers === undefined ? null : Number(workers),
  };
}

/** Returns the middle of the bucket that has the percentile. */
function percentileOf(buckets: readonly [bucket: string, count: number][], share: number): number | null {
  let remaining = share * buckets.reduce((sum, [, count]) => sum + count, 0);
  for (const [bucket, count] of buckets) {
    remaining -= count;
    if (remaining <= 0) return Math.round(LATENCY_GROWTH ** (Number(bucket) + 0.5));
  }
  return null;
}
