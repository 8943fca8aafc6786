// The worker's memory budget, with stand-ins for containers that record the limit that a kernel would enforce.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { costOf, ResourceBudget } from '../../../src/worker/budget.js';
import type { EngineProfile } from '../../../src/worker/engines/engine.js';
import { MemoryBalancer } from '../../../src/worker/sandboxes/memory/balancer.js';
import { type MemoryClaim, minLimitMb, planCuts, planRaises } from '../../../src/worker/sandboxes/memory/plan.js';
import { SEEDED } from '../../support/property.js';

const OVERHEAD_MB = 12;

function workerWith(memoryMb: number) {
  const budget = new ResourceBudget({ cpus: 4, memoryMb });
  budget.fitTo({ cpus: 4, memoryMb: 65_536 } as EngineProfile);
  const balancer = new MemoryBalancer(budget, { desiredMb: () => 0, makeRoom: () => {} }, createLog('silent'));
  onTestFinished(() => balancer.stop());
  const containers = new Set<{ limitMb: number }>();
  const enforcedMb = () => [...containers].reduce((sum, { limitMb }) => sum + limitMb + OVERHEAD_MB, 0);
  let peakMb = 0;

  async function add({ fullMb = 2048, usedMb = 1, canResize = true, owner = 'a', shareForOthers = 0 } = {}) {
    const grant = await balancer.admit({ owner, fullMb, overheadMb: OVERHEAD_MB, canResize }, shareForOthers);
    const container = {
      limitMb: fullMb,
      usedMb,
      isSilent: false,
      failure: undefined as 'before' | 'after' | undefined,
    };
    let readings = 0;
    await grant.attach({
      setLimit: async (limitMb) => {
        await nextTurn();
        if (container.failure !== 'before') container.limitMb = limitMb;
        peakMb = Math.max(peakMb, enforcedMb());
        if (container.failure) throw new Error('The engine failed.');
      },
      // Each reading costs a real guest some CPU time, which must not pass for work.
      read: async () => {
        if (container.isSilent) await new Promise(() => {});
        return { usedMb: container.usedMb, cpuMs: 2 * readings++, hasProcesses: false };
      },
    });
    containers.add(container);
    peakMb = Math.max(peakMb, enforcedMb());
    grant.isStarting = false;
    await grant.read();
    const end = () => {
      containers.delete(container);
      balancer.release(grant);
    };
    return { container, grant, call: () => balancer.beginCall(grant), end };
  }
  return { budget, add, enforcedMb, peakMb: () => peakMb };
}

describe('a worker', () => {
  it('holds a hundred idle sandboxes of 2 GiB in 6 GiB, and gives each all of it in turn', async () => {
    const { add, peakMb } = workerWith(6144);
    const all = [];
    while (all.length < 100) all.push(await add());
    for (const { container, call } of all) {
      const endCall = await call();
      // The other 99 keep their minimum limits, which leaves this much.
      expect(container.limitMb).toBeGreaterThan(1500);
      endCall();
    }
    expect(peakMb()).toBeLessThanOrEqual(6144);
  });

  it('shares its memory evenly among sandboxes that work at once', async () => {
    const { add, peakMb } = workerWith(4096);
    const all = await Promise.all(Array.from({ length: 8 }, () => add()));
    await Promise.all(all.map(({ call }) => call()));
    for (const { container } of all) expect(container.limitMb).toBeGreaterThan(430);
    expect(peakMb()).toBeLessThanOrEqual(4096);
  });

  it.each(['before', 'after'] as const)(
    'stays within its budget when resizes fail %s taking effect',
    async (failure) => {
      const { add, peakMb } = workerWith(1024);
      const first = await add();
      const second = await add();
      const third = await add();
      const endCall = await first.call();
      endCall();
      first.container.failure = failure;
      second.container.failure = failure;
      for (const { call } of [second, third, first]) await call();
      expect(peakMb()).toBeLessThanOrEqual(1024);
    },
  );

  it("sets aside the whole limit of a sandbox that can't be resized", async () => {
    const { add, budget } = workerWith(5000);
    const first = await add({ canResize: false });
    await add({ canResize: false });
    await expect(add({ canResize: false })).rejects.toThrow('FUMEHOOD_WORKER_MEMORY_MB');
    expect(budget.canMakeRoomFor({ cpus: 1, memoryMb: 1024 })).toBe(false);
    first.end();
    await add({ canResize: false });
  });

  it('keeps some of its memory for other keys', async () => {
    const { add } = workerWith(2048);
    const addFor = (owner: string) => add({ owner, shareForOthers: 0.1 });
    const fill = async () => {
      for (let count = 0; count < 100; count++) await addFor('first');
    };
    await expect(fill()).rejects.toThrow('kept for other keys');
    await addFor('second');
  });

  it("keeps that memory for them while one key's sandboxes grow", async () => {
    const { add, budget, enforcedMb } = workerWith(6144);
    const all = [];
    while (all.length < 5) all.push(await add({ owner: 'first', shareForOthers: 0.1 }));
    // Each sandbox fills all the memory that it is given with files, again and again.
    for (let round = 0; round < 4; round++) {
      for (const { container, grant, call } of all) {
        const endCall = await call();
        container.usedMb = container.limitMb;
        endCall();
        await grant.read();
      }
    }
    expect(enforcedMb()).toBeGreaterThan(5400);
    expect(enforcedMb()).toBeLessThanOrEqual(0.9 * 6144);
    expect(budget.hasRoomFor({ cpus: 1, memoryMb: 512 })).toBe(true);
    const other = await add({ owner: 'second', shareForOthers: 0.1 });
    await other.call();
    expect(other.container.limitMb).toBeGreaterThan(128);
  });

  it('has a hundred sandboxes that are called at once take turns, each with room for a program', async () => {
    const { add, peakMb } = workerWith(6144);
    const all = [];
    while (all.length < 100) all.push(await add());
    const limitsMb = all.map(async ({ container, call }) => {
      const endCall = await call();
      const { limitMb } = container;
      await sleep(20);
      endCall();
      return limitMb;
    });
    expect(Math.min(...(await Promise.all(limitsMb)))).toBeGreaterThanOrEqual(65);
    expect(peakMb()).toBeLessThanOrEqual(6144);
  });

  it('raises a sandbox whose guest does not answer by one step, and not to its whole limit', async () => {
    const { add } = workerWith(3000);
    const silent = await add();
    const busy = await add();
    await add();
    await busy.call();
    const { limitMb } = silent.container;
    silent.container.isSilent = true;
    void silent.grant.read();
    await expect.poll(() => silent.container.limitMb).toBeGreaterThan(limitMb);
    const afterOneStep = silent.grant.usedMb;
    for (let pass = 0; pass < 5; pass++) await (await add()).call();
    expect([afterOneStep, silent.grant.usedMb]).toEqual([limitMb, limitMb]);
  });
});

