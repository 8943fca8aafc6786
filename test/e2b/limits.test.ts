// A sandbox under strain, and among workers that are full or die.
import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import {
  CommandExitError,
  NotEnoughSpaceError,
  RateLimitError,
  Sandbox,
  SandboxNotFoundError,
  TimeoutError,
} from 'e2b';
import { describe, expect, it } from 'vitest';
import { envelope } from '../../src/e2b/envd/envelopes.js';
import { type DeploymentOptions, deploy, until, warmPool } from '../support/deployment.js';
import { containersOf } from '../support/docker.js';
import { callInto, connectionTo, sandboxOn, stdoutOf, useCluster } from '../support/e2b.js';
import { operatorsRedis } from '../support/redis.js';

const MB = 1 << 20;
const SMALL = 'templates: { bash: { sandbox: { memoryMb: 256, homeMb: 32, diskMb: 16, pids: 64 } } }';
const failure = (running: Promise<unknown>) =>
  running.then(
    () => expect.unreachable(),
    (error) => error,
  );

describe('a sandbox', () => {
  const cluster = useCluster({ only: ['bash', 'base'], config: SMALL });
  const small = () => sandboxOn(cluster.connection, { template: 'bash' });

  it('lives on after its disk is full', async () => {
    const sandbox = await small();
    await expect(sandbox.files.write('big', new Blob([Buffer.alloc(60 * MB)]))).rejects.toThrow(NotEnoughSpaceError);
    // A small request that would be a gigabyte.
    const bomb = Buffer.concat(Array(100).fill(gzipSync(Buffer.alloc(10 * MB))));
    const reply = await callInto(sandbox, cluster.connection, '/files?path=big', {
      method: 'POST',
      body: bomb,
      headers: { 'content-encoding': 'gzip' },
    });
    expect(reply.status).toBe(507);
    expect(await sandbox.files.exists('big')).toBe(false);

    const error = await failure(
      sandbox.commands.run('for folder in ~ /tmp /dev/shm; do cat /dev/zero > $folder/fill; done'),
    );
    expect(error.stderr).toContain('No space left');
    await expect(sandbox.files.write('more', 'x')).rejects.toThrow(NotEnoughSpaceError);
    await sandbox.commands.run('rm ~/fill');
    await sandbox.files.write('more', 'x');
  });

  it('lives on after a command runs out of memory, and so do its other commands', async () => {
    const sandbox = await small();
    const { pid } = await sandbox.commands.run('sleep 100', { background: true });
    const error = await failure(sandbox.commands.run('tail /dev/zero'));
    expect(error).toBeInstanceOf(CommandExitError);
    expect(error.message).toBe('signal: killed: the sandbox ran out of memory');
    expect((await sandbox.commands.list()).map((each) => each.pid)).toEqual([pid]);
  });

  it('lives on after a fork bomb, whether that is killed or times out', async () => {
    const sandbox = await sandboxOn(cluster.connection);
    await sandbox.files.write(
      'bomb.c',
      '#include <unistd.h>\nint main(void) { if (fork()) return 0; for (;;) if (fork() < 0) usleep(100000); }',
    );
    await sandbox.commands.run('make bomb');
    const isFull = () =>
      sandbox.commands.run('true').then(
        () => false,
        (error) => error instanceof RateLimitError,
      );

    const handle = await sandbox.commands.run('./bomb', { background: true });
    await until('the limit', isFull);
    expect(await sandbox.files.exists('bomb')).toBe(true);
    expect(await handle.kill()).toBe(true);
    await expect.poll(() => stdoutOf(sandbox, 'pgrep -c bomb; true').catch(String)).toBe('0\n');

    await expect(sandbox.commands.run('./bomb', { timeoutMs: 5000 })).rejects.toThrow(TimeoutError);
    await expect.poll(() => stdoutOf(sandbox, 'pgrep -c bomb; true').catch(String)).toBe('0\n');
  });

  it('is refused more input than the worker will hold for it, until that is read or dropped', async () => {
    const sandbox = await small();
    const handle = await sandbox.commands.run('sleep 170', { background: true, stdin: true, timeoutMs: 0 });
    const sends = Array.from({ length: 5 }, () => failure(sandbox.commands.sendStdin(handle.pid, 'x'.repeat(20 * MB))));
    expect(await Promise.race(sends)).toBeInstanceOf(RateLimitError);
    await handle.kill();
    await Promise.all(sends);
    const reader = await sandbox.commands.run('wc -c', { background: true, stdin: true });
    for (let turn = 0; turn < 4; turn++) await sandbox.commands.sendStdin(reader.pid, 'x'.repeat(20 * MB));
    await sandbox.commands.closeStdin(reader.pid);
    expect((await reader.wait()).stdout).toBe(`${80 * MB}\n`);
  });

  it('is still measured when it has used up its streams, and when it is paused at once', async () => {
    const [crowded, paused] = [await sandboxOn(cluster.connection), await small()];
    await paused.commands.run('head -c 30000000 /dev/zero > big');
    await paused.pause();
    expect((await paused.getMetrics()).at(-1)?.memUsed).toBeGreaterThan(30_000_000);

    const leaveOne = () =>
      crowded.commands.run('sleep 170 &', { background: true, timeoutMs: 0 }).then((handle) => handle.disconnect());
    await expect(
      (async () => {
        for (let count = 0; count < 200; count++) await leaveOne();
      })(),
    ).rejects.toThrow(RateLimitError);
    const start = new Date(Date.now() + 2000);
    expect((await until('a sample', async () => (await crowded.getMetrics({ start }))[0])).memUsed).toBeGreaterThan(
      10 * MB,
    );
  });

  it('carries 200 MB each way, and serves other calls while a reader of that much stands still', async () => {
    const sandbox = await sandboxOn(cluster.connection);
    const [chunk, sent] = [Buffer.alloc(MB, 'fumehood'), createHash('sha256')];
    let left = 200;
    const content = new ReadableStream({
      pull: async (controller) => {
        if (left === 100) expect(await stdoutOf(sandbox, 'echo meanwhile')).toBe('meanwhile\n');
        if (left-- === 0) return controller.close();
        sent.update(chunk);
        controller.enqueue(chunk);
      },
    });
    await sandbox.files.write('big', content);

    const download = await sandbox.files.read('big', { format: 'stream', requestTimeoutMs: 0 });
    const flood = await callInto(sandbox, cluster.connection, '/process.Process/Start', {
      method: 'POST',
      body: envelope(0, { process: { cmd: 'cat', args: ['big'] } }),
    });
    // How far each has been read shows what the api and the worker hold between them, with the sockets' own buffers.
    const position = async () =>
      Number(await stdoutOf(sandbox, "sleep 1; awk '/^pos/ { print $2 }' /proc/$(pgrep -x cat)/fdinfo/3"));
    let [before, now] = [-1, await position()];
    while (now !== before) [before, now] = [now, await position()];
    expect(now).toBeLessThan(40 * MB);

    const received = createHash('sha256');
    for await (const piece of download) received.update(piece);
    expect(received.digest('hex')).toBe(sent.digest('hex'));
    let bytes = 0;
    for await (const piece of flood.body ?? []) bytes += piece.length;
    expect(bytes).toBeGreaterThan((200 * MB * 4) / 3);
  });
});

