// The operator's images in storage, on a real Redis and folder. Docker is a stand-in that has archives.
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, it, vi } from 'vitest';
import { ObjectStore } from '../../src/core/storage/object-store.js';
import { ImageRecords } from '../../src/core/store/image-records.js';
import { checkStorageIdentity } from '../../src/core/store/storage-identity.js';
import { sha256 } from '../../src/core/system/sha256.js';
import { TreeStore } from '../../src/core/trees/tree-store.js';
import { RootfsCache } from '../../src/worker/engines/bubblewrap/rootfs/cache.js';
import { HOST_PLATFORM } from '../../src/worker/engines/layers/archive.js';
import { BuildClaims } from '../../src/worker/images/operator/build-claims.js';
import { archiveOfStored } from '../../src/worker/images/operator/parts.js';
import { pushImage } from '../../src/worker/images/operator/push.js';
import { startRedis, temporaryFolder } from '../support/servers.js';
import { folderStorage } from '../support/storage.js';
import { tarOf } from '../support/tar.js';

const [os, architecture] = HOST_PLATFORM.split('/');
const DAY_MS = 24 * 3_600_000;
const LAYER_BYTES = 300_000;

const digestOf = (content) => `sha256:${sha256(content)}`;
const newLayer = (name: string) => tarOf([{ name, content: randomBytes(LAYER_BYTES) }]);

async function setUp() {
  const { redis } = await startRedis();
  const { storage } = await folderStorage();
  const objects = new ObjectStore(storage);
  await checkStorageIdentity(redis, objects);
  const inDocker = new Map();
  const options = {
    objects,
    dataDir: temporaryFolder(),
    trees: new TreeStore(redis, objects),
    imageRecords: new ImageRecords(redis),
    installer: {
      describe: async (digest) => inDocker.get(digest),
      archiveOf: vi.fn(async (digest) => Readable.from([inDocker.get(digest).archive])),
    },
  };
  /** Every second layer is in gzip, as Docker's containerd store saves those that it has pulled. */
  const build = async (layers: Buffer[], { createdAt = 1, diffIds = layers.map(digestOf) } = {}) => {
    const config = JSON.stringify({ os, architecture, config: { Env: ['A=b'] }, rootfs: { diff_ids: diffIds } });
    const files = layers.map((layer, index) => ({
      name: `layer${index}`,
      content: index % 2 ? gzipSync(layer) : layer,
    }));
    const manifest = JSON.stringify([{ Config: 'config', Layers: files.map(({ name }) => name) }]);
    const archive = await tarOf([
      ...files,
      { name: 'config', content: config },
      { name: 'manifest.json', content: manifest },
    ]);
    inDocker.set(digestOf(config), { archive, createdAt, bytes: archive.length });
    return digestOf(config);
  };
  const push = (name: string, digest: string, inputs = 'recipe') =>
    pushImage(options, { name, entry: { digest, inputs, lockedAt: '' } }, new AbortController().signal);
  const list = () => options.imageRecords.list(HOST_PLATFORM);
  const storedLayers = async () => Math.round(Number(await redis.hget('fumehood:usage', 'stored')) / LAYER_BYTES);
  return { redis, storage, options, build, push, list, storedLayers };
}

it('stores each layer once, and gives back the same image', async () => {
  const { options, build, push, list, storedLayers } = await setUp();
  const [base, top] = await Promise.all([newLayer('base'), newLayer('top')]);
  const child = await build([base, top, base], { createdAt: 2 });
  expect([await push('parent', await build([base])), await push('child', child)]).toEqual(['stored', 'stored']);
  expect([await push('twin', child), await push('child', child)]).toEqual(['stored', 'present']);
  expect([await storedLayers(), options.installer.archiveOf.mock.calls.length]).toEqual([2, 2]);
  expect(readdirSync(join(options.dataDir, 'scratch'))).toEqual([]);
  expect(await options.imageRecords.list('linux/other')).toEqual([]);

  const cache = new RootfsCache(temporaryFolder());
  await cache.add(archiveOfStored(options, (await list())[0], 'tag'), ({ digest }) => digest);
  const unpacked = await cache.find(child);
  expect(unpacked?.env).toEqual({ A: 'b' });
  expect(top.includes(readFileSync(join(unpacked.path, 'top')))).toBe(true);
  expect(readFileSync(join(unpacked.path, 'base'))).toHaveLength(LAYER_BYTES);
});

it('keeps the latest build of each recipe, and frees what only the others had', async () => {
  const { build, push, list, storedLayers } = await setUp();
  const base = await newLayer('base');
  const buildAt = async (createdAt) => build([base, await newLayer('top')], { createdAt });
  const [first, second, third] = [await buildAt(1), await buildAt(2), await buildAt(3)];
  expect([await push('a', first), await push('a', third), await push('a', second)]).toEqual([
    'stored',
    'stored',
    'present',
  ]);
  expect([(await list()).map(({ digest }) => digest), await storedLayers()]).toEqual([[third], 2]);
  await push('a', second, 'another recipe');
  expect([(await list()).map(({ digest }) => digest), await storedLayers()]).toEqual([[third, second], 3]);
  expect(await push('b', digestOf('gone'))).toBe('not in Docker');
});

