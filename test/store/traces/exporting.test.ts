// How the OTEL_* variables turn traces on, and what a collector's faults do to a real api.
import { describe, expect, it } from 'vitest';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import { bareHost } from '../../support/bare-host.js';
import { createBatch, numbered } from '../../support/batches.js';
import { Collector, callersSpan } from '../../support/collector.js';
import { type Service, until } from '../../support/deployment.js';
import { HELLO, startRig } from '../rig.js';

const LIST = 'GET /v1/executions';

function warningsOf({ logs }: Service) {
  return logs.filter(({ level }) => level === 'warn');
}

/** These variables make a process print, as it exits, which of OpenTelemetry's packages it has loaded. */
function listingPackages() {
  const script = `process.on('exit', () => console.error(Object.keys(require.cache).join().match(/@opentelemetry.[a-z-]+/g).join()))`;
  return { NODE_OPTIONS: `--require=${bareHost().write('list.cjs', script)}` };
}

it('loads no SDK, and stores and logs no trace, while the variables are empty', async () => {
  const env = { ...listingPackages(), OTEL_EXPORTER_OTLP_ENDPOINT: '', OTEL_TRACES_EXPORTER: ' ' };
  const { api, client, worker, redis } = await startRig({ env });
  const { traceId, headers } = callersSpan();
  const { id } = await client.submit(HELLO, headers);
  expect(await redis.hkeys(redisKeys.execution(id))).not.toContain('trace');
  await worker.run('');
  await createBatch(client, numbered(1), headers);
  expect((await worker.start()).attempt).toMatchObject({ isBatchItem: true, trace: undefined });
  await api.stop();
  expect(JSON.stringify(api.logs)).not.toContain(traceId);
  // prom-client loads this one for itself.
  expect(new Set(api.stderr.trim().split(','))).toEqual(new Set(['@opentelemetry/api']));
});

it('sends protobuf by default, with the headers that it is given, and flushes as it stops', async () => {
  const collector = await Collector.start();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.url}/otlp/`,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: '',
    OTEL_EXPORTER_OTLP_TRACES_HEADERS: '',
    OTEL_EXPORTER_OTLP_CERTIFICATE: '',
    OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Bearer%20abc,x-team=red',
    OTEL_BSP_SCHEDULE_DELAY: '3600000',
  };
  const { api, client } = await startRig({ env });
  const { traceId, headers } = callersSpan();
  await client.submit(HELLO, headers);
  expect(collector.exports).toEqual([]);
  await api.stop();

  expect(collector.exports).toMatchObject([
    {
      path: '/otlp/v1/traces',
      headers: { 'content-type': 'application/x-protobuf', authorization: 'Bearer abc', 'x-team': 'red' },
    },
  ]);
  const [{ body }] = collector.exports;
  expect([body.includes(traceId, 0, 'hex'), body.includes('POST /v1/executions')]).toEqual([true, true]);
  expect(warningsOf(api)).toEqual([]);
});

it('names the service and samples as the variables say', async () => {
  const collector = await Collector.start();
  const env = {
    ...collector.env,
    OTEL_SERVICE_NAME: 'runner',
    OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=staging,host.name=a%20b',
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: '0',
  };
  const { api, client } = await startRig({ env });
  const { traceId, headers } = callersSpan();
  await client.json('/v1/executions');
  await client.json('/v1/executions', { headers });
  await api.stop();
  const resource = { 'service.name': 'runner', 'deployment.environment.name': 'staging', 'host.name': 'a b' };
  expect(collector.spans).toMatchObject([{ name: LIST, traceId, resource }]);
});

it('refuses to start with a protocol that it does not speak, which troubles no other command', async () => {
  const collector = await Collector.start();
  const host = bareHost();
  const env = { ...collector.env, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' };
  expect(await host.cli(['api'], env)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: OTEL_EXPORTER_OTLP_PROTOCOL is "grpc".* http\/protobuf, http\/json\.\n$/),
  });
  expect((await host.cli(['keys', 'list'], env)).code).toBe(0);
});

describe('a collector', () => {
  it('that refuses every export gets one line in the log, and gets new spans once it is well', async () => {
    const collector = await Collector.start();
    collector.answer = 401;
    const { api, client } = await startRig({ env: collector.env });
    await until('many exports', async () => (await client.json('/v1/executions')) && collector.exports.length > 10);
    collector.answer = 200;
    const { traceId, headers } = callersSpan();
    await client.json('/v1/executions', { headers });
    await collector.span(LIST, traceId);
    await api.stop();
    expect(warningsOf(api)).toMatchObject([{ msg: 'spans may be lost', reason: 'The collector answered 401.' }]);
  });

  it.each(['silence', 'hang up'] as const)('that answers with %s holds up no execution and no stop', async (answer) => {
    const collector = await Collector.start();
    collector.answer = answer;
    // With this timeout, anything that waited for a silent collector would outlast the test.
    const env = { ...collector.env, OTEL_EXPORTER_OTLP_TIMEOUT: '3600000', OTEL_BSP_MAX_QUEUE_SIZE: '5' };
    const { api, client, worker } = await startRig({ env });
    await until('an export', () => collector.exports.length > 0);
    for (let turn = 0; turn < 30; turn++) {
      const [execution] = await Promise.all([client.run(HELLO), worker.run('hello')]);
      expect(execution.status).toBe('succeeded');
    }
    await api.stop();
    expect(api.child.exitCode).toBe(0);
    expect(warningsOf(api).at(-1)?.msg).toBe('the collector did not take the last spans in time');
    // Spans that found the queue full were dropped, and not kept for the flush.
    expect(new Set(collector.spans.map(({ spanId }) => spanId)).size).toBeLessThan(20);
  });
});
