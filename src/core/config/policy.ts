// Resolves and checks the `keys` section, which says what each API key may do. The code in ../policy enforces it.
import { isWithinPrivateRange } from '../contract/addresses.js';
import { DEFAULT_ASK_TIMEOUT_MS } from '../contract/approval.js';
import { type AddressRange, type HostRule, parseHostRules } from '../contract/host-rules.js';
import type { Registry } from '../contract/image-reference.js';
import { type Limits, mergeLimits } from '../contract/limits.js';
import type { ConfigIssues, ConfigPath } from './config-issues.js';
import { isSecretUnreachable, type Secret } from './egress-config.js';
import type { PolicyEntry } from './policy-schema.js';
import type { Template } from './template.js';

/** The entry with this name supplies every field that a key's own entry leaves out. */
export const WILDCARD_KEY = '*';

/** Matches a pattern of several levels that doesn't say where it starts, such as a/b. */
const RELATIVE_PATH_PATTERN = /^(?!\/|~\/|\*\*\/).*\/./;

export interface AllowDenyPatterns {
  allow: readonly string[];
  deny: readonly string[];
}

export interface CommandRules extends AllowDenyPatterns {
  ask: readonly string[];
}

export interface Policy {
  /** The name of the key, for messages that tell the operator which entry to change. */
  keyName: string;
  /** The templates that the key may use. Undefined means all of them. */
  templates: readonly string[] | undefined;
  /** The key's maximums, where they are lower than the deployment's. */
  limits: Partial<Limits>;
  /** How many executions the key may have queued or running at once. */
  concurrency: number | undefined;
  /** How many of the key's executions run at once. The rest wait. */
  running: number | undefined;
  /** Overrides `quotas.eachKey.sandboxes`. */
  sandboxes: number | undefined;
  /** Overrides `quotas.eachKey.storedMb`. */
  storedMb: number | undefined;
  hosts: readonly HostRule[];
  /** The key may reach these hosts only once a person has agreed. */
  askHosts: readonly HostRule[];
  /** How long a person has to answer. */
  askTimeoutMs: number;
  /** Whether every request of the key's is kept with its result. */
  keepRequest: boolean;
  /** The hosts to which the key's webhooks may go. */
  webhookHosts: readonly HostRule[];
  /** The non-public addresses that the key's allowed hosts may resolve to. */
  privateRanges: readonly AddressRange[];
  secrets: readonly string[];
  runtime: string | undefined;
  /** Whether the key may use templates with root. */
  root: boolean;
  /** Whether the key may build templates through the API. */
  builds: boolean;
  /** The registries from which its builds may take an image. */
  registries: readonly Registry[];
  /** Other keys' built templates that it may use, each as "key/name" or "key/*". */
  sharedTemplates: readonly string[];
  commands: CommandRules;
  paths: AllowDenyPatterns;
  imports: AllowDenyPatterns;
}

interface DefinedNames {
  templates: ReadonlyMap<string, Template>;
  secrets: ReadonlyMap<string, Secret>;
}

function toPrivateRange({ hosts }: HostRule): AddressRange[] {
  return hosts.kind === 'range' && isWithinPrivateRange(hosts) ? [hosts] : [];
}

/** Reports each of `names` that the config's `section` doesn't define. `path` is where the list is in the file. */
export function checkDefined(
  names: readonly string[],
  section: keyof DefinedNames,
  defined: DefinedNames,
  path: ConfigPath,
  issues: ConfigIssues,
): void {
  const known = defined[section];
  for (const [index, name] of names.entries()) {
    if (known.has(name)) continue;
    const message = `is not defined. There are: ${[...known.keys()].join(', ') || 'none'}.`;
    issues.add([...path, index], message, [section, name]);
  }
}

