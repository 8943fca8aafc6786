import type { Patterns } from '../config/policy.js';

function specificity(pattern: string): number {
  return pattern.replace(/[*\s]/g, '').length;
}

/** The most specific pattern that matches decides, and a tie denies. Undefined means allowed. */
export function denyingPattern({ allow, deny }: Patterns, matches: (pattern: string) => boolean): string | undefined {
  const best = (patterns: readonly string[]): string | undefined =>
    patterns.filter(matches).sort((a, b) => specificity(b) - specificity(a))[0];
  const denying = best(deny);
  const allowing = denying === undefined ? undefined : best(allow);
  return allowing !== undefined && specificity(allowing) > specificity(denying ?? '') ? undefined : denying;
}
