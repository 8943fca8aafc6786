import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { itemIdOf } from '../../../src/core/contract/batch.js';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import {
  batchOf,
  createBatch,
  endedBatch,
  getBatch,
  numbered,
  postBatch,
  resultsOf,
  upTo,
} from '../../support/batches.js';
import { all, problemOf } from '../../support/client.js';
import { until } from '../../support/deployment.js';
import { connectForTest, HELLO, startRig } from '../rig.js';

type Rig = Awaited<ReturnType<typeof startRig>>;

/** Plays programs that print their code. Every tenth fails. */
async function echo({ worker }: Rig, count: number) {
  for (let done = 0; done < count; done++) {
    const { attempt, print, finish } = await worker.start();
    const { code } = JSON.parse(await worker.attempts.readInput(attempt));
    print(code);
    await finish({}, Number(code) % 10 === 9 ? 'failed' : 'succeeded');
  }
}

async function objectsIn({ storage }: Rig) {
  const folders = await Promise.all(['batches/', 'executions/'].map((folder) => all(storage.storage.list(folder))));
  return folders.flat().map(({ key }) => key);
}

/** Nothing of any batch or execution may be left, and nothing may still be counted. */
async function expectNothingLeft(rig: Rig) {
  const redis = await connectForTest(rig.url);
  await expect.poll(() => objectsIn(rig)).toEqual([]);
  const keys = async () =>
    (await redis.keys('*')).filter((key) => /batch|ex_|:slots|:held|deadlines|deliver/.test(key));
  await expect.poll(keys).toEqual([]);
  expect([await redis.hgetall(redisKeys.usage), await redis.hgetall(redisKeys.accounts)]).toEqual([{}, {}]);
}

const cancel = async ({ client }: Rig, id: string) =>
  batchOf(await client.fetch(`/v1/batches/${id}/cancel`, { method: 'POST' }));
const erase = ({ client }: Rig, id: string) => client.fetch(`/v1/batches/${id}`, { method: 'DELETE' });

it('runs each execution once, across a killed api and beside a second one, and keeps few of them in Redis', async () => {
  const rig = await startRig();
  const redis = await connectForTest(rig.url);
  const created = await createBatch(rig.client, { ...numbered(900), metadata: { run: '7' } });
  expect(created).toMatchObject({ status: 'running', total: 900, counts: { queued: 900 }, metadata: { run: '7' } });
  const { id } = created;

  await echo(rig, 450);
  expect((await getBatch(rig.client, id)).counts).toEqual({ queued: 450, succeeded: 405, failed: 45 });
  const soFar = await resultsOf(rig.client, id);
  expect(soFar.map(({ index }) => index)).toEqual(upTo(450));
  await expect.poll(() => redis.llen(redisKeys.batchTail(id))).toBeLessThan(256);
  expect(await redis.scard(redisKeys.batchOpen(id))).toBeLessThan(450);

  await rig.api.stop('SIGKILL');
  const [client, other] = (await Promise.all([rig.deployment.start('api'), rig.deployment.start('api')])).map((api) =>
    rig.deployment.client(api),
  );
  const following = resultsOf(other, id, 'follow=true&offset=440');
  await echo(rig, 450);
  const ended = await endedBatch(client, id);
  expect(ended).toMatchObject({ status: 'ended', counts: { succeeded: 810, failed: 90 } });
  expect(await rig.worker.tryToStart()).toBeUndefined();

  const results = await resultsOf(client, id);
  expect(results.map(({ index, stdout, metadata, attempts }) => [index, stdout, metadata.n, attempts])).toEqual(
    upTo(900).map((index) => [index, String(index), String(index), 1]),
  );
  expect(results[0]).toEqual({ ...soFar[0], batchId: id, expiresAt: ended.expiresAt });
  expect((await following).map(({ index }) => index)).toEqual(upTo(900).slice(440));
  const failed = await resultsOf(client, id, 'status=failed&offset=88');
  expect(failed.map(({ index }) => index)).toEqual([889, 899]);
  expect((await objectsIn(rig)).length).toBeLessThan(20);

  expect((await erase({ ...rig, client }, id)).status).toBe(204);
  await problemOf(await client.fetch(`/v1/batches/${id}/results`), 404);
  await expectNothingLeft(rig);
});

