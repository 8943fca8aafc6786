// The bounds on a key's uploads, on a real Redis and folder.
import { PassThrough, Readable } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Uploads } from '../../../src/api/templates/uploads.js';
import { parseConfig } from '../../../src/core/config/config.js';
import { ObjectStore } from '../../../src/core/storage/object-store.js';
import { TreeStore } from '../../../src/core/trees/tree-store.js';
import { startRedis } from '../../support/servers.js';
import { folderStorage } from '../../support/storage.js';
import { folder, tarOf } from '../../support/tar.js';

async function setUp() {
  const { redis } = await startRedis();
  const trees = new TreeStore(redis, new ObjectStore((await folderStorage()).storage));
  const config = parseConfig('keys: { "*": { builds: true, storedMb: 1 } }', 'fumehood.yaml');
  const records = { useUpload: async (_template, _hash, tree) => (tree ? 'held' : 'absent') };
  const uploads = new Uploads(records, trees, () => config);
  return (archive, owner = 'default') => uploads.store({ owner, keyName: owner }, { id: 'template' }, 'hash', archive);
}

it('ends an upload that has sent nothing for a minute', async () => {
  const store = await setUp();
  const stalled = {
    [Symbol.asyncIterator]: () => ({
      next: () => {
        vi.useFakeTimers({ toFake: ['setTimeout'] });
        setImmediate(() => vi.advanceTimersByTime(60_000).useRealTimers());
        return new Promise(() => {});
      },
    }),
  };
  onTestFinished(() => void vi.useRealTimers());
  await expect(store(stalled)).rejects.toThrow('The upload sent nothing for 60 s.');
});

it("refuses a key's uploads past 256 at once, and not another key's", async () => {
  const store = await setUp();
  const archive = await tarOf([{ name: 'a' }]);
  const bodies = Array.from({ length: 256 }, () => new PassThrough());
  const underWay = bodies.map((body) => store(body));
  await expect(store(Readable.from([archive]))).rejects.toThrow('256 uploads under way');
  await store(Readable.from([archive]), 'other');
  for (const body of bodies) body.end(archive);
  await Promise.all(underWay);
});

it('counts the list of files against the quota, although they are all empty', async () => {
  const store = await setUp();
  const folders = Array.from({ length: 5000 }, (_, index) => folder(String(index).padStart(250, 'a')));
  await expect(store(Readable.from([await tarOf(folders)]))).rejects.toThrow('storedMb');
});
