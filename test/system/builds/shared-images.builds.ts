// The operator's images are built on one host, and fetched by the others. Each host is a data folder of its own.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { Template } from 'e2b';
import { expect, onTestFinished } from 'vitest';
import { RootfsCache } from '../../../src/worker/engines/bubblewrap/rootfs/cache.js';
import { readLock, writeLock } from '../../../src/worker/images/lock.js';
import { builtImages, deploy, until } from '../../support/deployment.js';
import { docker } from '../../support/docker.js';
import { stdoutOf } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';
import { it, logged, startBuildFleet } from './build-fleet.js';

const LONG = { timeout: 400_000 };
const EDITION = { template: 'tool', code: 'cat /opt/edition' };

/** Each build of such a template gives another edition. */
async function setUp(templates: Record<string, object>, workerCount: number) {
  const prefix = `shared-${randomBytes(4).toString('hex')}`;
  const entryOf = ([name, entry]) => [
    name,
    { from: 'bash', run: [`echo ${prefix}-${name}-$(date +%N) >/opt/edition`], ...entry },
  ];
  const config = { templates: Object.fromEntries(Object.entries(templates).map(entryOf)) };
  const removeFromDocker = async () => {
    for (const name of Object.keys(templates)) {
      const ids = await docker('images', '--quiet', `localhost/fumehood/${name}`);
      if (ids) await docker('rmi', '--force', ...new Set(ids.split('\n')));
    }
  };
  const deployments: string[] = [];
  onTestFinished(async () => {
    await removeFromDocker();
    const cache = new RootfsCache(String(process.env.TEST_ROOTFS_DIR));
    for (const claimant of deployments) {
      for (const digest of await cache.listClaimed(claimant)) await cache.release(digest, claimant);
    }
  });
  const fleet = await startBuildFleet({ workerCount, config, env: { FUMEHOOD_SHARE_IMAGES: 'true' } });
  deployments.push(fleet.deployment.id);
  const addHost = async (env = {}, { isEmpty = true } = {}) => {
    const { REDIS_URL, FUMEHOOD_STORAGE_URL, FUMEHOOD_CONFIG, FUMEHOOD_SHARE_IMAGES } = fleet.deployment.env;
    const host = deploy({
      only: ['python', 'node', 'bash'],
      env: { REDIS_URL, FUMEHOOD_STORAGE_URL, FUMEHOOD_CONFIG, FUMEHOOD_SHARE_IMAGES, ...env },
    });
    deployments.push(host.id);
    // A bubblewrap worker that is root fetches no guest.
    const guest = !engine.hasDaemon && process.getuid?.() === 0 ? builtImages().guest : undefined;
    if (isEmpty) host.write('images.lock.json', JSON.stringify({ version: 1, guest, templates: {} }));
    const withNoDocker = isEmpty && !engine.hasDaemon ? { DOCKER_HOST: `unix://${join(host.dir, 'none.sock')}` } : {};
    const worker = await (await host.start('worker', withNoDocker)).ready();
    return { host, worker, locked: async () => Object.keys((await readLock(host.dir)).templates).sort() };
  };
  const images = async (...args: string[]) => {
    const { code, stdout, stderr } = await fleet.deployment.cli(['images', ...args, '--quiet']);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const isListed = async (name: string) =>
    (await fleet.client.json('/v1/templates')).templates.some((each) => each.name === name);
  return { ...fleet, addHost, images, isListed, removeFromDocker };
}

it('serves on a new host what another has built, follows a rebuild, and builds on it', LONG, async () => {
  const fleet = await setUp({ tool: {}, extra: { from: 'tool', run: ['true'] } }, 1);
  const [builder] = fleet.workers;
  await fleet.images('build', 'tool');
  await until('three stored images', () => logged(builder, 'an image was stored').length === 3);
  const { stdout: first } = await fleet.client.run(EDITION);
  await builder.stop();
  await fleet.removeFromDocker();

  const { host, worker, locked } = await fleet.addHost();
  await until('the template', () => fleet.isListed('tool'));
  expect(await locked()).toEqual(['bash']);
  expect(await fleet.client.run(EDITION)).toMatchObject({ stdout: first, attempts: 1 });
  const old = await fleet.create({ template: 'tool' });

  if (engine.hasDaemon) {
    expect((await host.cli(['images', 'build', 'extra'])).stderr).not.toContain('Building the tool image');
    await until('the child', () => fleet.isListed('extra'));
    expect((await fleet.client.run({ ...EDITION, template: 'extra' })).stdout).toBe(first);
  }

  // With --fresh, the image of bash that other tests are using would be built again too.
  const lock = await readLock(fleet.deployment.dir);
  await writeLock(fleet.deployment.dir, { ...lock, templates: { bash: lock.templates.bash } });
  expect(await fleet.images('push', 'tool')).toMatch(/^guest was in storage already.*\ntool is stored\n$/);
  await until('the new edition', async () => (await fleet.client.run(EDITION)).stdout !== first);
  expect(await stdoutOf(old, 'cat /opt/edition')).toBe(first);
  await old.kill();
  await until('the old edition to go', () => logged(worker, 'an image was evicted').length === 1);

  await fleet.build('child', Template().fromTemplate('tool').runCmd('cp /opt/edition /opt/copy'));
  const { stdout: second } = await fleet.client.run(EDITION);
  expect((await fleet.client.run({ template: 'child', code: 'cat /opt/copy' })).stdout).toBe(second);
  expect(worker.stderr).not.toContain('Building');
  expect((await host.cli(['images', 'list'])).stdout).toMatch(/^guest +current.*^tool +current/ms);
});

it('evicts an idle template to fetch another, and says why if one can never fit', LONG, async () => {
  const large = { run: ['head -c 500M /dev/zero >/opt/large'] };
  const fleet = await setUp({ first: {}, second: {}, large }, 0);
  await fleet.images('push', 'bash', 'first', 'second', 'large');
  const sizes = Object.fromEntries(
    (await fleet.redis.hvals('fumehood:images'))
      .map((json) => JSON.parse(json))
      .map(({ name, bytes }) => [name, bytes]),
  );
  const cacheMb = Math.ceil((sizes['+guest'] + sizes.bash + sizes.first * 1.5) / 2 ** 20);
  const { locked } = await fleet.addHost({ FUMEHOOD_IMAGE_CACHE_MB: String(cacheMb) });
  await until('the templates', () => fleet.isListed('first'));

  await (await fleet.create({ template: 'first' })).kill();
  expect(await locked()).toEqual(['bash', 'first']);
  expect((await fleet.client.run({ ...EDITION, template: 'second' })).stdout).toContain('-second-');
  expect([await locked(), await fleet.isListed('first')]).toEqual([['bash', 'second'], true]);
  await expect(fleet.create({ template: 'large' })).rejects.toThrow('FUMEHOOD_IMAGE_CACHE_MB');
});

it('builds a template for sandboxes once, although two hosts are asked for it together', LONG, async () => {
  const fleet = await setUp({ desk: { sandbox: {}, run: [`sleep 3 # ${randomBytes(4).toString('hex')}`] } }, 0);
  const building = { FUMEHOOD_INSTALL_IMAGES: 'true' };
  const hosts = await Promise.all([1, 2].map(() => fleet.addHost(building, { isEmpty: false })));
  await fleet.create({ template: 'desk' });
  for (const { locked } of hosts) await until('the template', async () => (await locked()).includes('desk'));
  const stepsOf = ({ worker }) =>
    worker.stderr.match(/(Building|Fetching|Waiting for another worker to build) the desk image/g);
  expect(hosts.map((host) => [...new Set(stepsOf(host))].join(', ')).sort()).toEqual([
    'Building the desk image',
    'Waiting for another worker to build the desk image, Fetching the desk image',
  ]);
});
