// An agent's command while it runs: its streams, its network, and what becomes of it when the user or the link goes.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { Sandbox } from 'e2b';
import { expect, it, onTestFinished } from 'vitest';
import { AgentError } from '../../../src/client/agents/index.js';
import { ON_A_TERMINAL } from '../../support/agent-process.js';
import { KEY, PLACEHOLDER } from '../../support/egress.js';
import { Repository } from '../../support/repository.js';
import { useAgents } from './agent-bench.js';

const { bench, client, start, run, sh, agentsOf } = useAgents('model', (egress) => ({
  templates: { model: { from: 'base', network: { allow: [egress.secure('api')], secrets: ['API_KEY'] } } },
  secrets: { SECOND: { env: 'MOCK_API_KEY', hosts: [egress.secure('open')] } },
  // This is less than the time for which the command asks by default.
  sandboxes: { maxLifetimeMs: 600_000 },
  keys: {
    default: {
      hosts: { allow: [egress.secure('api'), egress.secure('open')], ask: [egress.secure('other')] },
      privateRanges: ['127.0.0.1'],
      secrets: ['API_KEY', 'SECOND'],
      commands: { ask: ['deploy'] },
    },
  },
}));

const WAIT_FOR_GO = 'until [ -e /tmp/go ]; do sleep 0.05; done';
const checkout = () => Repository.with({ a: '1\n' });

async function sandboxOf(repository: Repository) {
  const [{ id }] = await agentsOf(repository);
  return Sandbox.connect(id, bench.connection);
}

const go = async (repository: Repository) => (await sandboxOf(repository)).files.write('/tmp/go', '');
const stateOf = async (repository: Repository) => (await agentsOf(repository))[0]?.state;

it('passes on stdin, variables, both streams and the exit code, and runs a command that is named like a subcommand', async () => {
  const script = 'wc -c; echo "$NAME" >&2; exit 7';
  const [piped, diff, absent, killed] = await Promise.all([
    start(checkout(), ['-e', 'NAME=a b', '--', 'sh', '-c', script]).finish('x'.repeat(3_000_000)),
    run(checkout(), '--', 'diff', 'a', '/dev/null'),
    run(checkout(), '--', 'absent'),
    run(checkout(), '--', 'sh', '-c', 'kill -SEGV $$'),
  ]);
  expect(piped).toMatchObject({ code: 7, stdout: '3000000\n', stderr: expect.stringContaining('\na b\n') });
  expect(diff).toMatchObject({ code: 1, stdout: '1d0\n< 1\n' });
  expect(absent).toMatchObject({ code: 127, stderr: expect.stringContaining('could not be started (ENOENT)') });
  expect(killed).toMatchObject({ code: 139, stderr: expect.stringContaining('SIGSEGV') });
});

it('loses and repeats no output when the connection breaks', async () => {
  const sockets = new Set<Socket>();
  let isDown = false;
  const link = createServer((socket) => {
    if (isDown) return socket.destroy();
    const upstream = connect(Number(new URL(bench.service.url).port), '127.0.0.1');
    for (const end of [socket, upstream]) sockets.add(end.on('error', () => {}));
    return socket.pipe(upstream).pipe(socket);
  });
  await once(link.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void link.close());
  const repository = checkout();
  const script = `seq 1000; ${WAIT_FOR_GO}; seq 1001 50000; echo late >&2; touch /tmp/printed; until [ -e /tmp/end ]; do sleep 0.05; done; exit 3`;
  const url = `http://127.0.0.1:${(link.address() as AddressInfo).port}`;
  const agent = start(repository, ['-n', '--', 'sh', '-c', script], { url });

  await agent.printed(/^1000$/m);
  isDown = true;
  for (const socket of sockets) socket.destroy();
  await agent.printed(/Trying again/);
  await go(repository);
  const sandbox = await sandboxOf(repository);
  await expect.poll(() => sandbox.files.exists('/tmp/printed')).toBe(true);
  isDown = false;
  await agent.printed(/^late$/m);
  await sandbox.files.write('/tmp/end', '');

  const { code, stdout, stderr } = await agent.ended();
  expect([code, stdout]).toEqual([3, repository.sh('seq 50000')]);
  expect(stderr).toContain('Connected again.\nlate\n');
});

