// These tests cover ask rules in real containers, through REST, E2B's SDK and MCP, and the usage that such work leaves.
import { Client as McpClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { Sandbox } from 'e2b';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Client } from '../../support/client.js';
import { deployBash, NO_POOL, until } from '../../support/deployment.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { useEgress } from '../../support/egress.js';

const bench = useEgress(['base', 'bash'], (own) => ({
  pool: { max: 0 },
  keys: {
    default: {
      commands: { ask: ['touch'], deny: ['touch never'] },
      hosts: { allow: [own.secure('open')], ask: [own.secure('api'), own.secure('other'), own.plain('other')] },
      privateRanges: ['127.0.0.1'],
    },
  },
}));
let admin: Client;

beforeAll(async () => {
  admin = new Client(
    bench.client.url,
    (await bench.deployment.cli(['keys', 'create', 'boss', '--admin'])).stdout.trim(),
  );
});

const pending = async () => (await admin.json('/v1/admin/approvals?status=pending')).approvals;

/** Waits for the next question, answers it, and returns it as it was shown. */
async function answerNext(verb: 'approve' | 'deny', body?: object) {
  const approval = await until('a question', async () => (await pending())[0]);
  const reply = await admin.fetch(`/v1/admin/approvals/${approval.id}/${verb}`, {
    method: 'POST',
    body: JSON.stringify(body),
  });
  expect(reply.status).toBe(200);
  return approval;
}

async function createSandbox(options: object = {}) {
  const sandbox = await Sandbox.create('base', { ...bench.connection, ...options });
  onTestFinished(async () => void (await sandbox.kill()));
  return sandbox;
}

describe('an execution', () => {
  it('runs its command once a person has approved', async () => {
    const command = ['sh', '-c', 'touch made && ls'];
    const [execution, shown] = await Promise.all([
      bench.client.run({ template: 'bash', command }),
      answerNext('approve'),
    ]);
    expect(shown.commands).toEqual([command]);
    expect(execution).toMatchObject({ status: 'succeeded', stdout: 'made\n', approvalId: shown.id });
  });

  it('reaches a host only after approval, and an allowed one with no question', async () => {
    const fetchFrom = (name: string, path: string) =>
      bench.client.bash(`curl -s https://${bench.secure(name)}/hello?${path}`, {
        network: { allow: [bench.secure(name)] },
      });
    expect(await fetchFrom('open', 'free')).toMatchObject({ stdout: 'hello' });
    const [denied] = await Promise.all([fetchFrom('api', 'refused'), answerNext('deny')]);
    expect([denied.error.code, denied.attempts, bench.mock.saw('refused')]).toEqual(['not_approved', 0, []]);
    const [approved] = await Promise.all([fetchFrom('api', 'agreed'), answerNext('approve')]);
    expect(approved.stdout).toBe('hello');
  });

  it('is refused by its worker if an ask rule has come since it was accepted', async () => {
    const deployment = deployBash({ config: NO_POOL });
    const client = deployment.client(await deployment.start('api'));
    await until('the default key', async () => (await client.fetch('/v1/executions')).ok);
    const { id } = await client.submit({ template: 'bash', command: ['touch', 'x'] });
    deployment.write('fumehood.yaml', `${NO_POOL}\nkeys: { default: { commands: { ask: [touch] } } }`);
    await deployment.start('worker');
    expect((await client.ended(id)).error).toMatchObject({
      code: 'worker_refused',
      message: expect.stringContaining('approval'),
    });
  });
});

