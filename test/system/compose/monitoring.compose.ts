// These tests run the dashboard's and the alerts' queries against a Prometheus that has scraped real work.
// The tests run in order: the later ones also read what the outage in the third left behind.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Sandbox } from 'e2b';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { LONG_MS, type Series, useOutsideAddress, useStack } from '../../support/compose.js';
import { until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { CAN_HAVE_ROOT } from '../../support/engines.js';
import { PANEL_QUERIES, RULE_QUERIES, RULES, selectorsOf } from '../../support/prometheus-queries.js';

const SLOW_POLL = { interval: 1000, timeout: 150_000 };

const host = createServer((_request, response) => response.end('hello'));
afterAll(() => void host.close());
const outside = useOutsideAddress();
const began = Date.now() / 1000;
let hostUrl: URL;

const stack = useStack(async (stack) => {
  await once(host.listen(0, outside.address), 'listening');
  hostUrl = new URL(`http://allowed.invalid:${(host.address() as AddressInfo).port}`);
  stack.write(
    'config/fumehood.yaml',
    `
templates:
  bash: { sandbox: { memoryMb: 256, homeMb: 8, diskMb: 8 } }
  admin: { from: bash, root: true, pool: { max: 0 } }
quotas: { eachKey: { sandboxes: 1 } }
egress: { addresses: { allowed.invalid: ${outside.address} } }
keys: { default: { root: true, hosts: ["${hostUrl.host}"], privateRanges: [${outside.address}/32] } }`,
  );
  await stack.up();
});

/** Does enough kinds of work to give each panel of the dashboard some data. */
async function work() {
  const client = await stack.connect();
  expect((await client.run({ language: 'typescript', code: 'console.log(1)' })).status).toBe('succeeded');
  expect((await client.bash('exit 1', { limits: { diskMb: 5 } })).status).toBe('failed');

  const get = (url: URL | string) => `print(urllib.request.urlopen("${url}").read().decode(), flush=True)`;
  const fetched = await client.python(`import urllib.request\n${get(hostUrl)}\n${get('http://denied.invalid')}`, {
    network: { allow: [hostUrl.host] },
  });
  expect(fetched).toMatchObject({ stdout: 'hello\n', stderr: expect.stringContaining('403') });

  const { cpus } = (await client.json('/v1/languages')).languages[0].maxLimits;
  const blocker = await client.begin({ language: 'bash', code: 'echo; sleep 60', limits: { cpus, timeoutMs: 60_000 } });
  expect((await client.bash('true', { queueTimeoutMs: 100 })).error?.code).toBe('queue_timeout');
  await client.cancel(blocker);

  // The first sandbox with root has its template built, and root proved.
  const connection = { apiKey: client.key, apiUrl: client.url, domain: 'sandbox.invalid', requestTimeoutMs: LONG_MS };
  const sandbox = await Sandbox.create(CAN_HAVE_ROOT ? 'admin' : 'bash', connection);
  const refused = await client.fetch('/v2/sandboxes', { method: 'POST', body: '{"templateID":"bash"}' });
  expect(refused.status).toBe(429);
  await sandbox.kill();
}

async function scrapedAgain() {
  const now = Date.now() / 1000;
  await until('a scrape', async () => (await stack.figure(`count(timestamp(up) > ${now} and up == 1)`)) === 2);
}

async function history(query: string): Promise<Series[]> {
  // The range is in whole seconds, so that the last step falls on the end and sees the newest sample.
  const range = { start: String(Math.floor(began)), end: String(Math.ceil(Date.now() / 1000)), step: '1' };
  return (await stack.prometheus('query_range', { query, ...range })).result;
}

beforeAll(async () => {
  // A rate needs a counter that was seen before it rose.
  for (const _round of [1, 2]) {
    await work();
    await scrapedAgain();
  }
}, LONG_MS);

it('has rules that promtool accepts, and that fire in their stories', async () => {
  const checks = blocks('docs/monitoring.md', 'sh').find((text) => text.includes('promtool')) ?? '';
  const output = await stack.shell(checks.replace(/^.* restart .*$/m, ''));
  expect(output).toContain(`SUCCESS: ${RULES.length} rules found`);
});

it('evaluates every rule, and fires none on a stack in good health', async () => {
  const loaded = async () =>
    (await stack.prometheus('rules')).groups.flatMap(({ rules }) => rules.map(({ name, health }) => [name, health]));
  await expect
    .poll(async () => Object.fromEntries(await loaded()), SLOW_POLL)
    .toEqual(Object.fromEntries(RULES.map(({ alert }) => [alert, 'ok'])));
  await expect.poll(() => stack.query('ALERTS{alertstate="firing"}'), SLOW_POLL).toEqual([]);
});

it('finds workers as they are added and removed, and raises the alarm when none is left', {
  timeout: LONG_MS,
}, async () => {
  const workers = () => stack.figure('count(up{job="fumehood-worker"} == 1) or vector(0)');
  await stack.up('--scale', 'worker=2');
  await expect.poll(workers, SLOW_POLL).toBe(2);
  await stack.compose('stop', 'worker');
  await expect.poll(workers, SLOW_POLL).toBe(0);
  await expect
    .poll(() => stack.figure('ALERTS{alertname="FumehoodNoWorker", alertstate="firing"}'), {
      ...SLOW_POLL,
      timeout: 600_000,
    })
    .toBe(1);
});

it('has series for each selector of each panel and alert, also for faults that have not happened', async () => {
  const queries = [...PANEL_QUERIES, ...RULE_QUERIES];
  const empty: string[] = [];
  for (const selector of new Set(queries.flatMap(({ expr }) => selectorsOf(expr))))
    if ((await history(selector)).length === 0) empty.push(selector);
  expect(empty).toEqual(CAN_HAVE_ROOT ? [] : [expect.stringContaining('root')]);
});

it.each(PANEL_QUERIES)('draws a line in $owner, with the labels of its legend', async ({ expr, shown }) => {
  const lines = (await history(expr)).filter(({ values }) => values?.some(([, value]) => Number.isFinite(+value)));
  expect(lines).not.toEqual([]);
  for (const { metric } of lines) expect(Object.keys(metric)).toEqual(expect.arrayContaining(shown));
});

it('accepts every query, and finds nothing for a misspelt metric', async () => {
  for (const { expr } of [...PANEL_QUERIES, ...RULE_QUERIES]) expect(await history(expr)).toBeInstanceOf(Array);
  expect(await history('sum(rate(fumehood_execution_total[1m]))')).toEqual([]);
  await expect(history('sum(rate(fumehood_executions_total))')).rejects.toThrow('400');
});

it('starts Grafana only with its profile, on loopback, where it finds its files and its Prometheus', async () => {
  expect((await stack.compose('config', '--services')).split('\n')).not.toContain('grafana');
  const { grafana } = JSON.parse(await stack.compose('--profile', 'grafana', 'config', '--format', 'json')).services;
  expect(grafana.ports.map(({ host_ip }) => host_ip)).toEqual(['127.0.0.1']);

  // This is about the service's mounts and network, so any image with cat and wget will do.
  stack.env.FUMEHOOD_GRAFANA_IMAGE = JSON.parse(
    await stack.compose('config', '--format', 'json'),
  ).services.prometheus.image;
  const inGrafana = (command: string, ...args: string[]) =>
    stack.compose('run', '--rm', '--no-deps', '-T', '--entrypoint', command, 'grafana', ...args);
  const { GF_PATHS_PROVISIONING, GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH } = grafana.environment;
  const provisioned = async (path: string) => parse(await inGrafana('cat', `${GF_PATHS_PROVISIONING}/${path}`));
  const [source] = (await provisioned('datasources/prometheus.yml')).datasources;
  const [provider] = (await provisioned('dashboards/fumehood.yml')).providers;
  expect(GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH).toBe(`${provider.options.path}/fumehood.json`);
  const dashboard = JSON.parse(await inGrafana('cat', GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH));
  expect(dashboard.templating.list[0].current.value).toBe(source.uid);
  expect(await inGrafana('wget', '-O-', `${source.url}/api/v1/query?query=up`)).toContain('fumehood-api');
});
