import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { RateLimitError, Sandbox, SandboxNotFoundError, TimeoutError } from 'e2b';
import { describe, expect, it } from 'vitest';
import { deploy, NO_POOL, until, warmPool } from '../../support/deployment.js';
import { connectionTo, deploySandboxes, failure, stdoutOf } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';

describe('a deployment', () => {
  it('caps sandboxes for each key and each worker, keeps room for other keys, and idle ones leave executions their slots', async () => {
    const { deployment, api, worker, create } = await deploySandboxes({
      config: 'quotas: { eachKey: { sandboxes: 4 } }\nkeys: { pair: { sandboxes: 2 } }',
      env: { FUMEHOOD_WORKER_SANDBOXES: '3', FUMEHOOD_WORKER_CPUS: '1' },
    });
    await warmPool(worker, 'bash');
    // While there is only one key, it may fill the worker. Once there is a second key, the first must leave room.
    const alone = await Promise.all([create(), create(), create()]);
    await alone[0].kill();
    const apiKey = (await deployment.cli(['keys', 'create', 'pair'])).stdout.trim();
    await expect(create({ retries: 0 })).rejects.toThrow('kept for other keys');
    await Promise.all(alone.map((sandbox) => sandbox.kill()));

    const raced = await Promise.allSettled([1, 2, 3, 4].map(() => create({ apiKey, retries: 0 })));
    const made = raced.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    expect(made).toHaveLength(2);
    expect(raced.find((each) => each.status === 'rejected')?.reason).toBeInstanceOf(RateLimitError);
    expect(await worker.metric('fumehood_pool_hits_total{template="bash"}')).toBeGreaterThan(0);

    await create();
    await expect(create({ retries: 0 })).rejects.toThrow('FUMEHOOD_WORKER_SANDBOXES');
    expect((await deployment.client(api).bash('echo served')).stdout).toBe('served\n');
    await made[0].kill();
    await create();
    expect(await worker.metric('fumehood_sandboxes{state="running"}')).toBe(3);
  });

  it("reports a killed worker's unsaved sandboxes dead, and another removes their containers", async () => {
    const { deployment, worker, connection, create } = await deploySandboxes({
      config: 'quotas: { eachKey: { sandboxes: 2 } }',
    });
    const running = await create();
    const paused = await create();
    const waiting = failure((await running.commands.run('sleep 100', { background: true })).wait());
    await paused.pause();
    await worker.stop('SIGKILL');
    const left = await engine.containersOf(deployment.id);

    expect(await waiting).toBeInstanceOf(TimeoutError);
    expect(await running.isRunning()).toBe(false);
    expect(await paused.getInfo()).toMatchObject({ state: 'paused' });
    await expect(running.getInfo()).rejects.toThrow(SandboxNotFoundError);
    await expect(running.files.read('a')).rejects.toThrow('It ended because its worker stopped answering');
    await deployment.start('worker');
    await expect.poll(() => Sandbox.list(connection).nextItems()).toMatchObject([{ sandboxId: paused.sandboxId }]);
    expect(await stdoutOf(await until('a worker', () => create().catch(() => {})), 'echo new')).toBe('new\n');
    await expect
      .poll(async () => (await engine.containersOf(deployment.id)).filter((id) => left.includes(id)))
      .toEqual([]);
  });

  it('lets a call finish on a worker that stops, stores its sandboxes, and leaves no container', async () => {
    const { deployment, worker, connection, create } = await deploySandboxes({
      env: { FUMEHOOD_SHUTDOWN_GRACE_MS: '170000' },
    });
    const sandbox = await create();
    const paused = await create();
    await paused.pause();
    const command = await sandbox.commands.run('until [ -e go ]; do sleep 0.1; done; echo done', { background: true });
    worker.child.kill('SIGTERM');
    await until('the drain', () => worker.logs.some(({ msg }) => msg === 'stopping'));
    await expect(create({ retries: 0 })).rejects.toThrow(/not ready|No worker is ready/);
    await sandbox.files.write('go', '');
    expect((await command.wait()).stdout).toBe('done\n');
    // With no call under way, the worker has nothing to wait for.
    await worker.exited;
    expect([worker.child.exitCode, await engine.containersOf(deployment.id)]).toEqual([0, []]);
    const states = (await Sandbox.list(connection).nextItems()).map(({ state }) => state);
    expect(states.sort()).toEqual(['paused', 'running']);

    await Promise.all([sandbox.kill(), paused.kill()]);
    const redis = deployment.redis();
    expect(await redis.keys('fumehood:sandbox:*')).toEqual([]);
    for (const key of await redis.keys('fumehood:*sandbox*')) expect(await redis.pttl(key), key).toBeGreaterThan(0);
  });

  it('lets the first call wait, while the worker starts and then installs the template', async () => {
    const deployment = deploy();
    const service = await deployment.start('serve');
    const redis = deployment.redis();
    await until('its status', async () => (await redis.keys('fumehood:worker:*')).length > 0);
    const sandbox = await Sandbox.create({ ...connectionTo(deployment, service), retries: 0 });
    expect(await stdoutOf(sandbox, 'whoami')).toBe('user\n');
  });

  it("installs the templates of E2B's SDKs ahead by default", async () => {
    const { client } = await deploy({ config: NO_POOL, env: { FUMEHOOD_PREBUILD_TEMPLATES: '' } }).serve();
    await expect
      .poll(async () => (await client.json('/v1/templates')).templates.map(({ name }) => name))
      .toEqual(['python', 'node', 'bash', 'base', 'code-interpreter-v1']);
  });

  it('shows the progress of a build, holds the call until it ends, and then gives the cause if it failed', async () => {
    const deployment = deploy({ config: NO_POOL });
    const templateWith = (name: string, step: string) => {
      mkdirSync(join(deployment.dir, name));
      deployment.write(`${name}/Dockerfile`, `ARG PARENT_IMAGE\nFROM $PARENT_IMAGE\nRUN ${step} # ${deployment.id}`);
      return `${name}: { from: bash, dockerfile: ${name}/Dockerfile, sandbox: {} }`;
    };
    const templates = [templateWith('slow', 'sleep 3'), templateWith('broken', 'exit 7')];
    deployment.write('fumehood.yaml', `${NO_POOL}\ntemplates: { ${templates.join(', ')} }`);
    const { service } = await deployment.serve();
    const options = { ...connectionTo(deployment, service), requestTimeoutMs: 170_000 };
    await Promise.all([
      Sandbox.create('slow', options),
      expect(Sandbox.create('broken', options)).rejects.toThrow(/template "broken" cannot be used.*code: 7/),
    ]);
    expect(service.stderr).toMatch(/Building the slow image, step 3 of 3\n.*Sandboxes of slow are ready/s);
  });
});
