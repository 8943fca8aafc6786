// A sandbox outlives its worker: through a pause, a stop, a drain, a crash and a stall.
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox as Interpreter } from '@e2b/code-interpreter';
import { Sandbox, SandboxNotFoundError, Secret } from 'e2b';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { until } from '../../support/deployment.js';
import { failure, stdoutOf } from '../../support/e2b.js';
import { egressConfig, KEY } from '../../support/egress.js';
import { engine } from '../../support/engines.js';
import { fleetConfig, startFleet } from '../../support/fleet.js';
import { MockHosts } from '../../support/mock-hosts.js';
import { useBothKindsOfStorage } from '../../support/storage.js';

const DAY_MS = 24 * 60 * 60_000;
const OFTEN = { sandboxes: { saveIntervalMs: 200 } };
const startSleeper = (sandbox: Sandbox) =>
  sandbox.commands.run('sleep 600', { background: true, timeoutMs: 0 }).then((handle) => handle.disconnect());

describe.each(useBothKindsOfStorage())('on %s', (_kind, open) => {
  it('keeps its processes while it is frozen, and its id, token, variables and files after that', async () => {
    const fleet = await startFleet({ storage: await open() });
    const sandbox = await fleet.create({ envs: { WORD: 'a-variable-to-keep' }, metadata: { user: 'ada' } });
    const { startedAt } = await sandbox.getInfo();
    await sandbox.files.write('/workspace/file', 'kept');
    await startSleeper(sandbox);
    await sandbox.pause();
    await sandbox.connect();
    expect(await sandbox.commands.list()).toHaveLength(1);
    expect((await fleet.infoOf(sandbox)).restored).toBeUndefined();

    await sandbox.pause();
    await (await fleet.holderOf(sandbox)).stop('SIGKILL');
    const paused = await fleet.infoOf(sandbox);
    expect(paused).toMatchObject({ state: 'paused', stored: true });
    expect(Math.round((Date.parse(paused.expiresAt) - Date.now()) / DAY_MS)).toBe(30);
    expect(await sandbox.isRunning()).toBe(false);
    await expect(sandbox.files.read('/workspace/file')).rejects.toThrow('It is paused');

    const [resumed] = await Promise.all([1, 2, 3].map(() => Sandbox.connect(sandbox.sandboxId, fleet.connection)));
    expect(fleet.tokenOf(resumed)).toBe(fleet.tokenOf(sandbox));
    expect(await sandbox.getInfo()).toMatchObject({ state: 'running', startedAt, metadata: { user: 'ada' } });
    expect((await fleet.infoOf(sandbox)).restored).toMatchObject({ cause: 'paused', keptAllFiles: true });
    expect(await sandbox.commands.list()).toEqual([]);
    expect(
      await sandbox.commands.run('echo $WORD $FUMEHOOD_RESTORE_CAUSE $E2B_SANDBOX_ID $(</workspace/file)'),
    ).toMatchObject({
      stdout: `a-variable-to-keep paused ${sandbox.sandboxId} kept\n`,
      stderr: '',
    });
    expect((await failure(sandbox.commands.run('false'))).stderr).toMatch(
      /^Fumehood: The sandbox lost its processes.*All of its files were kept/,
    );
    expect((await failure(sandbox.commands.run('false'))).stderr).toBe('');
  });

  it('loses no write while its workers are replaced, and calls wait for the new one', async () => {
    const fleet = await startFleet({
      storage: await open(),
      workerCount: 1,
      env: { FUMEHOOD_SHUTDOWN_GRACE_MS: '20000' },
    });
    const sandbox = await fleet.create({ timeoutMs: 600_000 });
    const { endAt } = await sandbox.getInfo();
    let count = 0;
    let isDone = false;
    const writing = (async () => {
      while (!isDone) {
        await sandbox.commands.run(`echo ${++count} >>log`);
        await new Promise((resolve) => setTimeout(resolve, 150));
      }
    })();
    for (const _ of [1, 2]) {
      await (await fleet.holderOf(sandbox)).stop();
      expect(await sandbox.isRunning()).toBe(true);
      await fleet.addWorker();
      const stalledAt = count;
      await Promise.race([writing, until('more writes', () => count > stalledAt + 1)]);
    }
    isDone = true;
    await writing;
    expect(await stdoutOf(sandbox, 'cat log')).toBe(await stdoutOf(sandbox, `seq ${count}`));
    const info = await fleet.infoOf(sandbox);
    expect(info.restored).toMatchObject({ cause: 'moved', keptAllFiles: true });
    expect(Date.parse(info.endAt) - Number(endAt)).toBeLessThan(60_000);
  });

  it('goes back to its last periodic save after a crash, and says from when that is', async () => {
    const fleet = await startFleet({ storage: await open(), config: OFTEN });
    const sandbox = await fleet.create();
    await sandbox.files.write('file', 'saved');
    fleet.deployment.write('fumehood.yaml', fleetConfig());
    await fleet.nextSave(sandbox);
    await until(
      'the longer interval',
      async () => Date.now() - Date.parse((await fleet.infoOf(sandbox)).filesSavedAt) > 2000,
    );
    await sandbox.files.write('file', 'lost');
    const { filesSavedAt } = await fleet.infoOf(sandbox);
    await (await fleet.holderOf(sandbox)).stop('SIGKILL');

    for (const call of [() => sandbox.pause(), () => sandbox.createSnapshot()]) {
      await expect(call()).rejects.toThrow(`Its files are as they were at ${filesSavedAt}`);
    }
    const { stdout, stderr } = await sandbox.commands.run('echo $(<file) $FUMEHOOD_FILES_SAVED_AT');
    expect(stdout).toBe(`saved ${filesSavedAt}\n`);
    expect(stderr).toContain(`its worker stopped answering. Its files are as they were at ${filesSavedAt}`);
    expect((await fleet.infoOf(sandbox)).restored).toMatchObject({
      cause: 'worker_lost',
      keptAllFiles: false,
      filesSavedAt,
    });
  });
});

