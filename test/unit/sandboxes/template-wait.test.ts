import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import type { BuildStatus } from '../../../src/api/templates/template-builds.js';
import { TemplateWait } from '../../../src/api/templates/template-wait.js';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import type { Template } from '../../../src/core/config/template.js';
import type { WorkerStatus } from '../../../src/core/store/worker-registry.js';

const BASE = DEFAULT_CONFIG.templates.get('base') as Template;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp() {
  const worker = { id: 'w', whyNotReady: null, offers: [], faults: {}, sandboxes: {} } as unknown as WorkerStatus;
  const build: BuildStatus = { isBuilding: true, progress: 'Building the base image, step 4 of 9' };
  const wait = new TemplateWait({ current: async () => ({ workers: [worker] }) }, { request: async () => build });
  /** The result's `outcome` is undefined for as long as the call waits. */
  const call = (owner = 'key') => {
    const state = { outcome: undefined as unknown, isAbandoned: false };
    wait.untilServed(BASE, { owner, maxWaiting: 4, isAbandoned: () => state.isAbandoned }).then(
      () => Object.assign(state, { outcome: 'served' }),
      (outcome) => Object.assign(state, { outcome }),
    );
    return state;
  };
  const finishBuild = () => worker.offers.push({ template: 'base', image: '', versions: {} });
  return { worker, build, call, finishBuild };
}

it("answers before an SDK's default timeout, and holds only the retry of an SDK with a longer one", async () => {
  const { call, finishBuild } = setUp();
  const first = call();
  await vi.advanceTimersByTimeAsync(54_000);
  expect(first.outcome).toBeUndefined();
  await vi.advanceTimersByTimeAsync(1000);
  expect(first.outcome).toMatchObject({ message: expect.stringContaining('step 4 of 9'), retryAfterSeconds: 5 });

  const tooEarly = call();
  await vi.advanceTimersByTimeAsync(5000);
  const otherKey = call('other');
  const retry = call();
  const oneMore = call();
  await vi.advanceTimersByTimeAsync(600_000);
  expect(retry.outcome).toBeUndefined();
  for (const { outcome } of [tooEarly, otherKey, oneMore]) expect(outcome).toBeInstanceOf(Error);
  finishBuild();
  await vi.advanceTimersByTimeAsync(500);
  expect(retry.outcome).toBe('served');
});

it('makes no sandbox for a caller who has left', async () => {
  const { call, finishBuild } = setUp();
  const left = call();
  await vi.advanceTimersByTimeAsync(100);
  left.isAbandoned = true;
  finishBuild();
  await vi.advanceTimersByTimeAsync(500);
  expect(left.outcome).toBeInstanceOf(Error);
});

it('waits for a worker that is starting, and not for one with a fault', async () => {
  const { worker, build, call } = setUp();
  Object.assign(worker, { whyNotReady: 'Building the node image.', isStarting: true });
  build.isBuilding = false;
  const waiting = call();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(waiting.outcome).toBeUndefined();
  worker.isStarting = false;
  await vi.advanceTimersByTimeAsync(500);
  expect(waiting.outcome).toMatchObject({ message: expect.stringContaining('No worker is ready') });
});

it('goes on waiting through a missed answer, but not through a failed build', async () => {
  const { build, call } = setUp();
  const waiting = call();
  await vi.advanceTimersByTimeAsync(1000);
  Object.assign(build, { isBuilding: false, isUnknown: true });
  await vi.advanceTimersByTimeAsync(10_000);
  expect(waiting.outcome).toBeUndefined();
  Object.assign(build, { isUnknown: false, failure: 'No space.' });
  await vi.advanceTimersByTimeAsync(500);
  expect(waiting.outcome).toMatchObject({ message: expect.stringContaining('No space.') });
});

it("bounds each key's waiting calls", async () => {
  const { call } = setUp();
  const calls = [call(), call(), call(), call(), call(), call('other')];
  await vi.advanceTimersByTimeAsync(1000);
  expect(calls.map(({ outcome }) => outcome !== undefined)).toEqual([false, false, false, false, true, false]);
});
