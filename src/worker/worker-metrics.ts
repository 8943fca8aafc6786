import type { Metrics } from '../core/telemetry/metrics.js';
import { zeroTemplateCounters } from '../core/telemetry/zero-counters.js';
import type { Pools } from './pool/pools.js';
import type { RemovalQueue } from './pool/removal-queue.js';
import type { Readiness } from './readiness.js';

interface MeasuredParts {
  engineName: string;
  readiness: Readiness;
  pools: Pools;
  removals: RemovalQueue;
}

/** Sets the gauges that describe the worker's present state. It is called before each scrape. */
export function updateWorkerMetrics(metrics: Metrics, { engineName, readiness, pools, removals }: MeasuredParts): void {
  const { launcher } = readiness;
  metrics.isolationProved.set({ engine: engineName }, launcher ? 1 : 0);
  readiness.proofs.updateMetrics();
  for (const template of readiness.inventory.installed.keys()) zeroTemplateCounters(metrics, template);

  metrics.poolSize.reset();
  metrics.poolTarget.reset();
  metrics.forkServers.reset();
  let pooled = 0;
  for (const { spec, ready, starting, target, forks } of pools.all) {
    metrics.poolSize.inc({ template: spec.template.name }, ready);
    metrics.poolTarget.inc({ template: spec.template.name }, target);
    metrics.forkServers.inc({ template: spec.template.name }, forks?.source.isReady ? 1 : 0);
    pooled += ready + starting;
  }
  metrics.containers.set({ state: 'pooled' }, pooled);
  metrics.containers.set({ state: 'removing' }, removals.pending);
}
