// A worker with no Docker gets its images from its bundle, from a registry, and from an archive that was pushed.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { parseConfig } from '../../src/core/config/config.js';
import { ObjectStore } from '../../src/core/storage/object-store.js';
import { checkStorageIdentity } from '../../src/core/store/storage-identity.js';
import { sha256 } from '../../src/core/system/sha256.js';
import { createLog } from '../../src/core/telemetry/log.js';
import { Metrics } from '../../src/core/telemetry/metrics.js';
import { TreeStore } from '../../src/core/trees/tree-store.js';
import { readSettings } from '../../src/server/settings.js';
import { createImporter, createInstaller, registrySettings } from '../../src/server/wiring.js';
import { Dialler } from '../../src/worker/egress/dialler.js';
import { SYSTEM_NETWORK_ACCESS } from '../../src/worker/egress/network-access.js';
import { RootfsCache } from '../../src/worker/engines/bubblewrap/rootfs/cache.js';
import { BUNDLED_RECIPES } from '../../src/worker/images/bundle.js';
import { GUEST_IMAGE } from '../../src/worker/images/installer.js';
import { WorkerImages } from '../../src/worker/images/worker-images.js';
import { deployApi } from '../support/deployment.js';
import { digestOf, imageOf, startMockRegistry } from '../support/mock-registry.js';
import { startRedis, temporaryFolder } from '../support/servers.js';
import { folderStorage } from '../support/storage.js';
import { tarOf } from '../support/tar.js';

const SUPPLY = { signal: new AbortController().signal, onStep: () => {}, onLine: () => {} };

async function writeBundle(content: string, builtAt: string) {
  const folder = temporaryFolder();
  const layer = await tarOf([{ name: 'file', content }]);
  for (const { name } of BUNDLED_RECIPES) {
    const files = {
      'layer.tar.gz': gzipSync(layer),
      'layer.sha256': `${sha256(layer)}\n`,
      variables: `NAME=${name}\0`,
      'built-at': `${builtAt}\n`,
    };
    mkdirSync(join(folder, name));
    for (const [file, bytes] of Object.entries(files)) writeFileSync(join(folder, name, file), bytes);
  }
  return folder;
}

async function setUp(configText = '') {
  const { redis, url } = await startRedis();
  const storage = await folderStorage();
  const objects = new ObjectStore(storage.storage);
  await checkStorageIdentity(redis, objects);
  const config = parseConfig(configText, 'fumehood.yaml');
  const deployment = deployApi({ config: configText, env: { REDIS_URL: url, ...storage.env } });

  const addWorker = (env: object, dataDir = temporaryFolder()) => {
    const own = { FUMEHOOD_DATA_DIR: dataDir, FUMEHOOD_ROOTFS_DIR: dataDir, DOCKER_HOST: `unix://${dataDir}/none` };
    const mode = { FUMEHOOD_ENGINE: 'bubblewrap', FUMEHOOD_INSTALL_IMAGES: 'false' };
    const settings = readSettings({ ...deployment.env, ...mode, ...own, ...env });
    const log = createLog('silent');
    const installer = createInstaller(settings);
    const { supplier } = new WorkerImages({
      id: dataDir,
      redis,
      dataDir,
      installer,
      log,
      config: () => config,
      trees: new TreeStore(redis, objects),
      importer: createImporter(settings, 'deployment'),
      registries: registrySettings(settings),
      dialler: new Dialler({ settings: () => config.egress, networkAccess: SYSTEM_NETWORK_ACCESS, log } as never),
      engine: { canRun: async () => true },
      metrics: new Metrics(),
      imageCacheMb: settings.FUMEHOOD_IMAGE_CACHE_MB,
      sharesImages: true,
      abandon: SUPPLY.signal,
      readiness: () => ({ inventory: { installed: new Map() } }),
    } as never);
    const targetOf = (name: string) => config.templates.get(name) ?? GUEST_IMAGE;
    const fetch = (name: string) => supplier.fetch(targetOf(name), SUPPLY);
    const look = async (name: string) => {
      const rootfs = await new RootfsCache(dataDir).find((await installer.findInstalled(targetOf(name)))?.digest ?? '');
      return { ...rootfs?.env, file: readFileSync(join(rootfs?.path ?? '', 'file'), 'utf8') };
    };
    return { fetch, look, supplier, dataDir, inputsOf: (name: string) => installer.inputsOf(targetOf(name)) };
  };

  const push = async (tag: string, content: string, created: string) => {
    const { config: imageConfig, layers } = await imageOf([[{ name: 'file', content }]]);
    const archive = await tarOf([
      { name: 'layer', content: layers[0] },
      { name: 'config', content: JSON.stringify({ ...imageConfig, created }) },
      { name: 'manifest.json', content: JSON.stringify([{ Config: 'config', RepoTags: [tag], Layers: ['layer'] }]) },
    ]);
    writeFileSync(join(deployment.dir, 'images.tar'), archive);
    return deployment.cli(['images', 'push', '--from', join(deployment.dir, 'images.tar')]);
  };
  return { addWorker, push, config, deployment };
}

