// An admin's screens, on a real api and Redis. None of these jobs needs a container.
import { expect, it } from 'vitest';
import { DECISION_BY_REASON } from '../../../../src/core/contract/egress-log.js';
import { replyOf, send, startAdminRig } from '../../../store/admin/admin-rig.js';
import { HELLO } from '../../../store/rig.js';
import { Client } from '../../../support/client.js';
import {
  button,
  checkLayout,
  download,
  enterKey,
  expectRows,
  openConsole,
  region,
  rows,
  see,
  textOfBlock,
  useBrowser,
} from './browser.js';
import { HOSTILE, HOSTILE_SHOWN } from './hostile-text.js';
import { addEgress, egressEntry } from './sample-data.js';

useBrowser();

const ASKING = 'keys: { "*": { commands: { ask: [git push] } } }';

function push(target: string, fields: object = {}) {
  return { template: 'bash', command: ['git', 'push', target], ...fields };
}

it('makes, rotates, expires and revokes a key, and finds each step in the audit log', async () => {
  const { admin, api } = await startAdminRig();
  const page = await openConsole(admin, '/keys');
  const statusOf = async (key: string) => (await new Client(api.url, key).fetch('/v1/executions')).status;
  const takeSecret = async () => {
    const secret = await page.getByText(/^e2b_/).innerText();
    await button(page, 'Done').click();
    expect(await page.content()).not.toContain(secret);
    return secret;
  };
  await button(page, 'New key').click();
  await page.getByLabel('Name').fill('not a name');
  await button(page, 'Create').click();
  await see(page.getByRole('alert'), 'must be 1 to 64 letters');
  await page.getByLabel('Name').fill('ci');
  await button(page, 'Create').click();
  const first = await takeSecret();
  expect(await statusOf(first)).toBe(200);

  await button(page, 'Rotate ci').click();
  await button(page, 'Rotate').click();
  const second = await takeSecret();
  expect([await statusOf(first), await statusOf(second)]).toEqual([401, 200]);

  await button(page, 'Set the expiry of ci').click();
  await page.getByLabel('Expires').fill('2020-01-01T09:00');
  await button(page, 'Save').click();
  await see(rows(page), 'Expired');
  expect((await admin.json('/v1/admin/keys')).keys[1]).toMatchObject({
    name: 'ci',
    expiresAt: '2020-01-01T00:00:00.000Z',
  });

  await button(page, 'Revoke ci').click();
  await page.getByLabel("Type the key's name").fill('default');
  await button(page, 'Revoke for good').click();
  await see(page.getByRole('alert'), 'Type ci to revoke');
  await page.getByLabel("Type the key's name").fill('ci');
  await button(page, 'Revoke for good').click();
  await expectRows(page, 2);

  await page.goto(`${api.url}/console/audit?key=ci`);
  await page.getByLabel('Category').selectOption('administration');
  await expectRows(page, 4);
  expect(await page.locator('tbody .badge').allTextContents()).toEqual([
    'key.revoke',
    'key.expire',
    'key.rotate',
    'key.create',
  ]);
});

it("keeps the new secret on the screen when a rotation ends the admin's own session", async () => {
  const { admin } = await startAdminRig();
  const page = await openConsole(admin, '/keys');
  await button(page, 'Rotate boss').click();
  await button(page, 'Rotate').click();
  await see(page, 'Your sign-in has ended');
  const secret = await page.getByText(/^e2b_/).innerText();
  await checkLayout(page, 'secret');
  await button(page, 'Done').click();
  await enterKey(page, secret);
  await button(page, 'Rotate boss').waitFor();
});

it('shows an approval whole and with nothing that deceives, with its request, and passes a reason on', async () => {
  const { client, admin } = await startAdminRig({ config: ASKING });
  const long = `${'x'.repeat(40_000)}END`;
  const request = push(HOSTILE, { env: { A: 'one\ntwo' }, files: [{ path: 'hook.sh', content: HOSTILE }] });
  const { id, approvalId } = await client.submit({ ...request, command: [...request.command, long] });
  const page = await openConsole(admin, '/approvals');
  const command = page.getByRole('article').locator('pre');
  expect(await command.textContent()).toBe(`git push "${HOSTILE_SHOWN}" ${long}`);
  expect(
    await command.evaluate((pre) => [pre.scrollHeight - pre.clientHeight, pre.scrollWidth - pre.clientWidth]),
  ).toEqual([0, 0]);
  await see(page, 'A="one\\ntwo"');
  await button(page, 'Whole request').click();
  expect(await textOfBlock(page, 'hook.sh')).toBe(HOSTILE_SHOWN);
  await checkLayout(page, 'approval-request');
  await page.keyboard.press('Escape');

  await button(page, 'Deny').click();
  await page.getByLabel('Reason').fill('<b id=injected>No\u202e');
  await button(page, 'Deny it').click();
  await see(page, 'Denied by boss: <b id=injected>No\\u{202e}');
  expect((await client.ended(id)).error?.message).toContain('<b id=injected>No');
  const askersPage = await openConsole(client, `/approvals/${approvalId}`);
  await see(askersPage, 'Denied by boss');
  expect(await button(askersPage, 'Approve').count()).toBe(0);
  await page.getByRole('link', { name: 'Audit log' }).click();
  await see(rows(page), '<b id=injected>No');
  expect(await page.locator('#injected').count()).toBe(0);
});

