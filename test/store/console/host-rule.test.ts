// The lines of config that the console offers for a denied host.
import { expect, it } from 'vitest';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { HOST_RULE_PATH } from '../../../src/core/contract/console.js';
import type { Client } from '../../support/client.js';
import { replyOf, startAdminRig } from '../admin/admin-rig.js';

const FULL_LIST = Array.from({ length: 256 }, (_, index) => `h${index}.example.com`);
const CONFIG = `
keys:
  "*": { hosts: { allow: [pypi.org], ask: ["*.corp.example"] } }
  "123": { hosts: ["*.example.org"] }
  rival: { hosts: [secret-project.example] } # This comment is the operator's.
  full: { hosts: [${FULL_LIST}] }
`;

function ask(client: Client, host: string, port = 443, headers = {}) {
  return client.fetch(`${HOST_RULE_PATH}?${new URLSearchParams({ host, port: String(port) })}`, { headers });
}

function rulesIn(yaml: string, keyName: string) {
  const { hosts, askHosts } = policyOf(parseConfig(yaml, 'pasted.yaml'), keyName);
  return [hosts, askHosts].map((rules) => rules.map(({ text }) => text));
}

it("keeps a key's own and inherited rules, and shows nothing of another key", async () => {
  const { client, admin, newKey } = await startAdminRig({ config: CONFIG });
  const advice = await replyOf(ask(client, 'Example.COM.', 8443));
  expect(advice).toMatchObject({ rule: 'example.com:8443', suggestion: 'new', askRule: null });
  expect(rulesIn(advice.yaml, 'default')).toEqual([['pypi.org', 'example.com:8443'], ['*.corp.example']]);
  expect(advice.yaml).not.toMatch(/rival|secret-project|operator/);

  await newKey('123');
  const onBehalf = { 'x-on-behalf-of': '123' };
  const { yaml } = await replyOf(ask(admin, '[2606:4700::1111]', 443, onBehalf));
  expect(rulesIn(yaml, '123')).toEqual([['*.example.org', '[2606:4700::1111]'], []]);
  expect((await ask(client, 'example.com', 443, onBehalf)).status).toBe(403);
});

it('says why it offers no lines, and takes no pattern for a host', async () => {
  const { client, newKey } = await startAdminRig({ config: CONFIG });
  expect(await replyOf(ask(client, 'pypi.org', 80))).toMatchObject({ suggestion: 'allowed', yaml: null });
  expect(await replyOf(ask(client, '10.0.0.1'))).toMatchObject({ suggestion: 'private', yaml: null });
  expect(await replyOf(ask(await newKey('full'), 'example.com'))).toMatchObject({ suggestion: 'no_room', yaml: null });
  expect(await replyOf(ask(client, 'git.corp.example'))).toMatchObject({ askRule: '*.corp.example' });
  for (const host of ['*', '*.com', '0.0.0.0/0', 'a\n- b', ''])
    expect((await ask(client, host)).status, host).toBe(400);
});
