// These tests check when a key gets a fork server and when it loses it, on a fake clock and with stand-ins for the engine.
import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { parseConfig } from '../../../src/core/config/config.js';
import { ForkSource } from '../../../src/worker/pool/fork-source.js';
import { Pools } from '../../../src/worker/pool/pools.js';
import type { RemovalQueue } from '../../../src/worker/pool/removal-queue.js';
import { poolsFor } from '../../support/desired-pools.js';

const engine = vi.hoisted(() => ({ isFailing: false, servers: [] as { forks: number; isClosed: boolean }[] }));

const startServer = vi.hoisted(() => async () => {
  const state = { forks: 0, isClosed: false };
  engine.servers.push(state);
  if (engine.isFailing) throw new Error('Its proof failed.');
  return {
    start: async () => void state.forks++,
    ended: new Promise(() => {}),
    close: async () => void Object.assign(state, { isClosed: true }),
  };
});

vi.mock('../../../src/worker/pool/fork-source.js', async (original) => ({
  ...(await original<object>()),
  forkServerStarter: () => startServer,
}));

function useFakeClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  Object.assign(engine, { isFailing: false, servers: [] });
  onTestFinished(() => void vi.useRealTimers());
}

/** No container ever finishes starting, so every request is a miss. */
function openPools(memory = { freeMb: Infinity }) {
  useFakeClock();
  const desired = poolsFor();
  const pools = new Pools({
    startContainer: () => new Promise(() => {}),
    removals: { addWhenBooted: () => {} } as unknown as RemovalQueue,
    log: pino({ enabled: false }),
    desired: () => desired,
    freeMemoryMb: () => memory.freeMb,
  });
  const [shared] = pools.all;
  /** Returns the pool that the last of the requests was sent to. */
  const ask = async (owner: string, times = 1) => {
    const chosen = Array.from({ length: times }, () => pools.poolForKey(shared, owner));
    await vi.advanceTimersByTimeAsync(0);
    return chosen.at(-1);
  };
  return { pools, shared, desired, ask };
}

it('gives a key a server of its own at its third miss in ten seconds, and nobody else that server', async () => {
  const { shared, ask } = openPools();
  await ask('slow', 2);
  await vi.advanceTimersByTimeAsync(11_000);
  await ask('slow', 2);
  expect(engine.servers).toEqual([]);

  expect(await ask('a', 3)).toBe(shared);
  await ask('b', 3);
  const pools = [await ask('a'), await ask('b'), await ask('c'), await ask('a')];
  expect(pools.map((pool) => pools.indexOf(pool))).toEqual([0, 1, 2, 0]);
  expect([pools[2], engine.servers.length]).toEqual([shared, 2]);
});

it.each<[string, (rig: ReturnType<typeof openPools>, memory: { freeMb: number }) => unknown]>([
  ['it has gone unused for 30 s', () => vi.advanceTimersByTimeAsync(30_000)],
  ['its template is no longer offered', ({ desired }) => desired.pop()],
  ['executions need its memory', (_rig, memory) => Object.assign(memory, { freeMb: 0 })],
])('ends a server when %s', async (_name, change) => {
  const memory = { freeMb: 4096 };
  const rig = openPools(memory);
  await rig.ask('a', 3);
  await vi.advanceTimersByTimeAsync(5000);
  expect(engine.servers).toMatchObject([{ isClosed: false }]);
  await change(rig, memory);
  await vi.advanceTimersByTimeAsync(1000);
  expect(engine.servers).toMatchObject([{ isClosed: true }]);
});

it('starts no more than 32 servers, and none that memory has no room for', async () => {
  const memory = { freeMb: 300 };
  const { ask } = openPools(memory);
  await ask('a', 3);
  expect(engine.servers).toEqual([]);
  memory.freeMb = Infinity;
  for (let key = 0; key < 40; key++) await ask(`key ${key}`, 3);
  expect(engine.servers).toHaveLength(32);
});

it('keeps to the shared pool after a failure, and waits twice as long before each further try', async () => {
  const { shared, ask } = openPools();
  engine.isFailing = true;
  const triedAt: number[] = [];
  for (let second = 0; second < 75; second++) {
    const before = engine.servers.length;
    expect(await ask('a', 3)).toBe(shared);
    if (engine.servers.length > before) triedAt.push(second);
    await vi.advanceTimersByTimeAsync(1000);
  }
  expect(triedAt).toEqual([0, 10, 30, 70]);
});

it('also waits longer each time if its servers start, and fail later', async () => {
  const { shared, ask } = openPools();
  const failedAt: number[] = [];
  for (let second = 0; second < 40; second++) {
    await ask('a', 3);
    await vi.advanceTimersByTimeAsync(1000);
    const pool = await ask('a');
    if (pool === shared) continue;
    pool.forks.source.failure = new Error('It makes no forks.');
    failedAt.push(second);
  }
  expect(failedAt).toHaveLength(3);
});

it('replaces a server after 1,000 forks, or after a minute', async () => {
  useFakeClock();
  const source = new ForkSource(startServer, () => {});
  const fork = async (count: number, afterMs: number) => {
    await vi.advanceTimersByTimeAsync(afterMs);
    for (let index = 0; index < count; index++) await source.start();
  };
  await fork(1000, 0);
  await fork(5, 59_000);
  await fork(1, 1000);
  await fork(2, 0);
  expect(engine.servers).toEqual([
    { forks: 1000, isClosed: true },
    { forks: 6, isClosed: true },
    { forks: 2, isClosed: false },
  ]);
});

it('gives up a server when three containers in a row get no fork, apart from those that were removed', async () => {
  useFakeClock();
  const source = new ForkSource(startServer, () => {});
  await vi.advanceTimersByTimeAsync(0);
  const containers = {
    forked: () => ({ waiting: { ready: new Set() } }),
    unforked: () => ({ waiting: {}, booted: { guest: { lost: false } } }),
    removed: () => ({ waiting: {}, booted: { guest: { lost: true } } }),
    silent: () => ({ prepared: Promise.reject(new Error('No hello.')) }),
  };
  for (const kind of ['unforked', 'silent', 'forked', 'unforked', 'removed', 'unforked'])
    await source.watch(containers[kind]());
  expect(source.failure).toBeUndefined();
  await source.watch(containers.silent());
  expect(String(source.failure)).toContain('makes no forks. No hello.');
});

it.each([
  ['', 2, { size: { min: 1, max: 8 }, mayFork: true }],
  ['', 64, { size: { min: 1, max: 128 }, mayFork: true }],
  ['pool: { max: 4, forkServers: false }', 64, { size: { min: 1, max: 4 }, mayFork: false }],
  ['pool: { max: 0 }', 2, { size: { min: 0, max: 0 }, mayFork: false }],
  [
    'pool: { forkServers: false }\ntemplates: { python: { pool: { min: 12, forkServers: true } } }',
    2,
    { size: { min: 12, max: 12 }, mayFork: true },
  ],
])('reads the config %j on %i cores', (yaml, cpus, expected) => {
  expect(poolsFor(parseConfig(yaml, 'fumehood.yaml'), cpus)).toMatchObject([expected]);
});
