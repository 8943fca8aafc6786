import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect, it } from 'vitest';
import { PROTECTIONS } from '../../../src/worker/engines/proof/protections.js';
import { builtImages, type Deployment, deploy } from '../../support/deployment.js';
import { docker } from '../../support/docker.js';
import { DockerProxy } from '../../support/docker-proxy.js';
import { operatorsRedis } from '../../support/redis.js';

const NO_ENGINE = { DOCKER_HOST: 'unix:///nowhere/docker.sock' };

async function doctor(deployment: Deployment, env: Record<string, string> = {}) {
  const { code, stdout } = await deployment.cli(['doctor'], env);
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(/ {2,}/));
  const where = (wanted: string) =>
    Object.fromEntries(lines.filter(([state]) => state === wanted).map(([, subject, text]) => [subject, text]));
  return { code, stdout, ok: where('ok'), failed: where('FAIL'), skipped: where('skip'), warned: where('warn') };
}

it('passes a good host, with a line for each protection, and leaves it as it was', async () => {
  const [redis, proxy] = await Promise.all([operatorsRedis(), DockerProxy.open()]);
  const made = { labels: new Set<string>(), volumes: new Set<string>(), requests: [] as string[] };
  proxy.onCreate = ({ Labels, HostConfig }) => {
    made.labels.add(`label=fumehood.deployment=${Labels?.['fumehood.deployment']}`);
    made.volumes.add(HostConfig.Mounts?.[0].Source ?? '');
  };
  proxy.intercept = ({ method, url }) => void (method !== 'GET' && made.requests.push(url ?? ''));
  const deployment = deploy({ env: { REDIS_URL: redis.url, DOCKER_HOST: proxy.url } });
  const files = () =>
    readdirSync(deployment.dir).map((name) => [name, readFileSync(join(deployment.dir, name), 'utf8')]);
  const before = files();

  const report = await doctor(deployment);
  expect(report, report.stdout).toMatchObject({ code: 0 });
  const runtime = await docker('info', '--format={{.DefaultRuntime}}');
  expect(Object.keys(report.ok)).toEqual([
    'config',
    ...['', ' version', ' eviction', ' maxmemory', ' persistence'].map((name) => `redis${name}`),
    'engine',
    'image guest',
    `runtime ${runtime}`,
    ...PROTECTIONS.filter(({ isForVm }) => !isForVm).map(({ name }) => `${runtime}: ${name}`),
    ...['python', 'node', 'bash'].map((name) => `template ${name}`),
  ]);
  expect(report.ok['template python']).toMatch(/python 3\.\d+/);
  expect(report.stdout).not.toContain(new URL(redis.url).password);

  expect(files()).toEqual(before);
  expect(made.requests.filter((url) => !/^\/v[\d.]+\/(containers|volumes)\//.test(url))).toEqual([]);
  const [label] = made.labels;
  const [volume] = made.volumes;
  expect([made.labels.size, made.volumes.size]).toEqual([1, 1]);
  expect(await docker('ps', '--all', '--quiet', '--filter', label)).toBe('');
  expect(await docker('volume', 'ls', '--quiet', `--filter=name=${volume}`)).toBe('');
});

it('names just the protections that a host drops, each with a remedy', async () => {
  const proxy = await DockerProxy.open();
  proxy.onCreate = ({ HostConfig }) => Object.assign(HostConfig, { NanoCpus: 0, PidsLimit: 0 });
  const { code, failed, skipped } = await doctor(deploy({ env: { DOCKER_HOST: proxy.url } }));
  expect(code).toBe(1);
  expect(Object.values(failed)).toEqual([
    expect.stringMatching(/^the pids limit does not hold\. Remedy: .*pids cgroup/),
    expect.stringMatching(/^the CPU limit does not hold\. Remedy: .*cpu cgroup/),
  ]);
  expect(skipped).toHaveProperty(['template python']);
});

it("tells an unknown runtime, a lost image and a changed recipe apart, each on its template's line", async () => {
  const deployment = deploy({ config: 'templates: { bash: { runtime: no-such-runtime } }' });
  const { templates, ...lock } = builtImages();
  const node = { ...templates.node, digest: `sha256:${'0'.repeat(64)}` };
  const python = { ...templates.python, inputs: 'earlier' };
  deployment.write('images.lock.json', JSON.stringify({ ...lock, templates: { bash: templates.bash, node, python } }));
  const { code, failed, skipped, warned } = await doctor(deployment);
  expect(code).toBe(1);
  expect(failed).toEqual({
    'template node': 'Its image is missing. Remedy: Run: fumehood images build node',
    'runtime no-such-runtime': expect.stringMatching(/no-such-runtime.*Remedy: Register it/),
  });
  expect([Object.keys(skipped), Object.keys(warned)]).toEqual([['redis', 'template bash'], ['template python']]);
});

it('builds nothing and starts no Redis on a new host', async () => {
  const deployment = deploy();
  const dataDir = join(deployment.dir, 'new');
  const { code, failed, skipped } = await doctor(deployment, { FUMEHOOD_DATA_DIR: dataDir });
  expect(code).toBe(1);
  expect(failed).toEqual({ 'image guest': 'It is not installed. Remedy: Run: fumehood images build' });
  expect(skipped.redis).toContain('not running');
  expect(existsSync(dataDir)).toBe(false);
});

it('goes on after a failure: a bad config file, a Redis that is down and no engine', async () => {
  const redis = await operatorsRedis();
  await redis.stop();
  const { code, failed } = await doctor(deploy({ config: 'pool: { max: many }' }), {
    ...NO_ENGINE,
    REDIS_URL: redis.url,
  });
  expect(code).toBe(1);
  expect(failed).toEqual({
    config: expect.stringContaining('fumehood.yaml:1: pool.max'),
    redis: expect.stringMatching(/ECONNREFUSED.*Remedy: Start it/),
    engine: expect.stringContaining('No Docker engine answers at unix:///nowhere/docker.sock'),
  });
});

it('names each setting of Redis that would lose work, and a wrong password', async () => {
  const { url } = await operatorsRedis();
  const redis = new Redis(url);
  for (const [name, value] of Object.entries({ 'maxmemory-policy': 'allkeys-lru', maxmemory: '0', appendonly: 'no' }))
    await redis.config('SET', name, value);
  redis.disconnect();
  const deployment = deploy();
  const { failed, warned } = await doctor(deployment, { ...NO_ENGINE, REDIS_URL: url });
  expect(warned['redis persistence']).toContain('Remedy: Set appendonly');
  expect(failed).toMatchObject({
    'redis eviction': expect.stringMatching(/allkeys-lru.*Remedy: .*noeviction/),
    'redis maxmemory': expect.stringContaining('Remedy: Set maxmemory'),
  });
  const wrong = await doctor(deployment, { ...NO_ENGINE, REDIS_URL: url.replace('@', 'x@') });
  expect(wrong.failed.redis).toContain('WRONGPASS');
  expect(wrong.stdout).not.toContain(new URL(url).password);
});

it('finds the private Redis while a service has it running', async () => {
  const deployment = deploy();
  await deployment.start('api');
  const { ok, failed } = await doctor(deployment, NO_ENGINE);
  expect(ok).toMatchObject({ 'redis eviction': 'noeviction', 'redis persistence': 'append-only file' });
  expect(ok.storage).toMatch(/^file:.*MiB free$/);
  expect(Object.keys(failed)).toEqual(['engine']);
  const elsewhere = await doctor(deployment, { ...NO_ENGINE, FUMEHOOD_STORAGE_URL: `file://${deployment.dir}/other` });
  expect(elsewhere.failed.storage).toContain('FUMEHOOD_STORAGE_URL');
});
