import { afterEach, expect, it, vi } from 'vitest';
import { Fleet } from '../../src/api/fleet.js';

afterEach(() => vi.useRealTimers());

function fleetOf(count: number) {
  vi.useFakeTimers();
  const list = vi.fn(async () => Array(count).fill({ whyNotReady: null }));
  return { fleet: new Fleet({ list }), list };
}

it('reads the statuses of a few workers for every call', async () => {
  const { fleet, list } = fleetOf(8);
  await fleet.current();
  await fleet.current();
  expect(list).toHaveBeenCalledTimes(2);
});

it('reads those of 200 every two seconds, and once for all the calls that wait', async () => {
  const { fleet, list } = fleetOf(200);
  const first = await fleet.current();
  vi.advanceTimersByTime(1999);
  expect(await fleet.current()).toBe(first);
  vi.advanceTimersByTime(1);
  list.mockRejectedValueOnce(new Error('Away.'));
  await expect(fleet.current()).rejects.toThrow('Away.');
  expect(await Promise.all([fleet.current(), fleet.current()])).not.toContain(first);
  expect(list).toHaveBeenCalledTimes(3);
});
