// These tests check what the chart renders, and which values it refuses. test/system/kubernetes installs it.
import { parser } from '@prometheus-io/lezer-promql';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { parseConfig } from '../../../src/core/config/config.js';
import { readSettings } from '../../../src/server/settings.js';
import { blocks, read } from '../../support/doc-pages.js';
import { CHART, helm } from '../../support/helm.js';

const MONITORED = {
  monitoring: { serviceMonitor: true, alerts: true, labels: { release: 'prometheus' } },
  worker: { autoscaling: { enabled: true, prometheusUrl: 'http://prometheus:9090' } },
};
const EXTERNAL = {
  redis: { url: 'rediss://user@primary:6380', sentinels: ['a:26380', 'b'], existingSecret: 'redis' },
  storage: { url: 's3://bucket/prefix', endpoint: 'http://s3.internal:9000', existingSecret: 's3' },
};

async function render(values: object = {}, name = 'fumehood') {
  const text = await helm(['template', name, CHART, '--namespace', 'team'], values);
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  const all = (kind: string) => objects.filter((object) => object.kind === kind);
  const find = (kind: string, suffix = '') => all(kind).find(({ metadata }) => metadata.name === name + suffix);
  const pods = objects.flatMap(({ kind, spec }) => (kind === 'Pod' ? spec : (spec?.template?.spec ?? [])));
  const containers = pods.flatMap((pod) => [...(pod.initContainers ?? []), ...pod.containers]);
  const variablesOf = (role: string) =>
    Object.fromEntries(containers.find(({ name }) => name === role).env.map(({ name, value }) => [name, value]));
  return { objects, all, find, pods, containers, variablesOf };
}

describe('with no values', () => {
  it('gives only the worker any privilege, and no pod anything of the node or a token', async () => {
    const { pods, containers } = await render({ config: 'version: 1' });
    expect(pods).toHaveLength(5);
    for (const pod of pods)
      expect(pod).toMatchObject({ automountServiceAccountToken: false, enableServiceLinks: false });
    expect(JSON.stringify(pods)).not.toMatch(/"(host(Path|Network|PID|IPC)|privileged)"/);
    for (const { name, securityContext, resources } of containers) {
      expect(resources.limits.memory).toBeDefined();
      expect(securityContext).toMatchObject({ readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } });
      const added = name === 'worker' ? ['SYS_ADMIN', 'CHOWN', 'SETUID', 'SETGID'] : undefined;
      expect([securityContext.capabilities.add, securityContext.runAsNonRoot]).toEqual([
        added,
        added ? undefined : true,
      ]);
    }
  });

  it("bounds every folder on a node's disk", async () => {
    const folders = (await render()).pods.flatMap(({ volumes }) => volumes.flatMap(({ emptyDir }) => emptyDir ?? []));
    expect(folders).toHaveLength(5);
    for (const { sizeLimit } of folders) expect(sizeLimit).toMatch(/^\d+Mi$/);
  });

  it('makes new secrets, and gives each process only its own', async () => {
    const [one, other] = await Promise.all([render(), render()]);
    const values = [one, other].flatMap(({ find }) => Object.values(find('Secret').data));
    expect(new Set(values).size).toBe(12);
    expect(atob(one.find('Secret').data['api-key'])).toMatch(/^e2b_[0-9a-f]{40}$/);
    const has = (role: string) =>
      Object.keys(one.variablesOf(role)).filter((name) => /^FUMEHOOD.*_KEY$|GARAGE/.test(name));
    expect([has('api'), has('worker')]).toEqual([['FUMEHOOD_API_KEY'], ['FUMEHOOD_ENCRYPTION_KEY']]);
  });

  it('lets only apis call workers, and only those two call Redis and storage', async () => {
    const { find } = await render();
    const callersOf = (component: string, port: number) =>
      find('NetworkPolicy', `-${component}`)
        .spec.ingress.filter(({ ports }) => ports.some((each) => each.port === port))
        .flatMap(({ from }) => from.map(({ podSelector }) => podSelector.matchLabels['app.kubernetes.io/component']));
    expect(callersOf('worker', 9465)).toEqual(['api']);
    expect([callersOf('redis', 6379), callersOf('storage', 3900)]).toEqual(Array(2).fill(['api', 'worker']));
  });
});

