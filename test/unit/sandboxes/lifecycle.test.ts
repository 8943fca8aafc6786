// A sandbox's timers, on a clock that the test moves.
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { SandboxLifecycle, type SandboxLifecycleOptions } from '../../../src/worker/sandboxes/lifecycle.js';

beforeEach(() => {
  vi.useFakeTimers();
});
afterEach(() => {
  vi.useRealTimers();
});

function start(options: Partial<SandboxLifecycleOptions> = {}, hasVolumes = false) {
  const endReasons: string[] = [];
  const saver = {
    hasVolumes,
    suspend: vi.fn(async () => {}),
    addMemory: vi.fn(async () => {}),
    resume: vi.fn(async () => {}),
    save: vi.fn(),
  };
  const setFrozen = vi.fn(async (_isFrozen: boolean) => {});
  const record = vi.fn(async () => {});
  const lifecycle = new SandboxLifecycle({
    timeoutMs: 5000,
    lifetime: { startedAt: Date.now(), pausedMs: 86_400_000 },
    maxLifetimeMs: 86_400_000,
    maxFrozenMs: 60_000,
    onTimeout: 'kill',
    autoResume: false,
    saver,
    setFrozen,
    record,
    letCallsEnd: async () => {},
    onSaveFailure: () => {},
    onEnd: (reason) => endReasons.push(reason),
    ...options,
  });
  lifecycle.begin();
  return { lifecycle, endReasons, saver, setFrozen, record };
}

it.each([1000, 100_000])('ends at a timeout that was set to %i ms, and not before', async (ms) => {
  const { lifecycle, endReasons } = start();
  await lifecycle.setTimeout(ms);
  await vi.advanceTimersByTimeAsync(ms - 1);
  expect(endReasons).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect(endReasons).toEqual(['timeout']);
});

it('gives up its container when its freeze is over, and its lifetime counts from each resume', async () => {
  const { lifecycle, endReasons } = start({ onTimeout: 'pause', maxLifetimeMs: 10_000 });
  await vi.advanceTimersByTimeAsync(30_000);
  await lifecycle.wake(600_000);
  expect(lifecycle.lifetime.endAt).toBe(Date.now() + 10_000);
  await vi.advanceTimersByTimeAsync(69_999);
  expect([lifecycle.lifetime.state, endReasons]).toEqual(['paused', []]);
  await vi.advanceTimersByTimeAsync(1);
  expect(endReasons).toEqual(['paused']);
});

it.each(['pause', 'move'] as const)('runs on when the save for a %s fails', async (change) => {
  const { lifecycle, endReasons, saver } = start();
  saver.suspend.mockRejectedValue(new Error('No storage.'));
  await expect(lifecycle[change]({ keepsMemory: false })).rejects.toThrow('No storage.');
  expect([lifecycle.isRunning, lifecycle.lifetime.isMoving, endReasons]).toEqual([true, undefined, []]);
  expect(saver.resume).toHaveBeenCalledOnce();
});

it('stays frozen while it cannot be saved at its timeout, and is stored once it can', async () => {
  const { lifecycle, endReasons, saver } = start({ onTimeout: 'pause', maxFrozenMs: 0 });
  saver.suspend.mockRejectedValue(new Error('No storage.'));
  await vi.advanceTimersByTimeAsync(120_000);
  expect([lifecycle.lifetime.isUnsaved, lifecycle.frozenUntil, endReasons]).toEqual([true, undefined, []]);
  saver.suspend.mockResolvedValue();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(endReasons).toEqual(['paused']);
});

it('does not thaw until its record has stopped saying that its files are saved', async () => {
  const { lifecycle, setFrozen, record } = start();
  await lifecycle.pause({ keepsMemory: true });
  record.mockRejectedValue(new Error('No Redis.'));
  await expect(lifecycle.wake(1000)).rejects.toThrow('No Redis.');
  expect([setFrozen.mock.calls, lifecycle.lifetime.isUnsaved]).toEqual([[[true]], undefined]);

  const recorded: unknown[] = [];
  record.mockImplementation(async () => void recorded.push([lifecycle.lifetime.isUnsaved, setFrozen.mock.lastCall]));
  await lifecycle.wake(1000);
  expect(recorded).toEqual([
    [true, [true]],
    [undefined, [false]],
  ]);
});

it('acknowledges no pause or snapshot while it is kept only to save its volumes', async () => {
  const { lifecycle, saver } = start({}, true);
  saver.suspend.mockRejectedValueOnce(new Error('No storage.'));
  await vi.advanceTimersByTimeAsync(5000);
  await expect(lifecycle.save('caller')).rejects.toThrow('its timeout passed');
  await expect(lifecycle.pause({ keepsMemory: true })).rejects.toThrow('its timeout passed');
});

it('discards the writes to a volume only for a kill that is repeated soon', async () => {
  const { lifecycle, endReasons, saver } = start({ timeoutMs: 3_600_000 }, true);
  saver.suspend.mockRejectedValue(new Error('No storage.'));
  await expect(lifecycle.kill()).rejects.toThrow('Kill it again');
  await vi.advanceTimersByTimeAsync(600_000);
  await expect(lifecycle.kill()).rejects.toThrow('Kill it again');
  await lifecycle.kill();
  expect([endReasons, saver.suspend.mock.calls.length]).toEqual([['killed'], 3]);
});

it.each([
  ['a pause', {}, (lifecycle: SandboxLifecycle) => lifecycle.pause({ keepsMemory: true }), 1],
  ['a pause without memory', {}, (lifecycle: SandboxLifecycle) => lifecycle.pause({ keepsMemory: false }), 0],
  ['a move', {}, (lifecycle: SandboxLifecycle) => lifecycle.move(), 1],
  ['a pause at the timeout', { onTimeout: 'pause' }, () => vi.advanceTimersToNextTimerAsync(), 1],
  [
    'one without memory',
    { onTimeout: 'pause', pausesWithoutMemory: true },
    () => vi.advanceTimersToNextTimerAsync(),
    0,
  ],
] as const)('saves the memory after the files, or not at all, for %s', async (_name, options, act, memorySaves) => {
  const { lifecycle, saver } = start(options);
  await act(lifecycle);
  expect([saver.suspend.mock.calls.length, saver.addMemory.mock.calls.length]).toEqual([1, memorySaves]);
});
