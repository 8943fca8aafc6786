import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Client } from '../../support/client.js';
import { deployApi } from '../../support/deployment.js';
import { read } from '../../support/doc-pages.js';
import { ASYNC, HELLO } from '../rig.js';
import { refusalOf, replyOf, send, startAdminRig } from './admin-rig.js';

const statusOf = async (client: Client) => (await client.fetch('/v1/executions')).status;

it('refuses every route of /v1/admin to an ordinary key, and to the default key', async () => {
  const { client, newKey, api, audit } = await startAdminRig();
  const ordinary = await newKey('ordinary');
  const routes = Object.entries(parse(read('openapi.yaml')).paths)
    .filter(([path]) => path.startsWith('/v1/admin'))
    .flatMap(([path, methods]) => Object.keys(methods).map((method) => [method, path.replace(/\{\w+\}/, 'boss')]));
  expect(routes.length).toBeGreaterThan(15);
  for (const [method, path] of routes) {
    for (const caller of [client, ordinary]) {
      const refusal = await refusalOf(send(caller, method.toUpperCase(), path), 403);
      expect(refusal).toMatchObject({ code: 'forbidden', detail: expect.stringContaining('--admin') });
    }
    await refusalOf(send(new Client(api.url, 'wrong'), method.toUpperCase(), path), 401);
  }
  const countOf = async (query) => (await audit(query)).reduce((sum, { count }) => sum + count, 0);
  await expect.poll(() => countOf('category=refusal&keyName=ordinary')).toBe(routes.length);
  await expect.poll(() => countOf('category=refusal')).toBe(3 * routes.length);
});

describe('an admin', () => {
  it('makes a key, which shows its secret only once', async () => {
    const { admin, api, audit } = await startAdminRig();
    const made = await replyOf(send(admin, 'POST', '/v1/admin/keys', { name: 'ci', expiresAt: '2099-01-01' }), 201);
    expect(made).toMatchObject({ name: 'ci', admin: false, expiresAt: '2099-01-01T00:00:00.000Z' });
    expect(await statusOf(new Client(api.url, made.key))).toBe(200);
    const { key, ...described } = made;
    const first = await admin.json('/v1/admin/keys?limit=2');
    expect(first.keys).toEqual([expect.objectContaining({ name: 'boss', admin: true }), described]);
    expect(await admin.json(`/v1/admin/keys?cursor=${first.nextCursor}`)).toMatchObject({
      keys: [{ name: 'default', admin: false }],
      nextCursor: null,
    });
    const entries = await audit();
    expect(entries).toMatchObject([
      { action: 'key.create', actor: 'boss', keyName: 'ci', address: '127.0.0.1' },
      { action: 'key.create', actor: null, keyName: 'boss', detail: 'An admin key. It never expires.' },
    ]);
    expect(JSON.stringify(entries)).not.toContain(key);
  });

  it.each([
    [{ name: 'boss' }, 409, 'already a key'],
    [{ name: 'default' }, 400, 'FUMEHOOD_API_KEY'],
    [{ name: '=cmd()' }, 400, 'name: must be 1 to 64'],
    [{ name: 'a', expiresAt: '2020-01-01' }, 400, 'in the past'],
    [{ name: 'a', expiresAt: '01/02/2099' }, 400, 'expiresAt: must be a date'],
    [{ name: 'a', isAdmin: true }, 400, 'unknown field'],
  ])('is told why it cannot make %j', async (body, status, message) => {
    const { admin } = await startAdminRig();
    expect((await refusalOf(send(admin, 'POST', '/v1/admin/keys', body), status)).detail).toContain(message);
  });

  it('rotates a key, which keeps its executions, and whose old secret works only for the grace period', async () => {
    const { admin, api, newKey } = await startAdminRig();
    const first = await newKey('ci');
    const { id } = await first.submit(HELLO);
    const rotate = async (body?: object) =>
      new Client(api.url, (await replyOf(send(admin, 'POST', '/v1/admin/keys/ci/rotate', body))).key);
    const second = await rotate({ graceMs: 600_000 });
    expect([(await first.get(id)).id, (await second.get(id)).id]).toEqual([id, id]);
    const third = await rotate({ graceMs: 1 });
    await expect.poll(() => Promise.all([first, second, third].map(statusOf))).toEqual([401, 401, 200]);
    const fourth = await rotate();
    expect(await Promise.all([third, fourth].map(statusOf))).toEqual([401, 200]);
  });

  it('expires a key, on every route and with both its secrets, and brings it back with what it had', async () => {
    const { admin, newKey, audit } = await startAdminRig();
    const client = await newKey('ci');
    const { id } = await client.submit(HELLO);
    await replyOf(send(admin, 'POST', '/v1/admin/keys/ci/rotate', { graceMs: 600_000 }));
    await replyOf(send(admin, 'PATCH', '/v1/admin/keys/ci', { expiresAt: '2020-01-01T00:00:00+02:00' }));
    // The api remembers this key, so here it is the script of the create that must refuse it.
    expect((await refusalOf(client.post(HELLO, ASYNC), 401)).detail).toContain('has expired');
    expect((await client.fetch('/v2/sandboxes')).status).toBe(401);
    await expect.poll(() => audit('category=refusal&keyName=ci')).not.toEqual([]);
    await replyOf(send(admin, 'PATCH', '/v1/admin/keys/ci', { expiresAt: null }));
    expect((await client.json('/v1/executions')).executions).toMatchObject([{ id }]);
  });

  it('revokes a key with both its secrets', async () => {
    const { admin, api, newKey, audit } = await startAdminRig();
    const old = await newKey('ci');
    const { key } = await replyOf(send(admin, 'POST', '/v1/admin/keys/ci/rotate', { graceMs: 600_000 }));
    await replyOf(send(admin, 'DELETE', '/v1/admin/keys/ci'), 204);
    expect(await Promise.all([old, new Client(api.url, key)].map(statusOf))).toEqual([401, 401]);
    await refusalOf(send(admin, 'DELETE', '/v1/admin/keys/ci'), 404);
    const actions = (await audit('category=administration&keyName=ci')).map(({ action }) => action);
    expect(actions).toEqual(['key.revoke', 'key.rotate', 'key.create']);
  });
});

