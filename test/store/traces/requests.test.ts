// The spans that a real api makes, and the trace that it hands on in an execution's record.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { Fumehood } from '../../../src/client/index.js';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import { Collector, callersSpan } from '../../support/collector.js';
import { until } from '../../support/deployment.js';
import { MockWorker } from '../../support/mock-workers.js';
import { HELLO, startRig } from '../rig.js';

const CREATE = 'POST /v1/executions';

async function startTracedRig() {
  const collector = await Collector.start();
  return { collector, ...(await startRig({ env: collector.env })) };
}

describe('a request', () => {
  it("has a span under the caller's, which its log line and its execution's record name", async () => {
    const { collector, api, client, worker } = await startTracedRig();
    const { traceId, spanId, headers } = callersSpan();
    const running = client.run(HELLO, { ...headers, tracestate: 'a=1,b=two words' });
    const { id, attempt, finish } = await worker.start();
    await finish({}, 'failed');
    await running;

    const span = await collector.span(CREATE, traceId);
    expect(span).toMatchObject({ kind: 'server', parentSpanId: spanId, traceState: 'a=1,b=two words', isError: false });
    expect(span.resource['service.name']).toBe('fumehood-api');
    expect(span.attributes).toEqual({
      'http.request.method': 'POST',
      'http.route': '/v1/executions',
      'http.response.status_code': 200,
      'fumehood.request.id': attempt.requestId,
      'fumehood.key.id': 'default',
      'fumehood.execution.id': id,
    });
    expect(attempt.trace).toBe(`00-${traceId}-${span.spanId}-01 a=1,b=two words`);
    await expect
      .poll(() => api.logs)
      .toContainEqual(expect.objectContaining({ msg: 'request', executionId: id, traceId }));
  });

  it('begins a trace if its traceparent is malformed, and keeps little of a long tracestate', async () => {
    const { collector, client, worker } = await startTracedRig();
    const { traceId, spanId, headers } = callersSpan();
    const malformed = [
      'nonsense',
      `00-${'0'.repeat(32)}-${spanId}-01`,
      `ff-${traceId}-${spanId}-01`,
      `${headers.traceparent}-${'x'.repeat(5000)}`,
    ];
    for (const traceparent of malformed) {
      await client.submit(HELLO, { traceparent, tracestate: 'a=1' });
      const { attempt } = await worker.start();
      const span = await collector.span(CREATE, attempt.trace?.split('-')[1]);
      expect(span.parentSpanId).toBeUndefined();
      expect(attempt.trace).toBe(`00-${span.traceId}-${span.spanId}-01`);
    }

    const entries = Array.from({ length: 15 }, (_, index) => `k${index}=${'v'.repeat(100)}`);
    await client.submit(HELLO, { ...headers, tracestate: entries.join() });
    const { attempt } = await worker.start();
    expect(attempt.trace?.split(' ')[1]).toBe(entries.slice(0, 4).join());
  });

  it('sends nothing for a probe, or for a trace that the caller did not sample, and tells the worker so', async () => {
    const { collector, api, client, worker } = await startTracedRig();
    const probe = callersSpan();
    const unsampled = callersSpan({ isSampled: false });
    for (const path of ['/healthz', '/readyz']) await client.fetch(path, { headers: probe.headers });
    await client.submit(HELLO, unsampled.headers);
    expect((await worker.start()).attempt.trace).toMatch(new RegExp(`^00-${unsampled.traceId}-\\w{16}-00$`));
    await api.stop();
    expect(new Set(collector.spans.map(({ name }) => name))).toEqual(new Set(['GET /v1/executions']));
  });

  it("is an error only if the fault is the service's", async () => {
    const { collector, client, child: redisProcess } = await startTracedRig();
    const refused = callersSpan();
    await client.post({}, refused.headers);
    expect(await collector.span(CREATE, refused.traceId)).toMatchObject({
      isError: false,
      attributes: { 'http.response.status_code': 400 },
    });

    redisProcess.kill('SIGKILL');
    const failed = callersSpan();
    await client.post(HELLO, failed.headers);
    expect(await collector.span(CREATE, failed.traceId)).toMatchObject({
      isError: true,
      attributes: { 'http.response.status_code': 503, 'error.type': '503' },
    });
  });

  it("puts none of a caller's text, no key, no token and no whole sandbox id in a span", async () => {
    const { collector, api, client, worker, redis } = await startTracedRig();
    const PRIVATE = 'xyzzy';
    const pairs = { [PRIVATE]: PRIVATE };
    await client.submit({ language: 'bash', code: PRIVATE, stdin: PRIVATE, env: pairs, metadata: pairs });
    await worker.run(PRIVATE);
    await client.refusal({ language: PRIVATE, code: PRIVATE });
    await client.fetch(`/v1/executions/${PRIVATE}?${PRIVATE}`, {
      headers: { 'user-agent': PRIVATE, baggage: PRIVATE },
    });
    await client.fetch(`/${PRIVATE}`, { method: 'PROPFIND' });

    await MockWorker.start(redis);
    const { sandboxID, envdAccessToken } = await until('a sandbox', async () => {
      const response = await client.fetch('/sandboxes', { method: 'POST', body: '{"templateID":"base"}' });
      return response.ok && response.json();
    });
    const { traceId, headers } = callersSpan();
    const access = { 'e2b-sandbox-id': sandboxID, 'x-access-token': envdAccessToken };
    await (await fetch(`${api.url}/files?path=${PRIVATE}`, { headers: { ...headers, ...access } })).text();
    await client.fetch(`/sandboxes/${sandboxID}`);
    await api.stop();

    expect((await collector.span('GET /files', traceId)).attributes).toMatchObject({
      'http.response.status_code': 200,
      'fumehood.sandbox.short_id': sandboxID.slice(0, 8),
    });
    expect(collector.spans.map(({ name }) => name)).toEqual(expect.arrayContaining(['GET /v1/executions/:id', 'HTTP']));
    for (const secret of [PRIVATE, client.key, sandboxID, envdAccessToken]) {
      expect(collector.everything()).not.toContain(secret);
    }
  });
});

