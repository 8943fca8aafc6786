import { type Config, poolSize } from '../../config/config.js';
import type { PoolSize } from '../../config/template.js';
import { type HostSize, resolveLimits } from '../../contract/limits.js';
import type { Launcher } from '../../engine/engine.js';
import { limitsOf } from '../../execution/planning/plan.js';
import type { Offer } from '../../store/roster.js';
import { compileBudgetOn } from '../budget.js';
import type { PoolSpec } from './pool.js';

export type WantedPool = PoolSpec & { size: PoolSize };

/** For each template on offer, a pool at its default limits, and one for its compiler if it has any. */
export function wantedPools(
  launcher: Launcher,
  offers: ReadonlyMap<string, Offer>,
  config: Config,
  host: HostSize,
): WantedPool[] {
  return [...config.templates.values()].flatMap((template) => {
    const image = offers.get(template.name)?.image;
    if (!image) return [];
    const { defaults, max } = limitsOf(template, config, host);
    const limits = resolveLimits({}, defaults, max);
    const run = {
      launcher,
      template,
      image,
      limits,
      purpose: 'run' as const,
      size: poolSize(config.pool, template.pool),
    };
    if (!template.languages.some(({ build }) => build)) return [run];
    return [run, { ...run, purpose: 'build' as const, limits: { ...limits, ...compileBudgetOn(host, config) } }];
  });
}
