// Which images a host keeps. The engine is a stand-in, and the list in the data folder is real.
import { Readable } from 'node:stream';
import { expect, it, vi } from 'vitest';
import { MB } from '../../../src/core/contract/disk.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { Metrics } from '../../../src/core/telemetry/metrics.js';
import { FetchedImages } from '../../../src/worker/images/stored/fetched-images.js';
import { temporaryFolder } from '../../support/servers.js';

const NEVER = new AbortController().signal;
const metrics = new Metrics();

/** The host has room for two images. */
function setUpHost() {
  const dataDir = temporaryFolder();
  const onHost = new Set<string>();
  const deleted = new Set<string>();
  const importer = {
    find: async (id: string) => (onHost.has(id) ? id : undefined),
    add: vi.fn(async (id: string) => onHost.add(id) && id),
    remove: async (id: string) => onHost.delete(id) || true,
  };
  const addWorker = (id: string) => {
    const options = {
      id,
      dataDir,
      importer,
      metrics,
      imageCacheMb: 2,
      engine: { canRun: async () => true },
      log: createLog('silent'),
    };
    const images = new FetchedImages({ ...options, isStored: async (image) => !deleted.has(image) }, NEVER);
    const hold = (image: string, bytes = MB, signal = NEVER, owner = image) =>
      images.hold({ id: image, owner, bytes, openArchive: async () => Readable.from([]) }, signal);
    return { hold, use: async (image: string) => (await hold(image)).release(), review: () => images.review() };
  };
  return { addWorker, importer, deleted, kept: () => [...onHost].sort().join() };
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
