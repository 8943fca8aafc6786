import { expect, it } from 'vitest';
import type { Lifetime, SandboxSpec } from '../../src/core/contract/sandbox.js';
import { ObjectStore } from '../../src/core/storage/object-store.js';
import { RedisUnavailableError } from '../../src/core/store/errors.js';
import { KeyChanges } from '../../src/core/store/key-changes.js';
import { redisKeys } from '../../src/core/store/keyspace.js';
import { LeaseLostError, type SandboxLease, SandboxLeases } from '../../src/core/store/sandbox-leases.js';
import { SandboxRecords } from '../../src/core/store/sandbox-records.js';
import { WorkerRegistry } from '../../src/core/store/worker-registry.js';
import { TreeStore } from '../../src/core/trees/tree-store.js';
import { startRedis } from '../support/servers.js';
import { folderStorage } from '../support/storage.js';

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
  const leases = new SandboxLeases(redis);
  const trees = new TreeStore(redis, new ObjectStore((await folderStorage()).storage));
  await new KeyChanges(redis).setDefault('key');
  const lifetime: Lifetime = { state: 'running', startedAt: Date.now(), endAt: Date.now() + 60_000, pausedMs: 60_000 };
  const reserve = (id: string, maxSandboxes = 1000, idempotency?: { key: string; fingerprint: string }) => {
    const tokens = { access: `access-${id}`, traffic: `traffic-${id}` };
    const quotas = { maxSandboxes, maxStored: 1000, storedQuotaBytes: 2 ** 30 };
    return records.reserve({ id, owner: OWNER, keyName: 'default', tokens, description: SPEC, quotas, idempotency });
  };
  const startWorker = (id: string) =>
    registry.publish({ v: 1, id, whyNotReady: null, largest: null, offers: [], faults: {}, sandboxes: ENDPOINT });
  const report = (lease: SandboxLease, change: Partial<Lifetime> = {}) =>
    leases.report(lease.worker, [{ ...lease, lifetime: { ...lifetime, ...change }, sealed: 'sealed' }]);
  const offer = async (id: string, worker: string, placer?: string) => {
    await startWorker(worker);
    return { id, worker, epoch: Number(await records.assignTo(id, worker, placer)) };
  };
  const place = async (id: string, worker: string) => {
    await reserve(id);
    const lease = await offer(id, worker);
    await report(lease);
    return lease;
  };
  const save = (lease: SandboxLease, digest: string) =>
    trees.withDraft(OWNER, undefined, async (draft) =>
      leases.save(lease, await draft.commit({ roots: {}, digest }), Date.now()),
    );
  const endOutageGrace = () => redis.set(redisKeys.answeringSince, Date.now() - 60_000);
  return {
    redis,
    records,
    leases,
    registry,
    lifetime,
    reserve,
    startWorker,
    offer,
    report,
    place,
    save,
    endOutageGrace,
  };
}

it('lets only the worker that was asked last take a sandbox, and only its holder release it', async () => {
  const { records, leases, lifetime, reserve, offer, report } = await startRecords();
  expect(await reserve('a')).toEqual(['reserved', 'a']);
  expect(await records.find('a')).toBe('placing');
  const first = await offer('a', 'first');
  expect(await report(first)).toEqual([]);
  const second = await offer('a', 'second');
  expect(await report(first)).toEqual(['a']);
  expect(await report(second)).toEqual([]);
  expect(await records.find('a')).toMatchObject({ worker: 'second', lifetime, description: SPEC, endpoint: ENDPOINT });

  await leases.release(first, 'lost', lifetime);
  expect(await records.list(OWNER)).toHaveLength(1);
  await leases.release(second, 'timeout', lifetime);
  expect(await records.find('a')).toBeUndefined();
  expect(await records.endOf('a')).toEqual({ owner: OWNER, reason: 'timeout' });
  expect(await records.assignTo('a', 'second')).toBeUndefined();
  expect(await report(second)).toEqual(['a']);
});

it('gives a sandbox back to a worker that only stalled, unless it has been offered again, even to that worker', async () => {
  const { records, leases, registry, lifetime, startWorker, offer, report, place, save, endOutageGrace } =
    await startRecords();
  const stalled = await place('a', 'worker');
  await save(stalled, 'old');
  const stall = async () => {
    await Promise.all([registry.remove('worker'), endOutageGrace()]);
    expect(await records.find('a')).toMatchObject({ worker: undefined, storedFor: 'worker_lost' });
    await startWorker('worker');
  };
  await stall();
  expect(await report(stalled)).toEqual([]);
  expect(await records.find('a')).toMatchObject({ worker: 'worker' });

  await stall();
  const claim = { id: 'a', ttlMs: 60_000, epoch: stalled.epoch, maxSandboxes: 1 };
  expect(await records.claimRestore({ ...claim, placer: 'one' })).toBe('placing');
  expect(await records.claimRestore({ ...claim, placer: 'two' })).toBe('changed');
  const current = await offer('a', 'worker', 'one');
  await report(current);
  await save(current, 'new');
  expect(await report(stalled, { state: 'paused' })).toEqual(['a']);
  await expect(save(stalled, 'late')).rejects.toThrow(LeaseLostError);
  await leases.release(stalled, 'timeout', lifetime);
  expect(await records.find('a')).toMatchObject({ epoch: current.epoch, lifetime });
  expect((await leases.readSaved('a'))?.tree.digest).toBe('new');
});

it.each([
  [{ state: 'paused' }, 'paused'],
  [{ state: 'paused', isUnsaved: true }, 'worker_lost'],
] as const)('says whether files were lost with the worker of a sandbox that is %j', async (change, storedFor) => {
  const { records, registry, report, place, save, endOutageGrace } = await startRecords();
  const lease = await place('a', 'worker');
  await save(lease, 'files');
  await report(lease, change);
  await Promise.all([registry.remove('worker'), endOutageGrace()]);
  expect(await records.find('a')).toMatchObject({ storedFor });
});

it('opens a record of format 1, which has no epoch and expires', async () => {
  const { redis, records, lifetime, startWorker } = await startRecords();
  await startWorker('worker');
  await redis.hset(redisKeys.sandbox('a'), {
    v: 1,
    owner: OWNER,
    accessToken: 'access',
    trafficToken: 'traffic',
    description: JSON.stringify(SPEC),
    lifetime: JSON.stringify(lifetime),
    worker: 'worker',
  });
  await redis.pexpire(redisKeys.sandbox('a'), 600_000);
  expect(await records.find('a')).toMatchObject({ worker: 'worker', epoch: 0, lifetime, description: SPEC });
  await records.erase('a', 'killed');
  expect(await redis.hgetall(redisKeys.usage)).toEqual({});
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

it("erases a lost worker's unsaved sandboxes, but not just after an outage of Redis", async () => {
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
  const { redis, records, report, startWorker, place } = await startRecords();
  const lease = await place('a', 'worker');
  await redis.config('SET', 'maxmemory', '1');
  await startWorker('worker');
  await records.heartbeatAndPrune();
  await report(lease, { state: 'paused' });
  expect(await records.find('a')).toMatchObject({ lifetime: { state: 'paused' } });
  await records.erase('a', 'killed');
  expect(await records.endOf('a')).toMatchObject({ reason: 'killed' });
});

it('lists access tokens in batches, and forgets those of a revoked key', async () => {
  const { redis, records, reserve } = await startRecords();
  const keys = new KeyChanges(redis);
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
