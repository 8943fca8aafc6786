// A sandbox's life as the host runs it, with a fake container and fake records that note what is done to them.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { DEFAULT_SANDBOX_SETTINGS, sandboxMoving } from '../../../src/core/contract/sandbox.js';
import type { CreateCall } from '../../../src/core/contract/worker-calls.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { Metrics } from '../../../src/core/telemetry/metrics.js';
import { ResourceBudget } from '../../../src/worker/budget.js';
import { EngineError, type EngineProfile } from '../../../src/worker/engines/engine.js';
import { SandboxHost, type SandboxHostOptions } from '../../../src/worker/sandboxes/host.js';

const CALL = {
  action: 'create',
  id: 'sandbox',
  epoch: 1,
  caller: { owner: 'owner', keyName: 'key' },
  description: { template: 'base', size: DEFAULT_SANDBOX_SETTINGS, onTimeout: 'kill' },
  network: {},
  timeoutMs: 60_000,
} as unknown as CreateCall;

const LEASE = { id: CALL.id, worker: 'worker', epoch: 1 };

function deferred<T = void>() {
  let resolve: (value: T) => void = () => {};
  const promise = new Promise<T>((resolvePromise) => {
    resolve = resolvePromise;
  });
  return { promise, resolve };
}

function setUp() {
  const profile = { cpus: 2, memoryMb: 8192, canResize: false } as EngineProfile;
  const budget = new ResourceBudget({});
  budget.fitTo(profile);
  const loss = deferred();
  const guest = {
    lost: false,
    whenLost: loss.promise,
    usedBytes: vi.fn(async () => 0),
    releaseProcesses: async () => {},
  };
  const diagnose = vi.fn(async () => ({ oomKilled: true }));
  const containers = {
    profile,
    acquire: async () => ({ guest, diagnose }),
    shouldRetryWithoutPool: () => false,
    destroyAll: vi.fn(async () => {}),
    whenRemoved: async () => {},
  };
  const records = {
    report: vi.fn(async (): Promise<string[]> => []),
    release: vi.fn(async () => {}),
    find: vi.fn(async (): Promise<object | undefined> => undefined),
    endOf: async () => undefined,
  };
  const onEngineFailure = vi.fn();
  const host = new SandboxHost({
    worker: 'worker',
    maxSandboxes: 1,
    records,
    leases: records,
    sealer: { seal: async () => 'sealed' },
    budget,
    pools: { desiredMb: () => 0, makeRoom: () => {} },
    config: () => DEFAULT_CONFIG,
    egress: { checkSecretsReadable: () => {} },
    metrics: new Metrics(),
    meter: { add: () => {} },
    log: createLog('silent'),
    launcherFor: () => ({ profile }),
    holdInstalled: () => ({ release: () => {} }),
    containersOf: () => containers,
    foldersFor: () => [],
    images: {
      templateOf: async () => ({ ...DEFAULT_CONFIG.templates.get('base'), tree: { roots: {}, index: [], image: {} } }),
      hold: async () => ({ release: () => {} }),
    },
    onEngineFailure,
  } as unknown as SandboxHostOptions);
  const close = () => host.close(AbortSignal.abort());
  onTestFinished(close);
  const loseGuest = () => {
    guest.lost = true;
    loss.resolve();
  };
  const expectAllReleased = async () => {
    await nextTurn();
    expect(containers.destroyAll).toHaveBeenCalledOnce();
    expect([host.ownerOf(CALL.id), budget.sandboxes.heldMb]).toEqual([undefined, 0]);
  };
  return { host, guest, diagnose, containers, records, close, loseGuest, expectAllReleased, onEngineFailure };
}

it('is gone before its callers are cut off, and then releases all that it held', async () => {
  const { host, records, expectAllReleased } = setUp();
  const { lifecycle } = (await host.create(CALL)).sandbox;
  await expect(host.create({ ...CALL, id: 'another' })).rejects.toThrow('FUMEHOOD_WORKER_SANDBOXES');
  const running = await lifecycle.ensureRunning(false);
  const lookUpWhenCutOff = new Promise((resolve) =>
    running.addEventListener('abort', () => resolve(host.get(CALL.id))),
  );
  lifecycle.end('killed');
  expect(host.freeSlots).toBe(1);
  await expect(lookUpWhenCutOff).rejects.toThrow('it was killed');
  await expectAllReleased();
  expect(records.release).toHaveBeenCalledWith(LEASE, 'killed', lifecycle.lifetime);
});