async function serve(options: DeploymentOptions = {}) {
  const deployment = deploy({ only: ['bash'], ...options, config: `${SMALL}\n${options.config ?? ''}` });
  const api = await deployment.start('api');
  const worker = await (await deployment.start('worker')).ready();
  const connection = connectionTo(deployment, await api.ready());
  const create = (more = {}) => Sandbox.create('bash', { ...connection, ...more });
  return { deployment, api, worker, connection, create };
}

describe('a deployment', () => {
  it('caps sandboxes for each key and each worker, and idle ones leave executions their slots', async () => {
    const { deployment, api, worker, create } = await serve({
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

  it("ends the largest sandbox when together they outgrow the worker's memory", async () => {
    const { worker, create } = await serve({
      env: { FUMEHOOD_WORKER_MEMORY_MB: '400' },
    });
    const all = await Promise.all([create(), create(), create()]);
    const hold = (sandbox: Sandbox, mb: number) =>
      sandbox.commands.run(`dd if=/dev/zero bs=${mb}M count=1 | sleep 200`, { background: true, timeoutMs: 0 });
    await Promise.all([hold(all[0], 100), hold(all[1], 200), hold(all[2], 100)]);
    await expect.poll(() => Promise.all(all.map((each) => each.isRunning()))).toEqual([true, false, true]);
    expect(await worker.metric('fumehood_sandboxes_ended_total{reason="memory"}')).toBe(1);
    await expect(create()).rejects.toThrow('FUMEHOOD_WORKER_MEMORY_MB');
  });

  it("reports a killed worker's sandboxes dead at once, and another removes their containers", async () => {
    const { deployment, worker, connection, create } = await serve({ config: 'quotas: { eachKey: { sandboxes: 2 } }' });
    const [running, paused] = [await create(), await create()];
    const waiting = failure((await running.commands.run('sleep 100', { background: true })).wait());
    await paused.pause();
    await worker.stop('SIGKILL');
    const left = await containersOf(deployment.id);

    expect(await waiting).toBeInstanceOf(TimeoutError);
    expect(await running.isRunning()).toBe(false);
    await expect(paused.connect()).rejects.toThrow(SandboxNotFoundError);
    await expect(running.getInfo()).rejects.toThrow(SandboxNotFoundError);
    await deployment.start('worker');
    await expect.poll(() => Sandbox.list(connection).nextItems()).toEqual([]);
    expect(await stdoutOf(await until('a worker', () => create().catch(() => {})), 'echo new')).toBe('new\n');
    await expect.poll(async () => (await containersOf(deployment.id)).filter((id) => left.includes(id))).toEqual([]);
  });

  it('gives up on a worker that falls silent, and its sandboxes stay dead when it wakes', async () => {
    const { worker, create } = await serve();
    const sandbox = await create();
    const waiting = failure((await sandbox.commands.run('sleep 170', { background: true, timeoutMs: 0 })).wait());
    worker.child.kill('SIGSTOP');
    try {
      expect(await waiting).toBeInstanceOf(TimeoutError);
    } finally {
      worker.child.kill('SIGCONT');
    }
    await expect.poll(() => worker.metric('fumehood_sandboxes_ended_total{reason="lost"}')).toBe(1);
    expect(await sandbox.isRunning()).toBe(false);
  });

  it('keeps sandboxes through a Redis outage and the death of an api', async () => {
    const redis = await operatorsRedis();
    const { deployment, api, create } = await serve({ env: { REDIS_URL: redis.url } });
    const sandbox = await create();
    const through = await sandbox.commands.run('sleep 13; echo through', { background: true });
    await redis.stop();
    await expect(sandbox.files.write('a', 'b')).rejects.toThrow('Redis does not answer');
    expect((await through.wait()).stdout).toBe('through\n');
    await redis.start();
    await until('the api', () =>
      sandbox.files.write('a', 'b').catch((error) => void expect(error.message).toMatch(/^503/)),
    );

    const { pid } = await sandbox.commands.run('sleep 100', { background: true });
    await api.stop('SIGKILL');
    const again = await Sandbox.connect(sandbox.sandboxId, connectionTo(deployment, await deployment.start('api')));
    expect([await again.files.read('a'), (await again.commands.list())[0].pid]).toEqual(['b', pid]);
  });

  it('does not take a worker for dead by a call that Redis runs as it thaws', async () => {
    const { deployment, connection, create, worker } = await serve();
    const sandbox = await create();
    const redis = deployment.redis();
    await until(
      'a settled api',
      async () => Date.now() - Number((await redis.get('fumehood:answering-since')) ?? Infinity) > 5500,
    );
    // What a long freeze leaves: the advert has lapsed, and so has the proof that Redis was answering.
    worker.child.kill('SIGSTOP');
    try {
      await redis.del('fumehood:answering-since', ...(await redis.keys('fumehood:worker:*')));
      expect(await Sandbox.list(connection).nextItems()).toHaveLength(1);
    } finally {
      worker.child.kill('SIGCONT');
    }
    await expect.poll(() => sandbox.isRunning().catch(String)).toBe(true);
  });

  it('lets sandboxes live out the grace period of a worker that stops, and leaves no container', async () => {
    const { deployment, worker, create } = await serve({ env: { FUMEHOOD_SHUTDOWN_GRACE_MS: '170000' } });
    const [sandbox, paused] = [await create(), await create()];
    await paused.pause();
    worker.child.kill('SIGTERM');
    await until('the drain', () => worker.logs.some(({ msg }) => msg === 'stopping'));
    await expect(create()).rejects.toThrow(/not ready|No worker is ready/);
    expect(await stdoutOf(sandbox, 'sleep 1.2; echo still')).toBe('still\n');
    await worker.stop();
    expect([worker.child.exitCode, await containersOf(deployment.id), await sandbox.isRunning()]).toEqual([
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
