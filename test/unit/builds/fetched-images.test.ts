// Which images a host keeps. The engine is a stand-in, and the list in the data folder is real.
import { Readable } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';
import { MB } from '../../../src/core/contract/disk.js';
import { OPERATOR } from '../../../src/core/store/image-records.js';
import { sha256 } from '../../../src/core/system/sha256.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { Metrics } from '../../../src/core/telemetry/metrics.js';
import { FetchedImages } from '../../../src/worker/images/fetched/fetched-images.js';
import { ImageUse } from '../../../src/worker/images/fetched/image-use.js';
import { ImageInstaller, writeEntry } from '../../../src/worker/images/installer.js';
import { readLock, writeLock } from '../../../src/worker/images/lock.js';
import { temporaryFolder } from '../../support/servers.js';

const NEVER = new AbortController().signal;
const metrics = new Metrics();

/** The host has room for two images. */
function setUpHost() {
  const dataDir = temporaryFolder();
  const onHost = new Set<string>();
  const deleted = new Set<string>();
  const unpacked = new Set<string>();
  const importer = {
    find: async (id: string) => (onHost.has(id) ? id : undefined),
    add: vi.fn(async (id: string) => onHost.add(id) && id),
    load: async (id: string) => onHost.add(id) && digestOf(id),
    remove: async (id: string) => onHost.delete(id) || true,
  };
  const cache = {
    listClaimed: async () => [...unpacked],
    release: async (digest: string) => void unpacked.delete(digest),
  };
  const installer = new ImageInstaller({
    dataDir,
    cache,
    bundle: new Map(),
    claimant: async () => 'deployment',
  } as never);
  const addWorker = (id: string) => {
    const offered: string[] = [];
    const imageUse = new ImageUse({ dataDir, config: () => DEFAULT_CONFIG, offeredImages: () => offered });
    const options = {
      id,
      dataDir,
      importer,
      metrics,
      imageCacheMb: 2,
      installer,
      use: imageUse,
      engine: { canRun: async () => true },
      log: createLog('silent'),
    };
    const images = new FetchedImages({ ...options, isStored: async (image) => !deleted.has(image) }, NEVER);
    const hold = (image: string, bytes = MB, signal = NEVER, owner = image) =>
      images.hold({ id: image, owner, bytes, openArchive: async () => Readable.from([]) }, signal);
    const fetchTemplate = async (name: string) => {
      const { digest, release } = await hold(name, MB, NEVER, OPERATOR);
      await writeEntry(dataDir, { name } as never, { digest, inputs: '', lockedAt: '', fetched: digest }).finally(
        release,
      );
      offered.push(digest);
    };
    const use = async (image: string) => (await hold(image)).release();
    return { hold, use, fetchTemplate, offered, imageUse, review: () => images.review() };
  };
  const locked = async () => Object.keys((await readLock(dataDir)).templates).join();
  return { addWorker, importer, deleted, unpacked, dataDir, locked, kept: () => [...onHost].sort().join() };
}

function digestOf(name: string) {
  return `sha256:${sha256(name)}`;
}

function passAMinute() {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
}

it('fetches an image once, however many calls and workers want it', async () => {
  const { addWorker, importer } = setUpHost();
  await Promise.all([addWorker('1'), addWorker('2')].flatMap(({ hold }) => [hold('a'), hold('a')]));
  expect(importer.add).toHaveBeenCalledOnce();
});

it('evicts the image that has gone unused for longest, and never one that any worker holds', async () => {
  const { addWorker, kept } = setUpHost();
  const [first, second] = [addWorker('1'), addWorker('2')];
  const held = await first.hold('a');
  for (const image of ['b', 'c']) await second.use(image);
  expect(kept()).toBe('a,c');
  held.release();
  await first.review();
  await second.use('d');
  expect(kept()).toBe('c,d');
});

it('waits for room, and refuses at once an image that could never fit', async () => {
  const { addWorker, kept } = setUpHost();
  const { hold } = addWorker('1');
  await expect(hold('huge', 3 * MB)).rejects.toThrow('FUMEHOOD_IMAGE_CACHE_MB');
  const [held] = await Promise.all([hold('a'), hold('b')]);
  const giveUp = new AbortController();
  const [impatient, patient] = [hold('c', MB, giveUp.signal), hold('c')];
  giveUp.abort(new Error('Cancelled.'));
  await expect(impatient).rejects.toThrow('Cancelled.');
  expect(kept()).toBe('a,b');
  held.release();
  await patient;
  expect(kept()).toBe('b,c');
});