it("runs no server beside the operator's own, and opens the way to those", async () => {
  const { all, find, variablesOf } = await render({ ...EXTERNAL, existingSecret: 'own' });
  expect([all('StatefulSet'), all('Secret')]).toEqual([[], []]);
  for (const role of ['api', 'worker']) {
    expect(readSettings(variablesOf(role))).toMatchObject({
      REDIS_URL: EXTERNAL.redis.url,
      FUMEHOOD_REDIS_SENTINELS: EXTERNAL.redis.sentinels,
      FUMEHOOD_STORAGE_URL: EXTERNAL.storage.url,
    });
    const open = find('NetworkPolicy', `-${role}`).spec.egress.filter(({ to }) => !to);
    expect(open.flatMap(({ ports }) => ports.map(({ port }) => port))).toEqual([53, 53, 6380, 26_380, 26_379, 9000]);
  }
});

it('passes the config file and the settings on as they were written', async () => {
  const config =
    '\uFEFF# "quoted" {{ .Values }} 大阪\r\ntemplates:\r\n  z: { from: bash, env: { V: 1.10 } }\r\n  a: { from: z }\r\n';
  const settings = { FUMEHOOD_MAX_BODY_BYTES: 67_108_864, FUMEHOOD_SHARE_IMAGES: false, OTEL_SERVICE_NAME: 'a: "b"' };
  const { find, variablesOf } = await render({ config, settings });
  const text = find('ConfigMap').data['fumehood.yaml'];
  expect(parseConfig(text, 'fumehood.yaml').templates.get('a')?.env).toEqual({ V: '1.10' });
  expect(text).toContain('# "quoted" {{ .Values }} 大阪');
  expect(variablesOf('api')).toMatchObject({
    ...settings,
    FUMEHOOD_MAX_BODY_BYTES: '67108864',
    FUMEHOOD_SHARE_IMAGES: 'false',
  });
});

it('keeps the longest release name within the limits of names', async () => {
  const { objects } = await render(MONITORED, 'x'.repeat(53));
  const names = objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  expect(new Set(names).size).toBe(names.length);
  for (const { kind, metadata } of objects)
    expect(metadata.name.length).toBeLessThanOrEqual(kind === 'StatefulSet' ? 52 : 63);
});

it("narrows every alert and every trigger to the release's own series, and leaves the replicas to KEDA", async () => {
  const { find, all } = await render(MONITORED);
  const rulesOf = ({ groups }) => groups.flatMap(({ rules }) => rules);
  const rules = rulesOf(find('PrometheusRule').spec);
  expect(rules).toHaveLength(rulesOf(parse(read('deploy/prometheus/alerts.yml'))).length);
  const triggers = find('ScaledObject', '-worker').spec.triggers.map(({ metadata }) => metadata.query);
  for (const query of [...rules.map(({ expr }) => expr), ...triggers]) {
    const selectors: string[] = [];
    parser.parse(query).iterate({
      enter: ({ type, from, to }) => {
        expect(type.isError, query).toBe(false);
        if (type.name === 'VectorSelector') selectors.push(query.slice(from, to));
      },
    });
    expect(selectors).not.toEqual([]);
    for (const selector of selectors) expect(selector).toMatch(/^\w+\{deployment="team\/fumehood"[,}]/);
  }
  expect(
    all('ServiceMonitor').map(({ spec }) => spec.endpoints[0].relabelings.map((each) => each.replacement)),
  ).toEqual([
    ['fumehood-api', 'team/fumehood'],
    ['fumehood-worker', 'team/fumehood'],
  ]);
  expect(rules.find(({ alert }) => alert === 'FumehoodStorageFilling').expr).toContain('> 50 * 2^30');
  expect(find('Deployment', '-worker').spec.replicas).toBeUndefined();
});

