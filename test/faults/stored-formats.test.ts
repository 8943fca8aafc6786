// What the first release stored, written out by hand so that it can't change with the code.
import { Queue } from 'bullmq';
import { expect, it } from 'vitest';
import { deployBash } from '../support/deployment.js';

const limits = {
  ...{ timeoutMs: 10_000, totalTimeoutMs: 120_000, memoryMb: 256, cpus: 1, pids: 64, diskMb: 64 },
  ...{ artifactBytes: 10_485_760, outputBytes: 4_194_304 },
};
const chosen = { language: 'bash', template: 'bash', limits };
const common = {
  v: 1,
  owner: 'default',
  queue: 'execution.bash.any',
  header: JSON.stringify({ ...chosen, outputEncoding: 'utf8', metadata: { from: 'before' } }),
  queueTimeoutMs: 120_000,
  retentionMs: 3_600_000,
  requestId: 'req_0123456789abcdef',
};
const [QUEUED, ENDED, FUTURE] = ['a', 'b', 'c'].map((digit) => `ex_${digit.repeat(24)}`);

it('runs a queued execution and reads a large result of format 1, and refuses a format from the future', async () => {
  const deployment = deployBash();
  const client = deployment.client(await deployment.start('api'));
  const redis = deployment.redis();
  const now = Date.now();
  const queue = new Queue(common.queue, { prefix: 'fumehood:queue', connection: redis });
  for (const [id, v] of [
    [QUEUED, 1],
    [FUTURE, 99],
  ] as const) {
    const input = JSON.stringify({ ...chosen, code: 'echo kept' });
    await redis.hset(`fumehood:execution:${id}`, {
      ...common,
      v,
      status: 'queued',
      attempts: 0,
      input,
      createdAt: now,
    });
    await redis.zadd('fumehood:deadlines', now + 120_000, id);
    await redis.sadd('fumehood:owner:default:open', id);
    await queue.add('execution', { v: 1 }, { jobId: id, priority: 1, removeOnComplete: true });
  }
  await queue.close();
  const stdout = 'x'.repeat(1_000_000);
  await redis.hset(`fumehood:execution:${ENDED}`, {
    ...common,
    ...{
      status: 'succeeded',
      attempts: 1,
      createdAt: now,
      startedAt: now,
      finishedAt: now,
      expiresAt: now + 3_600_000,
    },
    outcome: JSON.stringify({
      ...{ exitCode: 0, signal: null, timedOut: false, oomKilled: false, peakMemoryBytes: 1, warm: true, error: null },
      ...{ stdoutBytes: 1_000_000, stdoutTruncated: false, stderrBytes: 0, stderrTruncated: false, hints: [] },
      timing: { startMs: 1, runMs: 1, cpuMs: 1 },
      isolation: { engine: 'docker', runtime: 'runc', image: 'sha256:0', egress: [] },
    }),
    output: JSON.stringify({
      ...{ stdout, stderr: '', compile: null, cases: null },
      ...{ artifacts: [], artifactsTruncated: false, artifactsSkipped: [] },
    }),
  });

  await deployment.start('worker');
  expect(await client.ended(QUEUED)).toMatchObject({
    status: 'succeeded',
    stdout: 'kept\n',
    metadata: { from: 'before' },
  });
  expect(await client.get(ENDED)).toMatchObject({ status: 'succeeded', stdout });
  expect((await client.ended(FUTURE)).error).toMatchObject({
    code: 'worker_refused',
    message: expect.stringContaining('Upgrade the workers'),
  });
  expect(await redis.exists('fumehood:owner:default:open')).toBe(0);
});