it('erases an image that no worker has wanted for a week, unless the deployment was down', async () => {
  const { redis, options, build, push, list, storedLayers } = await setUp();
  for (const name of ['used', 'unused']) await push(name, await build([await newLayer(name)]));
  const used = (await list()).filter(({ name }) => name === 'used');
  const age = (name: string) =>
    redis.zadd('fumehood:images-wanted', 'XX', Date.now() - 8 * DAY_MS, `${name} ${HOST_PLATFORM} recipe`);
  await Promise.all([age('used'), age('unused')]);
  await options.imageRecords.keep(used);
  expect(await list()).toHaveLength(2);
  await age('unused');
  await options.imageRecords.keep(used);
  expect([await list(), await storedLayers()]).toEqual([used, 1]);
  await age('used');
  await options.imageRecords.keep([]);
  expect([await list(), await storedLayers()]).toEqual([[], 0]);
});

it('erases every image with a damaged layer, so that it can be stored anew', async () => {
  const { storage, options, build, push, list } = await setUp();
  const base = await newLayer('base');
  const parent = await build([base]);
  await push('parent', parent);
  await push('child', await build([base, await newLayer('top')], { createdAt: 2 }));
  await push('other', await build([await newLayer('other')]));
  const [child] = await list();
  const [pack] = (await options.trees.records.get(child.layers[0].tree)).packs;
  await storage.put(`packs/${pack.id}`, randomBytes(pack.bytes));

  await expect(buffer(archiveOfStored(options, child, 'tag'))).rejects.toThrow('does not match its checksum');
  expect((await list()).map(({ name }) => name)).toEqual(['other']);
  await push('parent', parent);
  const again = (await list()).find(({ name }) => name === 'parent');
  expect((await buffer(archiveOfStored(options, again, 'tag'))).length).toBeGreaterThan(LAYER_BYTES);
});

it('stores nothing of an image that is damaged in Docker, or that would take the last of the disk', async () => {
  const { redis, options, build, push } = await setUp();
  const layers = await Promise.all([newLayer('base'), newLayer('top')]);
  const damaged = await build(layers, { diffIds: [digestOf(layers[0]), digestOf('other')] });
  await expect(push('a', damaged)).rejects.toThrow('is damaged');
  vi.spyOn(options.objects, 'freeBytes').mockResolvedValue(4 * LAYER_BYTES);
  await expect(push('a', await build(layers))).rejects.toThrow('needs 3 MiB free');
  expect(await redis.exists('fumehood:images', 'fumehood:usage', 'fumehood:pack-users')).toBe(0);
});

it('lets one worker build an image, until it has stored it or failed', async () => {
  const { options } = await setUp();
  const [first, second] = ['1', '2'].map((id) => new BuildClaims(options.imageRecords, id));
  const image = { name: 'a', platform: HOST_PLATFORM, inputs: 'recipe' };
  const trySecond = (each = image) => second.buildIfFirst(each, async () => 'second');
  await expect(first.buildIfFirst(image, () => Promise.reject(new Error('No.')))).rejects.toThrow('No.');
  expect(await trySecond()).toBe('second');
  await second.endIfBuilt(image);

  await first.buildIfFirst(image, async () => {
    await first.endIfBuilt(image);
    expect(await trySecond()).toBeUndefined();
    return 'first';
  });
  expect([await trySecond(), await trySecond({ ...image, inputs: 'another' })]).toEqual([undefined, 'second']);
  await first.endIfBuilt(image);
  expect(await trySecond()).toBe('second');
  await second.endIfBuilt(image);
});

it('removes an unpacked image with the last claim on it, and never one from before there were claims', async () => {
  const { options, build } = await setUp();
  const dir = temporaryFolder();
  const cache = new RootfsCache(dir);
  const [claimed, old] = [await build([await newLayer('a')]), await build([await newLayer('b')])];
  for (const each of [claimed, old]) await cache.add(await options.installer.archiveOf(each), ({ digest }) => digest);
  rmdirSync(join(dir, 'v1', old.slice('sha256:'.length), 'claims'));
  for (const each of [claimed, old]) await Promise.all([cache.claim(each, 'one'), cache.claim(each, 'two')]);
  expect(await cache.listClaimed('one')).toEqual([claimed]);

  await cache.release(claimed, 'one');
  expect([await cache.has(claimed), await cache.listClaimed('one')]).toEqual([true, []]);
  for (const each of [claimed, old]) await cache.release(each, 'two');
  expect([await cache.has(claimed), await cache.has(old)]).toEqual([false, true]);
});