it('stays with a worker that stalls unnoticed, and is safe from one that wakes too late', async () => {
  const fleet = await startFleet({ config: OFTEN });
  const [unnoticed, ...others] = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map(() => fleet.create()));
  const stalling = await fleet.holderOf(unnoticed);
  const neighbourAmong = async (sandboxes: Sandbox[]): Promise<Sandbox> => {
    for (const each of sandboxes) if ((await fleet.holderOf(each)) === stalling) return each;
    return neighbourAmong([await fleet.create()]);
  };
  const moved = await neighbourAmong(others);
  await startSleeper(unnoticed);
  await moved.commands.run('echo old >file; (while :; do date +%N >noise; sleep 0.05; done) >/dev/null 2>&1 &');
  await Promise.all([fleet.nextSave(unnoticed), fleet.nextSave(moved)]);

  stalling.child.kill('SIGSTOP');
  onTestFinished(() => void stalling.child.kill('SIGCONT'));
  const listed = async () =>
    (await fleet.client.json('/v2/sandboxes').catch(() => [])) as { sandboxID: string; stored: boolean }[];
  await until('the loss', async () =>
    (await listed()).some(({ sandboxID, stored }) => sandboxID === moved.sandboxId && stored),
  );
  await moved.connect();
  await moved.files.write('file', 'new');
  await moved.pause({ keepMemory: false });
  stalling.child.kill('SIGCONT');
  await until('its end there', () =>
    stalling.logs.some(({ msg, sandbox }) => msg === 'sandbox ended' && moved.sandboxId.startsWith(String(sandbox))),
  );
  await moved.connect();
  expect(await moved.files.read('file')).toBe('new');

  // The other's container may have been removed as a dead worker's. If it was not, the worker has it back.
  await until('its return', async () => (await unnoticed.commands.list().catch(() => undefined)) !== undefined);
  const { restored } = await fleet.infoOf(unnoticed);
  expect(await unnoticed.commands.list()).toHaveLength(restored ? 0 : 1);
});

it('is restored after its container is lost, unless it was never saved', async () => {
  const fleet = await startFleet({ workerCount: 1 });
  const [saved, unsaved] = await Promise.all([fleet.create(), fleet.create()]);
  await saved.files.write('file', 'kept');
  await saved.createSnapshot();
  for (const container of await engine.containersOf(fleet.deployment.id))
    await engine.remove(fleet.deployment.id, container);
  await expect.poll(() => fleet.workers[0].metric('fumehood_sandboxes_ended_total{reason="lost"}')).toBe(2);
  await expect(unsaved.files.read('file')).rejects.toThrow('It ended because its container stopped');
  await expect.poll(async () => (await fleet.infoOf(saved)).stored).toBe(true);
  expect(await saved.files.read('file')).toBe('kept');
});

