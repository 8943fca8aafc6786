import { setTimeout as sleep } from 'node:timers/promises';
import { AuthenticationError, Sandbox, SandboxNotFoundError, Template, TimeoutError } from 'e2b';
import { describe, expect, it } from 'vitest';
import { Client } from '../../support/client.js';
import { until } from '../../support/deployment.js';
import { callInto, sandboxOn, stdoutOf, useCluster } from '../../support/e2b.js';
import { engine } from '../../support/engines.js';

const cluster = useCluster({
  workerCount: 2,
  only: ['base', 'bash'],
  config: `
templates:
  bash: { env: { FROM_TEMPLATE: here }, sandbox: { memoryMb: 256, homeMb: 32, diskMb: 16 } }`,
});
const create = (options = {}) => sandboxOn(cluster.connection, options);
const control = (path: string, method = 'GET', body?: object) =>
  new Client(cluster.connection.apiUrl, cluster.deployment.key).fetch(path, { method, body: JSON.stringify(body) });
const stateOf = async ({ sandboxId }: Sandbox) => (await (await control(`/sandboxes/${sandboxId}`)).json()).state;
const COUNTER = 'while :; do echo x >> ticks; sleep 0.05; done';
const ticks = async (sandbox: Sandbox) => (await sandbox.files.read('ticks')).length / 2;

async function otherKey(name: string) {
  return { ...cluster.connection, apiKey: (await cluster.deployment.cli(['keys', 'create', name])).stdout.trim() };
}

