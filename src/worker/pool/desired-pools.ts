import { type Config, resolvePoolSize } from '../../core/config/config.js';
import { type PoolSize, sandboxSizeOf } from '../../core/config/template.js';
import { type HostSize, resolveLimits } from '../../core/contract/limits.js';
import { templateLimits } from '../../core/planning/plan.js';
import { compileBudgetOn } from '../budget.js';
import type { Readiness } from '../readiness.js';
import type { PoolSpec } from './pool.js';

export type DesiredPool = PoolSpec & { size: PoolSize };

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
  const pools: DesiredPool[] = [];
  for (const template of config.templates.values()) {
    const image = readiness.inventory.installed.get(template.name)?.image;
    const launcher = readiness.launcherFor(template.name);
    const sandboxLauncher = readiness.sandboxLauncherFor(template.name);
    if (!image || !launcher || !sandboxLauncher) continue;

    const { defaults, max } = templateLimits(template, config, host);
    const limits = resolveLimits({}, defaults, max);
    const keptFilled = resolvePoolSize(config.pool, template.pool);
    const onDemand = { ...keptFilled, min: 0 };
    const executionPoolSize = template.sandbox ? onDemand : keptFilled;
    const sandboxPoolSize = template.sandbox ? keptFilled : onDemand;
    const common = { launcher, template, image };

    pools.push({ ...common, purpose: 'run', limits, size: executionPoolSize });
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
