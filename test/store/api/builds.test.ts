// The routes for builds, on a real api and Redis. The test plays the worker, with the worker's own code for the records.
import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { ObjectStore } from '../../../src/core/storage/object-store.js';
import { BuildLeases } from '../../../src/core/store/build-leases.js';
import { TreeStore } from '../../../src/core/trees/tree-store.js';
import type { Client } from '../../support/client.js';
import { folder, hardLink, symlink, type TarItem, tarOf } from '../../support/tar.js';
import { startRig } from '../rig.js';

const HASH = 'ab'.repeat(32);
const CONFIG = `builds: { uploadMb: 2 }
quotas: { eachKey: { templates: 3 } }
keys:
  default: { builds: true, templates: [bash], commands: { deny: [curl] } }
  other: { builds: true }
  friend: { sharedTemplates: [Default/tools] }`;
const IMAGE = {
  owner: 'default',
  bytes: 1,
  homePacks: 0,
  folderPacks: 0,
  folders: [],
  versions: { bash: '5' },
  limits: {},
  warmsContext: false,
  sealedEnv: '',
  sealedBuildEnv: '',
  user: 'user',
  shell: 'sh',
};

async function call(client: Client, method: string, path: string, body?: object) {
  const reply = await client.fetch(path, { method, body: body && JSON.stringify(body) });
  return { status: reply.status, ...(reply.status === 204 ? {} : { body: await reply.json() }) };
}

async function setUp() {
  const rig = await startRig({ config: CONFIG });
  const leases = new BuildLeases(rig.redis);
  const trees = new TreeStore(rig.redis, new ObjectStore(rig.storage.storage));
  const begin = async (name: string, client = rig.client) =>
    (await call(client, 'POST', '/v3/templates', { name })).body;
  const claim = async ({ buildID }) => {
    const lease = { id: buildID, worker: 'worker' };
    expect(await leases.claim(lease, 'default', 64)).toBe('claimed');
    return lease;
  };
  const finish = (lease) =>
    trees.withDraft('default', undefined, async (draft) => {
      const { id } = await draft.commit({ roots: {}, image: IMAGE });
      await leases.useCache(lease, id, id);
      await leases.finish(lease, { image: { id, bytes: 1, versions: IMAGE.versions, limits: {} } });
      return id;
    });
  const statusOf = ({ templateID, buildID }, query = '') =>
    rig.client.json(`/templates/${templateID}/builds/${buildID}/status${query}`);
  const findUpload = ({ templateID }, client = rig.client) => client.json(`/templates/${templateID}/files/${HASH}`);
  const upload = async (build, body: Buffer) => fetch((await findUpload(build)).url, { method: 'PUT', body });
  const tagsOf = async (name: string) =>
    Object.fromEntries((await rig.client.json(`/templates/${name}/tags`)).map(({ tag, buildID }) => [tag, buildID]));
  return { ...rig, leases, begin, claim, finish, statusOf, findUpload, upload, tagsOf };
}

it("refuses what the key's policy or the catalogue does not allow, with the remedy", async () => {
  const { client, newKey, begin, statusOf } = await setUp();
  expect((await begin('a', await newKey('intern'))).message).toContain('keys: { "intern": { builds: true } }');
  for (const name of ['bash', 'a b', 'other/a', `tpl_${'0'.repeat(24)}`])
    expect(await begin(name)).toMatchObject({ code: 400 });
  expect((await call(client, 'POST', '/v3/templates', { name: 'a', memoryMB: 1e6 })).body.message).toContain(
    'memoryMB',
  );

  for (const [body, status, message] of [
    [{ fromImage: 'python:3' }, 403, 'registries: ["docker.io"]'],
    [{ fromImage: 'e2bdev/base' }, 403, 'may not use the template "base"'],
    [{ fromTemplate: 'nothing' }, 404, 'does not exist'],
    [{}, 400, 'either fromImage or fromTemplate'],
    [{ fromTemplate: 'bash', steps: [{ type: 'RUN', args: ['a; sudo curl x'] }] }, 403, 'Step 1: "curl x" is denied'],
    [{ fromTemplate: 'bash', steps: Array(20).fill({ type: 'RUN', args: ['a'.repeat(60_000)] }) }, 400, 'bytes in all'],
    [{ fromTemplate: 'bash' }, 503, 'No worker is ready'],
  ] as const) {
    const build = await begin('tools');
    const reply = await call(client, 'POST', `/v2/templates/${build.templateID}/builds/${build.buildID}`, body);
    expect([reply.status, reply.body.message]).toEqual([status, expect.stringContaining(message)]);
    expect((await statusOf(build)).status).toBe(status === 503 ? 'waiting' : 'error');
  }
  await Promise.all([begin('b'), begin('c')]);
  expect(await begin('d')).toMatchObject({ code: 429, message: expect.stringContaining('quotas.eachKey.templates') });
});

