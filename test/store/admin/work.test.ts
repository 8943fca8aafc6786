// Lists across keys, their filters, kept requests, and what an admin can do for another key.
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import { createBatch } from '../../support/batches.js';
import { type Client, all as collect } from '../../support/client.js';
import { SEEDED } from '../../support/property.js';
import { HELLO } from '../rig.js';
import { refusalOf, replyOf, send, startAdminRig } from './admin-rig.js';

async function listAll(client: Client, path: string, name = 'executions') {
  const items = [];
  let cursor = null;
  do {
    const page = await client.json(cursor ? `${path}&cursor=${cursor}` : path);
    items.push(...page[name]);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

it('lists what any filters match, across keys and pages, newest first', async () => {
  const { admin, client, newKey, worker } = await startAdminRig();
  const clients = { default: client, ann: await newKey('ann'), bob: await newKey('bob') };
  const request = fc.record({
    keyName: fc.constantFrom(...Object.keys(clients)),
    language: fc.constantFrom('bash', 'python'),
    metadata: fc.record({ 'a.b': fc.constantFrom('1', 'é "x"'), run: fc.constantFrom('', '2') }, { requiredKeys: [] }),
  });
  for (const { keyName, ...fields } of fc.sample(request, { ...SEEDED, numRuns: 40 })) {
    await clients[keyName].submit({ ...fields, code: '1' });
  }
  for (let count = 0; count < 8; count++) await worker.run('', {}, count % 2 ? 'failed' : 'succeeded');
  const all = await listAll(admin, '/v1/admin/executions?limit=200');
  expect(all.map(({ createdAt }) => createdAt)).toEqual(
    all
      .map(({ createdAt }) => createdAt)
      .sort()
      .reverse(),
  );
  expect(all).toHaveLength(40);

  const time = fc.constantFrom(...all.map(({ createdAt }) => createdAt));
  const filters = fc.record(
    {
      keyName: fc.constantFrom(...Object.keys(clients)),
      status: fc.constantFrom('queued', 'failed'),
      language: fc.constantFrom('bash', 'python'),
      since: time,
      until: time,
      'metadata.a.b': fc.constantFrom('1', 'é "x"'),
      'metadata.run': fc.constantFrom('', '2'),
    },
    { requiredKeys: [] },
  );
  const matches = (execution, [name, value]) => {
    if (name === 'since') return execution.createdAt >= value;
    if (name === 'until') return execution.createdAt < value;
    return (name.startsWith('metadata.') ? execution.metadata[name.slice(9)] : execution[name]) === value;
  };
  const property = fc.asyncProperty(filters, fc.integer({ min: 1, max: 9 }), async (filter, limit) => {
    const expected = all.filter((execution) => Object.entries(filter).every((each) => matches(execution, each)));
    expect(await listAll(admin, `/v1/admin/executions?${new URLSearchParams({ ...filter, limit })}`)).toEqual(expected);
    const { keyName, ...ownFilter } = filter;
    if (!keyName) return;
    const own = await listAll(clients[keyName], `/v1/executions?${new URLSearchParams({ ...ownFilter, limit })}`);
    expect(own).toEqual(expected.map(({ keyName: _keyName, ...summary }) => summary));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 60 });
});

it('finds a rare execution behind thousands of others in one call', async () => {
  const { client, redis } = await startAdminRig();
  const { id } = await client.submit({ ...HELLO, metadata: { rare: 'yes' } });
  const common = await redis.hgetall(redisKeys.execution((await client.cancel((await client.submit(HELLO)).id)).id));
  const later = Array.from({ length: 5000 }, (_, index) => [Date.now() * 1000 + 1000 + index, `ex_${index}`]);
  await Promise.all(later.map(([, copyId]) => redis.hset(redisKeys.execution(copyId), common)));
  await redis.zadd(redisKeys.ownerExecutions('default'), ...later.flat());
  expect(await client.json('/v1/executions?metadata.rare=yes')).toMatchObject({
    executions: [{ id }],
    nextCursor: null,
  });
});

it.each([
  ['language=klingon', 'language: must be one of'],
  ['since=yesterday', 'since: must be a date'],
  ['metadata=x', 'unknown field "metadata"'],
  ['keyName=boss', 'unknown field "keyName"'],
  ['metadata.a=1&metadata.a=2', 'more than once'],
])('refuses the filter %s by name', async (query, message) => {
  const { client } = await startAdminRig();
  expect((await refusalOf(client.fetch(`/v1/executions?${query}`), 400)).detail).toContain(message);
});

it("filters a batch's executions too, and lists every key's batches", async () => {
  const { admin, client } = await startAdminRig();
  const executions = ['a', 'b', 'a'].map((kind) => ({ ...HELLO, metadata: { kind } }));
  const own = await createBatch(client, { executions });
  const other = await createBatch(admin, { executions });
  expect((await listAll(client, `/v1/executions?batchId=${own.id}&metadata.kind=a`)).map(({ index }) => index)).toEqual(
    [2, 0],
  );
  expect(await listAll(admin, '/v1/admin/batches?limit=1', 'batches')).toMatchObject([
    { id: other.id, keyName: 'boss' },
    { id: own.id, keyName: 'default' },
  ]);
  expect((await client.json('/v1/batches')).batches).toEqual([expect.not.objectContaining({ keyName: 'default' })]);
});

describe('a request', () => {
  const SMALL = { ...HELLO, stdin: 'é' };
  const LARGE = { ...HELLO, stdin: 'é'.repeat(400_000) };
  const requestOf = (client: Client, id: string) => client.fetch(`/v1/executions/${id}/request`);
  const objectsIn = async ({ storage }, folder: string) => (await collect(storage.storage.list(folder))).length;

  it.each([
    ['small', SMALL],
    ['large', LARGE],
  ])('that is %s is kept with its result if the caller asks, and goes with it', async (_size, request) => {
    const rig = await startAdminRig();
    const { client, admin, worker, redis } = rig;
    const kept = await client.submit({ ...request, keepRequest: true });
    const dropped = await client.submit(request);
    expect(await replyOf(requestOf(client, kept.id))).toMatchObject(request);
    expect((await refusalOf(requestOf(client, dropped.id), 404)).detail).toContain('keepRequest');
    await worker.run('');
    await worker.run('');
    const stored = await replyOf(requestOf(client, kept.id));
    expect(stored).toMatchObject(request);
    expect(await redis.hexists(redisKeys.execution(dropped.id), 'input')).toBe(0);
    await refusalOf(requestOf(admin, kept.id), 404);
    expect(Number(await redis.hget(redisKeys.usage, 'stored'))).toBeGreaterThan(request.stdin.length * 2);

    const again = await client.submit(stored);
    for (const { id } of [kept, dropped, again]) await replyOf(send(client, 'DELETE', `/v1/executions/${id}`), 204);
    expect(await redis.hgetall(redisKeys.usage)).toEqual({});
    await expect.poll(() => objectsIn(rig, 'executions/')).toBe(0);
  });

  it("is kept for each of a batch's executions, if the key's policy says so", async () => {
    const rig = await startAdminRig({ config: 'keys: { default: { keepRequest: true } }' });
    const { client, worker, redis } = rig;
    const batch = await createBatch(client, { executions: [SMALL, { ...LARGE, keepRequest: false }] });
    const ids = [await worker.run(''), await worker.run('')].sort();
    await client.json(`/v1/batches/${batch.id}?waitMs=60000`);
    expect(await Promise.all(ids.map((id) => replyOf(requestOf(client, id))))).toMatchObject([SMALL, LARGE]);
    await replyOf(send(client, 'DELETE', `/v1/batches/${batch.id}`), 204);
    expect(await redis.hgetall(redisKeys.usage)).toEqual({});
    await expect.poll(() => objectsIn(rig, 'executions/')).toBe(0);
  });
});

it.each([10, 700_000])('gives an artifact of %d bytes as a download, and never as a page', async (sizeBytes) => {
  const { client, admin, worker } = await startAdminRig();
  const bytes = Buffer.alloc(sizeBytes, '<script>');
  const artifact = { path: 'out/a b.html', sizeBytes, mimeType: 'text/html', read: () => Readable.from([bytes]) };
  await client.submit(HELLO);
  const path = `/v1/executions/${await worker.run('', { artifacts: [artifact] })}/artifacts`;
  const response = await client.fetch(`${path}/out/a%20b.html`);
  expect(response.headers.get('content-type')).toBe('application/octet-stream');
  expect(Buffer.from(await response.arrayBuffer()).equals(bytes)).toBe(true);
  await refusalOf(client.fetch(`${path}/other`), 404);
  await refusalOf(admin.fetch(`${path}/out/a%20b.html`), 404);
});

describe("an admin, for another key's work", () => {
  const FOR_DEFAULT = { 'x-on-behalf-of': 'default' };

  it('cancels an execution, which the audit log shows', async () => {
    const { admin, client, audit } = await startAdminRig();
    const { id } = await client.submit(HELLO);
    expect(await admin.json(`/v1/admin/executions/${id}`)).toMatchObject({ status: 'queued', keyName: 'default' });
    expect(await replyOf(send(admin, 'POST', `/v1/admin/executions/${id}/cancel`))).toMatchObject({
      status: 'cancelled',
    });
    expect((await audit())[0]).toMatchObject({
      action: 'execution.cancel',
      actor: 'boss',
      keyName: 'default',
      subject: id,
    });
    await refusalOf(admin.fetch(`/v1/admin/executions/ex_${'0'.repeat(24)}`), 404);
    await refusalOf(send(admin, 'DELETE', '/v1/admin/sandboxes/nosuchsandbox'), 404);
  });

  it('reads and cancels through the usual routes, with a header that no other key may use', async () => {
    const { admin, client, newKey, audit } = await startAdminRig();
    const { id } = await createBatch(client, { executions: [HELLO] });
    const path = `/v1/batches/${id}`;
    await refusalOf(send(admin, 'GET', path), 404);
    await refusalOf(send(await newKey('ann'), 'GET', path, undefined, FOR_DEFAULT), 403);
    expect((await replyOf(send(admin, 'GET', path, undefined, FOR_DEFAULT))).id).toBe(id);
    expect((await replyOf(send(admin, 'POST', `${path}/cancel`, undefined, FOR_DEFAULT))).status).toBe('cancelled');
    expect((await audit('category=administration'))[0]).toMatchObject({
      action: 'batch.cancel',
      actor: 'boss',
      subject: id,
    });
    await refusalOf(send(admin, 'GET', path, undefined, { 'x-on-behalf-of': 'nobody' }), 404);
  });

  it('can neither create nor erase, even once the api remembers its key', async () => {
    const { admin, client } = await startAdminRig();
    await admin.submit(HELLO);
    const { id } = await client.submit(HELLO);
    await refusalOf(admin.post(HELLO, FOR_DEFAULT), 403);
    await refusalOf(send(admin, 'DELETE', `/v1/executions/${id}`, undefined, FOR_DEFAULT), 403);
    await refusalOf(send(admin, 'GET', '/v1/admin/keys', undefined, FOR_DEFAULT), 403);
    expect((await send(admin, 'POST', '/v2/sandboxes', {}, FOR_DEFAULT)).status).toBe(403);
    expect((await send(admin, 'POST', '/sandboxes/any/snapshots', { name: 'theirs' }, FOR_DEFAULT)).status).toBe(403);
  });
});
