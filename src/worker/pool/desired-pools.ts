import type { Config } from '../../core/config/config.js';
import { type PoolSize, sandboxSizeOf } from '../../core/config/template.js';
import { type HostSize, resolveLimits } from '../../core/contract/limits.js';
import { templateLimits } from '../../core/planning/plan.js';
import { compileBudgetOn } from '../budget.js';
import type { Readiness } from '../readiness.js';
import type { PoolSpec } from './pool.js';

/** With two for each core, every core has its next container ready while it runs a program. */
const DEFAULT_MAX = { atLeast: 8, perCore: 2 };

export type DesiredPool = PoolSpec & { size: PoolSize };

/** Overrides `base`. A bound that is given moves the other if they would cross, so `max: 0` alone turns a pool off. */
function resolvePoolSize(base: PoolSize, { min, max }: Partial<PoolSize>): PoolSize {
  return { min: Math.min(min ?? base.min, max ?? Infinity), max: max ?? Math.max(base.max, min ?? 0) };
}

/**
 * Each template that the worker can serve gets a pool at its default limits, one for sandboxes, and one for its
 * compiler if it has any. Only the pools for the template's main use are kept filled. The others begin at their first
 * miss.
 */
export function desiredPools(
  readiness: Pick<Readiness, 'inventory' | 'launcherFor' | 'sandboxLauncherFor'>,
  config: Config,
  host: HostSize,
): DesiredPool[] {
  const defaultMax = Math.max(DEFAULT_MAX.atLeast, Math.ceil(DEFAULT_MAX.perCore * host.cpus));
  const deploymentSize = resolvePoolSize({ min: 1, max: defaultMax }, config.pool);
  const pools: DesiredPool[] = [];
  for (const template of config.templates.values()) {
    const image = readiness.inventory.installed.get(template.name)?.image;
    const launcher = readiness.launcherFor(template.name);
    const sandboxLauncher = readiness.sandboxLauncherFor(template.name);
    if (!image || !launcher || !sandboxLauncher) continue;

    const { defaults, max } = templateLimits(template, config, host);
    const limits = resolveLimits({}, defaults, max);
    const keptFilled = resolvePoolSize(deploymentSize, template.pool);
    const onDemand = { ...keptFilled, min: 0 };
    const executionPoolSize = template.sandbox ? onDemand : keptFilled;
    const sandboxPoolSize = template.sandbox ? keptFilled : onDemand;
    const common = { launcher, template, image };

    const mayFork = keptFilled.max > 0 && (template.pool.forkServers ?? config.pool.forkServers ?? true);
    pools.push({ ...common, purpose: 'run', limits, mayFork, size: executionPoolSize });
    const folders = readiness.inventory.sandboxFolders.get(template.name);
    const sandboxLimits = { ...limits, ...sandboxSizeOf(template, config.sandboxes, host), folders };
    pools.push({
      ...common,
      launcher: sandboxLauncher,
      purpose: 'sandbox',
      limits: sandboxLimits,
      size: sandboxPoolSize,
    });
    if (template.languages.some(({ build }) => build)) {
      const buildLimits = { ...limits, ...compileBudgetOn(host, config) };
      pools.push({ ...common, purpose: 'build', limits: buildLimits, size: executionPoolSize });
    }
  }
  return pools;
}
