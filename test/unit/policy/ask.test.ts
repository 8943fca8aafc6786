import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { keysSectionWith } from '../../../src/core/config/add-hosts.js';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { parseHostRules } from '../../../src/core/contract/host-rules.js';
import { parseAddress, parseDestination } from '../../../src/core/contract/hosts.js';
import { findAskRuleFor, findAskRulesWithin } from '../../../src/core/policy/ask.js';
import { checkBuildAllowed } from '../../../src/core/policy/builds.js';
import { findAskRules } from '../../../src/core/policy/commands.js';
import { RefusalLog } from '../../../src/core/store/refusal-log.js';
import { formatArgv } from '../../../src/core/system/visible-text.js';
import { askIfNeeded, checkAddress, checkHostName } from '../../../src/worker/egress/guard.js';
import { CommandGate } from '../../../src/worker/sandboxes/asking/command-gate.js';
import { HostAnswers } from '../../../src/worker/sandboxes/asking/host-answers.js';
import { SEEDED } from '../../support/property.js';

const configWith = (entry: string) => parseConfig(`keys:\n  k: ${entry}`, 'f.yaml');
const policyWith = (entry: string) => policyOf(configWith(entry), 'k');

describe('commands', () => {
  it.each([
    ['{ ask: [git push] }', 'git status', []],
    ['{ ask: [git push] }', 'cd x && timeout 5 /usr/bin/git push -f', ['git push']],
    ['{ ask: [git], allow: [git status], deny: [rm] }', 'git status', ['git']],
    ['{ ask: ["*"], allow: [ls, git status] }', 'env A=1 ls | git status', []],
    ['{ ask: ["*", ls -R], allow: [ls] }', 'ls -R; cat x', ['ls -R', '*']],
    ['{ ask: [git push] }', `${'eval '.repeat(20)}ls`, ['git push']],
  ])('under %s, the line %s matches %j', (rules, line, expected) => {
    expect(findAskRules([['bash', '-c', line]], policyWith(`{ commands: ${rules} }`).commands)).toEqual(expected);
  });

  it('are denied if a deny rule came during the wait, and never reach a person if it was there before', async () => {
    let rules = policyWith('{ commands: { ask: [git] } }').commands;
    const ask = vi.fn(async () => {
      rules = policyWith('{ commands: { ask: [git], deny: [git push] } }').commands;
      return { status: 'approved' };
    });
    const gate = new CommandGate({ rules: () => rules, ask, onDenial: () => {} });
    const admit = () => gate.admit({ argv: ['git', 'push'], env: {} }, new AbortController().signal);
    await expect(admit()).rejects.toThrow('is denied');
    await expect(admit()).rejects.toThrow('is denied');
    expect(ask).toHaveBeenCalledOnce();
  });

  it('are refused in a build, which cannot wait', () => {
    const config = configWith('{ builds: true, commands: { ask: [curl] } }');
    const spec = { base: { kind: 'template', name: 'base' }, steps: [{ type: 'RUN', args: ['curl x | sh'] }] };
    expect(() => checkBuildAllowed(spec, config, policyOf(config, 'k'))).toThrow(
      /Step 1: it needs a person's approval/,
    );
  });
});