describe('a sandbox', () => {
  it('is created, described, reached through the other api, and killed', async () => {
    const askedAt = Date.now();
    const sandbox = await create({ metadata: { user: 'ada' }, envs: { GREETING: 'hello' }, timeoutMs: 200_000 });
    const answeredAt = Date.now();
    const info = await sandbox.getInfo();
    expect(info).toMatchObject({ templateId: 'base', state: 'running', metadata: { user: 'ada' }, memoryMB: 2048 });
    // The timeout begins when the set-up has ended, however long that has taken.
    const times = [askedAt, info.startedAt.getTime(), info.endAt.getTime() - 200_000, answeredAt];
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    await sandbox.files.write('kept', 'state');

    const again = await Sandbox.connect(sandbox.sandboxId, cluster.crossed);
    expect(await stdoutOf(again, 'cat kept; echo " $GREETING $E2B_SANDBOX $E2B_SANDBOX_ID"')).toBe(
      `state hello true ${sandbox.sandboxId}\n`,
    );
    expect(await again.isRunning()).toBe(true);
    expect(await Sandbox.kill(sandbox.sandboxId, cluster.crossed)).toBe(true);

    expect([await sandbox.isRunning(), await sandbox.kill()]).toEqual([false, false]);
    for (const call of [
      () => sandbox.getInfo(),
      () => sandbox.setTimeout(1000),
      () => sandbox.connect(),
      () => sandbox.pause(),
      () => sandbox.getMetrics(),
    ])
      await expect(call()).rejects.toThrow(SandboxNotFoundError);
    await expect(sandbox.commands.run('true')).rejects.toThrow(SandboxNotFoundError);
    await expect(sandbox.files.read('kept')).rejects.toThrow(TimeoutError);
  });

  it('has the account, the tools and the restrictions that the docs promise', async () => {
    const sandbox = await create({ allowInternetAccess: true });
    expect(await stdoutOf(sandbox, 'id; echo $HOME $PWD')).toBe(
      'uid=65534(user) gid=65534(user) groups=65534(user)\n/home/user /home/user\n',
    );
    await sandbox.files.write([
      { path: 'a.c', data: '#include <stdio.h>\nint main(void) { puts("c"); }' },
      { path: 'Makefile', data: 'a: a.c\n' },
    ]);
    const tools =
      'for each in git curl pip npm; do $each --version >/dev/null; done; python -c "print(1)"; node -p 2; make -s; ./a';
    expect(await stdoutOf(sandbox, `set -e; ${tools}`)).toBe('1\n2\nc\n');
    const restrictions = `python -c "import socket; print([n for _, n in socket.if_nameindex()])"
      touch /usr/x 2>&1 | grep -c Read-only; grep -E '^Cap(Eff|Bnd)' /proc/self/status | tr -d '\\t0'
      df -m --output=size /home/user /tmp | tr -d ' '`;
    expect(await stdoutOf(sandbox, restrictions)).toBe("['lo']\n1\nCapEff:\nCapBnd:\n1M-blocks\n1024\n512\n");
    expect((await sandbox.getInfo()).allowInternetAccess).toBe(false);
  });

  it("can be of an operator's template, at its size", async () => {
    const sandbox = await create({ template: 'bash' });
    expect(await sandbox.getInfo()).toMatchObject({ templateId: 'bash', memoryMB: 256 });
    expect(await stdoutOf(sandbox, 'echo $FROM_TEMPLATE; df -m --output=size . | tail -1 | tr -d " "')).toBe(
      'here\n32\n',
    );
  });

  it('has one user, and says so', async () => {
    const sandbox = await create();
    await expect(sandbox.files.list('/', { user: 'ada' })).rejects.toThrow(AuthenticationError);
    await expect(sandbox.commands.run('id', { user: 'ada' })).rejects.toThrow('There is no user "ada"');
    expect((await sandbox.commands.run('whoami', { user: 'user' })).stdout).toBe('user\n');
  });

  it('cuts a running command off when it is killed, and leaves no container', async () => {
    const sandbox = await create({ template: 'bash' });
    const waiting = (await sandbox.commands.run('sleep 100', { background: true })).wait().catch((error) => error);
    await sandbox.kill();
    expect(await waiting).toBeInstanceOf(TimeoutError);
    expect((await waiting).message).toMatch(/killed/);
    const held = async () =>
      await Promise.all(cluster.workers.map((each) => each.metric('fumehood_containers{state="sandbox"}')));
    await expect.poll(held).toEqual([0, 0]);
  });

  it('reports what it uses', async () => {
    const sandbox = await create();
    await sandbox.commands.run('head -c 50000000 /dev/zero > big');
    await sandbox.commands.run('while :; do :; done', { background: true });
    const busy = await until('a busy sample', async () =>
      (await sandbox.getMetrics()).find(({ cpuUsedPct, diskUsed }) => cpuUsedPct > 0 && diskUsed > 5e7),
    );
    expect(busy).toMatchObject({ memTotal: 2048 * 2 ** 20, diskTotal: 1536 << 20 });
    expect(busy.memUsed).toBeGreaterThan(5e7);
    expect(busy.memUsed).toBeLessThan(2e8);
    expect(await sandbox.getMetrics({ start: new Date(Date.now() + 60_000) })).toEqual([]);
  });
});

describe('the timeout', () => {
  it('ends it, not before its time, and can be made longer or shorter', async () => {
    const sandbox = await create({ template: 'bash', timeoutMs: 100_000 });
    const askedAt = Date.now();
    await sandbox.setTimeout(200_000);
    expect((await sandbox.getInfo()).endAt.getTime()).toBeGreaterThanOrEqual(askedAt + 200_000);
    const shortenedAt = Date.now();
    await sandbox.setTimeout(1000);
    await until('its end', async () => !(await sandbox.isRunning()));
    expect(Date.now()).toBeGreaterThanOrEqual(shortenedAt + 1000);
    await expect(sandbox.getInfo()).rejects.toThrow(SandboxNotFoundError);
    await expect(sandbox.files.read('a')).rejects.toThrow('It ended because its timeout passed');
  });

  it('is only made longer by a connect, and never beyond a day', async () => {
    const sandbox = await create({ timeoutMs: 600_000 });
    const { startedAt, endAt } = await sandbox.getInfo();
    await sandbox.connect({ timeoutMs: 1000 });
    expect((await sandbox.getInfo()).endAt.getTime()).toBeCloseTo(endAt.getTime(), -1);
    await sandbox.connect({ timeoutMs: 86_400_000 });
    expect((await sandbox.getInfo()).endAt.getTime()).toBe(startedAt.getTime() + 86_400_000);
    await expect(sandbox.setTimeout(86_401_000)).rejects.toThrow('86400 seconds at most');
    await expect(create({ timeoutMs: 86_401_000 })).rejects.toThrow('86400 seconds at most');
  });
});

