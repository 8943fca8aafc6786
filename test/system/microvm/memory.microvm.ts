// A sandbox in a VM keeps its memory and its processes through a pause, a move, a snapshot and a fork.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { Sandbox } from '@e2b/code-interpreter';
import { Secret, Volume } from 'e2b';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { packKey } from '../../../src/core/store/object-keys.js';
import { AgentProcess } from '../../support/agent-process.js';
import { until } from '../../support/deployment.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { egressConfig, KEY } from '../../support/egress.js';
import { type Fleet, type FleetOptions, fleetConfig, startFleet } from '../../support/fleet.js';
import { MockHosts } from '../../support/mock-hosts.js';
import { Repository } from '../../support/repository.js';

const GRACE = { FUMEHOOD_SHUTDOWN_GRACE_MS: '60000' };

function fleetOf(options: FleetOptions = {}) {
  return startFleet({ workerCount: 1, templates: ['base'], ...options, env: { ...GRACE, ...options.env } });
}

const createOn = (fleet: Fleet, options = {}) => Sandbox.create('base', { ...fleet.connection, ...options });

async function printed(sandbox: Sandbox, code: string, options = {}) {
  const { logs, error } = await sandbox.runCode(code, { language: 'javascript', ...options });
  return error ? error.name : logs.stdout.join('');
}

async function replaceWorker(fleet: Fleet, sandbox: Sandbox, signal?: NodeJS.Signals, env = {}) {
  await (await fleet.holderOf(sandbox)).stop(signal);
  await fleet.addWorker(env);
}

/** The stored tree is the one thing that says whether memory was saved. */
async function savedTreeOf({ redis }: Fleet, { sandboxId }: Sandbox) {
  const key = `fumehood:tree:${await redis.hget(`fumehood:sandbox:${sandboxId}`, 'tree')}`;
  const tree = JSON.parse((await redis.hget(key, 'tree')) ?? '');
  return { tree, store: () => redis.hset(key, 'tree', JSON.stringify(tree)) };
}

it("keeps a Python variable through a worker's restart, and through its death during a pause", {
  timeout: 400_000,
}, async () => {
  const fleet = await fleetOf({ templates: ['code-interpreter-v1'], config: { sandboxes: { memoryMb: 512 } } });
  const sandbox = await Sandbox.create({ ...fleet.connection, timeoutMs: 600_000 });
  const python = async (code: string, options = {}) => (await sandbox.runCode(code, options)).text;
  await python('total = 40');
  const context = await sandbox.createCodeContext({ cwd: '/tmp' });
  await python('total = "another"', { context });

  await replaceWorker(fleet, sandbox);
  expect(await python('total += 1; total')).toBe('41');
  expect((await fleet.infoOf(sandbox)).restored).toMatchObject({ cause: 'moved', keptProcesses: true });

  await sandbox.pause();
  await replaceWorker(fleet, sandbox, 'SIGKILL');
  await sandbox.connect();
  expect(await sandbox.runCode('total + 1')).toMatchObject({ text: '42', executionCount: 3, logs: { stderr: [] } });
  expect(await python('total', { context })).toBe('another');
  expect((await failure(sandbox.commands.run('false'))).stderr).toBe('');
});

