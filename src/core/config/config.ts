// The resolved configuration, and the steps that produce it from the config file's text: parse the YAML, check its
// shape, fill in the defaults, and check the sections against each other.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type AuditSettings, DEFAULT_AUDIT_SETTINGS } from '../contract/admin/audit.js';
import { type BuildSettings, DEFAULT_BUILD_SETTINGS } from '../contract/builds.js';
import { parseHostRules } from '../contract/host-rules.js';
import { DEFAULT_QUOTAS, type Quotas } from '../contract/quotas.js';
import type { SandboxSettings } from '../contract/sandbox.js';
import { formatFieldPath } from '../contract/validation.js';
import type { Language } from '../languages/language.js';
import { OperatorError } from '../system/errors.js';
import { ConfigIssues, type ConfigPath } from './config-issues.js';
import { type EgressConfig, isSecretUnreachable, resolveEgress, resolveSecret, type Secret } from './egress-config.js';
import type { ConfigFile } from './file-schema.js';
import { checkShape } from './file-shape.js';
import { type LimitsConfig, resolveLimitsConfig, resolveSandboxSettings } from './limits-config.js';
import { resolveLanguages } from './operator-languages.js';
import { resolveTemplates } from './operator-templates.js';
import { checkDefined, checkPolicy, type Policy, resolvePolicy, WILDCARD_KEY } from './policy.js';
import type { OperatorTemplate, PoolSettings, Template } from './template.js';
import { replaceUnusualSpaces } from './unusual-spaces.js';
import { type LineIssue, YamlFile } from './yaml-file.js';

const MAX_ISSUES_SHOWN = 100;

export interface Config {
  quotas: Quotas;
  sandboxes: SandboxSettings;
  builds: BuildSettings;
  audit: AuditSettings;
  pool: PoolSettings;
  /** These are the built-in languages and the operator's. `findLanguage` finds one by its name or an alias. */
  languages: readonly Language[];
  templates: ReadonlyMap<string, OperatorTemplate>;
  limits: LimitsConfig;
  egress: EgressConfig;
  secrets: ReadonlyMap<string, Secret>;
  /** The policies by API key name. Read them through `policyOf`, which falls back to `others`. */
  policies: { named: ReadonlyMap<string, Policy>; others: Policy };
}

export function policyOf({ policies }: Config, keyName: string): Policy {
  return policies.named.get(keyName) ?? { ...policies.others, keyName };
}

/** Returns how many MiB of storage the key may use. */
export function storedMbOf(config: Config, keyName: string): number {
  return policyOf(config, keyName).storedMb ?? config.quotas.eachKey.storedMb;
}

export function allPoliciesOf({ policies }: Config): Policy[] {
  return [policies.others, ...policies.named.values()];
}

/** Returns the container runtimes that any key's policy requires. */
export function requiredRuntimes(config: Config): string[] {
  return [...new Set(allPoliciesOf(config).flatMap(({ runtime }) => runtime ?? []))];
}

/** A worker builds a language's default template when an execution first needs it. */
export function isBuiltOnFirstUse({ name, essential }: OperatorTemplate, { languages }: Config): boolean {
  return !essential && languages.some(({ template }) => template === name);
}

/** Tells whether the name always means one of the operator's templates, and never a caller's template or snapshot. */
export function isReservedName({ templates }: Config, name: string): boolean {
  return templates.get(name)?.isExtra === false;
}

function checkPools(file: ConfigFile, issues: ConfigIssues): void {
  const check = (path: ConfigPath, pool: ConfigFile['pool']): void => {
    if ((pool?.min ?? 0) > (pool?.max ?? Infinity)) issues.add(path, 'has a min above its max.');
  };
  check(['pool'], file.pool);
  for (const [name, entry] of Object.entries(file.templates ?? {})) check(['templates', name, 'pool'], entry.pool);
}

function checkTemplateSecrets(template: Template, config: Config, file: ConfigFile, issues: ConfigIssues): void {
  const secretNames = file.templates?.[template.name]?.network?.secrets ?? [];
  const path = ['templates', template.name, 'network'];
  checkDefined(secretNames, 'secrets', config, [...path, 'secrets'], issues);
  const allowed = parseHostRules(template.network.allow);
  for (const [index, name] of secretNames.entries()) {
    if (isSecretUnreachable(config.secrets.get(name), allowed)) {
      issues.add([...path, 'secrets', index], 'is for hosts that are not in network.allow. Add them.', path);
    }
  }
}