it('hands the trace on from MCP, Judge0, SandboxFusion and the typed client', async () => {
  const { collector, api, client, worker } = await startTracedRig();
  const post = (path: string, body: object) => async (traceparent: string) => {
    const headers = { traceparent, 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    return (await client.fetch(path, { method: 'POST', headers, body: JSON.stringify(body) })).text();
  };
  const toolCall = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'run_code', arguments: HELLO } };
  const typed = new Fumehood({ url: api.url, apiKey: client.key });
  const ways: [call: (traceparent: string) => Promise<unknown>, spanNames: string[]][] = [
    [post('/mcp', toolCall), ['POST /mcp', CREATE]],
    [post('/compat/judge0/submissions', { source_code: ':', language_id: 46 }), ['POST /compat/judge0/submissions']],
    [post('/compat/sandboxfusion/run_code', HELLO), ['POST /compat/sandboxfusion/run_code']],
    [(traceparent) => typed.run(HELLO, { traceparent }), [CREATE]],
  ];
  for (const [call, spanNames] of ways) {
    const { traceId, spanId, headers } = callersSpan();
    const calling = call(headers.traceparent);
    const { attempt, finish } = await worker.start();
    await finish();
    await calling;

    let parentSpanId = spanId;
    for (const name of spanNames) {
      const span = await collector.span(name, traceId);
      expect(span.parentSpanId, name).toBe(parentSpanId);
      parentSpanId = span.spanId;
    }
    expect(attempt.trace).toBe(`00-${traceId}-${parentSpanId}-01`);
  }
});

describe('an execution that ends with no worker', () => {
  it('has a span for its wait, which is an error after a timeout and not after a cancel', async () => {
    const { collector, client } = await startTracedRig();
    const cancelled = callersSpan();
    const { id } = await client.submit(HELLO, cancelled.headers);
    await sleep(200);
    await client.cancel(id);
    const wait = await collector.span('queue', cancelled.traceId);
    expect(wait).toMatchObject({
      parentSpanId: (await collector.span(CREATE, cancelled.traceId)).spanId,
      isError: false,
      attributes: {
        'fumehood.execution.id': id,
        'fumehood.language': 'bash',
        'fumehood.execution.status': 'cancelled',
      },
    });
    expect(wait.endMs - wait.startMs).toBeGreaterThan(190);

    const timedOut = callersSpan();
    await client.run({ ...HELLO, queueTimeoutMs: 1000 }, timedOut.headers);
    expect(await collector.span('queue', timedOut.traceId)).toMatchObject({
      isError: true,
      attributes: { 'fumehood.execution.status': 'error', 'error.type': 'queue_timeout' },
    });
  });

  it("has a span for its lost worker's attempt, but none for a live worker's that is erased", async () => {
    const { collector, client, worker, redis } = await startTracedRig();
    const erased = callersSpan();
    await client.submit(HELLO, erased.headers);
    await client.fetch(`/v1/executions/${(await worker.start()).id}`, { method: 'DELETE' });

    const lost = callersSpan();
    await client.submit(HELLO, lost.headers);
    const { id, publisher } = await worker.start();
    publisher.close();
    await redis.zadd(redisKeys.deadlines, 1, id);
    expect(await collector.span('attempt')).toMatchObject({
      traceId: lost.traceId,
      isError: true,
      attributes: { 'fumehood.execution.id': id, 'error.type': 'worker_lost' },
    });
  });
});