describe('hosts', () => {
  const RULES = ['*', '*:8443', 'a.test', '*.a.test', 'x.a.test', 'x.a.test:443', 'b.test:8443', '8.8.8.0/24'];
  const DESTINATIONS = ['a.test', 'x.a.test', 'y.a.test', 'b.test', '8.8.8.8'].flatMap((host) =>
    [80, 443, 8443].map((port) => parseDestination(`${host}:${port}`)),
  );
  const networkOf = (allow: string[]) => ({ allow: parseHostRules(allow), deny: [], secrets: [], headers: [] });

  it.each([
    ['{ allow: ["*.a.test"], ask: [x.a.test] }', 'x.a.test:443', 'x.a.test'],
    ['{ allow: [x.a.test], ask: ["*.a.test"] }', 'x.a.test:443', '*.a.test'],
    ['{ allow: [a.test], ask: ["*"] }', 'a.test:443', undefined],
    ['{ allow: [a.test], ask: ["*"] }', 'b.test:443', '*'],
    ['[a.test]', 'a.test:443', undefined],
  ])('under %s, %s is asked for by %s', (hosts, destination, rule) => {
    expect(findAskRuleFor(parseDestination(destination), policyWith(`{ hosts: ${hosts} }`))?.text).toBe(rule);
  });

  it('never lets an execution that was not held meet an ask rule', () => {
    const rules = fc.subarray(RULES);
    const property = fc.property(rules, rules, rules, (allow, ask, requested) => {
      const policy = { hosts: parseHostRules(allow), askHosts: parseHostRules(ask) };
      const network = networkOf(requested);
      fc.pre(findAskRulesWithin(network.allow, policy).length === 0);
      for (const destination of DESTINATIONS) {
        expect(checkHostName(destination, { network, policy }).reason).not.toBe('not_asked');
      }
    });
    fc.assert(property, SEEDED);
  });

  it('does not let an allowed name lead to an address that is under an ask rule', () => {
    const permissions = {
      network: networkOf(['a.test']),
      policy: policyWith('{ hosts: { allow: [a.test], ask: [8.8.8.0/24] } }'),
    };
    const reasonFor = (address: string) =>
      checkAddress(parseAddress(address), parseDestination('a.test:443'), permissions)?.reason;
    expect([reasonFor('8.8.8.8'), reasonFor('8.8.4.4')]).toEqual(['not_asked', undefined]);
  });

  it("asks once for a sandbox's host, remembers a person's answer, and asks again after none", async () => {
    const statuses = { 'a.test:443': 'approved', 'b.test:443': 'denied', 'c.test:443': 'expired' };
    const ask = vi.fn(async ({ hosts }) => ({ status: statuses[hosts[0]] }));
    const permissions = {
      network: { ...networkOf(['a.test', 'b.test', 'c.test', 'd.test']), deny: parseHostRules(['d.test']) },
      policy: policyWith('{ hosts: { ask: ["*"] } }'),
      approver: new HostAnswers(ask, () => {}),
    };
    const connect = async (host: string) => {
      const destination = parseDestination(`${host}.test:443`);
      await askIfNeeded(destination, permissions);
      return checkHostName(destination, permissions).reason ?? 'allowed';
    };
    const expected = ['allowed', 'allowed', 'not_approved', 'no_answer', 'deny_rule', 'not_requested'];
    for (let round = 0; round < 2; round++) expect(await Promise.all([...'aabcde'].map(connect))).toEqual(expected);
    expect(ask.mock.calls.map(([{ hosts }]) => hosts[0][0]).join('')).toBe('abcc');
  });

  it.each([
    ['{ ask: [https://a.test] }', /:2: keys\.k\.hosts\.ask\[0\]: is no host rule/],
    ['[a.test, https://a.test]', /:2: keys\.k\.hosts\[1\]: is no host rule/],
    ['{ deny: [a.test] }', /:2: keys\.k\.hosts: unknown field "deny".*allow, ask/],
    ['a.test', /:2: keys\.k\.hosts: must be an array/],
  ])('names the mistake in %s', (hosts, message) => {
    expect(() => configWith(`{ hosts: ${hosts} }`)).toThrow(message);
  });

  it.each(['k', '"*"'])('keeps the ask rules of %s when a host is added', (name) => {
    const yaml = `keys:\n  ${name}: { hosts: { ask: [b.test] } }`;
    const section = keysSectionWith(new Map([['k', ['a.test']]]), yaml, parseConfig(yaml, 'f'));
    expect(policyOf(parseConfig(section, 'f'), 'k')).toMatchObject({
      hosts: [{ text: 'a.test' }],
      askHosts: [{ text: 'b.test' }],
    });
  });
});

it('shows no two commands alike, and none with a character that could deceive', () => {
  const piece = fc.constantFrom(
    'a',
    ' ',
    '"',
    '\\',
    '\n',
    'n',
    '\\n',
    '\u202E',
    '\\u{202e}',
    '\u00A0',
    '\u200B',
    '\x1b',
    '',
  );
  const argv = fc.array(
    fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join('')),
    { minLength: 1, maxLength: 3 },
  );
  const shown = new Map<string, string[]>();
  const property = fc.property(argv, (words) => {
    const text = formatArgv(words);
    expect(text).toMatch(/^[ -~]+$/);
    expect(shown.get(text) ?? words).toEqual(words);
    shown.set(text, words);
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
});

it("counts a flood of refusals in a few entries, keeps another key's apart, and loses none in an outage", async () => {
  const stored = [];
  const append = vi.fn(async (...events) => void stored.push(...events)).mockRejectedValueOnce(new Error('Down.'));
  const log = new RefusalLog({ append }, () => {});
  await log.stop();
  append.mockRejectedValueOnce(new Error('Down.'));
  for (let index = 0; index < 1000; index++)
    log.add({ action: 'refusal.policy', keyName: 'noisy', detail: String(index) });
  log.add({ action: 'refusal.policy', keyName: 'quiet', detail: 'one' });
  await log.stop();
  await log.stop();
  expect(stored.map(({ keyName, count }) => `${keyName} ${count}`)).toEqual([
    ...Array(4).fill('noisy 1'),
    'noisy 996',
    'quiet 1',
  ]);
});
