// These releases use the operator's own Redis and storage, and templates that the worker image lacks.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Sandbox, Template } from 'e2b';
import { expect, it, onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CLI, until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { stdoutOf } from '../../support/e2b.js';
import { CAN_HAVE_ROOT } from '../../support/engines.js';
import { CHART } from '../../support/helm.js';
import { LONG_MS, NODE_ADDRESS, Release } from '../../support/kubernetes.js';
import { imageOf, startMockRegistry } from '../../support/mock-registry.js';
import { startSentinelRedis } from '../../support/sentinel.js';
import { temporaryFolder } from '../../support/servers.js';
import { S3Server } from '../../support/storage.js';

async function prepareRelease() {
  const release = await new Release().prepare();
  onTestFinished(() => release.close(), LONG_MS);
  const addSecret = (name: string, stringData: object) =>
    release.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
  return { release, addSecret };
}

it('runs on Sentinel and S3, with its own templates, secrets and builds', { timeout: LONG_MS }, async () => {
  const redis = await startSentinelRedis({ host: NODE_ADDRESS });
  const s3 = new S3Server(NODE_ADDRESS);
  onTestFinished(() => s3.close());
  await s3.start();
  const registry = await startMockRegistry({ host: NODE_ADDRESS });
  const image = registry.add(await imageOf([[{ name: 'greeting', content: 'pulled' }]]));
  const { release, addSecret } = await prepareRelease();
  await addSecret('redis', { password: redis.password, 'sentinel-password': redis.sentinelPassword });
  await addSecret('s3', s3.env);
  await addSecret('values', { TOKEN: 'from-a-variable', other: 'from-a-file' });
  await addSecret('logins', { '.dockerconfigjson': registry.dockerConfig });
  const config = JSON.stringify({
    templates: { farm: { from: 'bash', root: CAN_HAVE_ROOT, run: ['echo moo >/moo'] }, pulled: { image } },
    keys: { default: { root: true, builds: true } },
    secrets: {
      A: { env: 'TOKEN', hosts: ['a.example.invalid'] },
      B: { file: '/run/secrets/fumehood/other', hosts: ['b.example.invalid'] },
      // A worker must be able to read such a token in order to use a cloud's role for S3.
      C: { file: '/run/role/token', hosts: ['c.example.invalid'] },
    },
  });
  await release.install({
    config,
    settings: { FUMEHOOD_PRIVATE_REGISTRIES: `http://${registry.address}`, FUMEHOOD_PREBUILD_TEMPLATES: 'none' },
    extraVolumes: [{ name: 'role', projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } }],
    extraVolumeMounts: [{ name: 'role', mountPath: '/run/role' }],
    api: { replicas: 1 },
    worker: { existingSecret: 'values', registrySecret: 'logins' },
    redis: { url: `redis://${redis.name}`, sentinels: redis.sentinels, existingSecret: 'redis' },
    storage: { url: s3.url('production'), endpoint: s3.env.AWS_ENDPOINT_URL, existingSecret: 's3' },
  });
  const { client, connection } = release;
  expect(await release.kubectl('get', 'statefulsets', '--output', 'name')).toBe('');

  const pulled = await Sandbox.create('pulled', connection);
  expect(await pulled.files.read('/greeting')).toBe('pulled');

  const folder = temporaryFolder();
  writeFileSync(join(folder, 'fumehood.yaml'), config);
  const [push] = blocks('docs/worker-image.md', 'sh').filter((block) => block.includes('kubectl exec'));
  const script = `fumehood() { node "$CLI" "$@"; }; kubectl() { command kubectl --namespace "$NAMESPACE" "$@"; }
${push.replace(/save - .*\|/, 'save - farm |')}`;
  const env = { ...process.env, CLI, NAMESPACE: release.namespace, FUMEHOOD_DATA_DIR: folder };
  const { stdout } = await promisify(execFile)('bash', ['-eo', 'pipefail', '-c', script], { cwd: folder, env });
  expect(stdout).toContain('farm is stored');
  const farm = { template: 'farm', code: 'cat /moo' };
  await expect.poll(async () => (await (await client.post(farm)).json()).stdout).toBe('moo\n');

  if (CAN_HAVE_ROOT) {
    const withRoot = await Sandbox.create('farm', connection);
    expect(await stdoutOf(withRoot, 'echo baa >/moo; id -u; cat /moo')).toBe('0\nbaa\n');
    await Template.build(
      Template().fromTemplate('bash').runCmd('echo built >/built', { user: 'root' }),
      'own',
      connection,
    );
    expect(await stdoutOf(await Sandbox.create('own', connection), 'cat /built')).toBe('built\n');
  }

  const earlier = await client.python('print("x" * 50_000)');
  await redis.failOver();
  await until('the new primary', async () => (await client.post({ language: 'bash', code: ':' })).ok);
  expect(await client.get(earlier.id)).toEqual(earlier);
  expect(await pulled.files.read('/greeting')).toBe('pulled');
});

