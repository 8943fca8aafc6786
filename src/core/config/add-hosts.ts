// Rewrites the config file's `keys` section with more allowed hosts, and keeps everything else that the section had.
import { Document, isAlias, isMap, isSeq, type Node, Scalar, visit, YAMLMap, YAMLSeq } from 'yaml';
import { OperatorError } from '../system/errors.js';
import { type Config, policyOf } from './config.js';
import { ConfigIssues } from './config-issues.js';
import { checkShape } from './file-shape.js';
import type { Policy } from './policy.js';
import { YamlFile } from './yaml-file.js';

function usesAnchors(node: Node): boolean {
  let hasAnchor = false;
  visit(node, {
    Node: (_key, child) => {
      hasAnchor ||= isAlias(child) || child.anchor !== undefined;
    },
  });
  return hasAnchor;
}

/** Returns the name of an anchor that `section` defines and the rest of the file refers to, if there is one. */
function anchorUsedElsewhere(document: Document, section: Node): string | undefined {
  const inside = new Set<Node>();
  visit(section, {
    Node: (_key, node) => {
      inside.add(node);
    },
  });
  let name: string | undefined;
  visit(document, {
    Alias: (_key, alias) => {
      const target = alias.resolve(document);
      if (!inside.has(alias) && target && inside.has(target)) name ??= alias.source;
    },
  });
  return name;
}

/**
 * Returns the `keys` section as it was written. A section that uses anchors is expanded instead, because adding a host
 * to an anchored list would also add it to every key that shares the list.
 */
function keysSectionOf(yaml: string): YAMLMap {
  const source = new YamlFile(yaml);
  const written = source.document?.get('keys', true);
  if (isMap(written) && !usesAnchors(written)) return written;
  if (source.document && isMap(written)) {
    const anchor = anchorUsedElsewhere(source.document, written);
    if (anchor) {
      throw new OperatorError(
        `Its keys section defines &${anchor}, which another section uses and pasting would remove. Move it to an x- field.`,
      );
    }
  }
  const { keys } = checkShape(source, new ConfigIssues());
  const expanded = new Document(keys ?? {}, { aliasDuplicateObjects: false }).contents;
  return isMap(expanded) ? expanded : new YAMLMap();
}

/**
 * Returns the entry's list of allowed hosts, which is added if it has none. A key's own `hosts` replaces the one that it
 * inherits, so a new one starts with the inherited rules.
 */
export function allowListOf(entry: YAMLMap, { hosts, askHosts }: Policy): YAMLSeq {
  const written = entry.get('hosts', true);
  const writtenList = isMap(written) ? written.get('allow', true) : written;
  if (isMap(written)) written.flow = false;
  if (isSeq(writtenList)) return writtenList;
  const list = new YAMLSeq();
  for (const { text } of hosts) list.add(text);
  if (askHosts.length === 0 && !isMap(written)) {
    entry.set('hosts', list);
    return list;
  }
  const lists = isMap(written) ? written : new YAMLMap();
  lists.set('allow', list);
  if (!isMap(written))
    lists.set(
      'ask',
      askHosts.map(({ text }) => text),
    );
  entry.set('hosts', lists);
  return list;
}

function addRules(section: YAMLMap, key: string, rules: readonly string[], policy: Policy): void {
  const writtenEntry = section.get(key, true);
  const entry = isMap(writtenEntry) ? writtenEntry : new YAMLMap();
  const hosts = allowListOf(entry, policy);
  for (const rule of rules) hosts.add(Object.assign(new Scalar(rule), { comment: ' new' }));
  section.set(key, entry);
  // Block style puts each item on its own line, which the "# new" comments need.
  for (const collection of [section, entry, hosts]) collection.flow = false;
}

function formatSection(section: YAMLMap): string {
  return new Document({ keys: section }).toString({ lineWidth: 0 });
}

/** Returns the new section as YAML. `added` maps a key's name to its new host rules, and `config` is `yaml`, parsed. */
export function keysSectionWith(added: ReadonlyMap<string, readonly string[]>, yaml: string, config: Config): string {
  const section = keysSectionOf(yaml);
  for (const [key, rules] of added) addRules(section, key, rules, policyOf(config, key));
  return formatSection(section);
}

/** Returns a section with only one key's `hosts`: all that it has or inherits now, and `rule`. */
export function hostsEntryWith(rule: string, policy: Policy): string {
  const section = new YAMLMap();
  addRules(section, policy.keyName, [rule], policy);
  return formatSection(section);
}