it('refuses a bad upload with its cause in the status line, and stores nothing of it', async () => {
  const { begin, upload, findUpload, redis } = await setUp();
  const build = await begin('tools');
  const cases: [TarItem[] | Buffer, string][] = [
    [[{ name: 'a/../../b' }], 'leads outside'],
    [[{ name: '/etc/passwd' }], 'leads outside'],
    [[symlink('a', '/etc')], 'leads outside'],
    [[symlink('a/b', '../../c')], 'leads outside'],
    [[symlink('a', '.'), symlink('b', 'a/..')], 'leads outside'],
    [[hardLink('a', '../b')], 'leads outside'],
    [[hardLink('a', 'missing')], 'leads outside'],
    [[folder('b'), symlink('a', 'b'), { name: 'a/c' }], 'goes through a file or a link'],
    [[{ name: 'disk', type: 'block-device' }], 'a device or a pipe'],
    [[{ name: 'a'.repeat(256) }], 'too long'],
    [gzipSync(await tarOf([{ name: 'zeros', content: Buffer.alloc(50 << 20) }])), 'builds.uploadMb'],
    [gzipSync(Buffer.alloc(50 << 20)), 'builds.uploadMb'],
    [(await tarOf([{ name: 'a', content: randomBytes(100_000) }])).subarray(0, 80_000), 'damaged'],
    [Buffer.alloc(2000, 'x'), 'damaged'],
    [Buffer.from('28b52ffd0000', 'hex'), 'plain or in gzip'],
  ];
  for (const [items, cause] of cases) {
    const reply = await upload(build, Buffer.isBuffer(items) ? items : await tarOf(items));
    expect([reply.status, reply.statusText]).toEqual([400, expect.stringContaining(cause)]);
    expect((await reply.json()).message).toContain(cause);
  }
  expect([(await findUpload(build)).present, await redis.hget('fumehood:usage', 'stored:default')]).toEqual([
    false,
    null,
  ]);
});

it("keeps an upload for its own key, and takes one only with a waiting build's token", async () => {
  const { begin, upload, findUpload, newKey, claim } = await setUp();
  const build = await begin('tools');
  const archive = await tarOf([
    folder('./'),
    { name: './a/b', content: 'b' },
    { name: 'a/b' },
    symlink('a/c', '../a/b'),
    hardLink('d', './a/b'),
  ]);
  const { url } = await findUpload(build);
  expect((await fetch(`${url}0`, { method: 'PUT', body: archive })).status).toBe(401);
  expect((await fetch(url.replace(HASH, 'no-hash'), { method: 'PUT', body: archive })).status).toBe(400);
  expect((await upload(build, archive)).status).toBe(204);
  const other = await newKey('other');
  expect([
    (await findUpload(await begin('second'))).present,
    (await findUpload(await begin('tools', other), other)).present,
  ]).toEqual([true, false]);
  expect(await findUpload(build, other)).toMatchObject({ code: 404 });
  await claim(build);
  expect((await fetch(url, { method: 'PUT', body: archive })).status).toBe(409);
});

it('takes no more than 512 uploads for one build', async () => {
  const { begin, upload, findUpload, redis } = await setUp();
  const build = await begin('tools');
  await redis.sadd(`fumehood:build:${build.buildID}:trees`, ...Array.from({ length: 511 }, (_, index) => index));
  expect((await upload(build, await tarOf([{ name: 'a' }]))).status).toBe(204);
  expect(await findUpload(build)).toMatchObject({ code: 400, message: expect.stringContaining('more uploads') });
});

