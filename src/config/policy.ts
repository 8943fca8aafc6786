// What one key may do.
import { namesPrivateRange } from '../contract/addresses.js';
import { type HostRule, overlap, parseRules, type Range } from '../contract/host-rules.js';
import { type Limits, overlay } from '../contract/limits.js';
import type { Secret } from './egress-config.js';
import { EntryError } from './entry-error.js';
import type { PolicyEntry } from './file-schema.js';
import type { Template } from './template.js';

/** Its entry holds for every key, in each field that the key's own leaves out. */
export const EVERY_KEY = '*';

export interface Patterns {
  allow: readonly string[];
  deny: readonly string[];
}

export interface Policy {
  /** Undefined means all. */
  templates: readonly string[] | undefined;
  /** Where its maximums are below the deployment's. */
  limits: Partial<Limits>;
  /** Executions that are queued or running. */
  concurrency: number | undefined;
  /** In place of the quota. */
  sandboxes: number | undefined;
  hosts: readonly HostRule[];
  /** The non-public addresses that its hosts may have. */
  privateRanges: readonly Range[];
  secrets: readonly string[];
  runtime: string | undefined;
  commands: Patterns;
  paths: Patterns;
}

export interface Defined {
  templates: ReadonlyMap<string, Template>;
  secrets: ReadonlyMap<string, Secret>;
}

function privateRangeIn({ hosts }: HostRule): Range[] {
  return hosts.kind === 'range' && namesPrivateRange(hosts) ? [hosts] : [];
}

export function checkDefined(names: readonly string[], known: ReadonlyMap<string, unknown>, path: string[]): void {
  const index = names.findIndex((name) => !known.has(name));
  if (index >= 0)
    throw new EntryError([...path, index], `is not defined. There are: ${[...known.keys()].join(', ') || 'none'}.`);
}

function check(path: string[], own: PolicyEntry, policy: Policy, { templates, secrets }: Defined): void {
  checkDefined(own.templates ?? [], templates, [...path, 'templates']);
  checkDefined(own.secrets ?? [], secrets, [...path, 'secrets']);
  for (const [index, name] of (own.secrets ?? []).entries()) {
    if (!secrets.get(name)?.hosts.some((rule) => policy.hosts.some((other) => overlap(rule, other))))
      throw new EntryError(
        [...path, 'secrets', index],
        "is for hosts that this key cannot reach. Add them to the key's.",
      );
  }
  const stray = parseRules(own.privateRanges).findIndex((rule) => rule.port || privateRangeIn(rule).length === 0);
  if (stray >= 0)
    throw new EntryError(
      [...path, 'privateRanges', stray],
      'must be a non-public range, such as 10.1.0.0/16, with no port.',
    );
  for (const field of ['commands', 'paths'] as const) {
    if (own[field]?.allow?.length && !own[field].deny?.length)
      throw new EntryError(
        [...path, field],
        'has only exceptions, and denies nothing. To allow only those, add deny: ["*"].',
      );
  }
  const relative = (pattern: string): boolean => /^(?!\/|~\/|\*\*\/).*\/./.test(pattern);
  for (const field of ['allow', 'deny'] as const) {
    const index = own.paths?.[field]?.findIndex(relative) ?? -1;
    if (index >= 0)
      throw new EntryError([...path, 'paths', field, index], 'must be one name, or start with "/", "~/" or "**/".');
  }
}

export function resolvePolicy(name: string, own: PolicyEntry, shared: PolicyEntry, defined: Defined): Policy {
  const field = <Name extends keyof PolicyEntry>(name: Name): NonNullable<PolicyEntry[Name]> | undefined =>
    own[name] ?? shared[name] ?? undefined;
  const patterns = (name: 'commands' | 'paths'): Patterns => ({
    allow: field(name)?.allow ?? [],
    deny: field(name)?.deny ?? [],
  });
  const hosts = parseRules(field('hosts'));
  const policy: Policy = {
    templates: field('templates'),
    limits: overlay(overlay({}, shared.limits), own.limits),
    concurrency: field('concurrency'),
    sandboxes: field('sandboxes'),
    hosts,
    privateRanges: parseRules(field('privateRanges')).flatMap(privateRangeIn),
    secrets: field('secrets') ?? [],
    runtime: field('runtime'),
    commands: patterns('commands'),
    paths: patterns('paths'),
  };
  check(['keys', name], own, policy, defined);
  return policy;
}
