// How much one key, and all keys together, may ask of the service. Limits bound one execution; these bound many.
import { z } from 'zod';
import { MB } from './disk.js';
import { Problem } from './problems.js';

const STORAGE_RETRY_AFTER_SECONDS = 30;

const countSchema = z.int().min(1);

export const queueQuotasSchema = z.strictObject({
  queuedExecutions: countSchema.max(1_000_000),
  queuedBytes: countSchema,
});
export type QueueQuotas = z.infer<typeof queueQuotasSchema>;

export const keyQuotasSchema = queueQuotasSchema.extend({
  requestsPerSecond: z.number().min(0.001).max(1_000_000),
  requestBurst: countSchema.max(1_000_000),
  batches: z.int().min(0).max(10_000),
  batchBytes: countSchema.max(2 ** 34),
  sandboxes: z.int().min(0).max(10_000),
  storedSandboxes: countSchema.max(10_000),
  snapshots: z.int().min(0).max(10_000),
  volumes: z.int().min(0).max(10_000),
  templates: z.int().min(0).max(10_000),
  builds: countSchema.max(1000),
  storedMb: countSchema.max(2 ** 30),
});

export interface Quotas {
  eachKey: z.infer<typeof keyQuotasSchema>;
  all: QueueQuotas;
}

/** The defaults are high enough to stop only a runaway client. */
export const DEFAULT_QUOTAS: Quotas = {
  eachKey: {
    queuedExecutions: 50_000,
    queuedBytes: 256 * MB,
    requestsPerSecond: 1000,
    requestBurst: 10_000,
    batches: 100,
    batchBytes: 1024 * MB,
    sandboxes: 100,
    storedSandboxes: 1000,
    snapshots: 1000,
    volumes: 100,
    templates: 1000,
    builds: 64,
    storedMb: 10_240,
  },
  all: { queuedExecutions: 100_000, queuedBytes: 512 * MB },
};

export const QUEUE_QUOTA_NAMES = [
  'eachKey.queuedExecutions',
  'eachKey.queuedBytes',
  'all.queuedExecutions',
  'all.queuedBytes',
] as const;

/** A request that could never fit in the queue gets a 413 and not a 429, so that the caller doesn't retry it. */
export function queueFull(
  name: (typeof QUEUE_QUOTA_NAMES)[number],
  quotas: Record<keyof Quotas, QueueQuotas>,
  requestBytes: number,
): Problem {
  const smaller = quotas.eachKey.queuedBytes <= quotas.all.queuedBytes ? 'eachKey' : 'all';
  if (requestBytes > quotas[smaller].queuedBytes) {
    return new Problem(
      'body_too_large',
      `The request takes ${requestBytes} bytes, and even an empty queue holds ${quotas[smaller].queuedBytes}. ` +
        `Send less, or have the operator raise quotas.${smaller}.queuedBytes.`,
    );
  }
  const isShared = name.startsWith('all');
  const holder = isShared ? 'The service' : 'This key';
  const quota = isShared ? quotas.all : quotas.eachKey;
  const maximum = name.endsWith('Bytes') ? `${quota.queuedBytes} bytes` : `${quota.queuedExecutions} executions`;
  return new Problem(
    'queue_full',
    `${holder} may have ${maximum} queued (quotas.${name}), and has no room for this one. Try again when some have run.`,
  );
}

export function rateLimited(rate: Quotas['eachKey'], waitMs: number): Problem {
  return new Problem(
    'rate_limited',
    `This key may make ${rate.requestsPerSecond} requests a second, after a burst of ${rate.requestBurst} ` +
      '(quotas.eachKey). Wait as long as Retry-After says.',
    Math.ceil(waitMs / 1000),
  );
}

/** A key can store up to its quota, or less if the disk or Redis would have too little room left for other keys. */
export const STORED_LIMIT_NAMES = ['storedQuota', 'diskShare', 'redisShare'] as const;

export type StoredLimitName = (typeof STORED_LIMIT_NAMES)[number];

export function storedLimitReached(name: StoredLimitName, storedMb: number): Problem {
  const causes = {
    storedQuota: `This key's results and saved files have reached its quota of ${storedMb} MiB (storedMb).`,
    diskShare:
      "This key's results, saved files and queued requests have reached its share of the storage folder's disk.",
    redisShare: "This key's records have reached its share of Redis's memory.",
  };
  const remedy =
    'Erase results that you have fetched, ask for a shorter retentionMs, or delete batches, sandboxes, snapshots, volumes or templates.';
  return new Problem('storage_quota', `${causes[name]} ${remedy}`, STORAGE_RETRY_AFTER_SECONDS);
}
