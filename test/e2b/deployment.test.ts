import { RateLimitError, Sandbox, SandboxNotFoundError, TimeoutError } from 'e2b';
import { describe, expect, it } from 'vitest';
import { deploy, until, warmPool } from '../support/deployment.js';
import { connectionTo, deploySandboxes, failure, stdoutOf } from '../support/e2b.js';
import { engine } from '../support/engines.js';

describe('a deployment', () => {
  it('caps sandboxes for each key and each worker, and idle ones leave executions their slots', async () => {
    const { deployment, api, worker, create } = await deploySandboxes({
      config: 'quotas: { eachKey: { sandboxes: 2 } }',
      env: { FUMEHOOD_WORKER_SANDBOXES: '3', FUMEHOOD_WORKER_CPUS: '1' },
    });
    await warmPool(worker, 'bash');
    const raced = await Promise.allSettled([create(), create(), create(), create()]);
    const made = raced.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    expect(made).toHaveLength(2);
    expect(raced.find((each) => each.status === 'rejected')?.reason).toBeInstanceOf(RateLimitError);
    expect(await worker.metric('fumehood_pool_hits_total{template="bash"}')).toBeGreaterThan(0);

    const apiKey = (await deployment.cli(['keys', 'create', 'other'])).stdout.trim();
    await create({ apiKey });
    await expect(create({ apiKey })).rejects.toThrow('FUMEHOOD_WORKER_SANDBOXES');
    expect((await deployment.client(api).bash('echo served')).stdout).toBe('served\n');
    await made[0].kill();
    await create();
    expect(await worker.metric('fumehood_sandboxes{state="running"}')).toBe(3);
  });

  it("reports a killed worker's sandboxes dead at once, and another removes their containers", async () => {
    const { deployment, worker, connection, create } = await deploySandboxes({
      config: 'quotas: { eachKey: { sandboxes: 2 } }',
    });
    const [running, paused] = [await create(), await create()];
    const waiting = failure((await running.commands.run('sleep 100', { background: true })).wait());
    await paused.pause();
    await worker.stop('SIGKILL');
    const left = await engine.containersOf(deployment.id);

    expect(await waiting).toBeInstanceOf(TimeoutError);
    expect(await running.isRunning()).toBe(false);
    await expect(paused.connect()).rejects.toThrow(SandboxNotFoundError);
    await expect(running.getInfo()).rejects.toThrow(SandboxNotFoundError);
    await deployment.start('worker');
    await expect.poll(() => Sandbox.list(connection).nextItems()).toEqual([]);
    expect(await stdoutOf(await until('a worker', () => create().catch(() => {})), 'echo new')).toBe('new\n');
    await expect
      .poll(async () => (await engine.containersOf(deployment.id)).filter((id) => left.includes(id)))
      .toEqual([]);
  });

  it('lets sandboxes live out the grace period of a worker that stops, and leaves no container', async () => {
    const { deployment, worker, create } = await deploySandboxes({ env: { FUMEHOOD_SHUTDOWN_GRACE_MS: '170000' } });
    const [sandbox, paused] = [await create(), await create()];
    await paused.pause();
    worker.child.kill('SIGTERM');
    await until('the drain', () => worker.logs.some(({ msg }) => msg === 'stopping'));
    await expect(create()).rejects.toThrow(/not ready|No worker is ready/);
    expect(await stdoutOf(sandbox, 'sleep 1.2; echo still')).toBe('still\n');
    await worker.stop();
    expect([worker.child.exitCode, await engine.containersOf(deployment.id), await sandbox.isRunning()]).toEqual([
      0,
      [],
      false,
    ]);
    expect(await deployment.redis().keys('fumehood:*sandbox*')).toEqual([]);
  });

  it('builds a template for sandboxes at its first use', async () => {
    const deployment = deploy();
    const { service } = await deployment.serve();
    const connection = connectionTo(deployment, service);
    const first = await deployment.client(service).fetch('/v2/sandboxes', { method: 'POST' });
    expect(await first.json()).toEqual({ code: 503, message: expect.stringContaining('is being built') });
    const sandbox = await until('the image', () => Sandbox.create(connection).catch(() => {}));
    expect(await stdoutOf(sandbox, 'whoami')).toBe('user\n');
  });
});