it('moves a tag only to a later build that is ready, and keeps only tagged and recent builds', async () => {
  const { client, redis, leases, begin, claim, finish, tagsOf } = await setUp();
  const old = await begin('tools:old');
  await finish(await claim(old));
  const [slow, fast, failed] = [await begin('Tools'), await begin('default/tools'), await begin('tools')];
  const slowLease = await claim(slow);
  await finish(await claim(fast));
  const slowImage = await finish(slowLease);
  await leases.finish(await claim(failed), { failure: { message: 'No.' } });
  expect(await tagsOf('tools')).toEqual({ default: fast.buildID, old: old.buildID });
  const exists = async (name: string) => (await client.fetch(`/templates/aliases/${name}`)).ok;
  expect(await Promise.all([slow, failed].map(({ buildID }) => exists(`tools:${buildID}`)))).toEqual([true, false]);
  expect(
    await call(client, 'POST', '/templates/tags', { target: `tools:${failed.buildID}`, tags: ['a'] }),
  ).toMatchObject({ status: 404 });
  expect(await call(client, 'DELETE', '/templates/tags', { name: 'tools', tags: ['default'] })).toMatchObject({
    status: 400,
  });

  for (const { buildID } of [old, slow, fast]) await redis.hset(`fumehood:build:${buildID}`, 'finishedAt', 1);
  const [next, last] = [await begin('tools'), await begin('tools')];
  const kept = (await client.json('/templates/tools/builds')).map(({ buildID }) => buildID);
  expect(kept).toEqual([last, next, failed, fast, old].map(({ buildID }) => buildID));
  await expect.poll(() => redis.exists(`fumehood:tree:${slowImage}`)).toBe(0);
});

it('ends a build once when its worker falls silent, and takes nothing more from that worker', async () => {
  const { redis, leases, begin, claim, statusOf } = await setUp();
  const build = await begin('tools');
  const lease = await claim(build);
  expect(await leases.claim({ ...lease, worker: 'another' }, 'default', 64)).toBe('started');
  const entries = ['a', 'b', 'c'].map((message) => ({
    timestamp: new Date().toISOString(),
    level: 'info' as const,
    message,
  }));
  await leases.report(lease, 0, entries.slice(0, 2));
  await leases.report(lease, 0, entries);
  expect((await statusOf(build, '?logsOffset=1')).logEntries).toEqual(entries.slice(1));

  await redis.zadd('fumehood:build-deadlines', 0, build.buildID);
  await expect.poll(() => redis.set('fumehood:answering-since', Date.now() - 60_000, 'KEEPTTL', 'XX')).toBe('OK');
  await expect
    .poll(() => statusOf(build))
    .toMatchObject({ status: 'error', reason: { message: expect.stringContaining('was lost') } });
  expect(await leases.report(lease, 3, entries)).toBe(false);
  await leases.finish(lease, { failure: { message: 'Late.' } });
  expect(await statusOf(build)).toMatchObject({
    logEntries: entries,
    reason: { message: expect.stringContaining('was lost') },
  });
});

it('shows a template only to its key and to those it is shared with, and erases it with its key', async () => {
  const { client, deployment, redis, begin, claim, finish, newKey } = await setUp();
  const [tools, secret] = [await begin('tools'), await begin('secret')];
  const image = await finish(await claim(tools));
  await finish(await claim(secret));
  const [friend, other] = [await newKey('friend'), await newKey('other')];
  expect(await client.json('/v1/templates')).toEqual({ templates: [] });
  const namesFor = async (each: Client) => (await each.json('/v2/templates')).flatMap(({ aliases }) => aliases);
  expect(await Promise.all([client, friend, other].map(namesFor))).toEqual([
    ['secret', 'tools'],
    ['default/tools'],
    [],
  ]);
  const firstPage = await client.fetch('/v2/templates?limit=1');
  expect(await client.json(`/v2/templates?nextToken=${firstPage.headers.get('x-next-token')}`)).toMatchObject([
    { aliases: ['tools'] },
  ]);
  for (const [each, template] of [
    [other, tools.templateID],
    [other, 'default/tools'],
    [friend, secret.templateID],
    [friend, 'tools'],
  ]) {
    expect(await (await each.post({ template, code: ':' })).json()).toMatchObject({ code: 'unknown_template' });
  }
  expect(await call(friend, 'DELETE', `/templates/${tools.templateID}`)).toMatchObject({ status: 403 });
  expect(await call(friend, 'GET', `/templates/${tools.templateID}/builds/${tools.buildID}/status`)).toMatchObject({
    status: 403,
  });

  // A queued execution keeps the image that it was accepted for.
  const { id } = await friend.submit({ template: 'default/tools', code: ':' });
  await deployment.cli(['keys', 'revoke', 'default']);
  await expect.poll(() => redis.keys('fumehood:tree:*')).toHaveLength(2);
  expect(await redis.exists(`fumehood:tree:${image}`)).toBe(1);
  await friend.cancel(id);
  await expect.poll(() => redis.keys('fumehood:[tb][eru]*')).toEqual([]);
  expect(await redis.keys('fumehood:owner:*:build-cache:*')).toEqual([]);
  expect(await redis.hmget('fumehood:usage', 'stored:default', 'redis:default')).toEqual([null, null]);
});
