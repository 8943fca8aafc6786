// Decides which hosts, secrets and headers a request is granted. Nothing beyond the key's policy is ever granted.
import type { Config } from '../config/config.js';
import { type Policy, reachableHostsOf } from '../config/policy.js';
import type { Template } from '../config/template.js';
import {
  anyRulesOverlap,
  type HostRule,
  intersectRule,
  narrowestFirst,
  parseHostRules,
  sharesHosts,
} from '../contract/host-rules.js';
import type { NetworkRequest } from '../contract/network.js';
import { Problem, quoteForMessage } from '../contract/problems.js';

const MAX_HOSTS_SHOWN = 20;

export interface GrantedNetwork {
  allow: readonly HostRule[];
  deny: readonly HostRule[];
  secrets: readonly string[];
  /** The headers that the caller wants added to outgoing requests, with the narrowest rule first. */
  headers: readonly { rule: HostRule; values: Readonly<Record<string, string>> }[];
}

export function ruleTexts(rules: readonly HostRule[]): string[] {
  return [...new Set(rules.map(({ text }) => text))];
}

/** Lists the rules for use in a message, and shortens a long list. */
export function formatRules(rules: readonly HostRule[]): string {
  const texts = ruleTexts(rules);
  return texts.slice(0, MAX_HOSTS_SHOWN).join(', ') + (texts.length > MAX_HOSTS_SHOWN ? ' and more' : '');
}

function hostDenied(field: string, { text }: HostRule, policy: Policy): Problem {
  const hosts = reachableHostsOf(policy);
  const reachable = hosts.length > 0 ? `It may reach ${formatRules(hosts)}` : 'It may reach no host';
  return new Problem(
    'policy_denied',
    `${field}: this key may not reach ${text}. ${reachable}, and only the operator can change that.`,
  );
}

/** Names the field for an error message, and says so if its value came from the template and not from the caller. */
function fieldLabel(isFromCaller: boolean, template: Template): string {
  return isFromCaller ? 'network' : `network (none was given, so the template "${template.name}" asked)`;
}

function grantHosts(requested: NetworkRequest['allow'], template: Template, policy: Policy): HostRule[] {
  return parseHostRules(requested ?? template.network.allow).map((rule) => {
    const granted = intersectRule(reachableHostsOf(policy), rule);
    if (!granted) throw hostDenied(fieldLabel(requested != null, template), rule, policy);
    return granted;
  });
}

function grantSecrets(
  requested: NetworkRequest['secrets'],
  allow: readonly HostRule[],
  template: Template,
  policy: Policy,
  config: Config,
): string[] {
  const hostsOf = (name: string): readonly HostRule[] => config.secrets.get(name)?.hosts ?? [];
  const isReachable = (name: string): boolean => anyRulesOverlap(hostsOf(name), allow);
  const secrets = [...new Set(requested ?? template.network.secrets.filter(isReachable))];
  for (const name of secrets) {
    // A secret that doesn't exist gets the same message, so a key learns nothing about other keys' secrets.
    if (!policy.secrets.includes(name)) {
      const field = fieldLabel(requested != null, template);
      const available = policy.secrets.join(', ') || 'none';
      throw new Problem(
        'policy_denied',
        `${field}: this key has no secret ${quoteForMessage(name)}. It has: ${available}.`,
      );
    }
    if (!isReachable(name)) {
      throw new Problem(
        'invalid_request',
        `network: the secret ${name} is only for ${formatRules(hostsOf(name))}, which is not allowed here. Allow it too.`,
      );
    }
  }
  return secrets;
}

function grantHeaders(requested: NetworkRequest['headers'], policy: Policy): GrantedNetwork['headers'] {
  const headers = Object.entries(requested ?? {}).flatMap(([text, values]) =>
    parseHostRules([text]).map((rule) => ({ rule, values })),
  );
  const denied = headers.find(({ rule }) => !reachableHostsOf(policy).some((allowed) => sharesHosts(rule, allowed)));
  if (denied) throw hostDenied('network.rules', denied.rule, policy);
  return headers.sort((a, b) => narrowestFirst(a.rule, b.rule));
}

/** Throws a `Problem` if the request, or the template's default, asks for anything that the key may not have. */
export function grantNetwork(
  request: NetworkRequest | null | undefined,
  template: Template,
  policy: Policy,
  config: Config,
): GrantedNetwork {
  const allow = grantHosts(request?.allow, template, policy);
  return {
    allow,
    secrets: grantSecrets(request?.secrets, allow, template, policy, config),
    deny: parseHostRules(request?.deny),
    headers: grantHeaders(request?.headers, policy),
  };
}
