import { policyOf } from '../../core/config/config.js';
import { LIMIT_NAMES, type Limits } from '../../core/contract/limits.js';
import { capToPolicy } from '../../core/policy/templates.js';
import type { Services } from '../services.js';

/** Lowers another service's default limits to the key's maximums. The caller did not ask for them, so none is refused. */
export function withinMaximums<T extends Partial<Limits>>(defaults: T, keyName: string, { config }: Services): T {
  const { max } = config().limits;
  const exceeded = LIMIT_NAMES.filter((name) => (defaults[name] ?? 0) > (max[name] ?? Infinity));
  const lowered = { ...defaults, ...Object.fromEntries(exceeded.map((name) => [name, max[name]])) };
  return capToPolicy(lowered, policyOf(config(), keyName));
}