/** `own` is the key's entry in the file, and `policy` is what it resolves to. */
export function checkPolicy(
  name: string,
  own: PolicyEntry,
  policy: Policy,
  defined: DefinedNames,
  issues: ConfigIssues,
): void {
  const path = ['keys', name];
  checkDefined(own.templates ?? [], 'templates', defined, [...path, 'templates'], issues);
  checkDefined(own.secrets ?? [], 'secrets', defined, [...path, 'secrets'], issues);
  for (const [index, secretName] of (own.secrets ?? []).entries()) {
    if (!isSecretUnreachable(defined.secrets.get(secretName), reachableHostsOf(policy))) continue;
    const message = "is for hosts that this key cannot reach. Add them to the key's.";
    issues.add([...path, 'secrets', index], message, [...path, 'hosts'], ['keys', WILDCARD_KEY, 'hosts']);
  }
  for (const [index, rule] of parseHostRules(own.privateRanges).entries()) {
    if (rule.port || toPrivateRange(rule).length === 0) {
      issues.add([...path, 'privateRanges', index], 'must be a non-public range, such as 10.1.0.0/16, with no port.');
    }
  }
  checkPatterns(own, path, issues);
}

function checkPatterns(own: PolicyEntry, path: ConfigPath, issues: ConfigIssues): void {
  for (const field of ['commands', 'paths', 'imports'] as const) {
    const asksForTheRest = field === 'commands' && own.commands?.ask?.includes('*');
    if (own[field]?.allow?.length && !own[field].deny?.length && !asksForTheRest) {
      issues.add([...path, field], 'has only exceptions, and denies nothing. To allow only those, add deny: ["*"].');
    }
  }
  for (const field of ['allow', 'deny'] as const) {
    for (const [index, pattern] of (own.paths?.[field] ?? []).entries()) {
      if (RELATIVE_PATH_PATTERN.test(pattern)) {
        issues.add([...path, 'paths', field, index], 'must be one name, or start with "/", "~/" or "**/".');
      }
    }
  }
}

/** Returns the hosts that a request may ask for, whether or not a person must then agree. */
export function reachableHostsOf({ hosts, askHosts }: Pick<Policy, 'hosts' | 'askHosts'>): readonly HostRule[] {
  return askHosts.length === 0 ? hosts : [...hosts, ...askHosts];
}

/** Returns how many of the key's executions may run at once. This is how `concurrency` holds for batches too. */
export function maxRunningOf({ running, concurrency }: Pick<Policy, 'running' | 'concurrency'>): number | undefined {
  return running && concurrency ? Math.min(running, concurrency) : (running ?? concurrency);
}

/** Each field of `own` replaces that of `shared`, the wildcard entry. Only `limits` is merged instead. */
export function resolvePolicy(keyName: string, own: PolicyEntry, shared: PolicyEntry): Policy {
  const field = <Name extends keyof PolicyEntry>(name: Name): NonNullable<PolicyEntry[Name]> | undefined =>
    own[name] ?? shared[name] ?? undefined;
  const patterns = (name: 'commands' | 'paths' | 'imports'): AllowDenyPatterns => ({
    allow: field(name)?.allow ?? [],
    deny: field(name)?.deny ?? [],
  });
  const hosts = field('hosts');
  const hostLists = Array.isArray(hosts) ? { allow: hosts } : hosts;
  return {
    keyName,
    templates: field('templates'),
    limits: mergeLimits(mergeLimits({}, shared.limits), own.limits),
    concurrency: field('concurrency'),
    running: field('running'),
    sandboxes: field('sandboxes'),
    storedMb: field('storedMb'),
    hosts: parseHostRules(hostLists?.allow),
    askHosts: parseHostRules(hostLists?.ask),
    askTimeoutMs: field('askTimeoutMs') ?? DEFAULT_ASK_TIMEOUT_MS,
    keepRequest: field('keepRequest') ?? false,
    webhookHosts: parseHostRules(field('webhookHosts')),
    privateRanges: parseHostRules(field('privateRanges')).flatMap(toPrivateRange),
    secrets: field('secrets') ?? [],
    runtime: field('runtime'),
    root: field('root') ?? false,
    builds: field('builds') ?? false,
    registries: field('registries') ?? [],
    sharedTemplates: field('sharedTemplates') ?? [],
    commands: { ...patterns('commands'), ask: field('commands')?.ask ?? [] },
    paths: patterns('paths'),
    imports: patterns('imports'),
  };
}