it('keeps commands, terminals and metadata, and sets the clock', async () => {
  const fleet = await fleetOf();
  const sandbox = await createOn(fleet);
  const background = async (command: string, options = {}) => {
    const handle = await sandbox.commands.run(command, { background: true, timeoutMs: 0, ...options });
    await handle.disconnect();
    return handle.pid;
  };
  const reader = await background('read first; read second; echo $first $second; exit 7', { stdin: true });
  await sandbox.commands.sendStdin(reader, 'before\n');
  // This one has exited, and its child keeps its output open.
  await background('sleep 600 &');
  await background('yes');
  let screen = '';
  const onData = (bytes: Uint8Array) => {
    screen += Buffer.from(bytes);
  };
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, timeoutMs: 0, onData });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from('word=kept; echo set$?\n'));
  await until('the shell', () => screen.includes('set0'));
  await terminal.disconnect();
  await sandbox.files.write('/tmp/file', 'text', { metadata: { owner: 'ada' } });
  await stdoutOf(sandbox, 'echo volatile >/dev/shm/file');
  const listed = await sandbox.commands.list();

  await replaceWorker(fleet, sandbox);
  expect(await sandbox.commands.list()).toEqual(listed);
  const before = Date.now();
  const insideMs = Number(await stdoutOf(sandbox, 'date +%s%3N'));
  expect(insideMs).toBeGreaterThan(before - 1000);
  expect(insideMs).toBeLessThan(Date.now() + 1000);
  const following = await sandbox.commands.connect(reader);
  await sandbox.commands.sendStdin(reader, 'after\n');
  expect(await failure(following.wait())).toMatchObject({ exitCode: 7, stdout: 'before after\n' });
  await sandbox.pty.connect(terminal.pid, { onData });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from('echo "<$word>"\n'));
  await until('the variable', () => screen.includes('<kept>'));
  expect((await sandbox.files.getInfo('/tmp/file')).metadata).toEqual({ owner: 'ada' });
  expect(await stdoutOf(sandbox, 'cat /dev/shm/file')).toBe('volatile\n');
  for (const { pid } of await sandbox.commands.list()) await sandbox.commands.kill(pid);
  await expect.poll(() => sandbox.commands.list()).toEqual([]);
});

it("carries an agent's command through a worker's restart, with no output lost or repeated", async () => {
  const fleet = await fleetOf();
  const repository = Repository.with({ a: '1\n' });
  const target = { deployment: fleet.deployment, url: fleet.api.url, cwd: repository.root };
  const script = 'echo before; until [ -e /tmp/go ]; do sleep 0.2; done; echo after | tee a';
  const agent = new AgentProcess(target, ['--no-stdin', '--apply', '--', 'sh', '-c', script]);
  await agent.printed(/^before$/m);
  const [{ sandboxId }] = await Sandbox.list(fleet.connection).nextItems();
  const sandbox = await Sandbox.connect(sandboxId, fleet.connection);
  await replaceWorker(fleet, sandbox);
  await sandbox.files.write('/tmp/go', '');
  expect(await agent.ended()).toMatchObject({ code: 0, stdout: 'before\nafter\n' });
  expect(repository.read('a')).toBe('after\n');
});

it('lets forks and sandboxes from a snapshot go their own ways', async () => {
  const fleet = await fleetOf();
  const source = await createOn(fleet);
  await printed(source, 'let n = 1');
  const { snapshotId } = await source.createSnapshot();
  // Calls go on in the source while its memory is saved, and one of them is still running in the forks.
  let isForking = true;
  const busy = (async () => {
    while (isForking) expect(await stdoutOf(source, 'seq 3')).toBe('1\n2\n3\n');
  })();
  let hasBegun = false;
  const waiting =
    'console.log("begun"); while (!require("fs").existsSync("/tmp/go")) await new Promise((r) => setTimeout(r, 50))';
  const running = source.runCode(waiting, {
    language: 'javascript',
    onStdout: () => {
      hasBegun = true;
    },
    timeoutMs: 0,
  });
  await until('the run', () => hasBegun);
  const forks = (await source.fork({ count: 2 })) as Sandbox[];
  isForking = false;
  await source.files.write('/tmp/go', '');
  expect((await running).error).toBeUndefined();
  await busy;

  const fromSnapshot = await Sandbox.create(snapshotId, { ...fleet.connection, envs: { ADDED: 'later' } });
  const all = [source, ...forks, fromSnapshot];
  for (const [index, each] of all.entries()) await printed(each, `n += ${index * 10}`);
  const ofAll = (read: (sandbox: Sandbox) => Promise<string>) => Promise.all(all.map(read));
  expect(await ofAll((each) => printed(each, 'console.log(n, process.env.E2B_SANDBOX_ID)'))).toEqual(
    all.map(({ sandboxId }, index) => `${1 + index * 10} ${sandboxId}\n`),
  );
  expect(await printed(fromSnapshot, 'console.log(process.env.ADDED)')).toBe('later\n');
  for (const command of ['head -c 16 /dev/urandom | base64', 'cat /proc/sys/kernel/random/boot_id']) {
    expect(new Set(await ofAll((each) => stdoutOf(each, command))).size).toBe(all.length);
  }
});

