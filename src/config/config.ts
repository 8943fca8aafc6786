import { dirname } from 'node:path';
import { isNode, LineCounter, parseDocument } from 'yaml';
import { largestDiskMb } from '../contract/disk.js';
import { overlap, parseRules } from '../contract/host-rules.js';
import { pathOf, plainMessages } from '../contract/issues.js';
import {
  DEFAULT_LIMITS,
  HIGHEST_LIMITS,
  LIMIT_NAMES,
  type Limits,
  MAX_LIMITS,
  maximumsOn,
  overlay,
  type SomeLimits,
} from '../contract/limits.js';
import { DEFAULT_QUOTAS, type Quotas } from '../contract/quotas.js';
import { DEFAULT_SANDBOX_SETTINGS, type SandboxSettings } from '../contract/sandbox.js';
import { OperatorError } from '../system/errors.js';
import { type EgressConfig, resolveEgress, resolveSecret, type Secret } from './egress-config.js';
import { EntryError } from './entry-error.js';
import { type CompileLimits, type ConfigFile, fileSchema } from './file-schema.js';
import { resolveTemplates } from './operator-templates.js';
import { checkDefined, EVERY_KEY, type Policy, resolvePolicy } from './policy.js';
import type { PoolSize, Template } from './template.js';

const COMPILE_LIMITS: CompileLimits = { timeoutMs: 60_000, memoryMb: 1024, cpus: 2, pids: 256, diskMb: 256 };

const POOL: PoolSize = { min: 1, max: 8 };

export interface Config {
  quotas: Quotas;
  sandboxes: SandboxSettings;
  pool: PoolSize;
  templates: ReadonlyMap<string, Template>;
  limits: { default: Limits; max: Limits; compile: CompileLimits };
  egress: EgressConfig;
  secrets: ReadonlyMap<string, Secret>;
  /** By a key's name. Use `policyOf`. */
  policies: { named: ReadonlyMap<string, Policy>; others: Policy };
}

export function policyOf({ policies }: Config, keyName: string): Policy {
  return policies.named.get(keyName) ?? policies.others;
}

/** Those that keys require. */
export function requiredRuntimes({ policies }: Config): string[] {
  return [...new Set([policies.others, ...policies.named.values()].flatMap(({ runtime }) => runtime ?? []))];
}

/** A bound that is given moves the other, if it must: `max: 0` alone turns a pool off. */
export function poolSize(base: PoolSize, { min, max }: Partial<PoolSize>): PoolSize {
  return { min: Math.min(min ?? base.min, max ?? Infinity), max: max ?? Math.max(base.max, min ?? 0) };
}

function checkSecretsOf({ name, network }: Template, secrets: Config['secrets'], file: ConfigFile): void {
  const [own, path] = [file.templates?.[name]?.network?.secrets ?? [], ['templates', name, 'network', 'secrets']];
  checkDefined(own, secrets, path);
  const allowed = parseRules(network.allow);
  const unused = own.findIndex((each) => !secrets.get(each)?.hosts.some((a) => allowed.some((b) => overlap(a, b))));
  if (unused >= 0) throw new EntryError([...path, unused], 'is for hosts that are not in network.allow. Add them.');
}

function resolveConfig(file: ConfigFile, configDir: string): Config {
  const max = overlay(MAX_LIMITS, file.limits?.max);
  const check = (path: string[], given: SomeLimits | null | undefined, most: Partial<Limits>): void => {
    const over = LIMIT_NAMES.find((name) => (given?.[name] ?? 0) > (most[name] ?? Infinity));
    const remedy = most === HIGHEST_LIMITS ? 'Lower it.' : 'Lower it, or raise limits.max.';
    if (over) throw new EntryError([...path, over], `is above the maximum, ${most[over]}. ${remedy}`);
  };
  check(['limits', 'max'], file.limits?.max, HIGHEST_LIMITS);
  check(['limits', 'compile'], file.limits?.compile, HIGHEST_LIMITS);
  const ceiling = maximumsOn(max, max);
  check(['limits', 'default'], file.limits?.default, ceiling);
  for (const [name, entry] of Object.entries(file.templates ?? {}))
    check(['templates', name, 'limits'], entry.limits, ceiling);
  for (const [name, entry] of Object.entries(file.keys ?? {})) check(['keys', name, 'limits'], entry?.limits, ceiling);

  const compile = overlay(COMPILE_LIMITS, file.limits?.compile);
  const fits = largestDiskMb(compile.memoryMb);
  if ((file.limits?.compile?.diskMb ?? 0) > fits) {
    throw new EntryError(
      ['limits', 'compile', 'diskMb'],
      `does not fit in the compiler's memory. Give at most ${fits}.`,
    );
  }
  const sizeOver = (base: PoolSize, given: Partial<PoolSize> | null | undefined, path: string[]): PoolSize => {
    if ((given?.min ?? 0) > (given?.max ?? Infinity))
      throw new EntryError([...path, 'pool'], 'has a min above its max.');
    return poolSize(base, given ?? {});
  };
  const pool = sizeOver(POOL, file.pool, []);
  for (const [name, entry] of Object.entries(file.templates ?? {})) sizeOver(pool, entry.pool, ['templates', name]);

  const templates = resolveTemplates(file.templates ?? {}, configDir);
  const secrets = new Map(
    Object.entries(file.secrets ?? {}).map(([name, entry]) => [name, resolveSecret(name, entry, configDir)]),
  );
  for (const template of templates.values()) checkSecretsOf(template, secrets, file);
  const policyFor = (name: string): Policy =>
    resolvePolicy(name, file.keys?.[name] ?? {}, file.keys?.[EVERY_KEY] ?? {}, { templates, secrets });
  return {
    egress: resolveEgress(file.egress ?? {}, configDir),
    secrets,
    policies: {
      others: policyFor(EVERY_KEY),
      named: new Map(Object.keys(file.keys ?? {}).map((name) => [name, policyFor(name)])),
    },
    quotas: {
      eachKey: { ...DEFAULT_QUOTAS.eachKey, ...file.quotas?.eachKey },
      all: { ...DEFAULT_QUOTAS.all, ...file.quotas?.all },
    },
    sandboxes: { ...DEFAULT_SANDBOX_SETTINGS, ...file.sandboxes },
    pool,
    templates,
    limits: {
      default: overlay(DEFAULT_LIMITS, file.limits?.default),
      max,
      compile: { ...compile, diskMb: Math.min(compile.diskMb, fits) },
    },
  };
}

export const DEFAULT_CONFIG: Config = resolveConfig({}, '.');

/** `file` is for messages, and for paths that are relative to it. */
export function parseConfig(yaml: string, file: string): Config {
  const lineCounter = new LineCounter();
  const document = parseDocument(yaml, { lineCounter, prettyErrors: false });
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const explain = ({ path, message }: { path: readonly PropertyKey[]; message: string }): string => {
    const nodes = path.map((_, depth) => document.getIn(path.slice(0, depth + 1), true));
    return `${at(nodes.findLast(isNode)?.range?.[0] ?? 0)}: ${pathOf(path) || 'the file'}: ${message}`;
  };

  const [syntaxError] = document.errors;
  if (syntaxError) throw new OperatorError(`${at(syntaxError.pos[0])}: ${syntaxError.message}`);
  const parsed = fileSchema.safeParse(document.toJS() ?? {}, { error: plainMessages });
  if (!parsed.success) throw new OperatorError(parsed.error.issues.map(explain).join('\n'));
  try {
    return resolveConfig(parsed.data, dirname(file));
  } catch (error) {
    throw error instanceof EntryError ? new OperatorError(explain(error)) : error;
  }
}
