import { describe, expect, it } from 'vitest';
import { all, eventsOf, problemOf, textOf } from '../../support/client.js';
import { deployBash, NO_POOL, until, useServer } from '../../support/deployment.js';
import { engine } from '../../support/engines.js';

const server = useServer();
const endless = { language: 'bash', code: 'echo up; sleep 600', limits: { timeoutMs: 600_000 } };
const random = { language: 'bash', code: 'cat /proc/sys/kernel/random/uuid' };

describe('events', () => {
  it('come as status, output and result, on the call that starts the run', async () => {
    const response = await server.client.post(
      { language: 'bash', code: 'echo out; echo err >&2; exit 2' },
      { accept: 'text/event-stream' },
    );
    const events = await all(eventsOf(response));
    const result = events.at(-1)?.data;
    expect(events.map(({ event, data }) => data.status ?? event)).toEqual([
      'queued',
      'running',
      'stdout',
      'stderr',
      'failed',
    ]);
    expect([textOf(events), textOf(events, 'stderr'), events.at(-1)?.event]).toEqual(['out\n', 'err\n', 'result']);
    expect(result).toEqual(await server.client.get(result.id));
    expect(response.headers.get('location')).toBe(`/v1/executions/${result.id}`);
  });

  it('are live, and dropping them cancels nothing', async () => {
    const id = await server.client.begin(endless);
    expect((await server.client.get(id, 500)).status).toBe('running');
    await server.client.cancel(id);
  });

  it('resume from any one of them with nothing lost or repeated', async () => {
    const { id } = await server.client.submit({
      language: 'bash',
      code: 'for n in {1..40}; do echo $n; sleep 0.04; done',
    });
    const whole = await all(server.client.events(id));
    expect(textOf(whole)).toBe((await server.client.get(id)).stdout);
    for (const [index, event] of whole.slice(0, -1).entries())
      expect(await all(server.client.events(id, event.id))).toEqual(whole.slice(index + 1));
    expect(
      (await server.client.fetch(`/v1/executions/${id}/events`, { headers: { 'last-event-id': 'end' } })).status,
    ).toBe(204);
  });

  it('say when the cap is passed, while it runs, and bring the tail at the end', async () => {
    const { id } = await server.client.submit({
      ...endless,
      code: 'echo $(seq 1000); sleep 600',
      limits: { ...endless.limits, outputBytes: 10 },
    });
    const seen: unknown[] = [];
    for await (const { event, data } of server.client.events(id)) {
      if (event !== 'status') seen.push([event, data.text ?? data.stream ?? data.status]);
      if (event === 'truncated') await server.client.cancel(id);
    }
    expect(seen).toEqual([
      ['stdout', '1 2 3 4 5 '],
      ['truncated', 'stdout'],
      ['stdout', '1000\n'],
      ['result', 'cancelled'],
    ]);
  });

  it('are exact in base64, each one by itself', async () => {
    const code = 'import os, time\nfor n in range(200): os.write(1, bytes([n] * (n % 5))); time.sleep(0.003)';
    const { id, stdout } = await server.client.python(code, { outputEncoding: 'base64' });
    const parts = (await all(server.client.events(id)))
      .filter(({ event }) => event === 'stdout')
      .map(({ data }) => Buffer.from(data.text, 'base64'));
    expect(Buffer.concat(parts).toString('base64')).toBe(stdout);
  });
});

describe('cancelling', () => {
  it('stops a run, keeps its output, and is harmless afterwards', async () => {
    const id = await server.client.begin(endless);
    const cancelled = await server.client.cancel(id);
    expect(cancelled).toMatchObject({ status: 'cancelled', stdout: 'up\n', hints: [] });
    expect(await server.client.cancel(id)).toEqual(cancelled);
    const done = await server.client.run(random);
    expect(await server.client.cancel(done.id)).toEqual(done);
  });

  it.each([
    [{}, 'cancelled'],
    [{ 'idempotency-key': 'hangs-up' }, 'running'],
  ])('with headers %j, a caller that hangs up leaves it %s', async (headers, status) => {
    const hangUp = new AbortController();
    const call = server.client.post(endless, headers, hangUp.signal).catch(() => {});
    const { id } = await until(
      'the run',
      async () => (await server.client.json('/v1/executions?status=running')).executions[0],
    );
    hangUp.abort();
    await call;
    expect((await server.client.get(id, status === 'running' ? 1500 : 100_000)).status).toBe(status);
    await server.client.cancel(id);
  });
});