it('shares a folder between api and worker', { timeout: LONG_MS }, async () => {
  const { release } = await prepareRelease();
  const path = await release.provideVolume('shared', 'ReadWriteMany');
  await promisify(execFile)('install', ['-d', '-g', '1000', '-m', '2770', path]);
  const spec = { accessModes: ['ReadWriteMany'], resources: { requests: { storage: '1Gi' } } };
  await release.apply({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'shared' }, spec });
  const settings = { FUMEHOOD_PREBUILD_TEMPLATES: 'none' };
  await release.install({ storage: { existingClaim: 'shared' }, api: { replicas: 1 }, settings });
  const large = 'x'.repeat(100_000);
  expect((await release.client.bash('head -c 50000', { stdin: large })).stdout).toBe(large.slice(50_000));
});

it('fails closed, with the remedy, wherever a privilege is missing', { timeout: LONG_MS }, async () => {
  const { release } = await prepareRelease();
  const manifest = await release.helm(['template', 'fumehood', CHART, '--show-only', 'templates/worker.yaml']);
  const deployment = parseAllDocuments(manifest).find((document) => document.get('kind') === 'Deployment');
  const [{ image, securityContext }] = deployment?.toJS().spec.template.spec.containers ?? [];
  const { add } = securityContext.capabilities;
  const without = (name: string) => ({ capabilities: { drop: ['ALL'], add: add.filter((each) => each !== name) } });
  const cases: [object, string][] = [
    ...add.map((name: string) => [without(name), `It lacks CAP_${name}.\nAdd that`]),
    [{ seccompProfile: { type: 'RuntimeDefault' } }, 'privileges in docs/worker-image.md'],
    [{ runAsUser: 1000 }, 'privileges in docs/worker-image.md'],
  ];
  expect(cases).toHaveLength(6);
  await Promise.all(
    cases.map(async ([change, remedy], index) => {
      const name = `worker-${index}`;
      const container = {
        name,
        image,
        securityContext: { ...securityContext, ...change },
        volumeMounts: [{ name: 'data', mountPath: '/data' }],
      };
      const volumes = [{ name: 'data', emptyDir: {} }];
      const spec = { restartPolicy: 'Never', automountServiceAccountToken: false, containers: [container], volumes };
      await release.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
      await release.kubectl('wait', `pod/${name}`, '--for', 'jsonpath={.status.phase}=Failed', '--timeout', '2m');
      expect(await release.kubectl('logs', name)).toContain(remedy);
    }),
  );
});

it('renders only what the cluster accepts, with every option on', async () => {
  const { release } = await prepareRelease();
  const values = {
    ingress: { enabled: true, host: 'fumehood.example.com', className: 'nginx', tlsSecret: 'tls' },
    previews: { domain: 'sandbox.example.net', tlsSecret: 'previews' },
    image: { pullSecrets: ['pull'] },
    worker: { maxUnavailable: '10%', tolerations: [{ operator: 'Exists' }], nodeSelector: { pool: 'a' } },
    networkPolicy: { apiFrom: [{ podSelector: {} }], extraEgress: [{ ports: [{ port: 4318 }] }] },
  };
  const path = join(temporaryFolder(), 'manifest.yaml');
  writeFileSync(path, await release.helm(['template', 'fumehood', CHART], values));
  const accepted = await release.kubectl('apply', '--dry-run=server', '--validate=strict', '--filename', path);
  expect(accepted).toContain('ingress.networking.k8s.io/fumehood created');
});