it('lets a restored process use a secret over HTTPS, and stores no memory in the clear', async () => {
  const mock = new MockHosts();
  await mock.start();
  onTestFinished(() => mock.close());
  const fleet = await fleetOf({ workerCount: 0, env: { MOCK_API_KEY: KEY } });
  fleet.deployment.write('ca.pem', mock.caPem);
  fleet.deployment.write('fumehood.yaml', fleetConfig(parse(egressConfig(mock))));
  await fleet.addWorker();
  const host = `api.mock.test:${mock.httpsPort}`;
  const headers = { Authorization: `Bearer ${Secret.fill('API_KEY')}` };
  const network = { allowOut: [host], rules: { [host]: [{ transform: { headers } }] } };
  const sandbox = await until('the config', () => createOn(fleet, { network }).catch(() => {}));
  // Node reads the authorities that it trusts only as it starts.
  const call = `console.log(await (await fetch('https://${host}/hello')).text())`;
  expect(await printed(sandbox, call)).toBe('hello\n');

  await replaceWorker(fleet, sandbox);
  const { tree } = await savedTreeOf(fleet, sandbox);
  expect(await printed(sandbox, call)).toBe('hello\n');
  expect((await fleet.infoOf(sandbox)).restored.keptProcesses).toBe(true);
  expect(mock.saw('/hello').map(({ headers }) => headers.authorization)).toEqual([`Bearer ${KEY}`, `Bearer ${KEY}`]);
  for (const blob of [tree.memory.vm, tree.memory.handover]) {
    expect(() => gunzipSync(readFileSync(packPath(fleet, blob.packs[0].id)))).toThrow('incorrect header check');
  }
});

it("keeps a volume's file open, and brings the copy up to date", async () => {
  const fleet = await fleetOf();
  const volume = await Volume.create('shared', fleet.connection);
  await volume.writeFile('/old.txt', 'old');
  const sandbox = await createOn(fleet, { volumeMounts: { '/mnt/shared': volume } });
  await printed(
    sandbox,
    'const fs = require("fs"); const log = fs.openSync("/mnt/shared/log", "a"); fs.writeSync(log, "one ")',
  );
  const { snapshotId } = await sandbox.createSnapshot();
  await fleet.workers[0].stop();
  await volume.remove('/old.txt');
  await volume.writeFile('/new.txt', 'new');
  await fleet.addWorker();

  expect(await printed(sandbox, 'fs.writeSync(log, "two"); console.log(fs.readdirSync("/mnt/shared").join())')).toBe(
    'log,new.txt\n',
  );
  expect(await volume.readFile('/log')).toBe('one two');
  const withNoVolume = await Sandbox.create(snapshotId, fleet.connection);
  expect(await printed(withNoVolume, 'console.log(fs.readdirSync("/mnt/shared").length)')).toBe('0\n');
});

it('restores the files, and says why, when the memory cannot be used', { timeout: 400_000 }, async () => {
  const fleet = await fleetOf();
  const sandbox = await createOn(fleet, { timeoutMs: 600_000 });
  await sandbox.files.write('kept.txt', 'kept');
  const expectLoss = async (cause: string, spoil: () => Promise<unknown>) => {
    await sandbox.commands.run('sleep 600 >/dev/null 2>&1 &');
    await (await fleet.holderOf(sandbox)).stop();
    await spoil();
    const { stdout, stderr } = await sandbox.commands.run('cat kept.txt; grep -lx sleep /proc/*/comm; true');
    expect({ stdout, stderr }).toEqual({ stdout: 'kept', stderr: expect.stringContaining(cause) });
    expect((await fleet.infoOf(sandbox)).restored).toMatchObject({ keptAllFiles: true, keptProcesses: false });
  };

  await expectLoss('QEMU or the kernel has been upgraded', async () => {
    const { tree, store } = await savedTreeOf(fleet, sandbox);
    tree.memory.format.software = 'that of an earlier QEMU';
    await store();
    await fleet.addWorker();
  });
  await expectLoss('it is damaged', async () => {
    const { packs } = (await savedTreeOf(fleet, sandbox)).tree.memory.vm;
    const path = packPath(fleet, packs.at(-1).id);
    const bytes = readFileSync(path);
    bytes[bytes.length >> 1] ^= 1;
    writeFileSync(path, bytes);
    await fleet.addWorker();
  });
  await expectLoss('does not run microVMs', async () => {
    // A call would otherwise wait for a microVM worker to come back.
    await fleet.redis.hset(`fumehood:sandbox:${sandbox.sandboxId}`, 'savedAt', Date.now() - 60_000);
    await fleet.addWorker({ FUMEHOOD_ENGINE: 'docker' });
  });
});

