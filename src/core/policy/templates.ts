// Applies a key's policy to the template and the limits of a request.
import type { Policy } from '../config/policy.js';
import type { Template } from '../config/template.js';
import { LIMIT_NAMES, type Limits } from '../contract/limits.js';
import { Problem } from '../contract/problems.js';

/** Returns the reason why the key may not use the template, or undefined if it may. */
export function whyTemplateDenied({ name, runtime, root, tree }: Template, policy: Policy): string | undefined {
  // The list names only the operator's templates. Whoever finds a built one has checked that it is the key's, or shared.
  if (!tree && policy.templates?.includes(name) === false) {
    return `this key may not use the template "${name}". It may use: ${policy.templates.join(', ') || 'none'}.`;
  }
  if (root && !policy.root) return describeMissingRootGrant(name, policy);
  if (runtime && policy.runtime && runtime !== policy.runtime) {
    return `the template "${name}" runs on ${runtime}, and this key's code must run on ${policy.runtime}.`;
  }
  return undefined;
}

export function describeMissingRootGrant(template: string, { keyName }: Policy): string {
  return (
    `the template "${template}" has root, and this key may not use such templates. The operator can set ` +
    `keys.${keyName}.root in the config file, as in: keys: { ${JSON.stringify(keyName)}: { root: true } }`
  );
}

export function checkTemplateAllowed(template: Template, policy: Policy): void {
  const reason = whyTemplateDenied(template, policy);
  if (reason) throw new Problem('policy_denied', `template: ${reason}`);
}

/** Returns a copy of `limits` in which none is above the policy's maximum. */
export function capToPolicy<T extends Partial<Limits>>(limits: T, policy: Policy): T {
  const exceeded = LIMIT_NAMES.filter((name) => (limits[name] ?? 0) > (policy.limits[name] ?? Infinity));
  return { ...limits, ...Object.fromEntries(exceeded.map((name) => [name, policy.limits[name]])) };
}