it('lets the user detach, list, fetch the diff so far, and come back to a sandbox that has long been paused', async () => {
  const repository = checkout();
  const script = `cat >first; echo started; ${WAIT_FOR_GO}; echo 2 >a; echo finished >&2; exit 4`;
  const detached = await start(repository, ['--detach', '--', 'sh', '-c', script]).finish('piped\n');
  const id = detached.stdout.trim();
  expect(detached).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\w{24}\n$/) });
  expect((await run(repository, 'list')).stdout).toMatch(
    new RegExp(`^${id.slice(0, 8)} +running +base .* ${repository.root} +sh -c`, 'm'),
  );
  await expect
    .poll(async () => (await run(repository, 'diff', '--patch', '-')).stdout)
    .toMatch(/b\/first\n.*\n\+piped\n$/);
  expect(await run(repository, 'attach', '--', 'true')).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('still running'),
  });

  await go(repository);
  await expect.poll(() => stateOf(repository)).toBe('idle');
  await (await sandboxOf(repository)).pause({ keepMemory: false });
  expect(await stateOf(repository)).toBe('paused');
  const elsewhere = await run(checkout(), 'attach', id, '--apply');
  expect(elsewhere).toMatchObject({ code: 125, stderr: expect.stringContaining(`has a copy of ${repository.root}`) });

  const attached = await run(repository, 'attach', id.slice(0, 5), '--apply');
  expect(attached).toMatchObject({ code: 4, stdout: 'started\n', stderr: expect.stringMatching(/^finished\n/) });
  expect([repository.contents(), await stateOf(repository)]).toEqual([{ a: '- 2\n', first: '- piped\n' }, undefined]);
});

it('pauses an agent that nobody is attached to, and goes on with its processes', async () => {
  const repository = checkout();
  const agent = start(repository, [
    '-n',
    '--pause-after-ms',
    '1000',
    '--',
    'sh',
    '-c',
    `echo started; ${WAIT_FOR_GO}; echo on`,
  ]);
  await agent.printed(/^started$/m);
  agent.child.kill('SIGHUP');
  expect(await agent.ended()).toMatchObject({ code: 129, stderr: expect.stringContaining('Detached.') });
  await expect.poll(() => stateOf(repository)).toBe('paused');
  const again = start(repository, ['attach']);
  await again.printed(/^started$/m);
  await go(repository);
  expect(await again.ended()).toMatchObject({ code: 0, stdout: 'started\non\n' });
});

it('does not undo a pause by somebody else, nor run a command twice that lost its processes', async () => {
  const repository = checkout();
  const agent = start(repository, ['-n', '--', 'sh', '-c', 'echo ran >>a; echo started; sleep 999']);
  await agent.printed(/^started$/m);
  await (await sandboxOf(repository)).pause({ keepMemory: false });
  expect(await agent.ended()).toMatchObject({ code: 125, stderr: expect.stringContaining('was paused') });
  expect(await stateOf(repository)).toBe('paused');

  const lost = await run(repository, 'attach', '--apply');
  expect(lost.stderr).toMatch(
    /lost its processes.*All of its files were kept.*not applied.*M {2}a {2}\+1.*sandbox is kept/s,
  );
  expect([lost.code, repository.read('a')]).toEqual([125, '1\n']);
  const [{ id }] = await agentsOf(repository);
  expect(await run(repository, 'kill', id.slice(0, 8))).toMatchObject({ code: 0, stdout: `${id}\n` });
  expect(await stateOf(repository)).toBeUndefined();
});

it('detaches when its output cannot be written, as after a hang-up, and a later attach ends the input', async () => {
  const repository = checkout();
  const agent = start(repository, ['--', 'sh', '-c', 'echo started; cat; echo 2 >a'], {
    wrapper: ['sh', '-c', 'exec "$@" >/dev/full', 'sh'],
  });
  expect(await agent.ended()).toMatchObject({ code: 125, stderr: expect.stringContaining('Detached.') });
  expect(await stateOf(repository)).toBe('running');
  expect([(await run(repository, 'attach', '--apply')).code, repository.read('a')]).toEqual([0, '2\n']);
});

