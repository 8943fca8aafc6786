// The console's sign-in, as an api sees it. test/system/browser/console/sign-in.chromium.ts has a real browser.
import { describe, expect, it } from 'vitest';
import { dumpRedis, parseDumpLine } from '../../../src/cli/backup/redis-dump.js';
import { SESSION_HEADER, SESSION_PATH } from '../../../src/core/contract/console.js';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import { MAX_SESSIONS_PER_KEY, SESSION_LIFETIME_MS } from '../../../src/core/store/sessions.js';
import { sha256 } from '../../../src/core/system/sha256.js';
import { Client } from '../../support/client.js';
import { MockWorker } from '../../support/mock-workers.js';
import { replyOf, send, startAdminRig } from '../admin/admin-rig.js';
import { ASYNC, HELLO } from '../rig.js';

async function signIn({ url, key }: Client, headers: Record<string, string> = {}) {
  const reply = await fetch(url + SESSION_PATH, { method: 'POST', headers: { 'x-api-key': key, ...headers } });
  const body = await replyOf(reply, 201);
  const setCookie = reply.headers.get('set-cookie') ?? '';
  const [cookie] = setCookie.split(';');
  const credentials = { cookie, [SESSION_HEADER]: body.pageToken };
  const call = (path: string, init: RequestInit = {}) =>
    fetch(url + path, { ...init, headers: { ...credentials, ...init.headers } });
  const status = async (path = '/v1/executions', init?: RequestInit) => (await call(path, init)).status;
  return { body, setCookie, cookie, call, status };
}

const POST_HELLO = { method: 'POST', body: JSON.stringify(HELLO), headers: ASYNC };

describe('a session', () => {
  it('stands for its key, with no more rights, at any api', async () => {
    const { client, admin, deployment, redis } = await startAdminRig();
    const ordinary = await signIn(client);
    const boss = await signIn(admin);
    expect([ordinary.body, boss.body]).toMatchObject([
      { keyName: 'default', isAdmin: false },
      { keyName: 'boss', isAdmin: true },
    ]);
    const { id } = await replyOf(ordinary.call('/v1/executions', POST_HELLO), 202);
    expect((await client.get(id)).id).toBe(id);
    expect(await ordinary.status('/v1/admin/keys')).toBe(403);
    expect(await ordinary.status('/v1/executions', { headers: { 'x-on-behalf-of': 'boss' } })).toBe(403);
    const read = await boss.call(`/v1/executions/${id}`, { headers: { 'x-on-behalf-of': 'default' } });
    expect([read.status, read.headers.get('cache-control')]).toEqual([200, 'no-store']);
    // A proxy in front may have a login of its own.
    expect(await boss.status('/v1/admin/keys', { headers: { authorization: 'Bearer of-the-proxy' } })).toBe(200);

    await MockWorker.start(redis);
    await expect.poll(() => ordinary.status('/v2/sandboxes', { method: 'POST' })).toBe(201);
    const second = await deployment.start('api');
    const headers = { cookie: boss.cookie, [SESSION_HEADER]: boss.body.pageToken };
    expect(await replyOf(fetch(second.url + SESSION_PATH, { headers }))).toEqual({ keyName: 'boss', isAdmin: true });
  });

  it('needs both of its halves, from its own origin', async () => {
    const { client, admin, api } = await startAdminRig();
    const session = await signIn(admin);
    const other = await signIn(client);
    const statusWith = (headers: Record<string, string>) => session.status('/v1/admin/keys', { headers });
    expect((await fetch(`${api.url}/v1/admin/keys`, { headers: { cookie: session.cookie } })).status).toBe(401);
    expect(await statusWith({ [SESSION_HEADER]: 'guess' })).toBe(401);
    expect(await statusWith({ cookie: '' })).toBe(401);
    expect(await statusWith({ cookie: other.cookie })).toBe(401);
    // A sibling site can plant a cookie of the same name, which the browser then sends first.
    expect(await statusWith({ cookie: `${other.cookie}; a=b; ${session.cookie}` })).toBe(200);

    expect(await statusWith({ origin: api.url })).toBe(200);
    for (const origin of ['http://127.0.0.1:1', 'null']) expect(await statusWith({ origin })).toBe(403);
    for (const site of ['same-site', 'cross-site']) expect(await statusWith({ 'sec-fetch-site': site })).toBe(403);
    const foreign = { method: 'POST', headers: { origin: 'http://127.0.0.1:1' } };
    expect((await admin.fetch(SESSION_PATH, foreign)).status).toBe(403);
    expect(await session.status(SESSION_PATH, { ...foreign, method: 'DELETE' })).toBe(403);
    expect(await session.status()).toBe(200);
  });

  it('opens neither /mcp nor /compat, and makes no further session', async () => {
    const { admin } = await startAdminRig();
    const session = await signIn(admin);
    const paths = ['/mcp', '/compat/judge0/submissions', '/compat/sandboxfusion/run_code', SESSION_PATH];
    for (const path of paths) expect(await session.status(path, { method: 'POST', body: '{}' }), path).toBe(401);
  });

  it('has a cookie that scripts and other sites cannot use, which is Secure behind HTTPS', async () => {
    const { client, api } = await startAdminRig();
    const plain = await signIn(client, { origin: api.url });
    const attributes = 'Max-Age=43200; Path=/; HttpOnly; SameSite=Strict';
    expect(plain.setCookie).toMatch(
      new RegExp(`^fumehood-session-${new URL(api.url).port}=[\\w-]{43}; ${attributes}$`),
    );
    const secure = await signIn(client, { origin: 'https://fumehood.example', 'sec-fetch-site': 'same-origin' });
    expect(secure.setCookie).toMatch(new RegExp(`^__Host-fumehood-session=[\\w-]{43}; ${attributes}; Secure$`));
    expect(await secure.status()).toBe(200);
  });
});

