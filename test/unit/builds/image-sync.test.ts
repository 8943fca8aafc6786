// When a worker fetches the operator's images, and what it tells the apis. Redis and the fetches are stand-ins.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { parseConfig } from '../../../src/core/config/config.js';
import { StorageUnavailableError } from '../../../src/core/storage/storage.js';
import { RedisUnavailableError } from '../../../src/core/store/errors.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { BackgroundBuilds } from '../../../src/worker/images/background-builds.js';
import { GUEST_IMAGE } from '../../../src/worker/images/installer.js';
import { writeLock } from '../../../src/worker/images/lock.js';
import { ImagePusher } from '../../../src/worker/images/operator/pusher.js';
import { ImageSync } from '../../../src/worker/images/operator/sync.js';
import { temporaryFolder } from '../../support/servers.js';

const CONFIG = parseConfig('templates: { go: { runtime: runsc } }', 'fumehood.yaml');

async function setUp({ locked = [], waiting = [] } = {}) {
  const dataDir = temporaryFolder();
  const lock = (digit: string) => {
    const entry = { digest: `sha256:${digit.repeat(64)}`, inputs: '', lockedAt: '' };
    return writeLock(dataDir, { version: 1, templates: Object.fromEntries(locked.map((name) => [name, entry])) });
  };
  await lock('1');
  const stored = ['gcc', 'go'].map((name) => ({ name, digest: 'first' }));
  const supplier = {
    fetch: vi.fn(async () => 'digest'),
    listStored: async () => stored,
    digestAtSource: () => undefined,
  };
  const readiness = { launcher: {}, inventory: { installed: new Map(), faults: {} } };
  const common = { config: () => CONFIG, supplier, log: createLog('silent'), onStep: () => {} };
  const fetchable = () => sync.fetchable.map(({ template }) => template);
  const isFetchable = (name) => fetchable().includes(name);
  const backgroundBuilds = new BackgroundBuilds({ ...common, isFetchable }, new AbortController().signal);
  const sync = new ImageSync({
    ...common,
    dataDir,
    installer: { guest: GUEST_IMAGE },
    backgroundBuilds,
    readiness: () => readiness,
    imageRecords: { keep: async () => {} },
    engine: { describe: () => Promise.reject(new Error('No such runtime.')) },
    redis: {
      hmget: async (_key, ...fields) => fields.map((field) => (waiting.includes(field.split('.')[1]) ? '1' : null)),
    },
  });
  const review = () => sync.review().then(() => nextTurn());
  return { review, lock, stored, fetch: supplier.fetch, fetchable, backgroundBuilds };
}

it('offers to fetch only what its engine could run, and fetches nothing that is not asked for', async () => {
  const { review, fetch, fetchable } = await setUp({ waiting: ['go'] });
  await review();
  expect([fetchable(), fetch.mock.calls]).toEqual([['gcc'], []]);
});

it('waits out an outage without refusing the template, and refuses it after a failure that needs the operator', async () => {
  const { review, fetch, fetchable, backgroundBuilds } = await setUp({ waiting: ['gcc'] });
  fetch
    .mockRejectedValueOnce(new RedisUnavailableError('Away.'))
    .mockRejectedValueOnce(new StorageUnavailableError('misconfigured', 'No access.'));
  await review();
  expect([fetchable(), backgroundBuilds.request('gcc')]).toEqual([['gcc'], 'Looking for its image']);
  await expect.poll(() => backgroundBuilds.fetchFaults).toEqual({ gcc: expect.stringContaining('No access.') });
  await review();
  expect([fetchable(), fetch.mock.calls.length]).toEqual([[], 2]);
});

it('looks for a replacement when storage changes, and not when only the lock does', async () => {
  const { review, lock, stored, fetch } = await setUp({ locked: ['gcc'] });
  await review();
  await lock('2');
  await review();
  expect(fetch).toHaveBeenCalledOnce();
  stored[0].digest = 'second';
  await review();
  expect(fetch).toHaveBeenCalledTimes(2);
});

it('tries a replacement that keeps failing ever more seldom', async () => {
  const { review, fetch } = await setUp({ locked: ['gcc'] });
  fetch.mockRejectedValue(new Error('The disk is full.'));
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const minutesOfTries: number[] = [];
  for (let minute = 0; minute < 20; minute++) {
    await review();
    if (fetch.mock.calls.length > minutesOfTries.length) minutesOfTries.push(minute);
    vi.advanceTimersByTime(60_001);
  }
  expect(minutesOfTries).toEqual([0, 1, 2, 4, 8, 16]);
});

it('lets others build what it has built once its proof has failed, and not while that is under way', async () => {
  const readiness = { launcher: undefined, isStarting: true };
  const claims = { endAllBuilt: vi.fn() };
  const pusher = new ImagePusher({ claims, sharesImages: true, readiness: () => readiness });
  await pusher.pushAll(new AbortController().signal);
  expect(claims.endAllBuilt).not.toHaveBeenCalled();
  readiness.isStarting = false;
  await pusher.pushAll(new AbortController().signal);
  expect(claims.endAllBuilt).toHaveBeenCalledOnce();
});