it('asks the engine why its guest was lost, before the container is destroyed', async () => {
  const { host, diagnose, containers, records, loseGuest, expectAllReleased } = setUp();
  const diagnosis = deferred<{ oomKilled: boolean }>();
  diagnose.mockReturnValueOnce(diagnosis.promise);
  await host.create(CALL);
  loseGuest();
  await nextTurn();
  const lookUp = host.get(CALL.id);
  expect(containers.destroyAll).not.toHaveBeenCalled();
  diagnosis.resolve({ oomKilled: true });
  await expect(lookUp).rejects.toThrow('it ran out of memory');
  await expectAllReleased();
  expect(diagnose).toHaveBeenCalledOnce();
  expect(records.release).toHaveBeenCalledWith(LEASE, 'out_of_memory', expect.objectContaining({ state: 'running' }));
});

it('releases its slot and its memory if its container does not answer', async () => {
  const { host, guest, expectAllReleased } = setUp();
  guest.usedBytes.mockRejectedValue(new Error('The guest is gone.'));
  await expect(host.create(CALL)).rejects.toThrow('could not start a container');
  await expectAllReleased();
});

it("blames the engine if the operator's image does not start, but not if a caller's does not", async () => {
  const { host, containers, onEngineFailure } = setUp();
  containers.acquire = () => Promise.reject(new EngineError('No.'));
  const ofBuilt = { ...CALL, id: 'built', description: { ...CALL.description, image: { id: 'image' } } };
  await expect(host.create(ofBuilt)).rejects.toThrow('could not start a container');
  expect(onEngineFailure).not.toHaveBeenCalled();
  await expect(host.create(CALL)).rejects.toThrow('could not start a container');
  expect(onEngineFailure).toHaveBeenCalledOnce();
});

it("ends, and leaves the record's lifetime alone, if another worker was offered it meanwhile", async () => {
  const { host, records, expectAllReleased } = setUp();
  records.report.mockResolvedValue([CALL.id]);
  await expect(host.create(CALL)).rejects.toThrow('took too long');
  await expectAllReleased();
  expect(records.release).toHaveBeenCalledWith(LEASE, 'lost', undefined);
});

it('hands a sandbox back at the next call, if Redis did not hear of it when its container ended', async () => {
  const { host, records, loseGuest, expectAllReleased } = setUp();
  await host.create(CALL);
  records.release.mockRejectedValueOnce(new Error('Redis refuses.'));
  loseGuest();
  await expectAllReleased();
  records.find.mockResolvedValue({ ...LEASE, lifetime: { state: 'running' } });
  await expect(host.get(CALL.id)).rejects.toMatchObject(sandboxMoving());
  expect(records.release.mock.calls.slice(1)).toEqual([[LEASE, 'lost', undefined]]);
});

it('is released at once if its guest is lost in the middle of its set-up', async () => {
  const { host, records, loseGuest, expectAllReleased } = setUp();
  const report = deferred<string[]>();
  records.report.mockReturnValue(report.promise);
  const creating = host.create(CALL);
  await expect.poll(() => records.report).toHaveBeenCalled();
  loseGuest();
  await expectAllReleased();
  report.resolve([]);
  await expect(creating).rejects.toThrow('was not found');
});

it('keeps a closing host waiting while it is being created, and while it is being cleaned up', async () => {
  const { host, guest, containers, close } = setUp();
  const probe = deferred<number>();
  const destruction = deferred();
  guest.usedBytes.mockReturnValue(probe.promise);
  containers.destroyAll.mockReturnValue(destruction.promise);
  const creating = host.create(CALL).catch(() => {});
  await expect.poll(() => guest.usedBytes).toHaveBeenCalled();
  const onClosed = vi.fn();
  const closing = close().then(onClosed);
  await nextTurn();
  probe.resolve(0);
  await creating;
  await expect.poll(() => containers.destroyAll).toHaveBeenCalledOnce();
  expect(onClosed).not.toHaveBeenCalled();
  destruction.resolve();
  await closing;
});