describe('an execution', () => {
  it('waits while a sandbox uses the memory, though no other execution runs', async () => {
    const { add, budget } = workerWith(1024);
    const sandbox = await add({ fullMb: 1024, usedMb: 905 });
    const cost = { cpus: 1, memoryMb: 1024 };
    await budget.makeRoomFor(cost);
    expect([budget.isIdle, budget.canMakeRoomFor(cost), budget.hasRoomFor(cost)]).toEqual([false, false, false]);
    expect([cost, { cpus: 1, memoryMb: 64 }].map((each) => budget.findLastingObstacle(each))).toEqual([
      'a sandbox',
      undefined,
    ]);
    sandbox.end();
    expect(budget.hasRoomFor(cost)).toBe(true);
  });

  it('gets the memory that a working sandbox has to spare', async () => {
    const { add, budget, enforcedMb } = workerWith(1024);
    const sandbox = await add({ fullMb: 1024, usedMb: 100 });
    await sandbox.call();
    const cost = { cpus: 8, memoryMb: 512 };
    expect([budget.hasRoomFor(cost), budget.canMakeRoomFor(cost)]).toEqual([false, true]);
    await budget.makeRoomFor(cost);
    expect(budget.hasRoomFor(cost)).toBe(true);
    expect(enforcedMb()).toBeLessThanOrEqual(512);
  });

  it('is charged for a compiler only if one starts', () => {
    const size = { cpus: 1, memoryMb: 100 };
    expect(costOf({ ...size, compiles: false }, DEFAULT_CONFIG)).toEqual(size);
    expect(costOf({ ...size, compiles: true }, DEFAULT_CONFIG).memoryMb).toBe(
      100 + DEFAULT_CONFIG.limits.compile.memoryMb,
    );
  });
});

it('never plans a raise beyond what is free or past a limit, nor a cut below a minimum limit', () => {
  const size = fc.integer({ min: 0, max: 4096 });
  const claim = fc
    .record({
      sizes: fc.tuple(size, size, size),
      activity: fc.constantFrom('idle', 'starting', 'background', 'working'),
      isAdjustable: fc.boolean(),
    })
    .map(({ sizes, ...rest }): MemoryClaim => {
      const [usedMb, heldMb, fullMb] = sizes.sort((a, b) => a - b);
      return { ...rest, usedMb, heldMb, fullMb };
    });
  const supply = fc.record({ freeMb: fc.integer({ min: -500, max: 8000 }), reserveMb: size });
  const property = fc.property(fc.array(claim, { maxLength: 30 }), supply, (claims, supply) => {
    const raises = planRaises(claims, supply);
    const gainMb = raises.reduce((sum, { claim, toMb }) => sum + toMb - claim.heldMb, 0);
    expect(gainMb).toBeLessThanOrEqual(Math.max(0, supply.freeMb));
    for (const { claim, toMb } of raises) expect([claim.isAdjustable, toMb <= claim.fullMb]).toEqual([true, true]);
    for (const { claim, toMb } of planCuts(claims, supply)) {
      expect([claim.isAdjustable, toMb >= minLimitMb(claim), toMb < claim.heldMb]).toEqual([true, true, true]);
    }
  });
  fc.assert(property, SEEDED);
});
