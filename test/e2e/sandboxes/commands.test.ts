import { setTimeout as sleep } from 'node:timers/promises';
import { CommandExitError, InvalidArgumentError, NotFoundError, Sandbox, TimeoutError } from 'e2b';
import { describe, expect, it } from 'vitest';
import { encodeEnvelope } from '../../../src/core/contract/e2b/envelopes.js';
import { until } from '../../support/deployment.js';
import { callInto, failure, sandboxOn, stdoutOf, useCluster } from '../../support/e2b.js';

const cluster = useCluster();
const create = (options = {}) => sandboxOn(cluster.connection, options);
const sleepers = async (sandbox: Sandbox) => Number(await stdoutOf(sandbox, 'pgrep -xc -r R,S,T sleep || true'));

async function rpc(sandbox: Sandbox, method: string, body: Buffer, headers = {}, lagMs = 0) {
  const reply = await callInto(sandbox, cluster.connection, `/process.Process/${method}`, {
    method: 'POST',
    body,
    headers: { 'content-type': 'application/connect+json', ...headers },
  });
  await sleep(lagMs);
  const messages: Record<string, Record<string, unknown>>[] = [];
  for (
    let rest = Buffer.from(await reply.arrayBuffer());
    rest.length > 0;
    rest = rest.subarray(5 + rest.readUInt32BE(1))
  )
    messages.push(JSON.parse(rest.subarray(5, 5 + rest.readUInt32BE(1)).toString()));
  return messages;
}

