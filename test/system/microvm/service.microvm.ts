// The microVM engine in a deployment: beside other engines, and when a VM fails.
import { closeSync, existsSync, openSync, readFileSync, writeSync } from 'node:fs';
import { Sandbox } from 'e2b';
import { describe, expect, it } from 'vitest';
import { Client } from '../../support/client.js';
import { deployBash, NO_POOL, until, useServer } from '../../support/deployment.js';
import { connectionTo, failure, stdoutOf } from '../../support/e2b.js';
import { engine, qemuPidOf } from '../../support/engines.js';
import { startFleet } from '../../support/fleet.js';

const hasKvm = /\b(vmx|svm)\b/.test(readFileSync('/proc/cpuinfo', 'utf8'));

describe('a VM that fails', () => {
  const server = useServer({
    only: ['bash'],
    config: `${NO_POOL}\nsandboxes: { memoryMb: 256, homeMb: 32, diskMb: 16 }`,
  });
  const vms = () => engine.containersOf(server.deployment.id);

  /** Overwrites the VM's memory, as a kernel that has gone wrong might. */
  function wreck(container: string) {
    const pid = qemuPidOf(container);
    const mapping = /^(\w+)-(\w+) .* \/tmp\/memory$/m.exec(readFileSync(`/proc/${pid}/maps`, 'utf8')) ?? [];
    const [start, end] = [mapping[1], mapping[2]].map((address) => Number.parseInt(address ?? '', 16));
    process.kill(pid, 'SIGSTOP');
    const memory = openSync(`/proc/${pid}/mem`, 'w');
    const garbage = Buffer.alloc(1 << 20, 0xcc);
    for (let at = start; at < end; at += garbage.length) writeSync(memory, garbage, 0, garbage.length, at);
    closeSync(memory);
    process.kill(pid, 'SIGCONT');
  }

  async function runUntil(fail: (container: string) => void, timeoutMs: number) {
    await expect.poll(vms).toEqual([]);
    const id = await server.client.begin({
      language: 'bash',
      code: 'echo up; while sleep 0.1; do :; done',
      limits: { timeoutMs },
    });
    const [container] = await vms();
    const pid = qemuPidOf(container);
    fail(container);
    const ended = await server.client.ended(id);
    await expect.poll(vms).toEqual([]);
    await expect.poll(() => existsSync(`/proc/${pid}`)).toBe(false);
    // The worker goes on with the proof that it has, so one program can't hold up the others.
    expect((await server.client.bash('echo again')).stdout).toBe('again\n');
    expect(server.service.logs.filter(({ msg }) => msg === 'isolation proved')).toHaveLength(1);
    return ended;
  }

  it('by a crash of its kernel ends the execution once, with the cause', async () => {
    expect(await runUntil(wreck, 120_000)).toMatchObject({
      status: 'failed',
      attempts: 1,
      stdout: 'up\n',
      hints: [{ code: 'vm_failed', message: expect.stringContaining('crashed') }],
    });
  });

  it('by the death of QEMU, which could have killed itself, is not taken for a fault of the engine', async () => {
    const ended = await runUntil((container) => process.kill(qemuPidOf(container), 'SIGKILL'), 120_000);
    expect(ended).toMatchObject({ status: 'failed', attempts: 1, hints: [{ code: 'vm_failed' }] });
  });

  it('by hanging is ended from outside, at the deadline', async () => {
    const ended = await runUntil((container) => process.kill(qemuPidOf(container), 'SIGSTOP'), 3000);
    expect(ended).toMatchObject({ status: 'timed_out', attempts: 1 });
    expect(ended.hints).toContainEqual({ code: 'vm_failed', message: expect.stringContaining('stopped answering') });
  });

  it("gives a sandbox's caller the cause", async () => {
    const sandbox = await Sandbox.create('bash', connectionTo(server.deployment, server.service));
    await stdoutOf(sandbox, 'echo saved >file');
    await sandbox.createSnapshot();
    await expect.poll(vms).toHaveLength(1);
    wreck((await vms())[0]);
    await expect.poll(vms).toEqual([]);
    expect(await sandbox.commands.run('cat file')).toMatchObject({
      stdout: 'saved\n',
      stderr: expect.stringContaining("its VM's kernel crashed"),
    });
    await sandbox.kill();
  });
});

it('serves beside a Docker worker, and work that requires it never runs there', { timeout: 400_000 }, async () => {
  const config = { keys: { strict: { runtime: 'microvm' } }, templates: { python: { runtime: 'microvm' } } };
  const fleet = await startFleet({ workerCount: 0, templates: ['bash', 'python'], config });
  await fleet.addWorker({ FUMEHOOD_ENGINE: 'docker' });
  const strict = await fleet.otherKey('strict');
  const strictClient = new Client(fleet.api.url, strict.apiKey);
  const expectRefusals = async () => {
    const replies = [
      strictClient.post({ language: 'bash', code: ':' }),
      fleet.client.post({ language: 'python', code: '1' }),
    ];
    expect((await Promise.all(replies)).map(({ ok }) => ok)).toEqual([false, false]);
    expect((await failure(Sandbox.create('bash', strict))).message).toContain('microvm');
  };
  await expect.poll(async () => (await fleet.client.bash(':')).isolation?.engine).toBe('docker');
  await expectRefusals();

  const vmWorker = await fleet.addWorker();
  await until('the api to know it', async () => (await strictClient.post({ language: 'bash', code: ':' })).ok);
  const runs = [1, 2, 3].flatMap(() => [strictClient.bash(':'), fleet.client.run({ language: 'python', code: '1' })]);
  for (const { isolation } of await Promise.all(runs))
    expect(isolation).toMatchObject({ engine: 'microvm', runtime: 'microvm' });
  const sandbox = await Sandbox.create('bash', strict);
  expect(await fleet.holderOf(sandbox)).toBe(vmWorker);

  // A key that requires nothing can have a sandbox on either, and its saved memory goes to a worker that can use it.
  const kept = await until('a sandbox in a VM', async () => {
    const created = await fleet.create();
    return (await fleet.holderOf(created)) === vmWorker ? created : void (await created.kill());
  });
  for (const fork of await kept.fork({ count: 6 })) expect(await fleet.holderOf(fork as Sandbox)).toBe(vmWorker);

  await vmWorker.stop();
  await until(
    'the api to miss it',
    async () => !(await strictClient.post({ language: 'bash', code: ':' }, { prefer: 'respond-async' })).ok,
  );
  await expectRefusals();
  expect(await fleet.redis.hget(`fumehood:sandbox:${sandbox.sandboxId}`, 'worker')).toBeNull();
});

it('has the doctor try every protection, and warn of emulation', async () => {
  const { code, stdout } = await deployBash({ only: ['python', 'node', 'bash'] }).cli(['doctor']);
  expect(code, stdout).toBe(0);
  for (const name of ['QEMU', 'host limits', 'devices', 'fresh start', 'memory']) {
    expect(stdout).toMatch(new RegExp(`^ok +microvm: ${name} +holds$`, 'm'));
  }
  expect(stdout).toMatch(process.env.FUMEHOOD_MICROVM_ACCEL === 'tcg' ? /^warn +KVM +It is not used/m : /^ok +KVM/m);
});

it.skipIf(hasKvm)('does not emulate unless it is asked to', async () => {
  const deployment = deployBash({ env: { FUMEHOOD_MICROVM_ACCEL: '' } });
  const doctor = await deployment.cli(['doctor']);
  expect(doctor).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^FAIL +engine +KVM is not available.*Remedy/m),
  });
  await expect(deployment.start('serve')).rejects.toThrow('KVM is not available');
});