describe('an idempotency key', () => {
  it('gives one execution to calls that race, whatever the order of their fields', async () => {
    const bodies = [random, { code: random.code, stdin: null, language: 'bash' }];
    const runs = await Promise.all(
      Array.from({ length: 10 }, (_, index) => server.client.run(bodies[index % 2], { 'idempotency-key': 'race' })),
    );
    expect(runs).toEqual(Array(10).fill(runs[0]));
    expect(runs[0].attempts).toBe(1);
  });

  it('is a conflict with another body, until its execution is erased', async () => {
    const headers = { 'idempotency-key': 'taken' };
    const { id } = await server.client.run(random, headers);
    expect((await problemOf(await server.client.post({ ...random, stdin: 'x' }, headers), 409)).code).toBe(
      'idempotency_conflict',
    );
    await server.client.fetch(`/v1/executions/${id}`, { method: 'DELETE' });
    expect((await server.client.run({ ...random, stdin: 'x' }, headers)).id).not.toBe(id);
  });

  it('belongs to one API key', async () => {
    const key = (await server.deployment.cli(['keys', 'create', 'second'])).stdout.trim();
    const mine = await server.client.run(random, { 'idempotency-key': 'k' });
    const theirs = await server.client.run(random, { 'idempotency-key': 'k', 'x-api-key': key });
    expect(theirs.stdout).not.toBe(mine.stdout);
  });
});

describe('with no worker', () => {
  it('ends in queue_timeout, can be cancelled, and runs when one comes', async () => {
    const deployment = deployBash();
    const api = await deployment.start('api');
    const client = deployment.client(api);
    expect((await problemOf(await fetch(`${api.url}/readyz`), 503)).detail).toContain('No worker is running');
    expect((await fetch(`${api.url}/healthz`)).status).toBe(200);

    const impatient = { ...random, queueTimeoutMs: 3000 };
    const timedOut = await client.run(impatient, { 'idempotency-key': 'again' });
    expect(timedOut).toMatchObject({ status: 'error', attempts: 0, error: { code: 'queue_timeout', retryable: true } });
    const cancelled = await client.submit(random);
    const patient = await client.submit(random);
    expect(await client.cancel(cancelled.id)).toMatchObject({ status: 'cancelled', attempts: 0, stdout: '' });

    await (await deployment.start('worker')).ready();
    expect((await client.ended(patient.id)).status).toBe('succeeded');
    expect((await client.get(cancelled.id)).attempts).toBe(0);
    expect((await client.run(impatient, { 'idempotency-key': 'again' })).id).not.toBe(timedOut.id);
  });
});

describe('what is stored', () => {
  it('loses its inputs at the end', async () => {
    const { id } = await server.client.bash('# secret-code', { stdin: 'secret-stdin', env: { A: 'secret-env' } });
    const record = await server.deployment.redis().hgetall(`fumehood:execution:${id}`);
    expect(record).toMatchObject({ v: '3', status: 'succeeded' });
    expect(JSON.stringify(record)).not.toContain('secret-');
  });

  it('goes entirely when a running execution is erased, and its container with it', async () => {
    const deployment = deployBash({ config: NO_POOL });
    const { client } = await deployment.serve();
    const id = await client.begin(endless, { 'idempotency-key': 'a' });
    expect((await client.fetch(`/v1/executions/${id}`, { method: 'DELETE' })).status).toBe(204);
    await problemOf(await client.fetch(`/v1/executions/${id}`), 404);
    await expect.poll(() => engine.containersOf(deployment.id)).toEqual([]);
    const keys = await deployment.redis().keys('*');
    expect(keys.filter((key) => /ex_|owner:|idempotency|deadlines|expirations|usage/.test(key))).toEqual([]);
  });
});
