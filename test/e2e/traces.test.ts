import { expect, it } from 'vitest';
import { Collector, callersSpan } from '../support/collector.js';
import { deploy, warmPool } from '../support/deployment.js';

const PRIVATE = 'xyzzy';
const ONLY_BASH_IS_WARM = 'pool: { max: 0 }\ntemplates: { bash: { pool: { min: 1, max: 3 } } }';

it("follows a caller's trace from an api through the queue and a worker's containers to the result", async () => {
  const collector = await Collector.start();
  const deployment = deploy({ config: ONLY_BASH_IS_WARM, env: collector.env });
  const worker = await (await deployment.start('worker')).ready();
  const api = await (await deployment.start('api')).ready();
  const client = deployment.client(api);
  await expect.poll(async () => (await client.fetch('/v1/executions')).status).toBe(200);

  const runTraced = async (body: object) => {
    const { traceId, spanId, headers } = callersSpan();
    const execution = await client.run(body, headers);
    const request = await collector.span('POST /v1/executions', traceId);
    // The attempt's span ends after its steps and the wait, so those have arrived too.
    const attempt = await collector.span('attempt', traceId);
    expect(request).toMatchObject({ parentSpanId: spanId, resource: { 'service.name': 'fumehood-api' } });
    expect(collector.childrenOf(request)).toMatchObject([
      { name: 'queue', resource: { 'service.name': 'fumehood-worker' } },
      { name: 'attempt', resource: { 'service.name': 'fumehood-worker' } },
    ]);
    return { execution, attempt, steps: collector.childrenOf(attempt) };
  };

  // This program fails, in a warm container.
  await warmPool(worker, 'bash');
  const failed = await runTraced({ language: 'bash', code: `cat; sleep 0.3; exit 3 # ${PRIVATE}`, stdin: PRIVATE });
  expect(failed.execution).toMatchObject({ stdout: PRIVATE, warm: true });
  expect(failed.attempt.attributes).toMatchObject({
    'fumehood.execution.id': failed.execution.id,
    'fumehood.execution.status': 'failed',
    'fumehood.language': 'bash',
    'fumehood.template': 'bash',
    'fumehood.exit_code': 3,
    'fumehood.oom_killed': false,
    'fumehood.attempt.ending': 'stored',
  });
  expect(failed.steps).toMatchObject([
    { name: 'container', attributes: { 'fumehood.container.purpose': 'run', 'fumehood.container.warm': true } },
    { name: 'run', attributes: { 'fumehood.run.count': 1 } },
    { name: 'store result' },
  ]);
  expect(failed.steps[1].endMs - failed.steps[1].startMs).toBeGreaterThan(250);

  // This one is compiled, and has two cases. Its own container starts just before the compiler does.
  const compiled = await runTraced({ language: 'ts', code: 'const n: number = 1; console.log(n)', cases: [{}, {}] });
  expect(compiled.attempt.attributes).toMatchObject({
    'fumehood.execution.status': 'succeeded',
    'fumehood.language': 'typescript',
    'fumehood.template': 'node',
  });
  expect(compiled.steps).toMatchObject([
    { name: 'container', attributes: { 'fumehood.container.purpose': 'build', 'fumehood.container.warm': false } },
    { name: 'container', attributes: { 'fumehood.container.purpose': 'run', 'fumehood.container.warm': false } },
    { name: 'build', attributes: { 'fumehood.exit_code': 0 } },
    { name: 'run', attributes: { 'fumehood.run.count': 2 } },
    { name: 'store result' },
  ]);

  // This one runs out of memory.
  const limits = { memoryMb: 64, timeoutMs: 60_000 };
  const killed = await runTraced({ language: 'python', code: 'data = b"x" * (128 << 20)', limits });
  expect(killed.attempt.attributes).toMatchObject({
    'fumehood.execution.status': 'out_of_memory',
    'fumehood.oom_killed': true,
    'fumehood.signal': 'SIGKILL',
  });

  await Promise.all([api.stop(), worker.stop()]);
  const traceIds = [failed, compiled, killed].map(({ attempt }) => attempt.traceId);
  expect(collector.spans.filter(({ traceId, isError }) => traceIds.includes(traceId) && isError)).toEqual([]);
  for (const secret of [PRIVATE, client.key]) expect(collector.everything()).not.toContain(secret);
  const line = { executionId: failed.execution.id, traceId: failed.attempt.traceId };
  expect(api.logs).toContainEqual(expect.objectContaining({ ...line, msg: 'request' }));
  expect(worker.logs).toContainEqual(expect.objectContaining({ ...line, msg: 'execution ended' }));
});