describe('a command', () => {
  it('gives its output, as it comes, and its exit code', async () => {
    const sandbox = await create({ envs: { A: 'sandbox', B: 'sandbox' } });
    const received: string[] = [];
    const result = await sandbox.commands.run(
      'echo $A $B $PWD é€😀; echo oh >&2; until [ -e go ]; do sleep 0.02; done; cat',
      {
        envs: { B: 'command' },
        cwd: '/tmp',
        onStdout: async (text) => void (received.push(text) && (await sandbox.files.write('/tmp/go', ''))),
      },
    );
    expect(result).toMatchObject({ exitCode: 0, stdout: 'sandbox command /tmp é€😀\n', stderr: 'oh\n' });
    expect(received.join('')).toBe(result.stdout);

    const error = await failure(sandbox.commands.run('echo no >&2; exit 3'));
    expect(error).toBeInstanceOf(CommandExitError);
    expect(error).toMatchObject({ exitCode: 3, stderr: 'no\n', message: 'exit status 3' });
    expect(await failure(sandbox.commands.run('kill -SEGV $$'))).toMatchObject({
      exitCode: -1,
      message: 'signal: SIGSEGV',
    });
    expect(await failure(sandbox.commands.run('true', { cwd: 'nowhere' }))).toBeInstanceOf(InvalidArgumentError);
    expect((await failure(sandbox.commands.run(`echo ${'x'.repeat(200_000)}`))).message).toContain(
      'the most that Linux allows',
    );
  });

  it('runs beside many others, each with its own output', async () => {
    const sandbox = await create();
    const numbers = Array.from({ length: 40 }, (_, n) => n);
    expect(await Promise.all(numbers.map((n) => stdoutOf(sandbox, `sleep 0.5; echo ${n}`)))).toEqual(
      numbers.map((n) => `${n}\n`),
    );
  });

  it('takes input in the background, is listed, and can be followed from the other api', async () => {
    const sandbox = await create();
    const handle = await sandbox.commands.run('wc -c', { background: true, stdin: true, envs: { K: 'v' } });
    expect(await sandbox.commands.list()).toMatchObject([
      { pid: handle.pid, cmd: '/bin/bash', args: ['-l', '-c', 'wc -c'], envs: { K: 'v' } },
    ]);
    await handle.disconnect();
    await sandbox.commands.sendStdin(handle.pid, 'x'.repeat(3_000_000));
    await sandbox.commands.sendStdin(handle.pid, '');

    const other = await Sandbox.connect(sandbox.sandboxId, cluster.crossed);
    const followers = [await other.commands.connect(handle.pid), await sandbox.commands.connect(handle.pid)];
    await other.commands.closeStdin(handle.pid);
    for (const follower of followers) expect((await follower.wait()).stdout).toBe('3000000\n');
    expect(await sandbox.commands.list()).toEqual([]);
    expect(await (await sandbox.commands.connect(handle.pid)).wait()).toMatchObject({ exitCode: 0, stdout: '' });

    expect(await sandbox.commands.kill(handle.pid)).toBe(false);
    await expect(sandbox.commands.connect(99_999)).rejects.toThrow(NotFoundError);
    await expect(sandbox.commands.sendStdin(99_999, 'x')).rejects.toThrow(NotFoundError);
    const closed = await sandbox.commands.run('sleep 100', { background: true });
    await expect(sandbox.commands.sendStdin(closed.pid, 'x')).rejects.toThrow('start it with stdin enabled');
  });

  it('is killed with its children, wherever they have gone, and spares the rest', async () => {
    const sandbox = await create();
    await sandbox.commands.run('sleep 300', { background: true });
    const handle = await sandbox.commands.run(
      'sleep 301 & setsid -w sh -c "sleep 302 & sleep 303" & (sleep 304 &); set -m; sleep 305 & wait',
      { background: true },
    );
    await expect.poll(() => sleepers(sandbox)).toBe(6);
    expect(await handle.kill()).toBe(true);
    expect(await failure(handle.wait())).toMatchObject({ exitCode: -1, message: 'signal: killed' });
    await expect.poll(() => stdoutOf(sandbox, 'pgrep -xa sleep | cut -d" " -f3')).toBe('300\n');
  });

  it('is killed at its timeout, but a server that it left behind is not', async () => {
    const sandbox = await create();
    await expect(sandbox.commands.run('sleep 100 & sleep 100', { timeoutMs: 1500 })).rejects.toThrow(TimeoutError);
    await expect.poll(() => sleepers(sandbox)).toBe(0);
    expect(await stdoutOf(sandbox, 'nohup sleep 100 >/dev/null 2>&1 & echo started')).toBe('started\n');
    await expect(sandbox.commands.run('sleep 100 &', { timeoutMs: 3000 })).rejects.toThrow(TimeoutError);
    await stdoutOf(sandbox, 'timeout 1 tail -f /dev/null; true');
    expect(await sleepers(sandbox)).toBe(2);
  });

  it('goes on with nobody following, however much it writes', async () => {
    const sandbox = await create();
    await (
      await sandbox.commands.run('sleep 0.5; head -c 8000000 /dev/zero; touch done', { background: true })
    ).disconnect();
    await until('its end', () => sandbox.files.exists('done'));
  });

  it('loses nothing on either stream when its reader lags', async () => {
    const sandbox = await create();
    const script = 'head -c 15000000 /dev/zero >&2 & head -c 15000000 /dev/zero; wait';
    const events = await rpc(
      sandbox,
      'Start',
      encodeEnvelope(0, { process: { cmd: 'bash', args: ['-c', script] } }),
      {},
      2000,
    );
    const bytesOf = (stream: string) =>
      events.reduce((sum, { event }) => sum + atob(Object(event?.data)[stream] ?? '').length, 0);
    expect([bytesOf('stdout'), bytesOf('stderr'), events.at(-1)]).toEqual([15_000_000, 15_000_000, {}]);
  });

  it('takes SIGTERM, a tag, a stream of input and keep-alives, with no SDK', async () => {
    const sandbox = await create();
    const script =
      'trap "echo term; exit 7" TERM; read a; read b; echo $a$b > got; while :; do sleep 0.1; done 2>/dev/null';
    const start = { process: { cmd: 'bash', args: ['-c', script] }, tag: 'mine' };
    const running = rpc(sandbox, 'Start', encodeEnvelope(0, start), { 'keepalive-ping-interval': '1' });
    await until('its start', async () => (await sandbox.commands.list())[0]);
    const input = (text: string) => ({ data: { input: { stdin: btoa(text) } } });
    const stream = [{ start: { process: { tag: 'mine' } } }, input('a\n'), { keepalive: {} }, input('b\n')];
    expect(await rpc(sandbox, 'StreamInput', Buffer.concat(stream.map((each) => encodeEnvelope(0, each))))).toEqual([
      {},
      {},
    ]);
    await stdoutOf(sandbox, 'until [ -s got ]; do sleep 0.05; done; sleep 2');
    const body = JSON.stringify({ process: { tag: 'mine' }, signal: 'SIGNAL_SIGTERM' });
    expect(
      (await callInto(sandbox, cluster.connection, '/process.Process/SendSignal', { method: 'POST', body })).status,
    ).toBe(200);

    const events = (await running).map(({ event }) => event);
    expect(events.slice(0, 2)).toEqual([{ start: { pid: expect.any(Number) } }, { keepalive: {} }]);
    expect(events).toContainEqual({ data: { stdout: btoa('term\n') } });
    expect(events.at(-2)).toMatchObject({ end: { exitCode: 7, exited: true } });
    expect(await sandbox.files.read('got')).toBe('ab\n');
  });

  it('that is malformed gets the cause', async () => {
    const sandbox = await create();
    const refusal = async (body: Buffer) => (await rpc(sandbox, 'Start', body))[0].error;
    expect(await refusal(Buffer.from('{"process": {}}'))).toMatchObject({
      code: 'invalid_argument',
      message: expect.stringContaining('a zero byte'),
    });
    expect((await refusal(encodeEnvelope(0, { process: {} }))).message).toContain('process.cmd: is required');
    expect((await refusal(Buffer.alloc(0))).message).toContain('no message');
    expect((await rpc(sandbox, 'Start', encodeEnvelope(0, { process: { cmd: 'nope' } })))[1].event.end).toMatchObject({
      exitCode: 127,
      error: 'exit status 127: it could not be started (ENOENT)',
    });
  });
});