describe('a pause', () => {
  it('freezes processes, and a connect thaws them', async () => {
    const sandbox = await create();
    const { pid } = await sandbox.commands.run('while :; do date +%s%3N >> times; sleep 0.05; done', {
      background: true,
    });
    await until('a first line', () => sandbox.files.exists('times'));
    expect([await sandbox.pause(), await sandbox.pause()]).toEqual([true, false]);
    const pausedAt = Date.now();
    expect([await stateOf(sandbox), await sandbox.isRunning()]).toEqual(['paused', false]);
    await expect(sandbox.files.read('times')).rejects.toThrow('It is paused');
    await expect(sandbox.setTimeout(5000)).rejects.toThrow('is paused');
    await sleep(1000);

    const resumedAt = Date.now();
    const resumed = await Sandbox.connect(sandbox.sandboxId, cluster.crossed);
    expect((await resumed.commands.list()).map((each) => each.pid)).toEqual([pid]);
    const times = async () => (await resumed.files.read('times')).trim().split('\n').map(Number);
    await until('a new line', async () => (await times()).some((time) => time >= resumedAt));
    expect((await times()).filter((time) => time > pausedAt && time < resumedAt)).toEqual([]);
  });

  it('comes by itself at the timeout if asked, and a call can end it', async () => {
    const sandbox = await create({ lifecycle: { onTimeout: 'pause', autoResume: true } });
    await sandbox.commands.run(COUNTER, { background: true, timeoutMs: 0 });
    await until('a tick', () => sandbox.files.exists('ticks'));
    await sandbox.setTimeout(1000);
    await expect.poll(() => stateOf(sandbox)).toBe('paused');
    expect([await sandbox.isRunning(), await stateOf(sandbox)]).toEqual([false, 'paused']);
    const [before] = await Promise.all([ticks(sandbox), ticks(sandbox), stdoutOf(sandbox, 'true')]);
    expect(await sandbox.getInfo()).toMatchObject({
      state: 'running',
      lifecycle: { onTimeout: 'pause', autoResume: true },
    });
    await expect.poll(() => ticks(sandbox)).toBeGreaterThan(before);
  });

  it('expires too, and a paused one can be killed', async () => {
    const expiring = await create();
    const killed = await create();
    await Promise.all([expiring.pause(), killed.pause()]);
    const retain = (pausedRetentionSeconds: number) =>
      control(`/sandboxes/${expiring.sandboxId}/paused-retention`, 'PUT', { pausedRetentionSeconds });
    expect(await (await retain(2_592_001)).json()).toMatchObject({
      code: 400,
      message: expect.stringContaining('2592000 seconds'),
    });
    expect((await retain(1)).status).toBe(204);
    expect(await killed.kill()).toBe(true);
    await expect.poll(() => stateOf(expiring)).toBeUndefined();
    await expect.poll(() => engine.frozenOf(cluster.deployment.id)).toEqual([]);
  });
});

describe('the list', () => {
  it('filters, orders and pages, and shows a key only its own', async () => {
    const connection = await otherKey('lister');
    const ids: string[] = [];
    for (const n of [0, 1, 2, 3]) {
      const metadata = { 'a b&c': n % 2 ? '100% ünï=1' : 'plain', all: 'yes' };
      ids.push((await sandboxOn(connection, { template: n < 3 ? 'bash' : 'base', metadata })).sandboxId);
    }
    await create();
    await Sandbox.pause(ids[0], connection);
    const listed = async (options: object) =>
      (await Sandbox.list({ ...connection, ...options }).nextItems()).map(({ sandboxId }) => ids.indexOf(sandboxId));
    expect(await listed({})).toEqual([3, 2, 1, 0]);
    expect(await listed({ order: 'asc' })).toEqual([0, 1, 2, 3]);
    expect(await listed({ query: { state: ['paused'] } })).toEqual([0]);
    expect(await listed({ query: { metadata: { 'a b&c': '100% ünï=1', all: 'yes' } } })).toEqual([3, 1]);
    expect(await listed({ query: { metadata: { all: 'no' } } })).toEqual([]);
    expect(await listed({ query: { template: 'base' } })).toEqual([3]);
    expect(await listed({ query: { startedAfter: (await Sandbox.getInfo(ids[2], connection)).startedAt } })).toEqual([
      3, 2,
    ]);

    const pages: number[] = [];
    for (const paginator = Sandbox.list({ ...connection, limit: 2 }); paginator.hasNext; )
      pages.push((await paginator.nextItems()).length);
    expect(pages).toEqual([2, 2]);
  });
});