it('attaches to the command that is running, though the record is of an earlier one', async () => {
  const repository = checkout();
  await sh(repository, 'true', '--keep');
  const script = `old=$(echo ~/.fumehood-agent/*.jsonl); record=~/.fumehood-agent/command.json
    tag=$(basename $old .jsonl); until ! grep -q $tag $record; do sleep 0.05; done
    echo "{\\"tag\\": \\"$tag\\", \\"hasTerminal\\": false}" >$record; touch /tmp/stale; echo second; ${WAIT_FOR_GO}; exit 6`;
  await run(repository, 'attach', '--detach', '--', 'sh', '-c', script);
  const sandbox = await sandboxOf(repository);
  await expect.poll(() => sandbox.files.exists('/tmp/stale')).toBe(true);
  const again = start(repository, ['attach']);
  await again.printed(/^second$/m);
  await go(repository);
  expect((await again.ended()).code).toBe(6);
});

it('passes on a long paste whole', async () => {
  const agent = start(checkout(), ['--', 'sh', '-c', 'stty raw -echo; echo ready; head -c 500000 | wc -c'], {
    wrapper: ON_A_TERMINAL,
  });
  await agent.printed(/^ready$/m);
  agent.child.stdin.write('x'.repeat(500_000));
  expect((await agent.ended()).stdout).toMatch(/^500000$/m);
});

it('does not let a command with no terminal hide the summary', async () => {
  const { stdout } = await start(checkout(), ['-n', '--', 'sh', '-c', 'echo >.envrc; printf "\\033[8m"'], {
    wrapper: ON_A_TERMINAL,
  }).ended();
  expect(stdout.slice(stdout.indexOf('\x1b[8m'), stdout.indexOf('1 file has changed'))).toContain('\x1b[0m');
});

it('stops the command at Ctrl-C, and still saves its patch', async () => {
  const repository = checkout();
  const script = 'trap "echo tidied >a; exit" TERM; echo started; sleep 999 & wait';
  const agent = start(repository, ['-n', '--apply', '--', 'sh', '-c', script]);
  await agent.printed(/^started$/m);
  agent.child.kill('SIGINT');
  const { code, patchFile } = await agent.ended();
  expect([code, repository.read('a'), await stateOf(repository)]).toEqual([130, '1\n', undefined]);
  repository.git('apply', patchFile);
  expect(repository.read('a')).toBe('tidied\n');
});

it.each([
  ['plain', '\x1c'],
  ["kitty's", '\x1b[92;5u'],
])('gives the command a terminal, detaches at the %s key, and puts the terminal right', async (_name, key) => {
  const repository = checkout();
  const script =
    'printf "\\033[?1049h\\033[8m"; tty; read -r first; echo "<$first>"; read -r second; echo "$second" >a; exit 5';
  const agent = start(repository, ['--', 'sh', '-c', script], { wrapper: ON_A_TERMINAL });
  await agent.printed(/\/dev\/pts/);
  agent.child.stdin.write('one\r');
  await agent.printed(/<one>/);
  agent.child.stdin.write(key);
  const { code, stdout } = await agent.ended();
  expect([code, await stateOf(repository)]).toEqual([0, 'running']);
  for (const reset of ['\x1b[?1049l', '\x1b[0m'])
    expect(stdout.slice(stdout.indexOf('<one>'), stdout.indexOf('Detached'))).toContain(reset);

  const again = start(repository, ['attach', '--apply'], { wrapper: ON_A_TERMINAL });
  await again.printed(/<one>/);
  // Keys are dropped for a moment after a replay.
  const typing = setInterval(() => again.child.stdin.write('two\r'), 100);
  onTestFinished(() => clearInterval(typing));
  expect([(await again.ended()).code, repository.read('a')]).toEqual([5, 'two\n']);
});