it('shows each execution by its id and in a list, wherever it is kept, and to no other key', async () => {
  const rig = await startRig();
  const { client } = rig;
  const { id } = await createBatch(client, numbered(1200));
  await echo(rig, 300);
  const running = await rig.worker.start();
  const statuses = { 0: 'succeeded', 299: 'failed', 300: 'running', 301: 'queued', 1199: 'queued' };
  for (const [n, status] of Object.entries(statuses)) {
    expect(await client.get(itemIdOf(id, Number(n)))).toMatchObject({
      batchId: id,
      index: Number(n),
      status,
      metadata: { n },
    });
  }
  await problemOf(await client.fetch(`/v1/executions/${itemIdOf(id, 1200)}`), 404);
  expect((await all(client.events(itemIdOf(id, 0)))).at(-1)).toMatchObject({ event: 'result', data: { stdout: '0' } });

  const listed = async (query: string) => {
    const indexes: number[] = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await client.json(`/v1/executions?batchId=${id}&${query}${cursor && `&cursor=${cursor}`}`);
      indexes.push(...page.executions.map(({ index }) => index));
      cursor = page.nextCursor;
    }
    return indexes;
  };
  expect(await listed('limit=200')).toEqual(upTo(1200).reverse());
  expect(await listed('status=failed&limit=7')).toEqual(upTo(30).map((n) => 299 - 10 * n));
  expect((await client.json('/v1/executions')).executions).toEqual([]);
  for (const [path, method] of [
    [`${running.id}/cancel`, 'POST'],
    [itemIdOf(id, 0), 'DELETE'],
  ]) {
    expect((await problemOf(await client.fetch(`/v1/executions/${path}`, { method }), 400)).detail).toContain(id);
  }

  const stranger = await rig.newKey('stranger');
  const paths = [`batches/${id}`, `batches/${id}/results`, `executions?batchId=${id}`, `executions/${itemIdOf(id, 0)}`];
  for (const path of paths) await problemOf(await stranger.fetch(`/v1/${path}`), 404);
  await problemOf(await stranger.fetch(`/v1/batches/${id}/cancel`, { method: 'POST' }), 404);
  await problemOf(await stranger.fetch(`/v1/batches/${id}`, { method: 'DELETE' }), 404);
  expect((await stranger.json('/v1/batches')).batches).toEqual([]);

  await erase(rig, id);
  expect(await running.finish()).toBeFalsy();
  await expectNothingLeft(rig);
});

it('keeps large requests and outputs in storage, until the batch expires', async () => {
  const rig = await startRig();
  const large = 'é'.repeat(100_000);
  const { id } = await createBatch(rig.client, { executions: [{ ...HELLO, code: large }, HELLO], retentionMs: 5000 });
  await echo(rig, 2);
  const following = await resultsOf(rig.client, id, 'follow=true');
  expect(following.map(({ stdout }) => stdout)).toEqual([large, HELLO.code]);
  await expectNothingLeft(rig);
  expect((await rig.client.json('/v1/batches')).batches).toEqual([]);
});

it('gives every execution a result when it is cancelled, and keeps those that had one', async () => {
  const rig = await startRig();
  const { id } = await createBatch(rig.client, numbered(2000));
  await echo(rig, 3);
  const running = await rig.worker.start();
  const cancelling = cancel(rig, id);
  await until('the cancel', () => running.publisher.cancel.aborted);
  await running.finish({}, 'cancelled');
  expect(await cancelling).toMatchObject({ status: 'cancelled', counts: { succeeded: 3, cancelled: 1997 } });

  const results = await resultsOf(rig.client, id);
  expect(results.map(({ index }) => index).sort((a, b) => a - b)).toEqual(upTo(2000));
  expect(results.at(-1)).toMatchObject({ status: 'cancelled', attempts: 0, metadata: { n: '1999' } });
  expect(await rig.client.get(itemIdOf(id, 1000))).toMatchObject({ status: 'cancelled', metadata: { n: '1000' } });
  expect(await rig.worker.tryToStart()).toBeUndefined();
  expect((await cancel(rig, id)).status).toBe('cancelled');
  await erase(rig, id);
  await expectNothingLeft(rig);
});

it('ends what no worker takes within queueTimeoutMs of the acceptance', async () => {
  const { client } = await startRig();
  const { id } = await createBatch(client, numbered(100, { queueTimeoutMs: 1 }));
  expect(await endedBatch(client, id)).toMatchObject({ status: 'ended', counts: { error: 100 } });
  expect((await resultsOf(client, id, 'offset=99'))[0].error?.code).toBe('queue_timeout');
});

it('gets through a quota that only its archived results fit in', async () => {
  const rig = await startRig({ config: 'keys: { default: { storedMb: 1 } }' });
  const { id } = await createBatch(rig.client, numbered(300));
  await echo(rig, 300);
  expect((await endedBatch(rig.client, id)).counts).toEqual({ succeeded: 270, failed: 30 });
});

it('unpacks only a few large requests at a time', async () => {
  const rig = await startRig();
  const redis = await connectForTest(rig.url);
  const { id } = await createBatch(rig.client, numbered(16, { stdin: 'x'.repeat(3_000_000) }));
  for (let done = 0; done < 10; done++) {
    await expect.poll(() => redis.scard(redisKeys.batchOpen(id))).toBe(3);
    await echo(rig, 1);
  }
});

