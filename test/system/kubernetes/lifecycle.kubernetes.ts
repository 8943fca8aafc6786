// These tests follow one release from `helm install` with no values to its removal. Each test starts where the one before has ended.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Sandbox } from 'e2b';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { executionOf } from '../../support/client.js';
import { until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { stdoutOf } from '../../support/e2b.js';
import { CHART, runTool } from '../../support/helm.js';
import { LONG_MS, NODE_ADDRESS, Release } from '../../support/kubernetes.js';
import { temporaryFolder } from '../../support/servers.js';
import { S3Server } from '../../support/storage.js';
import { underLoad } from './load.js';

const release = new Release();
beforeAll(async () => (await release.prepare()).install(), LONG_MS);
afterAll(() => release.close(), LONG_MS);

const TWO_WORKERS = { worker: { replicas: 2 } };
const sandboxes: { sandbox: Sandbox; content: string }[] = [];

/** Each sandbox gets new content, so that only a save that is made after this has it. */
async function writeToSandboxes() {
  for (const each of sandboxes) {
    each.content = randomBytes(100_000).toString('hex');
    await each.sandbox.files.write('kept', each.content);
  }
}

async function expectSandboxesWhole() {
  for (const { sandbox, content } of sandboxes) {
    expect(await sandbox.files.read('kept')).toBe(content);
    expect(await stdoutOf(sandbox, 'echo $PRIVATE')).toBe('encrypted\n');
  }
}

async function addSandbox() {
  const sandbox = await Sandbox.create({ ...release.connection, timeoutMs: 3_600_000, envs: { PRIVATE: 'encrypted' } });
  sandboxes.push({ sandbox, content: '' });
}

async function sampleOf(address: string, sample: string) {
  const text = await (await fetch(`http://${address}:9464/metrics`)).text();
  const lines = text.split('\n').filter((line) => line.startsWith(sample));
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

describe('with no values', () => {
  it('runs each bundled language, and stores a large result', async () => {
    const { client } = release;
    const programs = { python: 'print(42)', typescript: 'console.log(42 as number)', bash: 'echo 42' };
    for (const [language, code] of Object.entries(programs)) {
      expect(await client.run({ language, code })).toMatchObject({
        stdout: '42\n',
        isolation: { engine: 'bubblewrap' },
      });
    }
    expect((await client.python('print("x" * 50_000)')).stdout).toHaveLength(50_001);
    expect((await client.refusal({ language: 'go', code: '' })).detail).toContain('docs/worker-image.md');
  });

  it("serves E2B's SDK", async () => {
    const sandbox = await Sandbox.create(release.connection);
    await sandbox.files.write('main.c', '#include <stdio.h>\nint main(void) { puts("compiled"); }');
    expect(await stdoutOf(sandbox, 'gcc main.c && ./a.out && echo $NODE_PATH')).toBe(
      'compiled\n/home/user/.local/lib/node_modules\n',
    );
    await sandbox.pause();
    const { snapshotId } = await (await Sandbox.connect(sandbox.sandboxId, release.connection)).createSnapshot();
    const copy = await Sandbox.create(snapshotId, release.connection);
    expect(await stdoutOf(copy, './a.out')).toBe('compiled\n');
    await Promise.all([sandbox.kill(), copy.kill()]);
  });

  it('leaves the worker no privilege on the node, and gives each container a user and a share', async () => {
    const [pod] = await release.pods('worker');
    const tasks = await runTool('ctr', ['--namespace', 'k8s.io', 'tasks', 'ps', pod.containerId]);
    const [initPid] = /^\d+/m.exec(tasks) ?? [];
    const status = readFileSync(`/proc/${initPid}/status`, 'utf8');
    expect(status).toMatch(/^Uid:(\t65528){4}$/m);
    expect(status).toMatch(/^NoNewPrivs:\t1$/m);
    const mappedUsers = readFileSync(`/proc/${initPid}/uid_map`, 'utf8').trim().split('\n');
    expect(mappedUsers.map((line) => line.trim().split(/\s+/)[1]).sort()).toEqual([
      '1879048192',
      '65528',
      '65529',
      '65534',
    ]);

    const worker = await release.follow(pod);
    await until('the proof', () => worker.logs.some(({ msg }) => msg === 'isolation proved'));
    await worker.stop();
    expect(worker.profile).toMatchObject({ allowances: 'own user and share', memoryMb: 4096 });
  });

  it("refuses a call to a worker that lacks the apis' secret", async () => {
    const [{ address }] = await release.pods('worker');
    for (const headers of [{}, { authorization: `Bearer ${release.key}` }]) {
      const response = await fetch(`http://${address}:9465/internal/control`, {
        method: 'POST',
        headers,
        body: '{"action":"cordon"}',
      });
      expect(response.status).toBe(421);
    }
  });
});

it('refuses a wrong config file or setting by name, and changes nothing', { timeout: LONG_MS }, async () => {
  const upgrade = (values: object) => release.helm(['upgrade', 'fumehood', CHART], values);
  await expect(upgrade({ config: 'pool: { max: lots }' })).rejects.toThrow('fumehood.yaml:1: pool.max');
  await expect(upgrade({ settings: { FUMEHOOD_LOG_LEVEL: 'loud' } })).rejects.toThrow('FUMEHOOD_LOG_LEVEL');
  const secrets = 'secrets: { A: { env: ABSENT, hosts: [a.example.invalid] } }';
  await expect(upgrade({ config: secrets })).rejects.toThrow('secrets.A: the variable ABSENT');
  await expect(upgrade({ storage: { bundled: { volumeGib: 60 } } })).rejects.toThrow('storage.bundled.volumeGib');
  expect(await release.kubectl('get', 'configmap', 'fumehood', '--output', 'jsonpath={.data}')).not.toContain('lots');
});

it('lets a program reach nothing in the cluster, even with every host allowed', { timeout: LONG_MS }, async () => {
  const [worker] = await release.pods('worker');
  const targets = [
    `${await release.addressOf('fumehood')}:8080`,
    `${await release.addressOf('fumehood-redis')}:6379`,
    `fumehood-storage.${release.namespace}.svc.cluster.local:3900`,
    `${worker.address}:9465`,
    'kubernetes.default.svc.cluster.local:443',
  ];
  const allow = ['*', '*:8080', '*:6379', '*:3900', '*:9465'];
  await release.install({ config: JSON.stringify({ keys: { default: { hosts: allow } } }) });
  const code = `
for target in ${targets.join(' ')}; do
  curl --silent --noproxy '*' --max-time 5 "http://$target" && echo reached
  curl --silent --proxytunnel --output /dev/null --write-out '%{http_connect}\\n' "http://$target"
done
ls /run/secrets/kubernetes.io /var/run/secrets 2>/dev/null; env | grep KUBERNETES`;
  const request = { language: 'bash', code, network: { allow } };
  // The pods take up the new config file with no restart, each in its own time, and any api may get the next call.
  const execution = await until('an api and the worker to have the policy', async () => {
    const response = await release.client.post(request);
    if (response.status === 403) return undefined;
    const ended = await executionOf(response, 200);
    return ended.status === 'error' ? undefined : ended;
  });
  expect(execution.stdout).toBe('403\n'.repeat(targets.length));
  const reasons = async () => (await release.client.json('/v1/egress-log')).entries.map(({ reason }) => reason);
  await expect.poll(reasons).toEqual(targets.map(() => 'private_address'));
  expect(await release.pods('worker')).toEqual([worker]);
});

it('scales from one worker to two, and both take work', { timeout: LONG_MS }, async () => {
  await addSandbox();
  await release.install(TWO_WORKERS);
  const workers = await release.settledPods('worker', 2);
  const haveAll = async (sample: string) =>
    (await Promise.all(workers.map(({ address }) => sampleOf(address, sample)))).every((count) => count > 0);
  const sample = 'fumehood_executions_total{language="bash",status="succeeded"}';
  await underLoad(release.client, () => until('executions on both', () => haveAll(sample)));
  await until('the second worker to have base', async () => {
    const counts = await Promise.all(
      workers.map(({ address }) => sampleOf(address, 'fumehood_pool_size{template="base"}')),
    );
    return counts.every((count) => count > 0);
  });
  while (!(await haveAll('fumehood_sandboxes{state="running"}'))) await addSandbox();
});

it('upgrades under load, and keeps keys, results and sandboxes', { timeout: LONG_MS }, async () => {
  const { key, client } = release;
  const [api] = await release.pods('api');
  const namedKey = /e2b_\w+/.exec(
    await release.kubectl('exec', api.name, '--', 'fumehood', 'keys', 'create', 'agent'),
  )?.[0];
  const earlier = await client.python('print("x" * 50_000)');
  const before = [...(await release.pods('api')), ...(await release.pods('worker'))].map(({ name }) => name);
  const stores = [await release.pods('redis'), await release.pods('storage')];
  await writeToSandboxes();

  const repository = 'localhost/fumehood/worker';
  await runTool('ctr', [
    '--namespace',
    'k8s.io',
    'images',
    'tag',
    '--force',
    `${repository}:0.1.0`,
    `${repository}:next`,
  ]);
  await underLoad(client, async () => {
    await release.install({ ...TWO_WORKERS, image: { tag: 'next' } });
    const after = [...(await release.settledPods('api', 2)), ...(await release.settledPods('worker', 2))];
    expect(after.filter(({ name }) => before.includes(name))).toEqual([]);
  });

  expect(release.key).toBe(key);
  expect((await client.fetch('/v1/executions', { headers: { authorization: `Bearer ${namedKey}` } })).status).toBe(200);
  expect(await client.get(earlier.id)).toEqual(earlier);
  expect([await release.pods('redis'), await release.pods('storage')]).toEqual(stores);
  await expectSandboxesWhole();
});

it('lets the executions of a deleted pod finish, and moves its sandboxes', { timeout: LONG_MS }, async () => {
  const { client } = release;
  await writeToSandboxes();
  const workers = await release.pods('worker');
  // The program outlasts the 30 s that Kubernetes and Fumehood each give by default.
  const long = { language: 'bash', code: 'echo up; sleep 35; echo done', limits: { timeoutMs: 120_000, cpus: 0.1 } };
  const id = await client.begin(long);
  await underLoad(client, () => release.kubectl('delete', 'pod', ...workers.map(({ name }) => name)));
  expect(await client.ended(id)).toMatchObject({ status: 'succeeded', stdout: 'up\ndone\n', attempts: 1 });
  await expectSandboxesWhole();
});

it('tells callers the cause while storage is away', { timeout: LONG_MS }, async () => {
  const apis = await release.pods('api');
  await release.kubectl('scale', 'statefulset/fumehood-storage', '--replicas', '0');
  await release.kubectl('delete', 'pod', 'fumehood-storage-0', '--grace-period', '1');
  // Workers have the same probe as apis would, so by now those would have left the Service.
  await until('the workers to notice', async () => (await release.pods('worker')).every(({ isReady }) => !isReady));
  await expect.poll(async () => (await release.client.post({ language: 'bash', code: ':' })).status).toBe(503);
  expect(await release.pods('api')).toEqual(apis);
  await release.kubectl('scale', 'statefulset/fumehood-storage', '--replicas', '1');
  await release.settledPods('worker', 2);
  await expect.poll(async () => (await release.client.post({ language: 'bash', code: ':' })).status).toBe(200);
});

it('has everything again after an uninstall and a new install', { timeout: LONG_MS }, async () => {
  const { key } = release;
  const earlier = await release.client.python('print("x" * 50_000)');
  await writeToSandboxes();
  await release.kubectl('exec', 'deployment/fumehood-api', '--', 'fumehood', 'drain');
  await release.helm(['uninstall', 'fumehood']);
  await release.kubectl('delete', 'pods', '--all', '--grace-period', '3');
  await release.install();
  expect(release.key).toBe(key);
  expect(await release.client.get(earlier.id)).toEqual(earlier);
  for (const each of sandboxes) each.sandbox = await Sandbox.connect(each.sandbox.sandboxId, release.connection);
  await expectSandboxesWhole();
});

it("moves to the operator's own storage by the steps in the manual", { timeout: LONG_MS }, async () => {
  const s3 = new S3Server(NODE_ADDRESS);
  onTestFinished(() => s3.close());
  await s3.start();
  await release.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's3' }, stringData: s3.env });
  const earlier = await release.client.python('print("x" * 50_000)');
  await writeToSandboxes();
  const storage = `storage.url=${s3.url('moved')},storage.endpoint=${s3.env.AWS_ENDPOINT_URL},storage.existingSecret=s3`;
  const [steps] = blocks('docs/kubernetes.md', 'sh').filter((block) => block.includes('fumehood restore'));
  const script = `kubectl() { command kubectl --namespace "$0" "$@"; }; helm() { "$TEST_HELM" --namespace "$0" "$@"; }
${steps.replaceAll('backup.tar', `${temporaryFolder()}/backup.tar`).replace('maintenance=true', `maintenance=true,${storage}`)}`;
  await runTool('bash', ['-ec', script, release.namespace]);
  await until('the Service', () => release.client.get(earlier.id).catch(() => undefined));
  expect(await release.client.get(earlier.id)).toEqual(earlier);
  await expectSandboxesWhole();
});