describe('the bundle', () => {
  it('gives the guest, and each template that adds nothing to a bundled image', async () => {
    const { addWorker, config } = await setUp('templates: { site: { from: base }, python: { pip: [cowsay] } }');
    const worker = addWorker({ FUMEHOOD_BUNDLE_DIR: await writeBundle('bundled', '2020-01-01T00:00:00+00:00') });
    for (const [name, image] of Object.entries({ guest: 'guest', site: 'base' })) {
      await worker.fetch(name);
      expect(await worker.look(name)).toEqual({ NAME: image, file: 'bundled' });
    }
    expect(await worker.fetch('site')).toBeUndefined();
    expect(await worker.fetch('python')).toBeUndefined();
    expect(worker.supplier.digestAtSource(config.templates.get('python'))).toBeUndefined();
  });

  it('gives way to a later build in storage, and that to a later worker image', async () => {
    const { addWorker, push } = await setUp();
    const worker = addWorker({ FUMEHOOD_BUNDLE_DIR: await writeBundle('bundled', '2020-01-01T00:00:00+00:00') });
    const tag = `localhost/fumehood/bash:${await worker.inputsOf('bash')}`;
    const fileAfterFetches = async (each: typeof worker) => {
      await each.fetch('bash');
      return (await each.look('bash')).file;
    };
    await push(tag, 'older', '2019-01-01T00:00:00Z');
    expect(await fileAfterFetches(worker)).toBe('bundled');
    await push(tag, 'later', '2021-01-01T00:00:00Z');
    expect(await fileAfterFetches(worker)).toBe('later');
    const newWorker = addWorker({ FUMEHOOD_BUNDLE_DIR: await writeBundle('bundled', '2020-01-01T00:00:00+00:00') });
    expect(await fileAfterFetches(newWorker)).toBe('later');
    const FUMEHOOD_BUNDLE_DIR = await writeBundle('upgraded', '2022-01-01T00:00:00+00:00');
    expect(await fileAfterFetches(addWorker({ FUMEHOOD_BUNDLE_DIR }, worker.dataDir))).toBe('upgraded');
  });

  it('is refused if a layer has changed, or a file is missing', async () => {
    const { addWorker } = await setUp();
    const FUMEHOOD_BUNDLE_DIR = await writeBundle('bundled', '2020-01-01T00:00:00+00:00');
    writeFileSync(join(FUMEHOOD_BUNDLE_DIR, 'guest/layer.tar.gz'), await tarOf([{ name: 'file', content: 'other' }]));
    await expect(addWorker({ FUMEHOOD_BUNDLE_DIR }).fetch('guest')).rejects.toThrow('does not match its digest');
    expect(() => addWorker({ FUMEHOOD_BUNDLE_DIR: temporaryFolder() })).toThrow('FUMEHOOD_BUNDLE_DIR does not hold');
  });
});

describe('an archive', () => {
  it('is refused by name if no template is made like its image, or if it is no archive', async () => {
    const { push, deployment } = await setUp();
    const refused = await push('localhost/fumehood/bash:0123', 'text', '2020-01-01T00:00:00Z');
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('made like localhost/fumehood/bash:0123'),
    });
    const notOne = await deployment.cli(['images', 'push', '--from', deployment.write('text', 'x'.repeat(2000))]);
    expect(notOne).toMatchObject({ code: 1, stderr: expect.stringContaining('The archive cannot be stored') });
  });

  it('serves a template whose Dockerfile the deployment lacks', async () => {
    const { addWorker, push } = await setUp('templates: { tool: { dockerfile: absent/Dockerfile } }');
    expect((await push('localhost/fumehood/tool:0123', 'text', '2020-01-01T00:00:00Z')).stdout).toBe(
      'tool is stored\n',
    );
    const worker = addWorker({});
    await worker.fetch('tool');
    expect(await worker.look('tool')).toEqual({ A: 'b', file: 'text' });
  });
});

