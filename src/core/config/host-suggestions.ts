// Decides which rule to suggest for a host that a key was denied. add-hosts.ts writes it as YAML.
import { isPublicAddress } from '../contract/addresses.js';
import type { HostSuggestion } from '../contract/console.js';
import { type HostRule, hostRulesSchema, intersectRule } from '../contract/host-rules.js';
import type { Policy } from './policy.js';

/** A rule has a port unless that is 80 or 443. */
export function ruleForHost(host: string, port: number | null): string {
  return port === 80 || port === 443 ? host : `${host}:${port}`;
}

/** `earlier` has the rules that are already being suggested for the same key. */
export function judgeSuggestion(
  rule: HostRule,
  { hosts }: Pick<Policy, 'hosts'>,
  earlier: readonly string[] = [],
): HostSuggestion {
  if (intersectRule(hosts, rule) === rule) return 'allowed';
  // A private address is never suggested: the operator must decide to open one, and write that rule by hand.
  if (rule.hosts.kind === 'range' && !isPublicAddress(rule.hosts.first)) return 'private';
  const hasRoom = hostRulesSchema.safeParse([...hosts.map(({ text }) => text), ...earlier, rule.text]).success;
  return hasRoom ? 'new' : 'no_room';
}