it('does all that on the command line too', async () => {
  const { deployment, api } = await startAdminRig();
  const cli = (...args: string[]) => deployment.cli(['keys', ...args]);
  const ops = new Client(api.url, (await cli('create', 'ops', '--admin', '--expires', '30d')).stdout.trim());
  const listed = JSON.parse((await cli('list', '--json')).stdout).find(({ name }) => name === 'ops');
  expect(Math.round((Date.parse(listed.expiresAt) - Date.now()) / 86_400_000)).toBe(30);
  expect((await ops.fetch('/v1/admin/keys')).status).toBe(200);
  const rotated = new Client(api.url, (await cli('rotate', 'ops', '--grace', '1h')).stdout.trim());
  expect(await Promise.all([ops, rotated].map(statusOf))).toEqual([200, 200]);
  await cli('expire', 'ops', 'now');
  expect(await Promise.all([ops, rotated].map(statusOf))).toEqual([401, 401]);
  await cli('expire', 'ops', 'Never');
  expect(await statusOf(rotated)).toBe(200);
  expect(await cli('expire', 'ops', '30')).toMatchObject({ code: 1, stderr: expect.stringContaining('such as 30d') });
  expect(await cli('rotate', 'nobody')).toMatchObject({ code: 1, stderr: expect.stringContaining('no key named') });
});

it('keeps a rotation and a revocation through the restore of an earlier backup', async () => {
  const { deployment, api, newKey } = await startAdminRig();
  const keys = { rotated: await newKey('rotated'), gone: await newKey('gone') };
  const { id } = await keys.rotated.submit(HELLO);
  const backup = `${deployment.dir}/backup.tar`;
  await deployment.cli(['backup', backup]);
  const newSecret = (await deployment.cli(['keys', 'rotate', 'rotated'])).stdout.trim();
  await deployment.cli(['keys', 'rotate', 'gone']);
  await deployment.cli(['keys', 'revoke', 'gone']);
  await api.stop();
  await expect.poll(async () => (await deployment.cli(['restore', '--replace', backup])).stderr).toContain('gone');
  const { url } = await deployment.start('api');
  expect((await new Client(url, newSecret).get(id)).id).toBe(id);
  expect(await Promise.all(Object.values(keys).map(({ key }) => statusOf(new Client(url, key))))).toEqual([401, 401]);
});

it('takes the secret of a backup that is later than Redis', async () => {
  const { deployment, api, newKey } = await startAdminRig();
  const leaked = await newKey('ci');
  const [earlier, later] = ['earlier', 'later'].map((name) => `${deployment.dir}/${name}.tar`);
  await deployment.cli(['backup', earlier]);
  const newSecret = (await deployment.cli(['keys', 'rotate', 'ci'])).stdout.trim();
  await deployment.cli(['backup', later]);
  await api.stop();
  const standby = deployApi();
  for (const backup of [earlier, later]) expect((await standby.cli(['restore', '--replace', backup])).code).toBe(0);
  const { url } = await standby.start('api');
  expect(await Promise.all([leaked.key, newSecret].map((key) => statusOf(new Client(url, key))))).toEqual([401, 200]);
});

it("bounds each category of the audit log by itself, so refusals do not push out an admin's changes", async () => {
  const { audit, redis, deployment } = await startAdminRig({ config: 'audit: { entries: 100, retentionMs: 1d }' });
  const now = Date.now() * 1000;
  const event = JSON.stringify({ action: 'refusal.key' });
  for (let index = 0; index < 300; index++)
    await redis.zadd('fumehood:audit:refusal', now + index, `${now + index}\t${event}`);
  await redis.zadd('fumehood:audit:administration', 1000, `1000\t${JSON.stringify({ action: 'key.revoke' })}`);
  await expect.poll(async () => (await audit('limit=200')).length).toBe(101);
  expect(await audit('category=administration')).toMatchObject([{ keyName: 'boss' }]);
  expect(await audit('until=2020-01-01')).toEqual([]);
  expect((await deployment.cli(['config', 'check'])).code).toBe(0);
});