it("uses the template's secret without seeing it, and shows denied hosts at once and at the end", async () => {
  const repository = checkout();
  const [api, open] = [bench.secure('api'), bench.secure('open')];
  const script = `echo "$API_KEY"; curl -s https://${api}/hello?model; curl -s https://${open}/hello; curl -s https://forged.mock.test/
    curl -s http://10.0.0.1/ >/dev/null; ${WAIT_FOR_GO}; curl -s https://forged.mock.test/; curl -s https://${open}/hello; curl -s https://${api}/hello?later`;
  const agent = start(repository, ['-n', '--template', 'model', '--', 'sh', '-c', script]);
  await agent.printed(/Denied open.mock.test:\d+: this agent was not given it.*Denied 10.0.0.1/s);
  agent.child.kill('SIGHUP');
  await agent.ended();

  const again = start(repository, ['attach', '--allow-host', open]);
  await again.printed(/hello/);
  await go(repository);
  const { stdout, stderr } = await again.ended();
  expect(stdout).toBe(`${PLACEHOLDER}\nhellohellohello`);
  expect(
    [...bench.mock.saw('?model'), ...bench.mock.saw('?later')].map(({ headers }) => headers.authorization),
  ).toEqual([`Bearer ${KEY}`, `Bearer ${KEY}`]);
  expect(stderr).toContain(`These hosts were denied:
  ${open}, once: this agent was not given it. To allow it, pass --allow-host ${open}
  forged.mock.test, 2 times: the key's policy lacks it. To allow it, add "forged.mock.test" to the key's hosts, and pass --allow-host forged.mock.test
  10.0.0.1, once: the key's policy lacks it.
`);
});

it('adds --secret to what the template has', async () => {
  const flags = ['--template', 'model', '--allow-host', bench.secure('open'), '--secret', 'SECOND'];
  const { stdout } = await sh(checkout(), 'echo "$API_KEY $SECOND"', ...flags);
  expect(stdout).toBe(`${PLACEHOLDER} fumehood-SECOND-placeholder\n`);
});

it('shows what waits under an ask rule, which another terminal answers', async () => {
  const other = bench.secure('other');
  const host = start(checkout(), ['-n', '--allow-host', other, '--', 'curl', '-s', `https://${other}/hello`]);
  const [, hostApproval] = await host.printed(
    /other.mock.test:\d+ waits for a person.*fumehood approvals approve (apr_\w+)/,
  );
  await bench.deployment.cli(['approvals', 'approve', hostApproval]);
  expect(await host.ended()).toMatchObject({ code: 0, stdout: 'hello' });

  const repository = checkout();
  const command = start(repository, ['-n', '--', 'deploy', 'now']);
  const [, commandApproval] = await command.printed(/deploy now waits for a person.* (apr_\w+)/);
  await bench.deployment.cli(['approvals', 'deny', commandApproval, '--reason', 'not today']);
  expect(await command.ended()).toMatchObject({ code: 125, stderr: expect.stringContaining('not today') });
  expect(await agentsOf(repository)).toEqual([]);
});

it('gives the typed client the same, and deletes the sandbox at an abort', async () => {
  const repository = checkout();
  const command = ['sh', '-c', 'cat >b; echo out; curl -s https://forged.mock.test/; exit 2'] as const;
  expect(await client().run({ folder: repository.root, command, stdin: 'in\n' })).toMatchObject({
    status: 'ended',
    exitCode: 2,
    stdout: 'out\n',
    changes: [{ kind: 'added', path: 'b', addedLines: 1 }],
    deniedHosts: [{ host: 'forged.mock.test', reason: 'no_rule', count: 1, rule: 'forged.mock.test' }],
    isKept: false,
  });

  const aborter = new AbortController();
  const onEvent = ({ type }) => void (type === 'attached' && aborter.abort(new Error('enough')));
  const aborted = client().run(
    { folder: repository.root, command: ['sleep', '999'] },
    { signal: aborter.signal, onEvent },
  );
  await expect(aborted).rejects.toThrow('enough');
  expect(await agentsOf(repository)).toEqual([]);
});

it('keeps the sandbox for the typed client if the diff cannot be made', async () => {
  const repository = checkout();
  const error = await client()
    .run({ folder: repository.root, command: ['sh', '-c', 'echo 2 >b; chmod 0 ~/.fumehood-agent/tree'] })
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(AgentError);
  expect(error.message).toMatch(/The diff could not be made.*Permission denied/);
  const session = await client().connect(error.agentId);
  await session.start(['chmod', '644', '/home/user/.fumehood-agent/tree']);
  expect((await session.diff()).changes).toMatchObject([{ path: 'b' }]);
  await session.delete();
});

it('says how much output it no longer has', async () => {
  const repository = checkout();
  await run(repository, '--keep', '--', 'head', '-c', String(2 ** 20 + 1000), '/dev/zero');
  const { stdout, stderr } = await run(repository, 'attach');
  expect([stdout.length, stderr]).toEqual([
    2 ** 20,
    expect.stringContaining('1000 bytes of earlier output are no longer kept'),
  ]);
});