describe("a sandbox, through E2B's SDK", () => {
  it('starts a command only if it is approved, and says why not', async () => {
    const sandbox = await createSandbox({ envs: { BASH_ENV: '/dev/null' } });
    const options = { cwd: '/tmp', envs: { A: 'b' } };
    const [, shown] = await Promise.all([sandbox.commands.run('touch yes', options), answerNext('approve')]);
    expect(shown).toMatchObject({ sandboxId: sandbox.sandboxId, cwd: '/tmp', env: { A: 'b', BASH_ENV: '/dev/null' } });
    expect(shown.commands[0].at(-1)).toBe('touch yes');

    const [denial] = await Promise.all([
      failure(sandbox.commands.run('touch no', options)),
      answerNext('deny', { reason: 'Not that' }),
    ]);
    expect(denial.message).toMatch(/denied it.*Not that/);
    const silence = await failure(sandbox.commands.run('touch late', { ...options, timeoutMs: 6000 }));
    expect(silence.message).toContain('nobody answered in time');
    expect((await failure(sandbox.commands.run('touch never', options))).message).toContain('is denied by');
    expect(await stdoutOf(sandbox, 'cd /tmp; ls -d yes no late never 2>/dev/null; true')).toBe('yes\n');
    const refusals = async () => (await admin.json('/v1/admin/audit?category=refusal')).audit;
    await expect.poll(refusals).toMatchObject([{ actor: 'default', detail: expect.stringContaining('touch never') }]);
  });

  it('withdraws the question when an admin kills the sandbox', async () => {
    const sandbox = await createSandbox();
    const waiting = failure(sandbox.commands.run('touch x'));
    const { id } = await until('a question', async () => (await pending())[0]);
    const { sandboxes } = await admin.json('/v1/admin/sandboxes');
    expect(sandboxes).toMatchObject([{ id: sandbox.sandboxId, keyName: 'default', state: 'running' }]);
    expect((await admin.fetch(`/v1/admin/sandboxes/${sandbox.sandboxId}`, { method: 'DELETE' })).status).toBe(204);
    await waiting;
    await expect.poll(async () => (await admin.json(`/v1/admin/approvals/${id}`)).status).toBe('withdrawn');
  });

  it('holds a first connection to a host, and remembers the answer', async () => {
    const sandbox = await createSandbox({ network: { allowOut: [bench.secure('api'), bench.plain('other')] } });
    const secure = () => stdoutOf(sandbox, `curl -s https://${bench.secure('api')}/hello`);
    const plain = () => stdoutOf(sandbox, `curl -s http://${bench.plain('other')}/hello?unwanted`);
    const [hello, shown] = await Promise.all([secure(), answerNext('approve')]);
    expect([hello, shown.hosts, await secure()]).toEqual(['hello', [bench.secure('api')], 'hello']);
    const [refusal] = await Promise.all([plain(), answerNext('deny', { reason: 'Too risky' })]);
    expect([refusal, await plain()]).toEqual(Array(2).fill(expect.stringMatching(/denied the host.*Too risky/)));
    expect([await pending(), bench.mock.saw('unwanted')]).toEqual([[], []]);
    await expect
      .poll(async () => (await bench.log(`sandboxId=${sandbox.sandboxId}&decision=denied`))[0]?.reason)
      .toBe('not_approved');
  });
});

it("tells MCP's model what a person decided, or that nobody did", async () => {
  const mcp = new McpClient({ name: 'test', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${bench.client.key}` } };
  await mcp.connect(new StreamableHTTPClientTransport(new URL(`${bench.client.url}/mcp`), { requestInit }));
  onTestFinished(() => mcp.close());
  const call = async (name: string, input: object) => {
    const { content, isError } = await mcp.callTool({ name, arguments: input }, undefined, { timeout: 170_000 });
    return { text: content.map(({ text }) => text).join('\n'), isError: isError ?? false };
  };
  const { sandboxId } = await createSandbox();
  const run = (timeoutMs?: number) =>
    call('sandbox_run_command', { sandboxId, command: 'touch a && echo done', timeoutMs });
  expect((await Promise.all([run(), answerNext('approve')]))[0]).toEqual({
    text: expect.stringContaining('done'),
    isError: false,
  });
  expect(await run(6000)).toEqual({ text: expect.stringContaining('nobody answered in time'), isError: true });
  const withHost = call('run_code', { language: 'bash', code: 'true', network: { allow: [bench.secure('api')] } });
  await answerNext('deny', { reason: 'Use the mirror' });
  expect(await withHost).toEqual({ text: expect.stringMatching(/^It did not run.*Use the mirror/), isError: true });
});

it("counts what a key's executions and sandboxes have used, and lists the worker without its secret", async () => {
  const { stdout } = await bench.deployment.cli(['keys', 'create', 'counted']);
  const client = new Client(bench.client.url, stdout.trim());
  const totalOf = async (of: Client, column: string) =>
    (await of.json('/v1/usage')).usage.reduce((sum, row) => sum + row[column], 0);
  const { timing } = await client.bash('for ((n = 0; n < 100000; n++)); do :; done');
  await expect.poll(() => totalOf(client, 'cpuSeconds')).toBeCloseTo(timing.cpuMs / 1000, 2);
  expect([await totalOf(client, 'executions'), await totalOf(client, 'sandboxMemoryGbHours')]).toEqual([1, 0]);

  const sandbox = await createSandbox({ apiKey: client.key });
  await sandbox.commands.run('python3 -c "import time\nwhile time.process_time() < 1: pass"');
  await expect.poll(() => totalOf(client, 'cpuSeconds')).toBeGreaterThan(1 + timing.cpuMs / 1000);
  expect(await totalOf(client, 'sandboxMemoryGbHours')).toBeGreaterThan(0);

  await bench.client.bash(`curl -s https://${bench.secure('open')}/large?mib=1 -o /dev/null`, {
    network: { allow: [bench.secure('open')] },
  });
  await expect.poll(() => totalOf(bench.client, 'egressBytes')).toBeGreaterThan(2 ** 20);
  const { workers } = await admin.json('/v1/admin/workers');
  expect(workers).toMatchObject([{ ready: true, templates: expect.arrayContaining(['bash']) }]);
  expect(JSON.stringify(workers)).not.toMatch(/secret|http:/);
});
