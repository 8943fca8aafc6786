// What each key has used on each day. The script that starts an execution counts it, and workers report the rest.

import type { Redis } from 'ioredis';
import { DAY_MS, type UsageRow } from '../contract/admin/usage.js';
import { USAGE_RETENTION_DAYS } from '../contract/shared-rules.js';
import type { Caller } from './api-keys.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { redisTimeMs, withStoreErrors } from './redis.js';

const DEFAULT_DAYS = 30;
const MB_SECONDS_PER_GB_HOUR = 1024 * 3600;
const FIELDS = ['name', 'executions', 'cpuMs', 'sandboxMbSeconds', 'storedBytes', 'egressBytes'] as const;

export type MeasuredCounter = 'cpuMs' | 'sandboxMbSeconds' | 'egressBytes';

export interface UsageReport {
  worker: string;
  number: number;
  amounts: [owner: string, keyName: string, counter: MeasuredCounter, amount: number][];
}

export interface UsageFilter {
  /** If this is absent, every key is listed, revoked ones too. */
  owner?: string;
  keyName?: string;
}

const scripts = {
  report: loadScript<UsageReport>('usage/report'),
  sampleStored: loadScript<{ keys: string[][] }>('usage/sample-stored'),
};

export class DailyUsage {
  constructor(private readonly redis: Redis) {}

  async report(report: UsageReport): Promise<void> {
    await scripts.report(this.redis, report);
  }

  async sampleStored(callers: readonly Caller[]): Promise<void> {
    await scripts.sampleStored(this.redis, { keys: callers.map(({ owner, keyName }) => [owner, keyName]) });
  }

  /** Returns the numbers of the days that may have usage, from the last to the first. Days are counted from 1970. */
  async daysBetween(first: number | undefined, last: number | undefined): Promise<number[]> {
    const today = Math.floor((await redisTimeMs(this.redis)) / DAY_MS);
    const lastDay = Math.min(today, last ?? today);
    const firstDay = Math.max(today - USAGE_RETENTION_DAYS, first ?? lastDay - DEFAULT_DAYS + 1);
    return Array.from({ length: Math.max(0, lastDay - firstDay + 1) }, (_, index) => lastDay - index);
  }

  async read(day: number, { owner, keyName }: UsageFilter): Promise<UsageRow[]> {
    return toRows(day, await this.readDay(day, owner))
      .filter((row) => row.keyName === (keyName ?? row.keyName))
      .sort((a, b) => a.keyName.localeCompare(b.keyName));
  }

  private async readDay(day: number, owner: string | undefined): Promise<Record<string, string | null | undefined>> {
    const key = redisKeys.dailyUsage(String(day));
    if (!owner) return withStoreErrors(this.redis.hgetall(key));
    const names = FIELDS.map((field) => `${field}:${owner}`);
    const values = await withStoreErrors(this.redis.hmget(key, ...names));
    return Object.fromEntries(names.map((name, index) => [name, values[index]]));
  }
}

function toRows(day: number, fields: Record<string, string | null | undefined>): UsageRow[] {
  return Object.entries(fields).flatMap(([name, keyName]) => {
    const [field, keyId = ''] = name.split(':');
    if (field !== 'name' || !keyName) return [];
    const amountOf = (counter: (typeof FIELDS)[number]): number => Number(fields[`${counter}:${keyId}`] ?? 0);
    return {
      day: new Date(day * DAY_MS).toISOString().slice(0, 'YYYY-MM-DD'.length),
      keyName,
      keyId,
      executions: amountOf('executions'),
      cpuSeconds: amountOf('cpuMs') / 1000,
      sandboxMemoryGbHours: Number((amountOf('sandboxMbSeconds') / MB_SECONDS_PER_GB_HOUR).toFixed(6)),
      storedBytes: amountOf('storedBytes'),
      egressBytes: amountOf('egressBytes'),
    };
  });
}
