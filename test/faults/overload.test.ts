import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import type { Execution } from '../../src/contract/execution.js';
import { emptyResult } from '../../src/contract/results.js';
import { Attempts } from '../../src/store/attempts.js';
import { all, Client, hintCodes, problemOf, textOf } from '../support/client.js';
import { type Deployment, deployBash, until } from '../support/deployment.js';

const hello = { language: 'bash', code: 'echo hello' };
const ASYNC = { prefer: 'respond-async' };

async function otherKey(deployment: Deployment, { url }: Client, name = 'other') {
  return new Client(url, (await deployment.cli(['keys', 'create', name])).stdout.trim());
}

async function tooMany(response: Response, code: string) {
  const problem = await problemOf(response, 429);
  expect(problem.code).toBe(code);
  expect(response.headers.get('retry-after')).toMatch(/^[1-9]\d*$/);
  return problem.detail;
}

describe('the queue', () => {
  it('holds so many executions for each key and in all, however many calls race at two apis', async () => {
    const deployment = deployBash({
      config: 'quotas: { eachKey: { queuedExecutions: 5 }, all: { queuedExecutions: 7 } }',
    });
    const apis = [deployment.client(await deployment.start('api')), deployment.client(await deployment.start('api'))];
    const [client] = apis;
    const first = await client.submit(hello, { 'idempotency-key': 'first' });
    const replies = await Promise.all(Array.from({ length: 20 }, (_, n) => apis[n % 2].post(hello, ASYNC)));
    expect(replies.filter(({ status }) => status === 202)).toHaveLength(4);
    for (const reply of replies.filter(({ ok }) => !ok))
      expect(await tooMany(reply, 'queue_full')).toContain('This key may have 5 executions queued');
    expect((await client.submit(hello, { 'idempotency-key': 'first' })).id).toBe(first.id);

    const other = await otherKey(deployment, client);
    const theirs = [await other.submit(hello), await other.submit(hello)];
    expect(await tooMany(await other.post(hello, ASYNC), 'queue_full')).toContain('quotas.all.queuedExecutions');

    // Each way out of the queue gives its place back.
    await client.cancel(first.id);
    await other.fetch(`/v1/executions/${theirs[0].id}`, { method: 'DELETE' });
    expect((await other.ended((await other.submit({ ...hello, queueTimeoutMs: 1 })).id)).status).toBe('error');
    const last = [await other.submit(hello), await other.submit(hello)];
    await tooMany(await other.post(hello, ASYNC), 'queue_full');
    await deployment.start('worker');
    for (const { id } of last) expect((await other.ended(id)).stdout).toBe('hello\n');
    await expect.poll(() => deployment.redis().exists('fumehood:accounts')).toBe(0);
  });

  it('holds so many bytes, and says when a request could never fit', async () => {
    const deployment = deployBash({
      config: 'quotas: { eachKey: { queuedBytes: 250000 }, all: { queuedBytes: 350000 } }',
    });
    const client = deployment.client(await deployment.start('api'));
    const other = await otherKey(deployment, client);
    const large = { ...hello, stdin: 'x'.repeat(100_000) };
    await Promise.all([client.submit(large), client.submit(large), other.submit(large)]);
    expect(await tooMany(await client.post(large, ASYNC), 'queue_full')).toContain('quotas.eachKey.queuedBytes');
    expect(await tooMany(await other.post(large, ASYNC), 'queue_full')).toContain('quotas.all.queuedBytes');
    await client.submit(hello);
    expect((await client.refusal({ ...hello, stdin: 'x'.repeat(300_000) }, 413)).detail).toContain('an empty queue');
  });

  it('does not count what is running', async () => {
    const { client } = await deployBash({ config: 'quotas: { eachKey: { queuedExecutions: 1 } }' }).serve();
    for (let n = 0; n < 3; n++) await client.begin({ language: 'bash', code: 'echo up; sleep 9' });
  });

  it('lets keys take turns, each in its own order', async () => {
    const deployment = deployBash({ env: { FUMEHOOD_WORKER_CPUS: '1' } });
    const client = deployment.client(await deployment.start('api'));
    const other = await otherKey(deployment, client);
    const queued: [Client, string, string][] = [];
    const submit = async (caller: Client, name: string) => queued.push([caller, (await caller.submit(hello)).id, name]);
    for (let n = 1; n <= 6; n++) await submit(client, `a${n}`);
    for (let n = 1; n <= 3; n++) await submit(other, `b${n}`);
    await deployment.start('worker');
    const ends = await Promise.all(
      queued.map(async ([caller, id, name]) => [(await caller.ended(id)).finishedAt, name]),
    );
    expect(
      ends
        .sort()
        .map(([, name]) => name)
        .join(' '),
    ).toBe('a1 b1 a2 b2 a3 b3 a4 a5 a6');
  });

  it('serves a deep backlog while another key keeps the worker full', async () => {
    const deployment = deployBash({ env: { FUMEHOOD_WORKER_CPUS: '1' } });
    const client = deployment.client(await deployment.start('api'));
    const other = await otherKey(deployment, client);
    let last = '';
    for (let n = 0; n < 12; n++) last = (await client.submit(hello)).id;
    await deployment.start('worker');
    let [served, isDone] = [0, false];
    const callers = Array.from({ length: 3 }, async () => {
      for (; !isDone && served < 60; served++) await other.run(hello);
    });
    await client.ended(last);
    isDone = true;
    expect(served).toBeGreaterThan(6);
    expect(served).toBeLessThan(20);
    await Promise.all(callers);
  });
});

