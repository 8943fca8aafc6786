import { describe, expect, it } from 'vitest';
import { createBatch, endedBatch, getBatch, numbered } from '../../support/batches.js';
import { until } from '../../support/deployment.js';
import { HELLO, startRig } from '../rig.js';

type Rig = Awaited<ReturnType<typeof startRig>>;

/** Starts the next jobs, and names each by its key, with "batch" after that for an item of one. */
async function nextJobs({ worker }: Rig, count: number) {
  const names: string[] = [];
  while (names.length < count) {
    const { attempt, finish } = await worker.start();
    names.push(attempt.caller.keyName + (attempt.spec.metadata.n ? ' batch' : ''));
    await finish();
  }
  return names;
}

it("puts any key's single call before a batch's next item", async () => {
  const rig = await startRig({ config: 'quotas: { eachKey: { queuedExecutions: 1 }, all: { queuedExecutions: 2 } }' });
  const other = await rig.newKey('other');
  await createBatch(rig.client, numbered(200));
  for (let round = 0; round < 3; round++) {
    expect(await nextJobs(rig, 5)).toEqual(Array(5).fill('default batch'));
    await other.submit(HELLO);
    await rig.client.submit(HELLO);
    expect(await nextJobs(rig, 2)).toEqual(['other', 'default']);
  }
});

it("gives a key's many batches no more turns than another key's backlog", async () => {
  const rig = await startRig();
  const other = await rig.newKey('other');
  for (let count = 0; count < 3; count++) await createBatch(rig.client, numbered(50));
  await nextJobs(rig, 1);
  for (let count = 0; count < 5; count++) await other.submit(HELLO);
  expect(await nextJobs(rig, 10)).toEqual(Array(5).fill(['other', 'default batch']).flat());
});

describe("a key's limit on running executions", () => {
  it('makes the rest wait, its single calls first, and holds up no other key', async () => {
    const rig = await startRig({ config: 'keys: { default: { running: 2 } }' });
    const { client, worker } = rig;
    const { id } = await createBatch(client, numbered(10));
    const running = [await worker.start(), await worker.start()];
    const singles = [await client.submit(HELLO), await client.submit(HELLO), await client.submit(HELLO)];
    expect(await worker.tryToStart()).toBeUndefined();
    await (await rig.newKey('other')).submit(HELLO);
    expect(await nextJobs(rig, 1)).toEqual(['other']);

    await client.cancel(singles[0].id);
    expect(await worker.tryToStart()).toBeUndefined();
    await running[0].finish();
    expect(await nextJobs(rig, 10)).toEqual(['default', 'default', ...Array(8).fill('default batch')]);
    await running[1].finish();
    expect((await endedBatch(client, id)).counts).toEqual({ succeeded: 10 });
  });

  it('says why one has waited too long, and frees the slot of one that is erased', async () => {
    const { client, worker } = await startRig({ config: 'keys: { default: { running: 1 } }' });
    const first = await client.submit(HELLO);
    const late = await client.run({ ...HELLO, queueTimeoutMs: 1 });
    expect(late.error).toMatchObject({
      code: 'queue_timeout',
      message: expect.stringContaining('as its policy allows'),
    });
    const next = await client.submit(HELLO);
    await client.fetch(`/v1/executions/${first.id}`, { method: 'DELETE' });
    expect((await worker.start()).id).toBe(next.id);
  });

  it('follows from its concurrency, which still counts only its single calls', async () => {
    const { client, worker } = await startRig({ config: 'keys: { default: { concurrency: 1 } }' });
    const { id } = await createBatch(client, numbered(5));
    const item = await worker.start();
    const single = await client.submit(HELLO);
    expect((await client.refusal(HELLO, 429)).code).toBe('concurrency_limit');
    expect(await worker.tryToStart()).toBeUndefined();
    await until('the count', async () => (await getBatch(client, id)).counts.running === 1);
    await item.finish();
    expect((await worker.start()).id).toBe(single.id);
  });
});
