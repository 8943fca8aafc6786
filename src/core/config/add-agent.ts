// Adds a ready agent to the config file's text: its template, its model's secret, and one key's grants. It only ever
// adds, so what the operator has written stays, comments included.
import { isDeepStrictEqual } from 'node:util';
import { Document, isAlias, isMap, isScalar, isSeq, YAMLMap, YAMLSeq } from 'yaml';
import { intersectRule, parseHostRules } from '../contract/host-rules.js';
import { OperatorError } from '../system/errors.js';
import { allowListOf } from './add-hosts.js';
import { type Config, parseConfig, policyOf } from './config.js';
import type { ConfigPath } from './config-issues.js';
import type { SecretSource } from './egress-config.js';
import { reachableHostsOf } from './policy.js';
import type { ModelProvider, ReadyAgent } from './ready-agents.js';
import { YamlFile } from './yaml-file.js';

export interface AgentGrant {
  agent: ReadyAgent;
  provider: ModelProvider;
  /** These include the provider's. */
  hosts: readonly string[];
  keyName: string;
  /** This is used only if the file has no secret of the provider's name yet. */
  secretSource: SecretSource;
}

function sharedPartError(): OperatorError {
  return new OperatorError(
    'The entries that must change are shared through a YAML anchor or merge, so a change would reach others too. Write them ' +
      'out, or add the agent by hand: FUMEHOOD_CONFIG= fumehood agent setup NAME --dry-run shows the lines.',
  );
}

function mapIn(parent: YAMLMap, name: string): YAMLMap {
  const written = parent.get(name, true);
  if (isAlias(written)) throw sharedPartError();
  if (isMap(written)) return written;
  const map = new YAMLMap();
  // An empty section can hold comments, such as an example.
  if (isScalar(written))
    map.commentBefore = [written.commentBefore, written.comment].filter(Boolean).join('\n') || null;
  parent.set(name, map);
  return map;
}

/** A list that the entry doesn't write out replaces the one that it has in effect, so it starts with those items. */
function addToList(parent: YAMLMap, name: string, current: readonly string[], items: readonly string[]): void {
  const missing = items.filter((item) => !current.includes(item));
  if (missing.length === 0) return;
  const written = parent.get(name, true);
  const list = isSeq(written) ? written : new YAMLSeq();
  for (const item of isSeq(written) ? missing : [...current, ...missing]) list.add(item);
  parent.set(name, list);
}

function addTemplate(root: YAMLMap, document: Document, { agent, provider, hosts }: AgentGrant, config: Config): void {
  const existing = config.templates.get(agent.name);
  const templates = mapIn(root, 'templates');
  if (!existing) templates.set(agent.name, document.createNode({ from: 'base', ...agent.template }));
  const network = mapIn(mapIn(templates, agent.name), 'network');
  addToList(network, 'allow', existing?.network.allow ?? [], hosts);
  addToList(network, 'secrets', existing?.network.secrets ?? [], [provider.secret]);
}

function addPolicy(root: YAMLMap, { agent, provider, hosts, keyName }: AgentGrant, config: Config): void {
  const policy = policyOf(config, keyName);
  const entry = mapIn(mapIn(root, 'keys'), keyName);
  // A host that only a lone "*" under `ask` covers would need a person's answer in every new sandbox.
  const hasRule = (host: string): boolean => {
    const named = reachableHostsOf({ ...policy, askHosts: policy.askHosts.filter(({ text }) => text !== '*') });
    return parseHostRules([host]).every((rule) => intersectRule(named, rule) === rule);
  };
  for (const host of hosts) {
    if (!hasRule(host)) allowListOf(entry, policy).add(host);
  }
  addToList(entry, 'secrets', policy.secrets, [provider.secret]);
  if (policy.templates) addToList(entry, 'templates', policy.templates, [agent.name]);
}

/** Returns each value of the file's data with its path, apart from those at or below the `skipped` paths. */
function listValues(data: unknown, skipped: readonly ConfigPath[], path: ConfigPath = []): string[] {
  if (data == null || skipped.some((each) => isDeepStrictEqual(each, path))) return [];
  if (typeof data !== 'object' || Array.isArray(data)) return [JSON.stringify([path, data])];
  return Object.entries(data).flatMap(([name, value]) => listValues(value, skipped, [...path, name]));
}

/** An anchor could carry an addition elsewhere, and a new entry could hide one that `<<` had merged in, with its rules. */
function checkRestUnchanged(oldYaml: string, newYaml: string, grant: AgentGrant, config: Config): void {
  const { agent, provider, keyName } = grant;
  const changed = [
    config.templates.has(agent.name) ? ['templates', agent.name, 'network'] : ['templates', agent.name],
    ...(config.secrets.has(provider.secret) ? [] : [['secrets', provider.secret]]),
    ...['hosts', 'secrets', 'templates'].map((field) => ['keys', keyName, field]),
  ];
  const [before, after] = [oldYaml, newYaml].map((yaml) => listValues(new YamlFile(yaml).data, changed).sort());
  if (!isDeepStrictEqual(before, after)) throw sharedPartError();
}

/** Returns the new text. `file` is not read: it names the file in errors, and its relative paths start there. */
export function configWithAgent(yaml: string, file: string, grant: AgentGrant): string {
  const config = parseConfig(yaml, file);
  const written = new YamlFile(yaml).document;
  const document = written ?? new Document({});
  const root = document.contents as YAMLMap;
  const { host, secret, header } = grant.provider;

  addTemplate(root, document, grant, config);
  if (!config.secrets.has(secret)) {
    mapIn(root, 'secrets').set(secret, document.createNode({ ...grant.secretSource, hosts: [host], header }));
  }
  addPolicy(root, grant, config);

  // A file with nothing but comments has no document to hold them.
  const comments = written || !yaml.trim() ? '' : `${yaml.trimEnd()}\n\n`;
  const text = comments + document.toString({ lineWidth: 0, flowCollectionPadding: false });
  const newYaml = yaml.includes('\r\n') ? text.replace(/\r?\n/g, '\r\n') : text;
  checkRestUnchanged(yaml, newYaml, grant, config);
  parseConfig(newYaml, file);
  return newYaml;
}