it('refuses once to pause or snapshot files that went back without its caller being told', async () => {
  const fleet = await startFleet();
  const sandbox = await fleet.create();
  await sandbox.createSnapshot();
  await (await fleet.holderOf(sandbox)).stop('SIGKILL');
  await expect.poll(async () => (await fleet.infoOf(sandbox)).stored).toBe(true);
  await sandbox.files.write('file', 'written to older files');
  await expect(sandbox.createSnapshot()).rejects.toThrow(/412.*Its files are as they were at/);
  await sandbox.createSnapshot();
});

it('is drained on demand, and moves off a cordoned worker', async () => {
  const fleet = await startFleet();
  const cli = (...args: string[]) => fleet.deployment.cli(['drain', ...args]);
  const [running, paused] = await Promise.all([fleet.create(), fleet.create()]);
  await running.files.write('file', 'kept');
  await paused.pause();
  expect(await cli()).toMatchObject({ code: 0, stderr: 'Sandboxes stored: 2.\n' });
  await expect.poll(() => engine.containersOf(fleet.deployment.id)).toEqual([]);
  expect((await Promise.all([running, paused].map(fleet.infoOf))).map(({ state }) => state)).toEqual([
    'running',
    'paused',
  ]);
  expect(await running.files.read('file')).toBe('kept');

  const first = await fleet.holderOf(running);
  expect(await cli('--cordon', fleet.idOf(first))).toMatchObject({ code: 0 });
  expect((await cli('--list')).stdout).toMatch(new RegExp(`^${fleet.idOf(first)}\t.+\tThe worker is cordoned`, 'm'));
  expect(await running.files.read('file')).toBe('kept');
  expect(await fleet.holderOf(running)).not.toBe(first);
  await cli('--uncordon');
  await first.ready();
  expect(await cli('nobody')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No worker has the id or the host nobody'),
  });
});

it('gives up a freeze when its time is up, or when its worker or its key needs the place, and expires in storage', async () => {
  const fleet = await startFleet({ workerCount: 1, env: { FUMEHOOD_WORKER_SANDBOXES: '1' } });
  const first = await fleet.create({ lifecycle: { onTimeout: 'pause', autoResume: true } });
  await first.files.write('file', 'kept');
  await first.pause();
  const second = await fleet.create();
  expect(await fleet.infoOf(first)).toMatchObject({ state: 'paused', stored: true });

  fleet.deployment.write(
    'fumehood.yaml',
    fleetConfig({ sandboxes: { maxFrozenMs: 300 }, quotas: { eachKey: { sandboxes: 1 } } }),
  );
  // A process reads the config file again when its copy is over a second old.
  await sleep(1100);
  await expect(fleet.create({ retries: 0 })).rejects.toThrow('may have 1 sandboxes running');
  await expect(first.connect({ retries: 0 })).rejects.toThrow('may have 1 sandboxes running');
  await second.pause();
  expect(await first.files.read('file')).toBe('kept');

  await first.setTimeout(1000);
  await expect.poll(() => fleet.infoOf(first)).toMatchObject({ state: 'paused', stored: true });
  await expect.poll(() => engine.containersOf(fleet.deployment.id)).toEqual([]);
  const body = JSON.stringify({ pausedRetentionSeconds: 1 });
  await fleet.client.fetch(`/sandboxes/${first.sandboxId}/paused-retention`, { method: 'PUT', body });
  await second.kill();
  await expect.poll(fleet.storedBytes).toBe(0);
  await expect(first.connect()).rejects.toThrow(SandboxNotFoundError);
});

