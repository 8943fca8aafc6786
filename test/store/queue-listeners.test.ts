// These tests show which workers a new job wakes. The dispatchers are real, and never poll, so only a wake can start a job.

import { expect, it, onTestFinished, vi } from 'vitest';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { PubSub } from '../../src/core/store/pub-sub.js';
import { QueueListener } from '../../src/core/store/queue-listener.js';
import { Wakeup } from '../../src/core/system/wakeup.js';
import { ResourceBudget } from '../../src/worker/budget.js';
import { Dispatcher } from '../../src/worker/dispatcher.js';
import { until } from '../support/deployment.js';
import { startRedis } from '../support/servers.js';
import { connectForTest, HELLO, startRig } from './rig.js';

const QUEUE = 'execution.bash.any';
const COST = { cpus: 1, memoryMb: 1 };

async function setUp(workerCount: number) {
  const sleep = Wakeup.prototype.sleep;
  const spy = vi.spyOn(Wakeup.prototype, 'sleep').mockImplementation(function (this: Wakeup) {
    return sleep.call(this, 3_600_000);
  });
  onTestFinished(() => spy.mockRestore());
  const rig = await startRig();
  const started: string[] = [];
  const finishers: (() => void)[] = [];
  const woken: string[] = [];
  const startWorker = async () => {
    const redis = await connectForTest(rig.url);
    const subscriber = await connectForTest(rig.url);
    const pubSub = new PubSub(subscriber, ['work']);
    await subscriber.ping();
    pubSub.subscribe('work', QUEUE, () => woken.push(pubSub.id));
    const budget = new ResourceBudget(COST);
    budget.fitTo({ cpus: 1, memoryMb: 1024 } as never);
    const dispatcher = new Dispatcher({
      redis,
      pubSub,
      budget,
      queueKeys: () => [{ template: 'bash' }],
      defaultCost: () => COST,
      costOf: async () => COST,
      onError: () => {},
      handle: async (job) => {
        started.push(job.id);
        await new Promise<void>((resolve) => finishers.push(resolve));
        await job.complete();
      },
    } as never);
    // A poll also renews a worker's place among the listeners, so that alone is done here.
    const listeners = redisKeys.queueListeners(QUEUE);
    const renew = () =>
      redis
        .multi()
        .zadd(listeners, 'XX', Date.now() + 3_600_000, pubSub.id)
        .persist(listeners)
        .exec();
    const renewal = setInterval(() => renew().catch(() => {}), 200);
    onTestFinished(() => {
      clearInterval(renewal);
      const drained = dispatcher.drain();
      for (const finish of finishers) finish();
      return drained;
    });
    return { dispatcher, subscriber };
  };
  const workers = await Promise.all(Array.from({ length: workerCount }, startWorker));
  const listenerCount = () => rig.redis.zcard(redisKeys.queueListeners(QUEUE));
  await until('every worker to listen', async () => (await listenerCount()) === workerCount);
  return { ...rig, workers, started, finishers, woken, listenerCount };
}

it('wakes two of many idle workers for a job', async () => {
  const { client, started, woken } = await setUp(12);
  const { id } = await client.submit(HELLO);
  await expect.poll(() => started).toEqual([id]);
  await expect.poll(() => new Set(woken).size).toBe(2);
});

it('starts a burst on every worker that has room, and the rest as room is made', async () => {
  const { client, started, finishers, listenerCount } = await setUp(12);
  const executions = await Promise.all(Array.from({ length: 14 }, () => client.submit(HELLO)));
  await expect.poll(() => started.length).toBe(12);
  await expect.poll(listenerCount).toBe(0);
  for (const finish of finishers.splice(0)) finish();
  await expect.poll(() => started.toSorted()).toEqual(executions.map(({ id }) => id).sort());
  await expect.poll(listenerCount).toBe(10);
});

it('passes over workers that have died or stopped', async () => {
  const { client, started, workers } = await setUp(12);
  for (const { subscriber } of workers.slice(1, 8)) await subscriber.unsubscribe();
  for (const { dispatcher } of workers.slice(8)) await dispatcher.drain();
  const { id } = await client.submit(HELLO);
  await expect.poll(() => started).toEqual([id]);
});

it('tells a worker of a job that came just before it listened, and has one that leaves wake others', async () => {
  const { client, redis, url } = await startRig();
  await client.submit(HELLO);
  const subscriber = await connectForTest(url);
  const pubSub = new PubSub(subscriber, ['work']);
  await subscriber.ping();
  const heard = vi.fn();
  pubSub.subscribe('work', QUEUE, heard);
  const full = new QueueListener(redis, 'full');
  expect(await full.listenTo([QUEUE, 'execution.python.any'])).toEqual([QUEUE]);
  await new QueueListener(redis, pubSub.id).listenTo([QUEUE]);
  await full.listenTo([]);
  await expect.poll(() => heard.mock.calls.length).toBeGreaterThan(0);
});

it('forgets a listener that has stopped renewing its place', async () => {
  const { redis } = await startRedis();
  await redis.zadd(redisKeys.queueListeners(QUEUE), Date.now() - 60_000, 'lost');
  await new QueueListener(redis, 'alive').listenTo([QUEUE]);
  expect(await redis.zrange(redisKeys.queueListeners(QUEUE), 0, '-1')).toEqual(['alive']);
});
