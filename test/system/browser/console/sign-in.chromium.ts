// The sign-in in a real browser, and what other pages in that browser can do with it.
import { expect, it } from 'vitest';
import { SESSION_HEADER } from '../../../../src/core/contract/console.js';
import { send, startAdminRig } from '../../../store/admin/admin-rig.js';
import { HELLO } from '../../../store/rig.js';
import {
  button,
  CONSOLE_HOST,
  enterKey,
  expectRows,
  openConsole,
  openSignIn,
  SIBLING_HOST,
  see,
  startOtherSite,
  useBrowser,
} from './browser.js';

useBrowser();

it('sends the key once, keeps it nowhere, returns to the link that was opened, and signs out in every tab', async () => {
  const { client, api } = await startAdminRig();
  await client.submit(HELLO);
  const { page } = await openSignIn(api.url, '/executions?status=queued');
  const sent: string[] = [];
  page.on('request', (request) => sent.push(JSON.stringify([request.url(), request.headers(), request.postData()])));
  await enterKey(page, 'e2b_wrong');
  await see(page.getByRole('alert'), 'The API key is unknown or revoked');
  expect(await page.getByLabel('API key').inputValue()).toBe('');
  await enterKey(page, client.key);
  await expectRows(page, 1);
  const readable =
    'JSON.stringify([{...localStorage}, {...sessionStorage}, location.href, history.state, document.documentElement.outerHTML])';
  expect(await page.evaluate(readable)).not.toContain(client.key);
  expect(await page.evaluate('document.cookie')).toBe('');
  await page.reload();
  await expectRows(page, 1);
  expect(sent.filter((request) => request.includes(client.key))).toHaveLength(1);
  expect(JSON.stringify(await page.context().cookies())).not.toContain(client.key);

  const secondTab = await page.context().newPage();
  await secondTab.goto(`${api.url}/console/usage`);
  await button(secondTab, 'Sign out').click();
  await page.getByLabel('API key').waitFor();
  expect(await page.context().cookies()).toEqual([]);
});

it('shows an ordinary key only its own, and returns to the sign-in when that is revoked', async () => {
  const { client, admin, newKey, api } = await startAdminRig();
  const agent = await newKey('agent');
  const others = await client.submit(HELLO);
  const own = await agent.submit(HELLO);
  const page = await openConsole(agent, '/executions?key=default');
  await see(page, own.id);
  await expectRows(page, 1);
  expect(await page.getByRole('link', { name: 'Keys' }).count()).toBe(0);
  await page.goto(`${api.url}/console/executions/${others.id}?key=default`);
  await see(page, 'Not found');
  await page.goto(`${api.url}/console/audit`);
  await see(page, 'This screen needs an admin key');
  await send(admin, 'DELETE', '/v1/admin/keys/agent');
  await see(page, 'Your sign-in has ended');
});

it.each([
  ['another port of the same host', '127.0.0.1', '127.0.0.1'],
  ['another port, on plain HTTP', CONSOLE_HOST, CONSOLE_HOST],
  ['a sibling subdomain', CONSOLE_HOST, SIBLING_HOST],
])('lets a page on %s neither act, read nor frame', async (_name, consoleHost, siteHost) => {
  const { admin } = await startAdminRig();
  const url = admin.url.replace('127.0.0.1', consoleHost);
  const site = await startOtherSite();
  const page = await openConsole({ url, key: admin.key });
  const other = await page.context().newPage();
  await other.goto(site.url.replace('127.0.0.1', siteHost));

  const outcomes = await other.evaluate(
    async ({ url, header }) => {
      const attempt = (init: object) =>
        fetch(`${url}/v1/admin/keys`, { credentials: 'include', ...init }).then(
          ({ type }) => type,
          () => 'blocked',
        );
      const create = { method: 'POST', body: '{"name": "planted", "admin": true}' };
      return [
        await attempt({}),
        await attempt({ ...create, mode: 'no-cors' }),
        await attempt({ ...create, headers: { [header]: localStorage.getItem('fumehood-session') ?? 'guess' } }),
      ];
    },
    { url, header: SESSION_HEADER },
  );
  expect(outcomes).toEqual(['blocked', 'opaque', 'blocked']);
  const refused = other.waitForEvent('console', (message) => message.text().includes('frame-ancestors'));
  await other.setContent(`<iframe src="${url}/console"></iframe>
    <form method="post" enctype="text/plain" action="${url}/v1/admin/keys"><input name='{"name": "planted' value='"}'><button>Go</button></form>`);
  await refused;
  await button(other, 'Go').click();
  await see(other, 'An API key is required');

  // A browser hands the cookie to every port of its host, and the server there can send any header that it likes.
  const { cookie = '' } = site.seen.requests[0].headers;
  expect(cookie.includes('fumehood-session')).toBe(siteHost === consoleHost);
  const headers = { cookie, origin: admin.url, [SESSION_HEADER]: cookie.split('=')[1] ?? 'guess' };
  expect((await fetch(`${admin.url}/v1/admin/keys`, { headers })).status).toBe(401);
  await page.getByRole('link', { name: 'Keys' }).click();
  await expectRows(page, 2);
});