describe('the rate limit', () => {
  it('is one count for a key across apis, spares other keys, and never holds up a cancel', async () => {
    const deployment = deployBash({ config: 'quotas: { eachKey: { requestsPerSecond: 0.01, requestBurst: 4 } }' });
    const apis = [deployment.client(await deployment.start('api')), deployment.client(await deployment.start('api'))];
    const { id } = await apis[0].submit(hello);
    const replies = await Promise.all(Array.from({ length: 10 }, (_, n) => apis[n % 2].fetch('/v1/executions')));
    expect(replies.filter(({ ok }) => ok)).toHaveLength(3);
    const refused = await apis[1].post(hello);
    expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(50);
    expect(await tooMany(refused, 'rate_limited')).toContain('0.01 requests a second');
    expect((await (await otherKey(deployment, apis[0])).fetch('/v1/executions')).status).toBe(200);
    expect((await apis[0].cancel(id)).status).toBe('cancelled');

    deployment.write('fumehood.yaml', '');
    await until('the new rate', async () => (await apis[0].fetch('/v1/executions')).ok);
  });

  it('lets a caller in that waits as long as Retry-After says', async () => {
    const deployment = deployBash({ config: 'quotas: { eachKey: { requestsPerSecond: 0.5, requestBurst: 1 } }' });
    const client = deployment.client(await deployment.start('api'));
    const refused = await until('a refusal', async () => {
      const reply = await client.fetch('/v1/executions');
      return reply.ok ? undefined : reply;
    });
    await sleep(Number(refused.headers.get('retry-after')) * 1000 + 10);
    expect((await client.fetch('/v1/executions')).status).toBe(200);
  });
});

describe('a Redis that results fill up', () => {
  it('says where a stream was cut, also in a batch whose start it has stored before', async () => {
    const deployment = deployBash();
    const client = deployment.client(await deployment.start('api'));
    const redis = deployment.redis();
    const attempts = new Attempts(redis);
    const { id } = await client.submit(hello);
    const attempt = await attempts.start(id, 'claim');
    const events = ['kept', 'lost'].map((text, index) => ({
      sequence: index + 1,
      event: { event: 'stdout', data: { text } },
    }));
    await attempts.progress(attempt, events.slice(0, 1));
    await redis.config('SET', 'maxmemory', '1');
    await attempts.progress(attempt, events);
    await redis.config('SET', 'maxmemory', '100mb');
    const result = emptyResult('cancelled');
    await attempts.finish(attempt, { result, abridged: () => result, events: [], neverRan: false, uncounted: false });
    const stored = await all(client.events(id));
    expect([textOf(stored), stored.filter(({ event }) => event === 'truncated').length]).toEqual(['kept', 1]);
  });

  it('still runs all that was accepted, to a true status, and says what it could not keep', async () => {
    const deployment = deployBash();
    const client = deployment.client(await deployment.start('api'));
    const redis = deployment.redis();
    await redis.config('SET', 'maxmemory', '24mb');
    const noisy = {
      language: 'bash',
      code: 'echo start; head -c 2000000 /dev/zero | tr "\\0" x; echo; echo end; echo made > a.txt; exit 3',
      artifacts: ['a.txt'],
      limits: { outputBytes: 4 << 20 },
    };
    const ids: string[] = [];
    for (let n = 0; n < 24; n++) ids.push((await client.submit(noisy)).id);
    const small = await client.submit(hello);
    await deployment.start('worker');

    const ended: Execution[] = [];
    for (const id of ids) ended.push(await client.ended(id));
    for (const execution of ended) {
      expect(execution).toMatchObject({ status: 'failed', exitCode: 3, stdoutBytes: 2_000_011, attempts: 1 });
      expect(execution.stdout).toMatch(/^start\nx[\s\S]*x\nend\n$/);
      const isWhole = execution.stdout?.length === 2_000_011;
      expect([execution.stdoutTruncated, execution.artifactsTruncated]).toEqual([!isWhole, !isWhole]);
      expect(hintCodes(execution)).toEqual(isWhole ? [] : ['output_truncated']);
      const events = await all(client.events(execution.id));
      expect(textOf(events).length === 2_000_011).toBe(!events.some(({ event }) => event === 'truncated'));
    }
    expect(new Set(ended.map(({ stdoutTruncated }) => stdoutTruncated))).toEqual(new Set([true, false]));
    expect(await client.ended(small.id)).toMatchObject({ stdout: 'hello\n', hints: [] });
    expect(Number(/used_memory:(\d+)/.exec(await redis.info('memory'))?.[1])).toBeLessThan(24 << 20);
    expect((await client.refusal(hello, 503)).code).toBe('store_full');
  });
});
