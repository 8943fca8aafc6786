// These tests are specific to gVisor. `npm run test:system -- gvisor` provides runsc, and runs the other suites under
// it too.
import { randomBytes } from 'node:crypto';
import { Template } from 'e2b';
import { describe, expect, it } from 'vitest';
import { DockerEngine } from '../../../src/worker/engines/docker/docker-engine.js';
import { findProvedLauncher } from '../../../src/worker/engines/proof/proof.js';
import { builtImages, deploy, warmPool } from '../../support/deployment.js';
import { containersOf } from '../../support/docker.js';
import { DOCKER, DockerProxy } from '../../support/docker-proxy.js';
import { connectionTo } from '../../support/e2b.js';

const MIXED = { env: { FUMEHOOD_RUNTIME: 'runc' }, config: 'templates: { bash: { runtime: runsc } }' };
const KERNEL = { language: 'bash', code: 'uname -r' };

describe('the proof', () => {
  const deployment = randomBytes(8).toString('hex');

  async function proveWith(onCreate: DockerProxy['onCreate']) {
    const { url } = Object.assign(await DockerProxy.open(), { onCreate });
    const docker = { ...DOCKER, host: url, tlsVerify: false };
    const engine = new DockerEngine({ docker, runtime: 'runsc', deployment, worker: 'test' });
    return findProvedLauncher(engine, builtImages().guest.digest);
  }

  const host =
    (changes: object): DockerProxy['onCreate'] =>
    ({ HostConfig }) =>
      Object.assign(HostConfig, changes);

  it('finds what docs/hosts.md says of it, and leaves no container', async () => {
    expect((await proveWith(() => {})).profile).toMatchObject({
      runtime: 'runsc',
      ownKernel: true,
      canResize: false,
      survivesOom: false,
      appliesSeccomp: false,
      shieldsGuest: false,
      boundsInodes: false,
      keepsCounters: false,
      measuresCpu: false,
    });
    expect(await containersOf(deployment)).toEqual([]);
  });

  it.each<[string, DockerProxy['onCreate']]>([
    ['the memory limit does not hold, or allows swap', host({ Memory: 0, MemorySwap: 0 })],
    ['the CPU limit does not hold', host({ NanoCpus: 0 })],
    ['the pids limit does not hold', host({ PidsLimit: 0 })],
    [
      'the pids limit does not hold',
      ({ HostConfig }) =>
        Object.assign(HostConfig, { Ulimits: HostConfig.Ulimits?.filter(({ Name }) => Name !== 'nproc') }),
    ],
    ['programs can hold capabilities', host({ CapDrop: [] })],
    ['the root or a folder of the host is writable', host({ ReadonlyRootfs: false })],
    [
      'a folder that was not asked for is writable',
      ({ HostConfig }) => Object.assign(HostConfig.Tmpfs ?? {}, { '/var/cache': 'rw' }),
    ],
    ['a writable folder is not bounded', ({ HostConfig }) => Object.assign(HostConfig.Tmpfs ?? {}, { '/tmp': 'rw' })],
  ])('fails when %s', async (failure, onCreate) => {
    await expect(proveWith(onCreate)).rejects.toThrow(failure);
  });
});

it('runs one template on runsc beside another on runc, warm, and says which ran', async () => {
  const { service, client } = await deploy(MIXED).serve();
  await warmPool(service, 'bash');
  const [inside, beside] = await Promise.all([client.run(KERNEL), client.run({ ...KERNEL, template: 'python' })]);
  expect(beside).toMatchObject({ stdout: `${service.profile.kernel}\n`, isolation: { runtime: 'runc' } });
  expect(inside).toMatchObject({
    status: 'succeeded',
    warm: true,
    isolation: { runtime: 'runsc' },
    timing: { cpuMs: null },
  });
  expect(inside.stdout).not.toBe(beside.stdout);
});

it("withdraws just that template when its runtime's proof fails later on, and never falls back", async () => {
  const proxy = await DockerProxy.open();
  const env = { ...MIXED.env, DOCKER_HOST: proxy.url, FUMEHOOD_PROOF_INTERVAL_MS: '1000' };
  const { service, client } = await deploy({ ...MIXED, env }).serve();
  const templateNames = async () => (await client.json('/v1/templates')).templates.map(({ name }) => name);

  proxy.onCreate = ({ HostConfig }) => {
    if (HostConfig.Runtime === 'runsc') Object.assign(HostConfig, { NanoCpus: 0 });
  };
  await expect.poll(templateNames).toEqual(['python', 'node']);
  expect((await client.refusal(KERNEL)).detail).toMatch(
    /Its runtime, runsc, is not proved.*the CPU limit does not hold/,
  );
  expect(await service.scrape()).toContain('fumehood_runtime_proved{runtime="runsc"} 0');
  expect((await client.python('print(1)')).stdout).toBe('1\n');

  proxy.onCreate = () => {};
  await expect.poll(templateNames).toContain('bash');
  expect((await client.run(KERNEL)).stdout).not.toBe(`${service.profile.kernel}\n`);
});

it('refuses a build, because it cannot give root, and says so', async () => {
  const deployment = deploy({ only: ['bash'], config: 'keys: { default: { builds: true } }' });
  const { service, client } = await deployment.serve();
  const recipe = Template().fromTemplate('bash').runCmd('true');
  await expect(Template.build(recipe, 'tool', connectionTo(deployment, service))).rejects.toThrow(
    /A build needs a container with root, and this worker has none\..*runsc/,
  );
  expect((await client.bash('echo on')).stdout).toBe('on\n');
});

it('passes the doctor, which says what differs', async () => {
  const { code, stdout } = await deploy(MIXED).cli(['doctor']);
  expect(code, stdout).toBe(0);
  expect(stdout).toMatch(/^ok +runtime runc +on the host's kernel$/m);
  expect(stdout).toMatch(/^ok +runtime runsc +a kernel for each container.*an OOM takes the container/m);
});
