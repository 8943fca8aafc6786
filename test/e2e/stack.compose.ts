import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Sandbox } from 'e2b';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Client } from '../support/client.js';
import { until } from '../support/deployment.js';
import { containersOf, docker } from '../support/docker.js';

const LONG_MS = 30 * 60_000;
const project = `fumehood-test-${randomBytes(4).toString('hex')}`;
// A copy, so that the test can edit the config file and sees nothing that git ignores.
const checkout = mkdtempSync(join(tmpdir(), 'fumehood-checkout-'));
const run = promisify(execFile);

async function compose(...args: string[]) {
  const [command, ...first] =
    process.env.TEST_COMPOSE === 'plugin' ? ['docker', 'compose'] : [process.env.TEST_COMPOSE ?? ''];
  const env = { ...process.env, FUMEHOOD_PORT: '0', FUMEHOOD_API_KEY: '' };
  return (
    await run(command, [...first, '--project-name', project, ...args], { cwd: checkout, env, maxBuffer: 2 ** 26 })
  ).stdout.trim();
}

const inside = (service: string, ...command: string[]) => compose('exec', '-T', service, ...command);
const connect = async () =>
  new Client(`http://${await compose('port', 'api', '8080')}`, await inside('api', 'cat', '/data/api-key'));

async function query(expression: string) {
  const answer = await inside(
    'prometheus',
    'wget',
    '-qO-',
    `http://127.0.0.1:9090/api/v1/query?query=${encodeURIComponent(expression)}`,
  );
  return Number(JSON.parse(answer).data.result[0]?.value[1]);
}

beforeAll(async () => {
  const { stdout } = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const path of stdout.split('\0').filter(Boolean)) cpSync(path, join(checkout, path));
  await compose('up', '--detach', '--wait', '--scale', 'worker=3');
}, LONG_MS);

afterAll(async () => {
  await compose('down', '--volumes', '--rmi', 'local');
  rmSync(checkout, { recursive: true });
}, LONG_MS);

it('runs code with the key that it made and showed, and Prometheus sees that run', async () => {
  const client = await connect();
  expect(await compose('logs', 'api')).toContain(client.key);
  expect(await (await fetch(`${client.url}/readyz`)).json()).toEqual({ status: 'ready', workers: 3 });
  expect((await client.python('print(sum(range(101)))')).stdout).toBe('5050\n');
  await expect
    .poll(() => query('sum(fumehood_executions_total{language="python",status="succeeded"})'), { interval: 1000 })
    .toBe(1);
  await expect.poll(() => query('sum(fumehood_isolation_proved)'), { interval: 1000 }).toBe(3);
  expect(await inside('api', 'node', '--version')).toMatch(/^v24\./);
});

it('publishes only the api, on loopback, and gives only the workers the socket', async () => {
  const containers = JSON.parse(await docker('inspect', ...(await compose('ps', '--quiet')).split('\n')));
  expect(containers).toHaveLength(6);
  for (const { Config, HostConfig, Mounts, State } of containers) {
    const service = Config.Labels['com.docker.compose.service'];
    expect({
      service,
      published: Object.values<{ HostIp: string }[]>(HostConfig.PortBindings ?? {}).flatMap((bindings) =>
        bindings.map(({ HostIp }) => HostIp),
      ),
      socket: Mounts.some(({ Destination }) => Destination.endsWith('docker.sock')),
      restart: HostConfig.RestartPolicy.Name,
      health: State.Health.Status,
    }).toEqual({
      service,
      published: service === 'api' ? ['127.0.0.1'] : [],
      socket: service === 'worker',
      restart: 'unless-stopped',
      health: 'healthy',
    });
  }
});

it('gives Redis a password, persistence and no eviction', async () => {
  expect(await inside('redis', 'redis-cli', 'ping')).toContain('NOAUTH');
  const info = await inside('redis', 'sh', '-c', 'REDISCLI_AUTH=$(cat /run/fumehood/redis-password) redis-cli info');
  expect(info).toMatch(/maxmemory_policy:noeviction.*aof_enabled:1/s);
});

it('adds a template with three lines and one command, for every worker', { timeout: LONG_MS }, async () => {
  const client = await connect();
  writeFileSync(join(checkout, 'config/fumehood.yaml'), 'templates:\n  cow:\n    pip: [cowsay==6.1]\n');
  await inside('worker', 'fumehood', 'images', 'build', 'cow');
  await expect
    .poll(async () => (await compose('logs', 'worker')).match(/"templates":\[[^\]]*"cow"/g)?.length, { interval: 500 })
    .toBe(3);
  await until('the template', async () =>
    (await client.json('/v1/templates')).templates.some(({ name }) => name === 'cow'),
  );
  expect((await client.run({ template: 'cow', code: 'import cowsay; print(cowsay.__version__)' })).stdout).toBe(
    '6.1\n',
  );
});

it("serves E2B's SDK from every worker, after building its template at the first call", {
  timeout: LONG_MS,
}, async () => {
  const { url, key } = await connect();
  const create = () => Sandbox.create({ apiKey: key, apiUrl: url, sandboxUrl: url, domain: 'sandbox.invalid' });
  expect((await new Client(url, key).json('/v2/sandboxes', { method: 'POST' })).message).toContain('is being built');
  await expect
    .poll(async () => (await compose('logs', 'worker')).match(/"templates":\[[^\]]*"base"/g)?.length, {
      interval: 1000,
      timeout: LONG_MS,
    })
    .toBe(3);
  const holders = async () =>
    new Set((await compose('logs', 'worker')).match(/"workerId":"\w+"(?=.*sandbox started)/g)).size;
  for (let count = 0; count < 60 && (await holders()) < 3; count++)
    expect((await (await create()).commands.run('whoami')).stdout).toBe('user\n');
  expect(await holders()).toBe(3);
  for (const { sandboxId } of await Sandbox.list({ apiKey: key, apiUrl: url }).nextItems())
    await Sandbox.kill(sandboxId, { apiKey: key, apiUrl: url });
});

it('keeps keys and results across down and up, and leaves no container', { timeout: LONG_MS }, async () => {
  const key = await inside('api', 'fumehood', 'keys', 'create', 'agent');
  const { id } = await new Client((await connect()).url, key).bash('echo kept');
  const deployment = await inside('worker', 'cat', '/var/lib/fumehood/deployment-id');
  await compose('down');
  expect(await containersOf(deployment)).toEqual([]);
  await compose('up', '--detach', '--wait');
  expect((await new Client((await connect()).url, key).get(id)).stdout).toBe('kept\n');
});