describe('a terminal', () => {
  it('is interactive, can be resized, interrupted and followed again', async () => {
    const sandbox = await create();
    let screen = '';
    const onData = (bytes: Uint8Array) => {
      screen += Buffer.from(bytes).toString();
    };
    const first = await sandbox.pty.create({ cols: 100, rows: 30, onData, envs: { WHO: 'me' } });
    const type = (text: string) => sandbox.pty.sendInput(first.pid, Buffer.from(text));
    await type('echo $WHO-$(stty size)-$TERM\n');
    await expect.poll(() => screen).toContain('me-30 100-xterm');
    await sandbox.pty.resize(first.pid, { cols: 60, rows: 20 });
    await first.disconnect();

    const second = await sandbox.pty.connect(first.pid, { onData });
    await type('stty size; sleep 100\n');
    await expect.poll(() => sleepers(sandbox)).toBe(1);
    await type('\x03');
    await expect.poll(() => sleepers(sandbox)).toBe(0);
    await type('sleep 100 & exit 4\n');
    expect(await failure(second.wait())).toMatchObject({ exitCode: 4 });
    expect(screen).toContain('20 60');
  });

  it('is killed with its jobs', async () => {
    const sandbox = await create();
    const { pid } = await sandbox.pty.create({ cols: 80, rows: 24, onData: () => {} });
    await sandbox.pty.sendInput(pid, Buffer.from('sleep 100 & sleep 100\n'));
    await expect.poll(() => sleepers(sandbox)).toBe(2);
    await expect(sandbox.commands.closeStdin(pid)).rejects.toThrow('Ctrl-D');
    expect([await sandbox.pty.kill(pid), await sandbox.pty.kill(pid)]).toEqual([true, false]);
    await expect.poll(() => sleepers(sandbox)).toBe(0);
    await expect(sandbox.pty.resize(pid, { cols: 1, rows: 1 })).rejects.toThrow(NotFoundError);
  });
});

it("serves the SDK's git calls", async () => {
  const sandbox = await create();
  const { git, files } = sandbox;
  await git.configureUser('A Model', 'model@example.invalid');
  await git.init('/tmp/origin.git', { bare: true, initialBranch: 'main' });
  await git.init('one', { initialBranch: 'main' });
  await files.write('one/a.txt', 'first');
  expect(await git.status('one')).toMatchObject({ untrackedCount: 1 });
  await git.add('one');
  await git.commit('one', 'First');
  await git.remoteAdd('one', 'origin', '/tmp/origin.git');
  expect(await git.remoteGet('one', 'origin')).toBe('/tmp/origin.git');
  await git.push('one', { remote: 'origin', branch: 'main' });
  await git.clone('/tmp/origin.git', { path: 'two' });

  await git.createBranch('one', 'side');
  expect(await git.branches('one')).toMatchObject({ currentBranch: 'side', branches: ['main', 'side'] });
  await git.checkoutBranch('one', 'main');
  await git.deleteBranch('one', 'side');
  await files.write('one/a.txt', 'mistake');
  await git.restore('one', { paths: ['a.txt'] });
  expect(await files.read('one/a.txt')).toBe('first');
  await files.write('one/a.txt', 'second');
  await git.add('one');
  await git.reset('one');
  expect(await git.status('one')).toMatchObject({ stagedCount: 0, isClean: false });
  await git.add('one');
  await git.commit('one', 'Second');
  await git.push('one');
  await git.pull('two');
  expect(await files.read('two/a.txt')).toBe('second');
  await git.setConfig('core.abbrev', '9');
  expect(await git.getConfig('core.abbrev')).toBe('9');
  await git.dangerouslyAuthenticate({ username: 'name', password: 'word', host: 'git.invalid' });
  expect(await files.read('.git-credentials')).toContain('name:word@git.invalid');
  await expect(git.status('nowhere')).rejects.toThrow(CommandExitError);
});

it("replays a command's transcript from an offset, and lets one running command have its file", async () => {
  const sandbox = await create();
  const call = (method: string, message: object) => rpc(sandbox, method, encodeEnvelope(0, message));
  const start = (tag: string, script: string, transcript?: string) =>
    call('Start', { process: { cmd: 'sh', args: ['-c', script] }, tag, transcript });
  const running = start('kept', 'printf abcdef; touch started; until [ -e go ]; do sleep 0.05; done; exit 3', 'log');
  await until('the start', () => sandbox.files.exists('started'));
  expect(await start('second', 'true', 'log')).toMatchObject([{ error: { code: 'already_exists' } }]);
  await sandbox.files.write('go', '');
  await running;

  const eventsFrom = (offset: number, text: string) => [
    { event: { start: { offset, replayBytes: text.length } } },
    { event: { data: { stdout: btoa(text) } } },
    { event: { end: { exitCode: 3 } } },
  ];
  expect(await call('Connect', { process: { tag: 'kept' }, offset: 4 })).toMatchObject([...eventsFrom(4, 'ef'), {}]);
  const lines = (await sandbox.files.read('log')).trim().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject(eventsFrom(0, 'abcdef'));
  expect((await start('later', 'true', 'log')).at(-1)).toEqual({});

  await start('plain', 'true');
  expect(await call('Connect', { process: { tag: 'plain' }, offset: 0 })).toMatchObject([
    { error: { code: 'invalid_argument' } },
  ]);
});
