// Adds a ready agent to the config file's text: its template, its model's secret, and one key's grants. It only ever
// adds, so what the operator has written stays, comments included.
import { isDeepStrictEqual } from 'node:util';
import { Document, isAlias, isMap, isSeq, YAMLMap, YAMLSeq } from 'yaml';
import { intersectRule, parseHostRules } from '../contract/host-rules.js';
import { OperatorError } from '../system/errors.js';
import { allowListOf } from './add-hosts.js';
import { type Config, parseConfig, policyOf } from './config.js';
import type { SecretSource } from './egress-config.js';
import { reachableHostsOf } from './policy.js';
import type { ModelProvider, ReadyAgent } from './ready-agents.js';
import type { ImageRecipe } from './template.js';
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
    'The entries that must change are shared through a YAML anchor, so a change would reach others too. Write them ' +
      'out, or add the agent by hand: FUMEHOOD_CONFIG= fumehood agent setup NAME --dry-run shows the lines.',
  );
}

function mapIn(parent: YAMLMap, name: string): YAMLMap {
  const written = parent.get(name, true);
  if (isAlias(written)) throw sharedPartError();
  const map = isMap(written) ? written : new YAMLMap();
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

/** An anchor could carry an addition to another key or secret, which the operator did not ask for. */
function checkOthersUnchanged(before: Config, after: Config, { agent, keyName }: AgentGrant): void {
  const otherKeys = [...after.policies.named.keys()].filter((name) => name !== keyName);
  const isUnchanged =
    otherKeys.every((name) => isDeepStrictEqual(policyOf(before, name), policyOf(after, name))) &&
    [...before.secrets].every(([name, secret]) => isDeepStrictEqual(secret, after.secrets.get(name))) &&
    [...before.templates.keys()].every((name) => after.templates.has(name)) &&
    [...before.templates.values()].every(
      ({ name, network, recipe }) =>
        name === agent.name ||
        buildsOn(recipe, agent.name) ||
        isDeepStrictEqual(network, after.templates.get(name)?.network),
    );
  if (!isUnchanged) throw sharedPartError();
}

function buildsOn(recipe: ImageRecipe | undefined, name: string): boolean {
  return recipe !== undefined && (recipe.name === name || ('parent' in recipe && buildsOn(recipe.parent, name)));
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
  checkOthersUnchanged(config, parseConfig(newYaml, file), grant);
  return newYaml;
}