it('keeps the variables of a context whose cell was running at a pause', async () => {
  const fleet = await fleetOf();
  const sandbox = await createOn(fleet);
  const output: unknown[] = [];
  const endless = 'var n = 7; console.log("begun"); while (true);';
  const running = sandbox
    .runCode(endless, { language: 'javascript', onStdout: (line) => output.push(line), timeoutMs: 0 })
    .catch(() => {});
  await until('the run', () => output.length);
  await sandbox.pause();
  await running;
  await replaceWorker(fleet, sandbox);
  await sandbox.connect();
  expect(await printed(sandbox, 'console.log(n)')).toBe('7\n');
});

it('falls back on the files when a sandbox cannot be set up with its memory', async () => {
  const fleet = await fleetOf();
  const volume = await Volume.create('shared', fleet.connection);
  const source = await createOn(fleet);
  // Saved files leave sockets out, so only the memory has something in the volume's way.
  await stdoutOf(
    source,
    'echo kept >file; python3 -c "import socket; socket.socket(socket.AF_UNIX).bind(\'/tmp/socket\')"',
  );
  const { snapshotId } = await source.createSnapshot();
  const sandbox = await Sandbox.create(snapshotId, { ...fleet.connection, volumeMounts: { '/tmp/socket': volume } });
  expect(await sandbox.commands.run('cat file; test -d /tmp/socket')).toMatchObject({
    stdout: 'kept\n',
    stderr: expect.stringContaining('memory could not be restored'),
  });
});

it('uses no memory from before a crash, or from a pause or a resume without it', async () => {
  const fleet = await fleetOf();
  const sandbox = await createOn(fleet);
  await printed(sandbox, 'let n = 1');
  await sandbox.createSnapshot();
  await printed(sandbox, 'n = 2');
  await replaceWorker(fleet, sandbox, 'SIGKILL');
  expect(await printed(sandbox, 'console.log(n)')).toBe('ReferenceError');

  await printed(sandbox, 'let n = 3');
  await sandbox.pause({ keepMemory: false });
  expect((await savedTreeOf(fleet, sandbox)).tree.memory).toBeUndefined();
  await sandbox.connect();
  expect(await printed(sandbox, 'console.log(n)')).toBe('ReferenceError');

  await printed(sandbox, 'let n = 4');
  await sandbox.pause();
  await fleet.deployment.cli(['drain']);
  const resumed = await fleet.client.fetch(`/sandboxes/${sandbox.sandboxId}/connect`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ timeout: 300, memory: false }),
  });
  expect(resumed.status).toBe(201);
  expect(await printed(sandbox, 'console.log(n)')).toBe('ReferenceError');
});

it("saves the files alone when the memory is over the key's quota, and frees all storage in the end", async () => {
  const fleet = await fleetOf({ config: { keys: { default: { storedMb: 8 } } } });
  const sandbox = await createOn(fleet);
  await sandbox.files.write('kept.txt', 'kept');
  const [fork] = (await sandbox.fork()) as Sandbox[];
  expect((await sandbox.commands.run('true')).stderr).toMatch(/saved without its memory.*8 MiB/);
  expect(await failure(fork.commands.run('cat kept.txt; false'))).toMatchObject({
    stdout: 'kept',
    stderr: expect.stringContaining('none was saved with its files'),
  });

  fleet.deployment.write('fumehood.yaml', fleetConfig());
  await until('the config', async () => {
    await sandbox.fork();
    return (await savedTreeOf(fleet, sandbox)).tree.memory;
  });
  expect(await fleet.storedBytes()).toBeGreaterThan(8 << 20);
  for (const { sandboxId } of await Sandbox.list(fleet.connection).nextItems())
    await Sandbox.kill(sandboxId, fleet.connection);
  expect(await fleet.packsAfterCleanUp()).toEqual([]);
  expect(await fleet.storedBytes()).toBe(0);
});

function packPath({ storage }: Fleet, id: string) {
  return join(fileURLToPath(storage.env.FUMEHOOD_STORAGE_URL), packKey(id));
}
