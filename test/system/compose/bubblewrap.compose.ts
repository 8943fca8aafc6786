// Follows the steps for Compose in docs/worker-image.md.
import { Sandbox } from 'e2b';
import { expect, it } from 'vitest';
import { LONG_MS, useStack } from '../../support/compose.js';
import { until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { docker } from '../../support/docker.js';
import { stdoutOf } from '../../support/e2b.js';

const PAGE = 'docs/worker-image.md';
const WORKER = 'worker-bubblewrap';

const stack = useStack((stack) => {
  stack.write('.env', blocks(PAGE, 'ini')[0]);
  return stack.up();
});

it("runs code with no container holding Docker's socket, and Prometheus finds the worker", async () => {
  const client = await stack.connect();
  expect(await client.python('print(6 * 7)')).toMatchObject({ stdout: '42\n', isolation: { engine: 'bubblewrap' } });
  const containers = JSON.parse(await docker('inspect', ...(await stack.compose('ps', '--quiet')).split('\n')));
  expect(containers).toHaveLength(4);
  expect(JSON.stringify(containers.map(({ Mounts }) => Mounts))).not.toContain('docker.sock');
  await expect.poll(() => stack.figure('sum(fumehood_isolation_proved{job="fumehood-worker"})')).toBe(1);
  expect(await stack.inside(WORKER, 'fumehood', 'doctor')).toMatch(/ok +bubblewrap: allowances/);
});

it('shares storage with the api, and comes back from a crash with a paused sandbox', async () => {
  const client = await stack.connect();
  const connection = { apiKey: client.key, apiUrl: client.url, sandboxUrl: client.url };
  const large = await client.python('print("x" * 50_000)');
  expect(large.stdout).toHaveLength(50_001);
  const sandbox = await Sandbox.create(connection);
  await sandbox.files.write('kept', 'text');
  await sandbox.pause();

  const container = await stack.compose('ps', '--quiet', WORKER);
  // Under cgroup v1, the container ends only if its frozen sandbox is thawed.
  await stack.inside(WORKER, 'bash', '-c', 'setpriv --reuid 65528 bash -c "kill -9 $(</proc/1/task/1/children)"');
  await until('a restart', async () => (await docker('inspect', '--format', '{{.RestartCount}}', container)) === '1');
  await stack.up();
  expect(await stdoutOf(await Sandbox.connect(sandbox.sandboxId, connection), 'cat kept')).toBe('text');
});

it('gets another template from a single command', { timeout: LONG_MS }, async () => {
  const client = await stack.connect();
  const request = { template: 'farm', code: 'echo $(</moo)' };
  stack.write('config/fumehood.yaml', 'templates: { farm: { run: [echo moo >/moo] } }');
  await expect.poll(async () => (await client.refusal(request)).code).toBe('template_not_installed');
  const [command] = blocks(PAGE, 'sh').filter((block) => block.includes('compose run'));
  await stack.shell(`${command.replace(/images push .*/, 'images push farm')} </dev/null`.replace('\n', ''));
  await expect.poll(async () => (await (await client.post(request)).json()).stdout).toBe('moo\n');
});
