// The gauges that an api reads from Redis at each scrape.
import type { Redis } from 'ioredis';
import { requiredRuntimes } from '../core/config/config.js';
import { BUILT_TEMPLATES } from '../core/config/template.js';
import { redisKeys } from '../core/store/keyspace.js';
import { type JobQueues, queueName } from '../core/store/queues.js';
import { readInfo, withStoreErrors } from '../core/store/redis.js';
import { infoField } from '../core/store/redis-version.js';
import type { Metrics } from '../core/telemetry/metrics.js';
import type { Services } from './services.js';

/** If Redis does not answer, the gauges are left out of the scrape, because a stale figure would mislead. */
export async function refreshStoreMetrics(
  metrics: Metrics,
  redis: Redis,
  queues: JobQueues,
  services: Services,
): Promise<void> {
  try {
    await Promise.all([measureQueues(metrics, queues, services), measureBytes(metrics, redis)]);
    const owners = (await services.keys.list()).map(({ id }) => id);
    metrics.pendingApprovals.set(await services.approvals.countPending(owners));
    const { workers, ready } = await services.fleet.current();
    metrics.workers.set({ state: 'ready' }, ready.length);
    metrics.workers.set({ state: 'not_ready' }, workers.length - ready.length);
  } catch (error) {
    for (const gauge of [metrics.queueDepth, metrics.workers, metrics.redisMemory, metrics.storageBytes]) gauge.reset();
    metrics.pendingApprovals.remove();
    throw error;
  }
  const { freeBytes } = services.health;
  if (Number.isFinite(freeBytes)) metrics.storageBytes.set({ state: 'free' }, freeBytes);
}

async function measureQueues(metrics: Metrics, queues: JobQueues, { config }: Services): Promise<void> {
  const runtimes = [undefined, ...requiredRuntimes(config())];
  const measure = async (template: string): Promise<void> => {
    const depths = await Promise.all(runtimes.map((runtime) => queues.depth(queueName({ template, runtime }))));
    const total = depths.reduce((sum, depth) => sum + depth, 0);
    metrics.queueDepth.set({ template }, total);
  };
  await Promise.all([...config().templates.keys(), BUILT_TEMPLATES].map(measure));
}

async function measureBytes(metrics: Metrics, redis: Redis): Promise<void> {
  const storedBytes = await withStoreErrors(redis.hget(redisKeys.usage, 'stored'));
  metrics.storageBytes.set({ state: 'used' }, Number(storedBytes));
  const info = await readInfo(redis, 'memory');
  if (!info) return;
  metrics.redisMemory.set({ state: 'used' }, Number(infoField(info, 'used_memory') ?? 0));
  metrics.redisMemory.set({ state: 'max' }, Number(infoField(info, 'maxmemory') ?? 0));
}
