// The worker's own code runs jobs of a real api here, on an engine that starts no container.
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { PubSub } from '../../../src/core/store/pub-sub.js';
import { Metrics } from '../../../src/core/telemetry/metrics.js';
import type { Closer } from '../../../src/server/parts.js';
import { openTracer } from '../../../src/server/tracing/open-tracer.js';
import { EngineError } from '../../../src/worker/engines/engine.js';
import { Job, type JobContext, type JobTarget } from '../../../src/worker/executions/job.js';
import { handleJob } from '../../../src/worker/executions/run-execution.js';
import { createBatch, numbered } from '../../support/batches.js';
import { Collector, callersSpan } from '../../support/collector.js';
import { until } from '../../support/deployment.js';
import { connectForTest, HELLO, startRig } from '../rig.js';

const PRIVATE = 'xyzzy';
const TARGET = {
  launcher: { profile: {}, start: () => Promise.reject(new EngineError(`No room for ${PRIVATE}.`)) },
  template: 'bash',
  image: { digest: 'sha256:0', release: () => {} },
  maxSize: { cpus: 2, memoryMb: 4096 },
} as unknown as JobTarget;

async function startTracedWorker({ isApiTraced = true } = {}) {
  const collector = await Collector.start();
  const rig = await startRig({ env: isApiTraced ? collector.env : {} });
  const logs: Record<string, unknown>[] = [];
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line)) });
  const closers: Closer[] = [];
  const settings = { readVariable: (name: string) => collector.env[name] };
  const tracer = await openTracer({ api: false, worker: true }, settings, log, closers);
  onTestFinished(async () => void (await closers[0]()));
  const context = {
    tracer,
    log,
    attempts: rig.worker.attempts,
    pubSub: new PubSub(await connectForTest(rig.url), ['cancel']),
    metrics: new Metrics(),
    meter: { add: () => {} },
    trees: {},
    pools: { find: () => undefined, makeRoom: () => {}, waitFor: (booting: unknown) => booting },
    config: () => DEFAULT_CONFIG,
    installedPackages: () => new Map(),
    isBusy: () => true,
    onEngineFailure: () => {},
  };
  const runNextJob = async (abandon = new AbortController().signal) => {
    const claimed = await until('a job', () => rig.worker.consumer.claimNext());
    const reservation = { releaseCores: () => {}, releaseMemory: () => {} };
    await handleJob(new Job(claimed, TARGET, { ...context, abandon } as unknown as JobContext, reservation));
  };
  return { ...rig, collector, logs, runNextJob };
}

it("continues the request's trace, and marks the step at which the engine failed", async () => {
  const { collector, client, logs, runNextJob } = await startTracedWorker();
  const { traceId, headers } = callersSpan();
  const { id } = await client.submit(HELLO, { ...headers, tracestate: 'a=b c' });
  await runNextJob();

  const attempt = await collector.span('attempt', traceId);
  const [queue, ...others] = collector.childrenOf(await collector.span('POST /v1/executions', traceId));
  expect(others).toEqual([attempt]);
  expect(queue).toMatchObject({ name: 'queue', isError: false, attributes: { 'fumehood.execution.id': id } });
  expect(queue.endMs - queue.startMs).toBeGreaterThan(((await client.get(id)).timing?.queueMs ?? Infinity) - 0.01);
  expect(attempt).toMatchObject({ kind: 'consumer', isError: true, traceState: 'a=b c' });
  expect(attempt.resource['service.name']).toBe('fumehood-worker');
  expect(attempt.attributes).toEqual({
    'fumehood.execution.id': id,
    'fumehood.execution.status': 'error',
    'fumehood.execution.fault': 'engine_failed',
    'fumehood.language': 'bash',
    'fumehood.template': 'bash',
    'fumehood.oom_killed': false,
    'fumehood.attempt.number': 1,
    'fumehood.attempt.ending': 'stored',
    'error.type': 'engine_failed',
  });
  expect(collector.childrenOf(attempt)).toMatchObject([
    { name: 'container', isError: true, attributes: { 'error.type': 'EngineError' } },
    { name: 'store result', isError: false },
  ]);
  expect(collector.everything()).not.toContain(PRIVATE);
  expect(logs).toContainEqual(expect.objectContaining({ msg: 'execution ended', traceId }));
});

it('shows an attempt that was handed back beside the next one', async () => {
  const { collector, client, runNextJob } = await startTracedWorker();
  const { traceId, headers } = callersSpan();
  await client.submit(HELLO, headers);
  await runNextJob(AbortSignal.abort());
  await runNextJob();
  const request = await collector.span('POST /v1/executions', traceId);
  await expect
    .poll(() => collector.childrenOf(request))
    .toMatchObject([
      { name: 'queue' },
      {
        name: 'attempt',
        isError: false,
        attributes: { 'fumehood.attempt.number': 1, 'fumehood.attempt.ending': 'handed_back' },
      },
      { name: 'attempt', attributes: { 'fumehood.attempt.number': 2, 'fumehood.attempt.ending': 'stored' } },
    ]);
});

it("gives each of a batch's items a trace of its own, with a link to the request", async () => {
  const { collector, client, runNextJob } = await startTracedWorker();
  const { traceId, headers } = callersSpan();
  const { id } = await createBatch(client, numbered(3), headers);
  await runNextJob();
  await runNextJob();
  await client.fetch(`/v1/batches/${id}/cancel`, { method: 'POST' });

  const request = await collector.span('POST /v1/batches', traceId);
  expect(request.attributes['fumehood.batch.id']).toBe(id);
  const linked = () => collector.spans.filter(({ links }) => links[0]?.spanId === request.spanId);
  await expect
    .poll(() =>
      linked()
        .map(({ name }) => name)
        .sort(),
    )
    .toEqual(['execution', 'execution', 'queue']);
  expect(new Set([traceId, ...linked().map((root) => root.traceId)]).size).toBe(4);
  for (const root of linked()) {
    expect(root).toMatchObject({ parentSpanId: undefined, attributes: { 'fumehood.batch.id': id } });
    const expected = root.name === 'execution' ? ['queue', 'attempt'] : [];
    expect(collector.childrenOf(root).map(({ name }) => name)).toEqual(expected);
  }
});

it('begins a trace for an execution whose api sends none', async () => {
  const { collector, client, runNextJob } = await startTracedWorker({ isApiTraced: false });
  await client.submit(HELLO, callersSpan().headers);
  await runNextJob();
  const root = await collector.span('execution');
  expect(root).toMatchObject({ parentSpanId: undefined, links: [] });
  expect(collector.childrenOf(root).map(({ name }) => name)).toEqual(['queue', 'attempt']);
});