/** The returned config is valid only if nothing was added to `issues`. */
function resolveConfig(file: ConfigFile, configDir: string, issues: ConfigIssues): Config {
  const limits = resolveLimitsConfig(file, issues);
  const policyFor = (name: string): Policy =>
    resolvePolicy(name, file.keys?.[name] ?? {}, file.keys?.[WILDCARD_KEY] ?? {});
  const resolved = resolveLanguages(file, issues);
  const config: Config = {
    limits,
    languages: resolved.languages,
    templates: resolveTemplates(file.templates ?? {}, resolved, configDir, issues),
    egress: resolveEgress(file.egress ?? {}, configDir, issues),
    secrets: new Map(
      Object.entries(file.secrets ?? {}).map(([name, entry]) => [name, resolveSecret(name, entry, configDir, issues)]),
    ),
    policies: {
      others: policyFor(WILDCARD_KEY),
      named: new Map(Object.keys(file.keys ?? {}).map((name) => [name, policyFor(name)])),
    },
    quotas: {
      eachKey: { ...DEFAULT_QUOTAS.eachKey, ...file.quotas?.eachKey },
      all: { ...DEFAULT_QUOTAS.all, ...file.quotas?.all },
    },
    sandboxes: resolveSandboxSettings(file, limits.max),
    builds: { ...DEFAULT_BUILD_SETTINGS, ...file.builds },
    audit: { ...DEFAULT_AUDIT_SETTINGS, ...file.audit },
    pool: file.pool ?? {},
  };
  checkPools(file, issues);
  for (const template of config.templates.values()) checkTemplateSecrets(template, config, file, issues);
  for (const [name, policy] of config.policies.named) {
    checkPolicy(name, file.keys?.[name] ?? {}, policy, config, issues);
  }
  return config;
}

export const DEFAULT_CONFIG: Config = resolveConfig({}, '.', new ConfigIssues());

interface ParseResult {
  /** This is undefined if the text could not be read as YAML. */
  config: Config | undefined;
  issues: LineIssue[];
}

function tryParse(yaml: string, configDir: string): ParseResult {
  const source = new YamlFile(yaml);
  if (source.data === undefined) return { config: undefined, issues: source.issues };
  const issues = new ConfigIssues();
  const config = resolveConfig(checkShape(source, issues), configDir, issues);
  const lineIssues = issues.all.map(({ path, message }) => ({
    line: source.lineOf(path),
    message: `${formatFieldPath(path) || 'the file'}: ${message}`,
  }));
  return { config, issues: [...source.issues, ...lineIssues] };
}

/**
 * Returns the issues to report for a file that was refused. Unusual spaces are legitimate inside a string, so they are
 * named as the cause only if replacing them changes the issues and doesn't make the YAML unreadable.
 */
function issuesToReport(original: ParseResult, yaml: string, configDir: string): LineIssue[] {
  const replaced = replaceUnusualSpaces(yaml);
  if (!replaced) return original.issues;
  const retried = tryParse(replaced.text, configDir);
  const isWorse = original.config !== undefined && retried.config === undefined;
  if (isWorse || isDeepStrictEqual(retried.issues, original.issues)) return original.issues;
  return [replaced.issue, ...retried.issues];
}

/**
 * Throws an `OperatorError` with one line for each mistake. `file` is not read: it appears in those lines, and relative
 * paths in the config are resolved against its folder.
 */
export function parseConfig(yaml: string, file: string): Config {
  const result = tryParse(yaml, dirname(file));
  if (result.config && result.issues.length === 0) return result.config;
  const lines = issuesToReport(result, yaml, dirname(file))
    .sort((a, b) => a.line - b.line)
    .map(({ line, message }) => `${file}:${line}: ${message.replace(/\r?\n/g, ' ')}`);
  const hidden = lines.splice(MAX_ISSUES_SHOWN);
  if (hidden.length > 0) lines.push(`There are ${hidden.length} more faults.`);
  throw new OperatorError(lines.join('\n'));
}
