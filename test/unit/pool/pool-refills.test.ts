// These tests check when pools refill, on hosts of several sizes.
// The containers here never finish starting, so none is needed.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import type { DesiredPool } from '../../../src/worker/pool/desired-pools.js';
import { Pools } from '../../../src/worker/pool/pools.js';
import type { RemovalQueue } from '../../../src/worker/pool/removal-queue.js';

/** Returns how many containers an empty pool starts while other executions are using cores. */
async function refillsOn(
  cores: number,
  busy: { warm: number; cold: number; missAfterMs?: number },
  preload: string[] = [],
): Promise<number> {
  // The clock stands still, so that no warm execution outlasts its hold on a core.
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  const pendingStarts: ((reason: Error) => void)[] = [];
  const pool = {
    launcher: { profile: { cpus: cores } },
    template: { name: 'base', preload },
    purpose: 'sandbox',
    limits: { memoryMb: 64 },
    size: { min: 64, max: 64 },
  };
  const desired: DesiredPool[] = [];
  const pools = new Pools({
    startContainer: () => new Promise((_resolve, reject) => pendingStarts.push(reject)),
    removals: { isBackedUp: false } as RemovalQueue,
    log: pino({ enabled: false }),
    desired: () => desired,
    freeMemoryMb: () => Infinity,
  });
  onTestFinished(async () => {
    const closing = pools.close();
    for (const fail of pendingStarts) fail(new Error('The test is over.'));
    await closing;
    vi.useRealTimers();
  });

  for (let count = 0; count < busy.warm; count++) pools.beginRun(true);
  for (let count = 0; count < busy.cold; count++) void pools.waitFor(new Promise(() => {}));
  desired.push(pool as unknown as DesiredPool);
  pools.wake();
  await nextTurn();
  if (busy.missAfterMs !== undefined) {
    vi.advanceTimersByTime(busy.missAfterMs);
    pools.all[0].take();
    pools.wake();
    await nextTurn();
  }
  return pendingStarts.length;
}

it.each([
  { cores: 32, warm: 0, cold: 0, refills: 16 },
  { cores: 32, warm: 1, cold: 0, refills: 16 },
  { cores: 32, warm: 20, cold: 8, refills: 3 },
  { cores: 32, warm: 20, cold: 12, refills: 0 },
  { cores: 4, warm: 1, cold: 0, refills: 2 },
  { cores: 2, warm: 0, cold: 1, refills: 1 },
  { cores: 2, warm: 1, cold: 0, refills: 0 },
  { cores: 1, warm: 0, cold: 0, refills: 1 },
  { cores: 1, warm: 1, cold: 0, refills: 0 },
])(
  'starts $refills at once on $cores cores, beside $warm warm executions and $cold that wait for a container',
  async ({ cores, warm, cold, refills }) => {
    expect(await refillsOn(cores, { warm, cold })).toBe(refills);
  },
);

it('fills every core when short programs have to wait for containers, but not beside a longer one', async () => {
  expect(await refillsOn(2, { warm: 2, cold: 0, missAfterMs: 50 })).toBe(4);
  expect(await refillsOn(2, { warm: 2, cold: 0, missAfterMs: 150 })).toBe(0);
});

it('starts no imports of libraries beside short programs', async () => {
  expect(await refillsOn(2, { warm: 2, cold: 0, missAfterMs: 50 }, ['pandas'])).toBe(0);
});