describe('the end of a session', () => {
  it.each([
    ['rotation', 'POST', '/rotate', {}],
    ['expiry', 'PATCH', '', { expiresAt: '2020-01-01' }],
    ['revocation', 'DELETE', '', undefined],
  ])("comes with its key's %s, also where the key's check is deferred", async (_name, method, suffix, body) => {
    const { admin, newKey } = await startAdminRig();
    const key = await newKey('agent');
    const session = await signIn(key);
    expect(await session.status('/v1/executions', POST_HELLO)).toBe(202);
    expect((await send(admin, method, `/v1/admin/keys/agent${suffix}`, body)).ok).toBe(true);
    expect(await session.status('/v1/executions', POST_HELLO)).toBe(401);
    expect(await session.status()).toBe(401);
    expect((await key.fetch(SESSION_PATH, { method: 'POST' })).status).toBe(401);
  });

  it('waits for the grace period of a rotation, as the old secret does', async () => {
    const { admin, api, newKey } = await startAdminRig();
    const old = await signIn(await newKey('agent'));
    const { key } = await replyOf(send(admin, 'POST', '/v1/admin/keys/agent/rotate', { graceMs: 3_600_000 }));
    const next = await signIn(new Client(api.url, key));
    expect([await old.status(), await next.status()]).toEqual([200, 200]);
  });

  it('comes with signing out, with its lifetime, or when its key has too many newer ones', async () => {
    const { client, admin, redis } = await startAdminRig();
    const bystander = await signIn(admin);
    const leaver = await signIn(client);
    const ttl = await redis.pttl(redisKeys.session(sha256(leaver.body.pageToken)));
    expect(ttl).toBeGreaterThan(0);
    expect(ttl).toBeLessThanOrEqual(SESSION_LIFETIME_MS);
    const signedOut = await leaver.call(SESSION_PATH, { method: 'DELETE' });
    expect(signedOut.headers.get('set-cookie')).toContain('=; Max-Age=0;');
    expect(await leaver.status()).toBe(401);

    const sessions = [];
    for (let count = 0; count <= MAX_SESSIONS_PER_KEY; count++) sessions.push(await signIn(client));
    expect([await sessions[0].status(), await sessions[1].status(), await bystander.status()]).toEqual([401, 200, 200]);
    expect(await redis.zcard(redisKeys.ownerSessions('default'))).toBe(MAX_SESSIONS_PER_KEY);
  });
});

it('stores neither a key nor a token, logs neither, and leaves sessions out of a backup', async () => {
  const { admin, api, redis } = await startAdminRig();
  const { body, cookie, status } = await signIn(admin);
  await status();
  const names = await redis.keys(redisKeys.session('*'));
  expect(names).toHaveLength(2);
  const stored = JSON.stringify([names, await redis.get(redisKeys.session(sha256(body.pageToken))), api.logs]);
  for (const secret of [admin.key, body.pageToken, cookie.split('=')[1]]) expect(stored).not.toContain(secret);
  const dumped = (await dumpRedis(redis)).map((line) => parseDumpLine(line.toString())[0]);
  expect(dumped).toContain(redisKeys.apiKeys);
  expect(dumped.filter((name) => names.includes(name))).toEqual([]);
});

it('lets an operator sign in while Redis is full', async () => {
  const { admin, redis } = await startAdminRig();
  await redis.config('SET', 'maxmemory', '1');
  expect(await (await signIn(admin)).status('/v1/admin/keys')).toBe(200);
});
