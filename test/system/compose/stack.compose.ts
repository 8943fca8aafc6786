import { join } from 'node:path';
import { Sandbox, Template } from 'e2b';
import { expect, it } from 'vitest';
import { Client } from '../../support/client.js';
import { LONG_MS, useStack } from '../../support/compose.js';
import { until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { containersOf, docker } from '../../support/docker.js';

const stack = useStack((stack) => stack.up('--scale', 'worker=3'));

it('runs code with the key that it made and kept out of its log, and Prometheus sees that run', async () => {
  const client = await stack.connect();
  expect(await stack.compose('logs', 'api')).not.toContain(client.key);
  expect(await (await fetch(`${client.url}/readyz`)).json()).toEqual({ status: 'ready', workers: 3 });
  expect((await client.python('print(sum(range(101)))')).stdout).toBe('5050\n');
  await expect
    .poll(() => stack.figure('sum(fumehood_executions_total{language="python",status="succeeded"})'), {
      interval: 1000,
    })
    .toBe(1);
  await expect.poll(() => stack.figure('sum(fumehood_isolation_proved)'), { interval: 1000 }).toBe(3);
  expect(await stack.inside('api', 'node', '--version')).toMatch(/^v24\./);
});

it('publishes only the api, on loopback, and gives only the workers the socket', async () => {
  const containers = JSON.parse(await docker('inspect', ...(await stack.compose('ps', '--quiet')).split('\n')));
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
  expect(await stack.inside('redis', 'redis-cli', 'ping')).toContain('NOAUTH');
  const info = await stack.inside(
    'redis',
    'sh',
    '-c',
    'REDISCLI_AUTH=$(cat /run/fumehood/redis-password) redis-cli info',
  );
  expect(info).toMatch(/maxmemory_policy:noeviction.*aof_enabled:1/s);
});

it('adds a template with three lines and one command, for every worker', { timeout: LONG_MS }, async () => {
  const client = await stack.connect();
  stack.write('config/fumehood.yaml', 'templates:\n  cow:\n    pip: [cowsay==6.1]\n');
  await stack.inside('worker', 'fumehood', 'images', 'build', 'cow');
  await expect
    .poll(async () => (await stack.compose('logs', 'worker')).match(/"templates":\[[^\]]*"cow"/g)?.length, {
      interval: 500,
    })
    .toBe(3);
  await until('the template', async () =>
    (await client.json('/v1/templates')).templates.some(({ name }) => name === 'cow'),
  );
  expect((await client.run({ template: 'cow', code: 'import cowsay; print(cowsay.__version__)' })).stdout).toBe(
    '6.1\n',
  );
});

it("serves E2B's SDK from every worker, each of which has built its template ahead", {
  timeout: LONG_MS,
}, async () => {
  const { url, key } = await stack.connect();
  const create = () => Sandbox.create({ apiKey: key, apiUrl: url, sandboxUrl: url, domain: 'sandbox.invalid' });
  // A worker logs its templates again at each change, so the test counts workers and not lines.
  const workersThatLogged = async (pattern) =>
    new Set((await stack.compose('logs', 'worker')).match(new RegExp(`"workerId":"\\w+"(?=.*${pattern})`, 'g'))).size;
  await expect
    .poll(() => workersThatLogged('"base".*templates on offer'), { interval: 1000, timeout: LONG_MS })
    .toBe(3);
  const holders = () => workersThatLogged('sandbox started');
  for (let count = 0; count < 60 && (await holders()) < 3; count++)
    expect((await (await create()).commands.run('whoami')).stdout).toBe('user\n');
  expect(await holders()).toBe(3);
  for (const { sandboxId } of await Sandbox.list({ apiKey: key, apiUrl: url }).nextItems())
    await Sandbox.kill(sandboxId, { apiKey: key, apiUrl: url });
});

it('builds a template through the API, with no setting but the grant', { timeout: LONG_MS }, async () => {
  const client = await stack.connect();
  const connection = { apiKey: client.key, apiUrl: client.url, sandboxUrl: client.url, domain: 'sandbox.invalid' };
  stack.write('config/context.txt', 'copied\n');
  stack.write('config/fumehood.yaml', 'keys:\n  default: { builds: true, root: true }\n');
  const recipe = Template({ fileContextPath: join(stack.checkout, 'config') })
    .fromTemplate('bash')
    .copy('context.txt', '/opt/')
    .runCmd('id -u >>/opt/context.txt');
  // Each process reads the grant, and each worker proves root, within seconds.
  await expect
    .poll(() => Template.build(recipe, 'greeter', connection).then(({ name }) => name, String), { interval: 2000 })
    .toBe('greeter');
  expect((await client.run({ template: 'greeter', code: 'cat /opt/context.txt' })).stdout).toBe('copied\n0\n');
  const sandbox = await Sandbox.create('greeter', connection);
  expect((await sandbox.commands.run('sudo touch /etc/new && cat /opt/context.txt')).stdout).toBe('copied\n0\n');
  await sandbox.kill();
});

it('keeps keys, results and sandboxes across down and up, and leaves no container', { timeout: LONG_MS }, async () => {
  const key = await stack.inside('api', 'fumehood', 'keys', 'create', 'agent');
  // The text is large enough for the request and the result to go through storage, where different users write them.
  const text = 'kept\n'.repeat(13_000);
  const { id } = await new Client((await stack.connect()).url, key).bash('cat', { stdin: text });
  const connection = async () => {
    const { url } = await stack.connect();
    return { apiKey: key, apiUrl: url, sandboxUrl: url, domain: 'sandbox.invalid' };
  };
  const options = { ...(await connection()), timeoutMs: LONG_MS, envs: { WORD: 'variable' } };
  const sandboxes = await Promise.all([1, 2, 3].map(() => Sandbox.create(options)));
  for (const sandbox of sandboxes) await sandbox.files.write('file', sandbox.sandboxId);
  // One is idle, one is paused, and one has a caller that waits for a command.
  await sandboxes[1].pause();
  (await sandboxes[2].commands.run('sleep 600', { background: true, timeoutMs: 0 })).wait().catch(() => {});
  const deployment = await stack.inside('worker', 'cat', '/var/lib/fumehood/deployment-id');
  await stack.compose('down');
  expect(await containersOf(deployment)).toEqual([]);
  await stack.compose('up', '--detach', '--wait');
  expect((await new Client((await stack.connect()).url, key).get(id)).stdout).toBe(text);
  for (const { sandboxId } of sandboxes) {
    const sandbox = await Sandbox.connect(sandboxId, await connection());
    expect((await sandbox.commands.run('echo $WORD $(<file)')).stdout).toBe(`variable ${sandboxId}\n`);
  }
});

it('is backed up and restored with the commands in the manual', { timeout: LONG_MS }, async () => {
  const [backUp, restore] = blocks('docs/deployment.md', 'sh').filter((source) => source.includes('backup.tar'));
  const connection = async () => {
    const { url, key } = await stack.connect();
    return { apiKey: key, apiUrl: url, sandboxUrl: url, domain: 'sandbox.invalid' };
  };
  const sandbox = await Sandbox.create(await connection());
  await sandbox.files.write('file', 'backed up');
  await stack.shell(backUp);
  await sandbox.kill();
  await stack.shell(restore);
  expect(await (await Sandbox.connect(sandbox.sandboxId, await connection())).files.read('file')).toBe('backed up');
});
