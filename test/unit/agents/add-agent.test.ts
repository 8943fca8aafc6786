import { expect, it } from 'vitest';
import { type AgentGrant, configWithAgent } from '../../../src/core/config/add-agent.js';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { MODEL_PROVIDERS, READY_AGENTS } from '../../../src/core/config/ready-agents.js';
import { grantNetwork, ruleTexts } from '../../../src/core/policy/network.js';
import { read } from '../../support/doc-pages.js';

function grantOf(agent = READY_AGENTS[0], providerName = agent.providers[0]): AgentGrant {
  const provider = MODEL_PROVIDERS[providerName];
  return { agent, provider, hosts: [provider.host], keyName: 'default', secretSource: { env: provider.secret } };
}

function granted(yaml: string, template = 'pi') {
  const config = parseConfig(yaml, 'f');
  const { allow, secrets } = grantNetwork(
    undefined,
    config.templates.get(template),
    policyOf(config, 'default'),
    config,
  );
  return [...ruleTexts(allow), ...secrets];
}

it.each(READY_AGENTS)('gives $name its host and its secret, and a second time changes nothing', (agent) => {
  const grant = grantOf(agent);
  const yaml = configWithAgent('', 'f', grant);
  expect(granted(yaml, agent.name)).toEqual([grant.provider.host, grant.provider.secret]);
  expect(policyOf(parseConfig(yaml, 'f'), 'other')).toMatchObject({ hosts: [], secrets: [] });
  expect(configWithAgent(yaml, 'f', grant)).toBe(yaml);
});

it.each([
  ['only comments', read('config/fumehood.yaml')],
  ['a BOM and CRLF', '\uFEFF# mine\r\npool:\r\n  max: 1 # why\r\n'],
  ['empty sections', '# mine\ntemplates:\n  # an example\nsecrets: # none yet\nkeys: # who\n  default: # Ada\n'],
  ['flow style', '# mine\n{keys: {default: {hosts: [pypi.org]}}}\n'],
  ['a template on top of its own', 'templates: {pi: {from: base}, mine: {from: pi}} # mine\n'],
  ['a document marker', '---\n# mine\npool: {max: 1}\n'],
  ['an anchor that is left alone', 'x-hosts: &h [pypi.org] # mine\nkeys: {default: {hosts: *h}, b: {hosts: *h}}\n'],
])('keeps a file with %s', (_name, yaml) => {
  const newYaml = configWithAgent(yaml, 'f', grantOf());
  expect(granted(newYaml)).toEqual(['api.anthropic.com', 'ANTHROPIC_API_KEY']);
  for (const [comment] of yaml.matchAll(/#[^\r\n]*/g)) expect(newYaml).toContain(comment);
  expect(/[^\r]\n/.test(newYaml)).toBe(!yaml.includes('\r\n'));
  const [before, after] = [yaml, newYaml].map((text) => parseConfig(text, 'f'));
  expect([after.pool, policyOf(after, 'b')]).toEqual([before.pool, policyOf(before, 'b')]);
});

it('keeps what the key inherits, and gives other keys nothing', () => {
  const yaml = `
secrets: { OLD: { env: OLD, hosts: [pypi.org] } }
keys: { "*": { templates: [python], secrets: [OLD], hosts: { allow: [pypi.org], ask: ["*"] } } }`;
  const config = parseConfig(configWithAgent(yaml, 'f', grantOf()), 'f');
  const { templates, secrets, hosts, askHosts } = policyOf(config, 'default');
  expect([templates, secrets, ruleTexts(hosts), ruleTexts(askHosts)]).toEqual([
    ['python', 'pi'],
    ['OLD', 'ANTHROPIC_API_KEY'],
    ['pypi.org', 'api.anthropic.com'],
    ['*'],
  ]);
  expect(policyOf(config, 'other')).toEqual(policyOf(parseConfig(yaml, 'f'), 'other'));
});

it("adds a second provider to the operator's own template", () => {
  const first = configWithAgent('templates: { pi: { from: base, apt: [golang] } }', 'f', grantOf());
  const second = configWithAgent(first, 'f', grantOf(READY_AGENTS[0], 'openai'));
  expect(granted(second)).toEqual(['api.anthropic.com', 'api.openai.com', 'ANTHROPIC_API_KEY', 'OPENAI_API_KEY']);
  expect(parseConfig(second, 'f').templates.get('pi').packages.apt).toContain('golang');
});

it.each([
  'keys: { default: &shared { hosts: [pypi.org] }, other: *shared }',
  'keys: { other: &shared { hosts: [pypi.org] }, default: *shared }',
  'keys: { default: { hosts: &shared [pypi.org] }, other: { hosts: *shared } }',
  'keys: { default: { hosts: &shared [pypi.org], webhookHosts: *shared } }',
  'x-keys: &shared { default: { runtime: runsc } }\nkeys: { <<: *shared }',
  'x-all: &shared { keys: { "*": { runtime: runsc } } }\n<<: *shared',
])('refuses to grant more through an anchor: %s', (yaml) => {
  expect(() => configWithAgent(yaml, 'f', grantOf())).toThrow('anchor');
});
