// These tests follow docs/deployment.md, with the files and the commands taken from that page.
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { Sandbox } from 'e2b';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Client } from '../../support/client.js';
import { LONG_MS, Stack, useOutsideAddress, useStack } from '../../support/compose.js';
import { until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { docker } from '../../support/docker.js';

const CONFIG = 'templates: { node: { sandbox: { memoryMb: 256, homeMb: 16, diskMb: 8 } } }\n';
const SLOW_POLL = { interval: 1000, timeout: 150_000 };
const run = promisify(execFile);

function fromDocs(tag: string, part: string) {
  const block = blocks('docs/deployment.md', tag).find((each) => each.includes(part));
  return block ?? expect.fail(`docs/deployment.md has no ${tag} block with ${part}`);
}

const outside = useOutsideAddress();
const sharedFolder = join(mkdtempSync(join(tmpdir(), 'fumehood-shared-')), 'storage');
execFileSync('install', ['-d', '-g', '1000', '-m', '2770', sharedFolder]);
afterAll(() => rmSync(dirname(sharedFolder), { recursive: true }));
const dotEnv = (part: string) =>
  `${fromDocs('ini', part)
    .replace(/10\.0\.0\.\d/g, outside.address)
    .replace('/mnt/fumehood', sharedFolder)}\n`;
const tls = { cert: '', key: '' };

const stack = useStack(async (stack) => {
  mkdirSync(join(stack.checkout, 'tls'));
  const cert = join(stack.checkout, 'tls/api.crt');
  const key = join(stack.checkout, 'tls/api.key');
  const names = `DNS:fumehood.example.com,DNS:*.sandbox.example.net,DNS:service.invalid,IP:${outside.address}`;
  await run('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', '-subj', '/CN=test'],
    ...['-addext', `subjectAltName=${names}`, '-out', cert, '-keyout', key],
  ]);
  Object.assign(tls, { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') });

  stack.write('config/fumehood.yaml', CONFIG);
  const both = dotEnv('share-redis.yml').replace('share-redis.yml', '$&:deploy/compose/previews.yml');
  stack.write('.env', both + dotEnv('previews.yml').replace(/^COMPOSE_FILE.*/, ''));
  await stack.up();
});

const sandboxOn = ({ url, key }: Client) =>
  Sandbox.create('node', { apiKey: key, apiUrl: url, sandboxUrl: url, domain: 'sandbox.invalid' });

describe('behind nginx', () => {
  const PORT = 8443;
  let nginx = '';
  let client = {} as Client;

  function call(host: string, path: string, headers: OutgoingHttpHeaders = {}, body?: object) {
    const method = body ? 'POST' : 'GET';
    const to = { host: outside.address, port: PORT, servername: host, ca: tls.cert, agent: false };
    return request({ ...to, method, path, headers: { host, ...headers } }).end(JSON.stringify(body));
  }
  const post = (body: object, headers = {}) =>
    call('fumehood.example.com', '/v1/executions', { 'x-api-key': client.key, ...headers }, body);
  const replyTo = async (sent: ReturnType<typeof call>): Promise<IncomingMessage> => (await once(sent, 'response'))[0];

  beforeAll(async () => {
    client = await stack.connect();
    const servers = blocks('docs/deployment.md', 'nginx')
      .join('\n')
      .replaceAll('listen 443', `listen ${outside.address}:${PORT}`)
      .replaceAll('/previews.', '/api.')
      .replace('127.0.0.1:8080', await stack.compose('port', 'api', '8080'))
      .replace('127.0.0.1:8081', await stack.compose('port', 'api', '8081'));
    stack.write('tls/nginx.conf', `daemon off;\nevents {}\nhttp {\n${servers}\n}`);
    nginx = await docker(
      ...['run', '--detach', '--network', 'host', '--volume', `${stack.checkout}/tls:/etc/ssl/fumehood:ro`],
      ...[process.env.TEST_NGINX_IMAGE ?? 'nginx:1.28', 'nginx', '-c', '/etc/ssl/fumehood/nginx.conf'],
    );
    await until('nginx', () => replyTo(call('fumehood.example.com', '/healthz')).then(text, () => {}));
  });
  afterAll(() => docker('rm', '--force', nginx));

  it('takes a large request', async () => {
    const sent = post({ language: 'bash', code: 'wc -c', stdin: 'x'.repeat(5_000_000) });
    expect(await json(await replyTo(sent))).toMatchObject({ stdout: '5000000\n' });
  });

  it('streams output while the program runs, and cancels a waiting call whose caller hangs up', async () => {
    const slow = { language: 'bash', code: 'echo first; sleep 600', limits: { timeoutMs: 600_000 } };
    const listed = async (status: string) => (await client.json(`/v1/executions?status=${status}`)).executions;
    for await (const chunk of await replyTo(post(slow, { accept: 'text/event-stream' })))
      if (String(chunk).includes('first')) break;
    await client.cancel((await listed('running'))[0].id);

    const waiting = post(slow).on('error', () => {});
    const { id } = await until('its start', async () => (await listed('running'))[0]);
    waiting.destroy();
    expect((await client.ended(id)).status).toBe('cancelled');
  });

  it("serves E2B's SDK, with a command that is answered while it runs", async () => {
    const program = `
      import { Sandbox } from 'e2b';
      const sandbox = await Sandbox.create('node');
      await sandbox.files.write('big', 'x'.repeat(5_000_000));
      const asking = await sandbox.commands.run('read name; echo $name $(wc -c <big)', { background: true, stdin: true });
      await sandbox.commands.sendStdin(asking.pid, 'Ada\\n');
      process.stdout.write((await asking.wait()).stdout);
      await sandbox.kill();`;
    const url = `https://${outside.address}:${PORT}`;
    const env = { E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_API_KEY: client.key, E2B_DOMAIN: 'sandbox.invalid' };
    const { stdout } = await run(process.execPath, ['--input-type=module', '--eval', program], {
      env: { ...env, NODE_EXTRA_CA_CERTS: join(stack.checkout, 'tls/api.crt') },
    });
    expect(stdout).toBe('Ada 5000000\n');
  });

  it('serves previews, and lets them switch protocols', async () => {
    const sandbox = await sandboxOn(client);
    onTestFinished(async () => void (await sandbox.kill()));
    await sandbox.files.write(
      'server.js',
      `require('node:http').createServer((_, response) => response.end('page'))
        .on('upgrade', (_, socket) => socket.write('HTTP/1.1 101 OK\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n') && socket.pipe(socket))
        .listen(3000)`,
    );
    await sandbox.commands.run('node server.js', { background: true });
    const host = sandbox.getHost(3000);
    await expect.poll(async () => text(await replyTo(call(host, '/'))), SLOW_POLL).toBe('page');
    const [, socket] = await once(call(host, '/', { connection: 'Upgrade', upgrade: 'websocket' }), 'upgrade');
    socket.write('echo');
    expect(String(await once(socket, 'data'))).toBe('echo');
    socket.destroy();
  });
});

it('gives secrets to the workers alone, which reach a host outside the stack', { timeout: LONG_MS }, async () => {
  const seen: unknown[] = [];
  const service = createServer(tls, ({ headers }, response) => {
    seen.push([headers['x-first'], headers['x-second']]);
    response.end('welcome');
  });
  await once(service.listen(0, outside.address), 'listening');
  onTestFinished(() => void service.close());
  const host = `service.invalid:${(service.address() as AddressInfo).port}`;

  stack.write('worker-secrets/env', "FIRST='from-the-$environment'\n");
  stack.write('worker-secrets/files/second', 'from-a-file-of-its-own\n');
  chmodSync(join(stack.checkout, 'worker-secrets'), 0o700);
  stack.write('config/service.crt', tls.cert);
  stack.write(
    'config/fumehood.yaml',
    `${CONFIG}
egress: { caFile: service.crt, addresses: { service.invalid: ${outside.address} } }
secrets:
  FIRST: { env: FIRST, hosts: ["${host}"], header: x-first }
  SECOND: { file: /run/secrets/second, hosts: ["${host}"], header: x-second }
keys: { default: { hosts: ["${host}"], privateRanges: [${outside.address}/32], secrets: [FIRST, SECOND] } }`,
  );
  onTestFinished(() => stack.write('config/fumehood.yaml', CONFIG));
  await stack.up();

  const code = `
import os, urllib.request as web
headers = {"x-first": os.environ["FIRST"], "x-second": os.environ["SECOND"]}
print(web.urlopen(web.Request("https://${host}/", headers=headers)).read().decode(), headers)`;
  const { stdout, stderr } = await (await stack.connect()).python(code, {
    network: { allow: [host], secrets: ['FIRST', 'SECOND'] },
  });
  expect(stdout, stderr).toMatch(/^welcome (?!.*from-)/);
  expect(seen).toEqual([['from-the-$environment', 'from-a-file-of-its-own']]);
  expect(await stack.inside('api', 'sh', '-c', 'env; cat /run/secrets/* /etc/fumehood/*; true')).not.toContain('from-');
  expect(await stack.shell('git init --quiet; git ls-files --others --exclude-standard worker-secrets')).toBe(
    'worker-secrets/.gitignore\nworker-secrets/files/.gitignore',
  );
});

it('runs executions and sandboxes on a worker of another stack, which Prometheus is told of', {
  timeout: LONG_MS,
}, async () => {
  const other = new Stack();
  onTestFinished(() => other.close(), LONG_MS);
  const password = await stack.inside('redis', 'cat', '/run/fumehood/redis-password');
  other.write('.env', dotEnv('worker-only.yml').replace('PASSWORD', password));
  other.write('config/fumehood.yaml', CONFIG);
  const storedImages = 'REDISCLI_AUTH=$(cat /run/fumehood/redis-password) redis-cli hkeys fumehood:images';
  await expect.poll(() => stack.inside('redis', 'sh', '-c', storedImages), SLOW_POLL).toMatch(/^python /m);
  await other.up();
  expect(await other.compose('ps', '--services')).toBe('worker');
  expect(await other.compose('logs', 'worker')).toContain('Fetching the python image from storage');

  await stack.compose('stop', 'worker');
  onTestFinished(async () => void (await stack.up()));
  const client = await stack.connect();
  expect((await client.bash('cat', { stdin: 'far\n'.repeat(16_000) })).stdout).toBe('far\n'.repeat(16_000));
  const sandbox = await sandboxOn(client);
  expect((await sandbox.commands.run('echo away')).stdout).toBe('away\n');
  await sandbox.kill();

  stack.write('deploy/prometheus/targets/workers.yml', `- targets: ["${outside.address}:9464"]`);
  await expect
    .poll(() => stack.figure(`fumehood_sandboxes_started_total{instance="${outside.address}:9464"}`), SLOW_POLL)
    .toBe(1);
});

it('upgrades, and loses neither a result nor an execution under way', { timeout: LONG_MS }, async () => {
  const before = await stack.connect();
  const ended = await before.bash('echo old');
  const running = await before.begin({ language: 'bash', code: 'echo on; sleep 600', limits: { timeoutMs: 600_000 } });
  stack.write('src/newer.ts', "console.log('newer');");

  await stack.shell(fromDocs('sh', 'compose build'));
  for (const service of ['api', 'worker'])
    expect(await stack.inside(service, 'node', '/app/dist/newer.js')).toBe('newer');
  const after = await stack.connect();
  expect(await after.get(ended.id)).toEqual(ended);
  await expect.poll(() => after.get(running)).toMatchObject({ status: 'running', attempts: 2 });
  await after.cancel(running);
});

it("rotates a named key, Redis's password and the default key", { timeout: LONG_MS }, async () => {
  const statusWith = async (key: string) => (await new Client((await stack.connect()).url, key).post({})).status;
  const WORKS = 400;
  const REFUSED = 401;
  const first = await stack.inside('api', 'fumehood', 'keys', 'create', 'agent');
  const [second] = (await stack.shell(fromDocs('sh', 'keys rotate'))).split('\n');
  expect([first === second, await statusWith(first), await statusWith(second)]).toEqual([false, WORKS, WORKS]);

  const old = await stack.connect();
  const { id } = await old.bash('echo kept');
  const password = () => stack.inside('redis', 'cat', '/run/fumehood/redis-password');
  const oldPassword = await password();
  await stack.shell(fromDocs('sh', 'rm /run/fumehood/redis-password'));
  expect(await password()).not.toBe(oldPassword);
  expect(await stack.inside('redis', 'sh', '-c', `redis-cli auth ${oldPassword}; true`)).toContain('WRONGPASS');

  await stack.shell(fromDocs('sh', 'FUMEHOOD_API_KEY='));
  const renewed = new Client((await stack.connect()).url, await stack.inside('api', 'printenv', 'FUMEHOOD_API_KEY'));
  expect([await statusWith(old.key), await statusWith(second)]).toEqual([REFUSED, WORKS]);
  expect((await renewed.get(id)).stdout).toBe('kept\n');
  expect((await renewed.bash('echo new')).stdout).toBe('new\n');
});
