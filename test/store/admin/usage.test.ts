import { expect, it, vi } from 'vitest';
import { DAY_MS } from '../../../src/core/contract/admin/usage.js';
import { DailyUsage } from '../../../src/core/store/daily-usage.js';
import { redisKeys } from '../../../src/core/store/keyspace.js';
import { UsageMeter } from '../../../src/worker/usage-meter.js';
import { createBatch } from '../../support/batches.js';
import { connectForTest, HELLO } from '../rig.js';
import { refusalOf, replyOf, send, startAdminRig } from './admin-rig.js';

const DEFAULT_KEY = { owner: 'default', keyName: 'default' };
/** A test can run over midnight. */
const sumOf = (rows, column: string) => rows.reduce((sum, row) => sum + row[column], 0);

it("counts each key's executions and stored bytes, shows a key only its own, and outlives a revocation", async () => {
  const { admin, client, newKey, worker } = await startAdminRig();
  const ann = await newKey('ann');
  await createBatch(ann, { executions: [HELLO, HELLO] });
  await client.submit(HELLO);
  for (let count = 0; count < 3; count++) await worker.run('x'.repeat(10_000));
  await client.cancel((await client.submit(HELLO)).id);
  const own = async () => (await client.json('/v1/usage')).usage;
  await expect.poll(async () => (await own())[0].storedBytes).toBeGreaterThan(10_000);
  expect([sumOf(await own(), 'executions'), new Set((await own()).map(({ keyName }) => keyName))]).toEqual([
    1,
    new Set(['default']),
  ]);
  await replyOf(send(admin, 'DELETE', '/v1/admin/keys/ann'), 204);
  expect(sumOf((await admin.json('/v1/admin/usage?keyName=ann')).usage, 'executions')).toBe(2);
});

it("counts a worker's report once, though its answer was lost", async () => {
  const { client, url } = await startAdminRig();
  const store = new DailyUsage(await connectForTest(url));
  const report = vi.fn((each) => store.report(each));
  report.mockImplementationOnce((each) => store.report(each).then(() => Promise.reject(new Error('Lost.'))));
  const meter = new UsageMeter('w', { report });
  meter.add(DEFAULT_KEY, 'cpuMs', 1000.4);
  meter.add(DEFAULT_KEY, 'sandboxMbSeconds', 512 * 3600);
  await expect(meter.report()).rejects.toThrow('Lost.');
  meter.add(DEFAULT_KEY, 'cpuMs', 500);
  meter.add(DEFAULT_KEY, 'egressBytes', 7);
  await meter.report();
  const { usage } = await client.json('/v1/usage');
  expect(['cpuSeconds', 'sandboxMemoryGbHours', 'egressBytes'].map((column) => sumOf(usage, column))).toEqual([
    1.5, 0.5, 7,
  ]);
});

it('gives a range of days in pages, or whole as CSV', async () => {
  const { admin, redis } = await startAdminRig();
  const today = Math.floor(Date.now() / DAY_MS);
  const dateOf = (daysAgo: number) => new Date((today - daysAgo) * DAY_MS).toISOString().slice(0, 10);
  const fields = Array.from({ length: 600 }, (_, index) => [
    `name:k${index}`,
    `key${index}`,
    `cpuMs:k${index}`,
    1500,
  ]).flat();
  for (const daysAgo of [2, 3, 4, 5, 40]) await redis.hset(redisKeys.dailyUsage(String(today - daysAgo)), ...fields);
  const query = `since=${dateOf(4)}&until=${dateOf(2)}`;
  const first = await admin.json(`/v1/admin/usage?${query}`);
  const second = await admin.json(`/v1/admin/usage?${query}&cursor=${first.nextCursor}`);
  expect([first.usage.length, second.usage.length, second.usage[0].day, second.nextCursor]).toEqual([
    1200,
    600,
    dateOf(4),
    null,
  ]);

  const csv = await admin.fetch('/v1/admin/usage', { headers: { accept: 'text/csv' } });
  const lines = (await csv.text()).split('\r\n');
  expect([csv.headers.get('content-type'), lines.length]).toEqual(['text/csv; charset=utf-8', 1 + 4 * 600 + 1]);
  expect(lines.slice(0, 2)).toEqual([
    'day,keyName,keyId,executions,cpuSeconds,sandboxMemoryGbHours,storedBytes,egressBytes',
    `${dateOf(2)},key0,k0,0,1.5,0,0,0`,
  ]);
  expect((await refusalOf(admin.fetch('/v1/admin/usage?since=3/1/2027'), 400)).detail).toContain(
    'since: must be a date',
  );
});

it('charts the verdicts, the latency and the queue, for a key and for all', async () => {
  const { admin, client, worker } = await startAdminRig();
  for (const caller of [client, client, admin]) await caller.submit(HELLO);
  await worker.run('', {}, 'failed');
  await worker.run('');
  await worker.run('');
  await createBatch(client, { executions: Array(500).fill(HELLO) });
  const summaryOf = async (caller, path: string) => {
    const { points } = await caller.json(`${path}?minutes=5`);
    return {
      points: points.length,
      ended: points.flatMap(({ counts }) => Object.values(counts)).reduce((sum, count) => sum + count, 0),
      failed: points.some(({ counts }) => counts.failed === 1),
      queued: Math.max(...points.map(({ queued }) => queued)),
      hasLatencyIfEnded: points.every(({ counts, p50Ms }) => (p50Ms !== null) === Object.keys(counts).length > 0),
    };
  };
  const expected = { points: 30, failed: true, queued: 500, hasLatencyIfEnded: true };
  await expect.poll(() => summaryOf(client, '/v1/activity')).toEqual({ ...expected, ended: 2 });
  expect(await summaryOf(admin, '/v1/admin/activity')).toEqual({ ...expected, ended: 3 });
  expect(await summaryOf(admin, '/v1/activity')).toMatchObject({ ended: 1, failed: false });
});