describe('access', () => {
  it("is not given by another key, or by another sandbox's tokens", async () => {
    const mine = await create();
    const other = await create();
    const connection = await otherKey('stranger');
    await expect(Sandbox.connect(mine.sandboxId, connection)).rejects.toThrow(SandboxNotFoundError);
    await expect(Sandbox.getInfo(mine.sandboxId, connection)).rejects.toThrow(SandboxNotFoundError);
    expect(await Sandbox.kill(mine.sandboxId, connection)).toBe(false);
    await expect(Sandbox.create({ ...connection, apiKey: `e2b_${'0'.repeat(40)}` })).rejects.toThrow(
      AuthenticationError,
    );

    const { paths } = await (await control('/openapi.json')).json();
    const routes = Object.entries<object>(paths).flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, { security }]) =>
        security?.[0]?.accessToken ? [[method.toUpperCase(), path]] : [],
      ),
    );
    expect(routes.length).toBeGreaterThan(20);
    for (const [method, path] of routes) {
      const headers = {
        'e2b-sandbox-id': mine.sandboxId,
        'e2b-traffic-access-token': other.trafficAccessToken ?? '',
        'x-api-key': cluster.deployment.key,
      };
      expect((await callInto(other, cluster.connection, path, { method, headers })).status, path).toBe(401);
      // Viewers of a sandbox's previews have its traffic token. It opens only the routes for contexts, as the SDKs
      // need.
      const viewer = { 'x-access-token': '', 'e2b-traffic-access-token': mine.trafficAccessToken ?? '' };
      const { status } = await callInto(mine, cluster.connection, path, { method, headers: viewer });
      expect(status === 401, path).toBe(!path.startsWith('/contexts'));
    }
    const smuggled = await callInto(other, cluster.connection, '/files?path=/proc/self/none', {
      headers: { 'x-fumehood-sandbox': 'another' },
    });
    expect(smuggled.status).toBe(404);
    expect(await mine.isRunning()).toBe(true);
  });

  it('ends with the key, when that is revoked', async () => {
    const sandbox = await sandboxOn(await otherKey('leaving'));
    const lost = async () =>
      (
        await Promise.all(cluster.workers.map((each) => each.metric('fumehood_sandboxes_ended_total{reason="lost"}')))
      ).sort();
    await cluster.deployment.cli(['keys', 'revoke', 'leaving']);
    expect(await sandbox.isRunning()).toBe(false);
    await expect.poll(lost).toEqual([0, 1]);
  });

  it("to a worker's port needs its secret", async () => {
    const sandbox = await create();
    const redis = cluster.deployment.redis();
    const worker = await redis.hget(`fumehood:sandbox:${sandbox.sandboxId}`, 'worker');
    const { url, secret } = JSON.parse((await redis.get(`fumehood:worker:${worker}`)) ?? '').sandboxes;
    const health = async (sentSecret: string) =>
      (
        await fetch(`${url}/health`, {
          headers: { 'x-fumehood-sandbox': sandbox.sandboxId, 'x-fumehood-secret': sentSecret },
        })
      ).status;
    expect([await health(secret), await health('wrong'), await health('')]).toEqual([204, 421, 421]);
  });

  it('leaves no variable in Redis, and no token or whole id in a log', async () => {
    const sandbox = await create({ envs: { SECRET: 'hunter2-value' } });
    await stdoutOf(sandbox, 'echo $SECRET');
    expect(JSON.stringify(await cluster.deployment.redis().hgetall(`fumehood:sandbox:${sandbox.sandboxId}`))).toMatch(
      /^(?!.*hunter2).*accessToken/,
    );
    await sandbox.kill();
    const logs = JSON.stringify([...cluster.apis, ...cluster.workers].map((each) => each.logs));
    for (const secret of ['hunter2', sandbox.sandboxId, sandbox.trafficAccessToken]) expect(logs).not.toContain(secret);
  });
});