describe('a registry', () => {
  async function setUpRegistry(change = (image: Awaited<ReturnType<typeof imageOf>>) => image) {
    const registry = await startMockRegistry();
    const layers = ['lower', 'x'.repeat(2 ** 20), 'upper'].map((content) => [{ name: 'file', content }]);
    const image = registry.add(change(await imageOf(layers)));
    const config = `templates: { tool: { image: "${image}" } }\negress: { deniedRanges: [127.0.0.0/8] }`;
    const { addWorker } = await setUp(config);
    const DOCKER_CONFIG = temporaryFolder();
    writeFileSync(join(DOCKER_CONFIG, 'config.json'), registry.dockerConfig);
    const env = { DOCKER_CONFIG, FUMEHOOD_PRIVATE_REGISTRIES: `http://${registry.address}` };
    return { registry, addWorker: (more = {}) => addWorker({ ...env, ...more }) };
  }

  it('is asked for each layer once, however many workers need the image', async () => {
    const { registry, addWorker } = await setUpRegistry();
    const workers = [addWorker(), addWorker(), addWorker()];
    await Promise.all(workers.map((worker) => worker.fetch('tool')));
    for (const worker of workers) expect(await worker.look('tool')).toEqual({ A: 'b', file: 'upper' });
    const layers = [...registry.blobs].filter(([, bytes]) => bytes[0] === 0x1f).map(([digest]) => digest);
    expect(registry.requested.filter((digest) => layers.includes(digest))).toEqual(layers);
  });

  it('can change no byte of the manifest, the config or a layer', async () => {
    const { registry, addWorker } = await setUpRegistry();
    const worker = addWorker();
    for (const [digest, bytes] of [...registry.blobs]) {
      // The byte is one of gzip's time, which nothing else checks.
      registry.blobs.set(digest, Buffer.concat([bytes.subarray(0, 4), Buffer.from('x'), bytes.subarray(5)]));
      await expect(worker.fetch('tool')).rejects.toThrow('do not match their digest');
      registry.blobs.set(digest, bytes);
    }
    expect(await worker.supplier.listStored()).toEqual([]);
  });

  it('can lead the worker to no private address that the operator has not named', async () => {
    const { registry, addWorker } = await setUpRegistry();
    const other = await startMockRegistry();
    for (const [scheme, message] of [
      ['http', 'no TLS'],
      ['https', 'cannot be reached'],
    ]) {
      registry.redirect.origin = `${scheme}://${other.address}`;
      await expect(addWorker().fetch('tool')).rejects.toThrow(message);
    }
    expect(other.connectionCount()).toBe(0);
    registry.redirect.origin = `http://${other.address}`;
    const FUMEHOOD_PRIVATE_REGISTRIES = `http://${registry.address}, http://${other.address}`;
    // The login is not passed on, so the other host refuses.
    await expect(addWorker({ FUMEHOOD_PRIVATE_REGISTRIES }).fetch('tool')).rejects.toThrow('refused the login');
    expect(other.connectionCount()).toBeGreaterThan(0);
  });

  it("is refused a layer that is not the config's", async () => {
    const { addWorker } = await setUpRegistry(({ config, layers }) => ({
      config: { ...config, rootfs: { diff_ids: layers.map(() => digestOf('other')) } },
      layers,
    }));
    await expect(addWorker().fetch('tool')).rejects.toThrow('does not match its digest');
  });

  it.each([
    [{ DOCKER_CONFIG: '/nonexistent' }, 'needs a login'],
    [{ FUMEHOOD_PRIVATE_REGISTRIES: '' }, 'cannot be reached'],
    [{ FUMEHOOD_IMAGE_CACHE_MB: '1' }, 'over 1 MiB'],
  ])('with %o gives the cause', async (env, message) => {
    const { addWorker } = await setUpRegistry();
    await expect(addWorker(env).fetch('tool')).rejects.toThrow(message);
  });
});
