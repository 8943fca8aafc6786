import { expect, it } from 'vitest';
import type { Lifetime, SandboxSpec } from '../../src/core/contract/sandbox.js';
import { ApiKeyStore } from '../../src/core/store/api-keys.js';
import { RedisUnavailableError } from '../../src/core/store/errors.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { SandboxRecords } from '../../src/core/store/sandbox-records.js';
import { WorkerRegistry } from '../../src/core/store/worker-registry.js';
import { startRedis } from '../support/servers.js';

const OWNER = 'default';
const ENDPOINT = { url: 'http://worker.invalid', secret: 'secret', room: 1 };
const SPEC: SandboxSpec = {
  template: 'base',
  size: { cpus: 1, memoryMb: 256, diskMb: 64, homeMb: 32, pids: 64 },
  metadata: { note: 'é"\0😀' },
  onTimeout: 'kill',
  autoResume: false,
  previews: { isPublic: false, host: null },
};

async function startRecords() {
  const { redis } = await startRedis();
  const records = new SandboxRecords(redis);
  const registry = new WorkerRegistry(redis);
  const lifetime: Lifetime = { state: 'running', startedAt: Date.now(), endAt: Date.now() + 60_000, pausedMs: 1000 };
  const reserve = (id: string, maxSandboxes = 1000, idempotency?: { key: string; fingerprint: string }) => {
    const tokens = { access: `access-${id}`, traffic: `traffic-${id}` };
    return records.reserve({ id, owner: OWNER, tokens, description: SPEC, maxSandboxes, idempotency });
  };
  const startWorker = (id: string) =>
    registry.publish({ v: 1, id, whyNotReady: null, largest: null, offers: [], faults: {}, sandboxes: ENDPOINT });
  const place = async (id: string, worker: string) => {
    await startWorker(worker);
    await reserve(id);
    await records.assignTo(id, worker);
    await records.report(worker, [{ id, lifetime }]);
  };
  const endOutageGrace = () => redis.set(redisKeys.answeringSince, Date.now() - 60_000);
  return { redis, records, registry, lifetime, reserve, startWorker, place, endOutageGrace };
}

it('lets only the worker that was asked last take a sandbox, and only its holder release it', async () => {
  const { redis, records, lifetime, reserve, startWorker } = await startRecords();
  await startWorker('second');
  expect(await reserve('a')).toEqual(['reserved', 'a']);
  expect(await records.find('a')).toBe('placing');
  await records.assignTo('a', 'first');
  expect(await records.report('first', [{ id: 'a', lifetime }])).toEqual([]);
  await records.assignTo('a', 'second');
  expect(await records.report('first', [{ id: 'a', lifetime }])).toEqual(['a']);
  expect(await records.report('second', [{ id: 'a', lifetime }])).toEqual([]);
  expect(await records.find('a')).toMatchObject({ worker: 'second', lifetime, description: SPEC, endpoint: ENDPOINT });
  expect(await redis.pttl(redisKeys.sandbox('a'))).toBeGreaterThan(600_000);

  await records.release('a', 'first', 'lost');
  expect(await records.list(OWNER)).toHaveLength(1);
  await records.release('a', 'second', 'timeout');
  expect(await records.find('a')).toBeUndefined();
  expect(await records.endOf('a')).toEqual({ owner: OWNER, reason: 'timeout' });
  expect(await records.assignTo('a', 'second')).toBe(false);
  expect(await records.report('second', [{ id: 'a', lifetime }])).toEqual(['a']);
});

it("answers a repeated request with the earlier sandbox, and counts only live ones against the owner's limit", async () => {
  const { redis, records, reserve } = await startRecords();
  const idempotency = { key: 'key', fingerprint: 'body' };
  await reserve('a', 1, idempotency);
  expect(await reserve('b', 1, idempotency)).toEqual(['repeated', 'a']);
  expect(await reserve('b', 1, { ...idempotency, fingerprint: 'other' })).toEqual(['conflict', 'a']);
  expect(await reserve('b', 1)).toEqual(['full', 'b']);
  await records.erase('a');
  expect(await records.endOf('a')).toBeUndefined();
  expect(await reserve('b', 1, idempotency)).toEqual(['reserved', 'b']);
  await redis.del(redisKeys.sandbox('b'));
  expect(await reserve('c', 1)).toEqual(['reserved', 'c']);
});

it("erases a lost worker's sandboxes, but not just after an outage of Redis", async () => {
  const { records, registry, place, endOutageGrace } = await startRecords();
  await place('a', 'lost');
  await place('b', 'alive');
  await registry.remove('lost');
  await records.heartbeatAndPrune();
  await expect(records.find('a')).rejects.toThrow(RedisUnavailableError);
  expect(await records.takeFromSilentWorker('a', 0)).toBe(10_000);

  await endOutageGrace();
  await records.heartbeatAndPrune();
  expect(await records.endOf('a')).toEqual({ owner: OWNER, reason: 'worker_lost' });
  expect(await records.takeFromSilentWorker('b', 20_000)).toBeTypeOf('number');
  expect(await records.takeFromSilentWorker('b', 0)).toBeUndefined();
  expect(await records.list(OWNER)).toEqual([]);
});

it('keeps placed sandboxes working while Redis is full', async () => {
  const { redis, records, lifetime, startWorker, place } = await startRecords();
  await place('a', 'worker');
  await redis.config('SET', 'maxmemory', '1');
  await startWorker('worker');
  await records.heartbeatAndPrune();
  await records.report('worker', [{ id: 'a', lifetime: { ...lifetime, state: 'paused' } }]);
  expect(await records.find('a')).toMatchObject({ lifetime: { state: 'paused' } });
  await records.erase('a', 'killed');
  expect(await records.endOf('a')).toMatchObject({ reason: 'killed' });
});

it('lists access tokens in batches, and forgets those of a revoked key', async () => {
  const { redis, records, reserve } = await startRecords();
  const keys = new ApiKeyStore(redis);
  await keys.setDefault('key');
  const { cursor } = await records.tokens.all();
  const ids = Array.from({ length: 600 }, (_, index) => `sandbox-${index}`);
  await Promise.all(ids.map((id) => reserve(id)));
  const entries = ids.map((id) => [id, `access-${id}`]);
  expect((await records.tokens.createdSince(cursor)).entries).toEqual(entries);
  const all = await records.tokens.all();
  expect(Object.fromEntries(all.entries)).toEqual(Object.fromEntries(entries));
  expect(await records.tokens.createdSince(all.cursor)).toEqual({ entries: [], cursor: all.cursor });

  await keys.revoke('default');
  expect((await records.tokens.all()).entries).toEqual([]);
});