describe('the older routes, and plain HTTP', () => {
  it('create, list, pause, resume and connect', async () => {
    const created = await control('/sandboxes', 'POST', {
      templateID: 'bash',
      secure: true,
      allow_internet_access: true,
      metadata: { old: 'yes' },
    });
    expect(created.status).toBe(201);
    const { sandboxID, envdAccessToken } = await created.json();
    const running = async () => (await (await control('/sandboxes?metadata=old%3Dyes')).json()).length;
    const post = async (action: string) => (await control(`/sandboxes/${sandboxID}/${action}`, 'POST')).status;
    expect([await running(), await post('pause'), await running(), await post('resume'), await post('resume')]).toEqual(
      [1, 204, 0, 201, 409],
    );
    expect(await (await control(`/sandboxes/${sandboxID}/connect`, 'POST', { timeout: 60 })).json()).toMatchObject({
      envdAccessToken,
    });
    expect((await control(`/sandboxes/${sandboxID}`, 'DELETE')).status).toBe(204);
  });

  it('gives one sandbox to calls that share an idempotency key', async () => {
    const post = (body: object, api = 0) =>
      new Client(cluster.apis[api].url, cluster.deployment.key).fetch('/v2/sandboxes', {
        method: 'POST',
        body: JSON.stringify(body),
        headers: { 'idempotency-key': 'once' },
      });
    const handles = await Promise.all(
      [0, 1, 0, 1].map(async (api) => (await post({ templateID: 'bash' }, api)).json()),
    );
    expect(handles).toEqual(Array(4).fill({ ...handles[0], sandboxID: expect.stringMatching(/^[a-z0-9]{24}$/) }));
    expect((await post({ templateID: 'base' })).status).toBe(409);
    await Sandbox.kill(handles[0].sandboxID, cluster.connection);
  });

  it.each([
    [{ templateID: 'nope' }, 404, 'There is no template or snapshot "nope"'],
    [{ templateID: 'go' }, 404, 'fumehood images build go'],
    [{ templateID: 'code-interpreter-v1' }, 404, 'fumehood images build code-interpreter-v1'],
    [{ timeout: 0 }, 400, 'at least a second'],
    [{ timeout: '60' }, 400, 'timeout: must be'],
    [{ memoryMB: 1_000_000 }, 400, '4096 MiB at most'],
    [{ envVars: { A: 'a\0b' } }, 400, 'envVars.A: must not hold a NUL'],
    [{ metadata: { n: 1 } }, 400, 'metadata.n: must be a string'],
    [{ network: { allowOut: ['example.invalid'] } }, 403, 'may not reach example.invalid'],
    [{ volumeMounts: [{ name: 'v', path: '/v' }] }, 400, 'there is no volume "v"'],
    [{ mcp: {} }, 501, 'MCP gateway'],
  ])('refuses %j', async (body, code, message) => {
    const reply = await control('/v2/sandboxes', 'POST', body);
    expect([reply.status, await reply.json()]).toEqual([code, { code, message: expect.stringContaining(message) }]);
  });
});

it('says what it does not do', async () => {
  const { connection } = cluster;
  const sandbox = await create();
  await expect(Template.build(Template().fromBaseImage(), 'mine', connection)).rejects.toThrow(
    'This key may not build templates',
  );
  await expect(sandbox.updateNetwork({ allowOut: ['example.invalid'] })).rejects.toThrow(
    'may not reach example.invalid',
  );
  await sandbox.updateNetwork({ denyOut: ['0.0.0.0/0'] });
  expect(sandbox.getHost(80)).toMatch(/\.invalid$/);
});