it('lets a worker be made smaller by its limits alone, and listens on IPv6 if it is told to', async () => {
  const limits = { cpu: 1.5, memory: '2Gi', 'ephemeral-storage': '8Gi' };
  const { containers, variablesOf, find } = await render({ ipv6: true, worker: { resources: { limits } } });
  expect(containers.find(({ name }) => name === 'worker').resources).toEqual({ limits, requests: { cpu: '500m' } });
  expect(variablesOf('api')).toMatchObject({ FUMEHOOD_HOST: '::', FUMEHOOD_METRICS_HOST: '::' });
  expect(find('ConfigMap', '-storage').data['garage.toml']).toContain('"[::]:3900"');
});

it('routes previews to a port of their own', async () => {
  const values = { ingress: { enabled: true, host: 'a.example.com' }, previews: { domain: 'b.example.net:8443' } };
  const { rules } = (await render(values)).find('Ingress').spec;
  expect(rules.map(({ host, http }) => [host, http.paths[0].backend.service.port.name])).toEqual([
    ['a.example.com', 'http'],
    ['*.b.example.net', 'previews'],
  ]);
});

it.each([
  [{ workers: { replicas: 2 } }, 'workers'],
  [{ worker: { replica: 2 } }, 'replica'],
  [{ worker: { replicas: 'two' } }, /worker.replicas/],
  [{ worker: { resources: { limits: { memory: 4096 } } } }, /limits.memory/],
  [{ worker: { resources: { limits: { memory: '4096m' } } } }, /limits.memory/],
  [{ worker: { resources: { limits: { memory: '512Mi' } } } }, 'limits.memory must be at least'],
  [{ worker: { resources: { limits: { memory: null } } } }, /memory/],
  [{ worker: { resources: { limits: { cpu: '500m' } } } }, 'limits.cpu must be at least'],
  [{ worker: { resources: { requests: { cpu: 4 }, limits: { cpu: '3500m' } } } }, 'requests.cpu is above'],
  [{ api: { resources: { requests: { memory: '1.5Gi' } } } }, 'api.resources.requests.memory is above'],
  [{ worker: { appArmorProfile: { type: 'Localhost' } } }, 'appArmorProfile needs a localhostProfile'],
  [{ settings: { FUMEHOOD_HOST: '127.0.0.1' } }, 'FUMEHOOD_HOST'],
  [{ redis: { url: 'redis://redis.internal?password=secret' } }, /redis.url/],
  [{ worker: { seccompProfile: { type: 'RuntimeDefault' } } }, /seccompProfile.type/],
  [{ worker: { autoscaling: { minReplicas: 11 } } }, 'minReplicas is above'],
  [{ worker: MONITORED.worker }, 'needs monitoring.serviceMonitor'],
  [{ monitoring: { alerts: true } }, 'needs monitoring.serviceMonitor'],
  [{ image: { repository: 'example.com/worker:1' } }, /image.repository/],
  [{ config: { pool: {} } }, /config.*string/],
  [{ settings: { FUMEHOOD_LOGLEVEL: 'debug' } }, 'FUMEHOOD_LOGLEVEL'],
  [{ settings: { FUMEHOOD_API_KEY: 'key' } }, 'FUMEHOOD_API_KEY'],
  [{ redis: { url: 'redis.internal:6379' } }, /redis.url/],
  [{ redis: { url: 'redis://:secret@redis.internal' } }, 'redis.url has a password'],
  [{ redis: { sentinels: ['a'] } }, 'redis.sentinels needs redis.url'],
  [{ storage: { url: 'https://bucket.example.com' } }, /storage.url/],
  [{ storage: { endpoint: 'http://s3.internal' } }, 'storage.endpoint needs storage.url'],
  [{ storage: { url: 's3://bucket', existingClaim: 'claim' } }, 'are both set'],
  [{ ingress: { enabled: true } }, 'needs ingress.host'],
  [{ ingress: { enabled: 'yes' } }, /ingress.enabled/],
  [{ ingress: { host: 'https://a.example.com' } }, /ingress.host/],
])('refuses %j by name', async (values, name) => {
  await expect(render(values)).rejects.toThrow(name);
});

it('takes every example in the manual', async () => {
  const examples = blocks('docs/kubernetes.md', 'yaml').map((text) => parse(text));
  expect(examples.length).toBeGreaterThan(2);
  for (const values of examples) {
    await render(values);
    parseConfig(values.config ?? '', 'fumehood.yaml');
  }
});
