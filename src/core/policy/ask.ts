// Decides what must wait for a person. commands.ts matches the rules for commands.
import type { Policy } from '../config/policy.js';
import { MAX_QUESTION_BYTES, type Question } from '../contract/approval.js';
import { anyRulesOverlap, findMatchingRule, type HostRule, intersectRule } from '../contract/host-rules.js';
import type { Destination } from '../contract/hosts.js';
import { quoteForMessage } from '../contract/problems.js';

type HostPolicy = Pick<Policy, 'hosts' | 'askHosts'>;

/** An ask rule holds whatever `allow` says, except that a lone star stands for all that `allow` does not name. */
export function findAskRuleFor(destination: Destination, { hosts, askHosts }: HostPolicy): HostRule | undefined {
  const rule = findMatchingRule(askHosts, destination);
  return rule?.hosts.kind === 'any' && findMatchingRule(hosts, destination) ? undefined : rule;
}

/** Returns the ask rules that could apply to a connection under one of the requested rules. */
export function findAskRulesWithin(requested: readonly HostRule[], { hosts, askHosts }: HostPolicy): HostRule[] {
  if (askHosts.length === 0) return [];
  const unnamed = requested.filter((rule) => intersectRule(hosts, rule) !== rule);
  return askHosts.filter((rule) => anyRulesOverlap([rule], rule.hosts.kind === 'any' ? unnamed : requested));
}

export function describeAskRules(rules: readonly string[]): string {
  return `needs a person's approval, by this key's rule ${quoteForMessage(rules[0] ?? '')}`;
}

/** Returns why the question can't be put to a person, in words that follow "command: ". */
export function whyTooLongToAsk(question: Pick<Question, 'rules' | 'commands' | 'env'>): string | undefined {
  if (Buffer.byteLength(JSON.stringify(question)) <= MAX_QUESTION_BYTES) return undefined;
  return `it ${describeAskRules(question.rules)}, and with its variables it is over ${MAX_QUESTION_BYTES} bytes, which is too long to show. Shorten it.`;
}