it('shows the carriage returns and the encoded input of a request that waits', async () => {
  const { client, admin } = await startAdminRig({ config: ASKING });
  const cases = [Buffer.from('\ufeffrm -rf .'), Buffer.from([0xff])].map((bytes) => ({
    stdin: bytes.toString('base64'),
  }));
  const files = [{ path: 'hook.sh', content: 'echo safe \\\r\ngit push --force' }];
  await client.submit(push('origin', { files, cases, stdinEncoding: 'base64' }));
  const page = await openConsole(admin, '/approvals');
  await button(page, 'Whole request').click();
  expect(await textOfBlock(page, 'hook.sh')).toBe('echo safe \\\\u{d}\ngit push --force');
  expect(await textOfBlock(page, 'cases[0].stdin')).toBe('\\u{feff}rm -rf .');
  await see(region(page, 'cases[1].stdin'), 'This is not text');
  const order = await region(page, 'hook.sh')
    .locator('pre')
    .evaluate((pre) => getComputedStyle(pre).unicodeBidi);
  expect(order).toBe('bidi-override');
});

it('moves no approval under the pointer when others come and go, and lets no key approve its own', async () => {
  const { client, admin, worker } = await startAdminRig({ config: ASKING });
  const first = await client.submit(push('first', { env: { A: '1', B: '2' } }));
  const second = await client.submit(push('second'));
  const page = await openConsole(admin, '/approvals');
  const approve = button(page.getByRole('article', { name: second.approvalId }), 'Approve');
  await approve.hover();
  const place = await approve.boundingBox();

  await replyOf(send(admin, 'POST', `/v1/admin/approvals/${first.approvalId}/deny`, { reason: 'No. '.repeat(120) }));
  const own = await admin.submit(push('own'));
  await see(page, 'Denied by boss');
  await button(page, 'Show 1 new').waitFor();
  expect(await approve.boundingBox()).toEqual(place);
  await page.mouse.down();
  await page.mouse.up();
  expect((await worker.start()).id).toBe(second.id);
  await see(page, 'Approved by boss');

  await button(page, 'Show 1 new').click();
  await see(page.getByRole('article', { name: own.approvalId }), "A key can't approve its own request");
  expect([await page.getByRole('article').count(), await button(page, 'Approve').isDisabled()]).toEqual([1, true]);
});

it('shows usage by key, and downloads it as CSV', async () => {
  const { client, admin, worker } = await startAdminRig();
  for (const caller of [client, client, admin]) {
    await caller.submit(HELLO);
    await worker.run('');
  }
  const page = await openConsole(admin, '/usage');
  await see(region(page, 'Executions'), /^3$/);
  await region(page, 'By key').getByRole('link', { name: 'default' }).click();
  await see(region(page, 'Executions'), /^2$/);
  const csv = (await download(page, 'Download CSV')).content.toString();
  expect(csv).toMatch(/^day,keyName,.*\r\n(\d{4}-\d\d-\d\d,default,.*\r\n)+$/);
});

it('has a remedy of its own for each reason in the egress log', async () => {
  const { client, redis } = await startAdminRig();
  const reasons = Object.keys(DECISION_BY_REASON).filter((reason) => reason !== 'rule_matched');
  await addEgress(
    redis,
    { id: 'default', name: 'default' },
    reasons.map((reason) => egressEntry('example.com', reason)),
  );
  const page = await openConsole(client, '/network');
  await expectRows(page, reasons.length);
  const remedies = new Set<string>();
  for (const opener of await button(page, 'Remedy').all()) {
    await opener.click();
    remedies.add(await page.getByRole('dialog').locator('p').first().innerText());
    await button(page, 'Close').click();
  }
  expect(remedies.size).toBe(reasons.length);
});

it('keeps what it has while the api is away, says so, and recovers', async () => {
  const { client, api, deployment } = await startAdminRig();
  const { id } = await client.submit(HELLO);
  const page = await openConsole(client, '/executions');
  await expectRows(page, 1);
  await api.stop();
  await see(page.getByRole('alert'), 'This screen is out of date');
  await see(rows(page), id);
  await deployment.start('api', { FUMEHOOD_PORT: new URL(api.url).port });
  await client.submit(HELLO);
  await expectRows(page, 2);
  expect(await page.getByRole('alert').count()).toBe(0);
});