it("leaves room for other keys' images", async () => {
  const { addWorker, kept } = setUpHost();
  const { hold } = addWorker('1');
  const first = await hold('a', MB, NEVER, 'greedy');
  const second = hold('b', MB, NEVER, 'greedy');
  await hold('c');
  expect(kept()).toBe('a,c');
  first.release();
  await second;
  expect(kept()).toBe('b,c');
});

it('removes an image that has left storage, once it is released, even if an earlier worker fetched it', async () => {
  const { addWorker, deleted, kept } = setUpHost();
  const worker = addWorker('1');
  const [held] = await Promise.all([worker.hold('a'), worker.use('b')]);
  deleted.add('a');
  await worker.review();
  expect(kept()).toBe('a,b');
  held.release();
  await worker.review();
  expect(kept()).toBe('b');
  deleted.add('b');
  await addWorker('2').review();
  expect(kept()).toBe('');
});

it("tries again after a failed fetch, which is not reported as the engine's fault", async () => {
  const { addWorker, importer } = setUpHost();
  const { hold } = addWorker('1');
  importer.add.mockRejectedValueOnce(new Error('The disk is full.'));
  await expect(hold('a')).rejects.toMatchObject({
    code: 'unavailable',
    message: expect.stringContaining('The disk is full.'),
  });
  expect(await hold('a')).toMatchObject({ digest: 'a' });
});

it("takes an idle template out of the lock for another image's sake, and removes it when no worker offers it", async () => {
  const { addWorker, kept, locked } = setUpHost();
  const [first, second] = [addWorker('1'), addWorker('2')];
  for (const name of ['gcc', 'go']) await first.fetchTemplate(name);
  await first.review();
  passAMinute();
  first.imageUse.hold(digestOf('gcc')).release();
  await first.review();

  const waiting = second.hold('built');
  await expect.poll(locked).toBe('gcc');
  expect(kept()).toBe('gcc,go');
  first.offered.pop();
  await first.review();
  await waiting;
  expect(kept()).toBe('built,gcc');
});

it('gives up neither an essential template nor one that has a container', async () => {
  const { addWorker, locked } = setUpHost();
  const worker = addWorker('1');
  for (const name of ['bash', 'go']) await worker.fetchTemplate(name);
  const sandbox = worker.imageUse.hold(digestOf('go'));
  await worker.review();
  passAMinute();
  const waiting = worker.hold('built');
  // The ledger's changes take turns, so the first try for room is over when this is.
  await worker.review();
  expect(await locked()).toBe('bash,go');

  sandbox.release();
  await worker.review();
  passAMinute();
  await expect.poll(locked).toBe('bash');
  worker.offered.pop();
  await waiting;
});

it('keeps a locked image that has left storage', async () => {
  const { addWorker, deleted, kept } = setUpHost();
  await addWorker('1').fetchTemplate('go');
  deleted.add('go');
  for (let minutes = 0; minutes < 6; minutes++) passAMinute();
  await addWorker('2').review();
  expect(kept()).toBe('go');
});

it('removes an unpacked image that has been replaced in the lock, after its last sandbox', async () => {
  const { addWorker, unpacked, deleted, dataDir } = setUpHost();
  const [old, current] = [digestOf('old'), digestOf('current')];
  for (const digest of [old, current]) unpacked.add(digest) && deleted.add(digest);
  await writeLock(dataDir, { version: 1, templates: { go: { digest: current, inputs: '', lockedAt: '' } } });
  const [first, second] = [addWorker('1'), addWorker('2')];
  const sandbox = first.imageUse.hold(old);
  const reviewLater = async () => {
    await first.review();
    passAMinute();
    await second.review();
  };
  await second.review();
  await reviewLater();
  expect([...unpacked]).toEqual([old, current]);
  sandbox.release();
  await reviewLater();
  expect([...unpacked]).toEqual([current]);
});
