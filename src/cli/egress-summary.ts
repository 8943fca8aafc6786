// `fumehood egress log --summary`: counts the denied connections by host, and prints the YAML that would allow them.
import { keysSectionWith } from '../core/config/add-hosts.js';
import { type Config, parseConfig, policyOf } from '../core/config/config.js';
import { judgeSuggestion, ruleForHost } from '../core/config/host-suggestions.js';
import { readConfigText } from '../core/config/live-config.js';
import type { EgressEntry } from '../core/contract/egress-log.js';
import { parseHostRule } from '../core/contract/host-rules.js';
import { OperatorError } from '../core/system/errors.js';
import { printTable, printToStderr, printToStdout } from '../core/system/terminal.js';

const NO_HOST = '-';

/** An entry of the egress log, with the name of the API key whose program caused it. */
export type EgressRow = EgressEntry & { key: string };

interface DenialCount {
  key: string;
  /** The host is written as a rule would name it, so it has a port unless that is 80 or 443. */
  host: string;
  reason: string;
  count: number;
  lastAt: string;
}

function toRuleText({ host, port }: EgressRow): string {
  return host === null ? NO_HOST : ruleForHost(host, port);
}

/** Groups `denials`, which must be oldest first, by key, host and reason. The largest count comes first. */
export function countDenials(denials: readonly EgressRow[]): DenialCount[] {
  const counts = new Map<string, DenialCount>();
  for (const row of denials) {
    const { key, reason } = row;
    const host = toRuleText(row);
    const group = [key, host, reason].join(' ');
    const count = (counts.get(group)?.count ?? 0) + row.count;
    counts.set(group, { key, host, reason, count, lastAt: row.at });
  }
  return [...counts.values()].sort((a, b) => b.count - a.count);
}

/** Returns, for each key's name, the denied hosts that its policy still does not allow. */
function findRulesToAdd(denials: readonly DenialCount[], config: Config): Map<string, string[]> {
  const rulesByKey = new Map<string, string[]>();
  for (const { key, host } of denials) {
    const rule = parseHostRule(host);
    if (!rule) continue;
    const earlier = rulesByKey.get(key) ?? [];
    const suggestion = judgeSuggestion(rule, policyOf(config, key), earlier);
    if (suggestion === 'new') rulesByKey.set(key, [...earlier, rule.text]);
    if (suggestion === 'no_room') printToStderr(`The list of hosts of the key "${key}" has no room for ${rule.text}.`);
  }
  return rulesByKey;
}

function printKeysSection(denials: readonly DenialCount[], configFile: string | undefined): void {
  if (!configFile) throw new OperatorError('FUMEHOOD_CONFIG is not set.');
  const yaml = readConfigText(configFile);
  const config = parseConfig(yaml, configFile);
  const rulesByKey = findRulesToAdd(denials, config);
  if (rulesByKey.size === 0) return;
  const section = keysSectionWith(rulesByKey, yaml, config);
  printToStdout('\n# This is the whole keys section of the config file, to paste in its place.');
  printToStdout('# Programs chose the hosts that are marked as new. Delete those that you do not trust.');
  printToStdout(section.trimEnd());
}

export function printSummary(counts: readonly DenialCount[], configFile: string | undefined): void {
  const rows = counts.map(({ key, host, reason, count, lastAt }) => [key, host, reason, String(count), lastAt]);
  printTable([['KEY', 'HOST', 'REASON', 'COUNT', 'LAST'], ...rows]);
  const lackingRule = counts.filter(({ reason, host }) => reason === 'no_rule' && host !== NO_HOST);
  if (lackingRule.length === 0) return;
  try {
    printKeysSection(lackingRule, configFile);
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    printToStderr(`The YAML that would allow these hosts is made from the config file. ${error.message}`);
  }
}