it('keeps its egress rules and secrets working on another worker, and none of them readable in Redis', async () => {
  const mock = new MockHosts();
  await mock.start();
  onTestFinished(() => mock.close());
  const fleet = await startFleet({ workerCount: 0, templates: ['base'], env: { MOCK_API_KEY: KEY } });
  fleet.deployment.write('ca.pem', mock.caPem);
  const config = parse(egressConfig(mock));
  fleet.deployment.write('fumehood.yaml', fleetConfig(config));
  const oldKey = 'an-old-key-of-thirty-two-characters';
  await fleet.addWorker({ FUMEHOOD_ENCRYPTION_KEY: oldKey });
  const host = `api.mock.test:${mock.httpsPort}`;
  const sandbox = await until('the config', () =>
    fleet
      .create({ envs: { WORD: 'a-private-variable' }, network: { allowOut: [`open.mock.test:${mock.httpsPort}`] } })
      .catch(() => {}),
  );
  const headers = { 'X-Own': 'a-private-header', Authorization: `Bearer ${Secret.fill('API_KEY')}` };
  await sandbox.updateNetwork({ allowOut: [host], rules: { [host]: [{ transform: { headers } }] } });
  await sandbox.createSnapshot();
  await fleet.workers[0].stop();

  const keys = await fleet.redis.keys('fumehood:s[an]*:*');
  const stored = JSON.stringify(await Promise.all(keys.map((key) => fleet.redis.hgetall(key).catch(() => ''))));
  expect(stored).toContain('sealed');
  for (const text of ['a-private', oldKey, 'mock.test']) expect(stored).not.toContain(text);
  expect(await fleet.storage.keys('keys/')).toEqual([]);

  const stranger = await fleet.addWorker();
  await expect(sandbox.connect()).rejects.toThrow('FUMEHOOD_ENCRYPTION_KEY');
  await stranger.stop();
  await fleet.addWorker({ FUMEHOOD_ENCRYPTION_KEY: `${'n'.repeat(32)}, ${oldKey}` });
  expect(await stdoutOf(sandbox, `curl -s https://${host}/hello; echo " $WORD"`)).toBe('hello a-private-variable\n');
  expect(mock.saw('/hello')).toMatchObject([
    { headers: { authorization: `Bearer ${KEY}`, 'x-own': 'a-private-header' } },
  ]);
  await failure(sandbox.commands.run(`curl -s https://open.mock.test:${mock.httpsPort}/hello`));

  // A policy that has tightened meanwhile takes the network away, and not the files.
  fleet.deployment.write('fumehood.yaml', fleetConfig({ ...config, keys: {} }));
  await expect
    .poll(() =>
      sandbox.updateNetwork({ allowOut: [host], rules: { [host]: [{ transform: { headers } }] } }).then(String, String),
    )
    .toContain('may not reach');
  await expect
    .poll(async () => {
      await fleet.deployment.cli(['drain']);
      return (await sandbox.commands.run('true')).stderr;
    })
    .toContain('This sandbox has no network now');
});

it('disturbs neither a job in a terminal nor a code context by saving, and tells a run of what a restore lost', async () => {
  const fleet = await startFleet({
    workerCount: 1,
    templates: ['base'],
    config: { sandboxes: { saveIntervalMs: 100 } },
  });
  const sandbox = await Interpreter.create('base', fleet.connection);
  const run = (code: string) => sandbox.runCode(code, { language: 'javascript' });
  await run('let x = 41');
  let screen = '';
  const onData = (bytes: Uint8Array) => {
    screen += Buffer.from(bytes);
  };
  const { pid } = await sandbox.pty.create({ cols: 200, rows: 24, onData, timeoutMs: 0 });
  await sandbox.pty.sendInput(pid, Buffer.from(`sh -c 'until [ -e stop ]; do date +%N >noise; done'; echo ended $?\n`));
  for (let saves = 0; saves < 10; saves++) await fleet.nextSave(sandbox);
  await sandbox.files.write('stop', '');
  await expect.poll(() => screen).toMatch(/ended \d/);
  expect(screen).toContain('ended 0');
  expect(screen).not.toContain('Stopped');
  expect((await run('x + 1')).text).toBe('42');

  await fleet.deployment.cli(['drain']);
  expect((await run('x')).error?.value).toMatch(
    /x is not defined\nFumehood: The sandbox lost .* the variables of its code contexts/,
  );
});

it('keeps the files of a sandbox that a tightened policy has no room for, and names that policy', async () => {
  const sandboxes = { homeMb: 160 };
  const fleet = await startFleet({ workerCount: 1, config: { sandboxes } });
  const setMemoryLimit = async (memoryMb: number) => {
    fleet.deployment.write('fumehood.yaml', fleetConfig({ sandboxes, keys: { default: { limits: { memoryMb } } } }));
    await until('the config', async () => {
      const sandbox = await fleet.create();
      const { memoryMB } = await sandbox.getInfo().finally(() => sandbox.kill());
      return memoryMB === memoryMb;
    });
  };
  const sandbox = await fleet.create();
  const sum = await stdoutOf(sandbox, 'head -c 130M /dev/urandom >large; cksum large');
  await sandbox.pause({ keepMemory: false });

  await setMemoryLimit(128);
  await expect(sandbox.connect()).rejects.toThrow(/do not fit.* had 256 MiB.* keys\.default\.limits\.memoryMb/);
  await setMemoryLimit(256);
  await sandbox.connect();
  expect(await stdoutOf(sandbox, 'cksum large')).toBe(sum);
});