it('goes with its key', async () => {
  const rig = await startRig();
  const client = await rig.newKey('leaver');
  await createBatch(client, numbered(400));
  await createBatch(client, numbered(1));
  await echo(rig, 300);
  expect((await rig.deployment.cli(['keys', 'revoke', 'leaver'])).code).toBe(0);
  await expectNothingLeft(rig);
});

describe('accepting', () => {
  it('refuses the whole for one bad line, which it names, and stores nothing', async () => {
    const rig = await startRig({ config: 'quotas: { eachKey: { batchBytes: 200000 } }' });
    const good = `${JSON.stringify(HELLO)}\r\n\r\n`.repeat(600);
    for (const [bad, status, code, detail] of [
      [{ ...HELLO, limits: { memoryMb: 99_999 } }, 400, 'limit_out_of_range', 'limits.memoryMb: 99999 is above'],
      [{ ...HELLO, language: 'cobol' }, 400, 'unknown_language', 'language: "cobol"'],
      [{ ...HELLO, network: { allow: ['example.com'] } }, 403, 'policy_denied', 'network: this key may not'],
      [{ ...HELLO, retentionMs: 1000 }, 400, 'invalid_request', 'retentionMs: set it for the batch'],
      ['text', 400, 'invalid_request', 'it: must be an object'],
    ] as const) {
      const problem = await problemOf(
        await postBatch(rig.client, `\uFEFF${good}${JSON.stringify(bad)}\r\n${good}`),
        status,
      );
      expect(problem).toMatchObject({
        code,
        detail: expect.stringContaining(`Line 1201 (executions[600]): ${detail}`),
      });
    }
    await expectNothingLeft(rig);
  });

  it.each([
    ['that says how long it is', { 'content-length': '999999' }, '{'],
    ['that does not', {}, `${JSON.stringify(HELLO)}\n`.repeat(6000)],
  ])('refuses a body over the limit before its end, for one %s', async (_kind, headers, start) => {
    const rig = await startRig({ config: 'quotas: { eachKey: { batchBytes: 200000 } }' });
    const call = request(`${rig.api.url}/v1/batches`, {
      method: 'POST',
      headers: { ...headers, 'x-api-key': rig.client.key },
    });
    call.on('error', () => {}).write(start);
    const [reply] = await once(call, 'response');
    expect(await json(reply)).toMatchObject({ code: 'body_too_large', detail: expect.stringContaining('batchBytes') });
    call.destroy();
    await expectNothingLeft(rig);
  });

  it('leaves nothing of an upload that breaks off', async () => {
    const rig = await startRig();
    const call = request(`${rig.api.url}/v1/batches`, { method: 'POST', headers: { 'x-api-key': rig.client.key } });
    call.on('error', () => {}).write(`${JSON.stringify(HELLO)}\n`.repeat(600));
    await until('its first files', async () => (await objectsIn(rig)).length === 2);
    call.destroy();
    await expectNothingLeft(rig);
  });

  it('refuses a key at its quota before the body, unless it repeats a batch', async () => {
    const rig = await startRig({ config: 'keys: { default: { storedMb: 1 } }' });
    const headers = { 'idempotency-key': 'k' };
    const { id } = await createBatch(rig.client, numbered(1), headers);
    await rig.worker.run('x'.repeat(2 << 20));
    expect((await problemOf(await postBatch(rig.client, 'not even JSON'), 429)).code).toBe('storage_quota');
    expect((await createBatch(rig.client, numbered(1), headers)).id).toBe(id);
  });

  it('gives the same batch for the same idempotency key, even at the quota, and lists the newest first', async () => {
    const rig = await startRig({ config: 'quotas: { eachKey: { batches: 2 } }' });
    const { client } = rig;
    const headers = { 'idempotency-key': 'k' };
    const ids = [(await createBatch(client, numbered(3), headers)).id, (await createBatch(client, numbered(3))).id];
    expect((await createBatch(client, numbered(3), headers)).id).toBe(ids[0]);
    expect((await problemOf(await postBatch(client, numbered(4), headers), 409)).detail).toContain(ids[0]);
    expect((await problemOf(await postBatch(client, numbered(3)), 429)).detail).toContain('quotas.eachKey.batches');
    expect(await objectsIn(rig)).toHaveLength(2);

    const first = await client.json('/v1/batches?limit=1');
    const second = await client.json(`/v1/batches?limit=1&cursor=${first.nextCursor}`);
    expect([first.batches[0].id, second.batches[0].id, second.nextCursor]).toEqual([ids[1], ids[0], null]);
  });
});
