// Tests how the api and the queues behave when Redis fails over, fills its disk, stalls or is too old.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { Queue } from 'bullmq';
import { describe, expect, it, onTestFinished } from 'vitest';
import { findingsFromRedisInfo } from '../../src/cli/doctor/redis.js';
import { RedisUnavailableError } from '../../src/core/store/errors.js';
import { redisChannels } from '../../src/core/store/keyspace.js';
import { QueueListener } from '../../src/core/store/queue-listener.js';
import { QueueConsumer } from '../../src/core/store/queues.js';
import { withStoreErrors } from '../../src/core/store/redis.js';
import { PrivateRedis } from '../../src/server/private-redis.js';
import { problemOf } from '../support/client.js';
import { deployApi, type Service, until } from '../support/deployment.js';
import { startRedis, startReplicatedRedis, temporaryFolder } from '../support/servers.js';
import { ASYNC, connectForTest, HELLO, startRig } from './rig.js';

const readiness = async (service: Service) => (await fetch(`${service.metricsUrl}/readyz`)).text();

describe('a failover', () => {
  it('is followed to the new primary, and the api is not ready while it has only a replica', async () => {
    const { url, primary, replica, swapRoles, pointUrlAtNewPrimary } = await startReplicatedRedis();
    const { client, api } = await startRig({ server: primary, env: { REDIS_URL: url } });
    const { id } = await client.submit(HELLO);
    await until('the copy', () => replica.redis.exists(`fumehood:execution:${id}`));

    await swapRoles();
    await expect.poll(() => api.logs.map(({ msg }) => msg)).toContain('Redis takes no writes');
    expect(await readiness(api)).toMatch(/^Redis/);
    expect((await problemOf(await client.post(HELLO, ASYNC), 503)).detail).not.toContain('READONLY');

    pointUrlAtNewPrimary();
    await expect.poll(() => readiness(api)).toBe('ready\n');
    await until('acceptance', async () => (await client.post(HELLO, ASYNC)).ok);
    expect((await client.get(id)).status).toBe('queued');
    await expect.poll(() => replica.redis.pubsub('NUMSUB', 'fumehood:ended')).toEqual(['fumehood:ended', 1]);
  });
});

describe('a refused request leaves nothing, and an accepted one runs', () => {
  it.runIf(process.platform === 'linux')("when Redis's disk is full", async () => {
    const { client, api, child, redis, worker } = await startRig({ server: await startRedis('--appendonly', 'yes') });
    const limitFiles = (bytes: string) => execFileSync('prlimit', ['--pid', String(child.pid), `--fsize=${bytes}:`]);
    // This leaves room for all but a record, so the disk fills between an execution's record and its job.
    const [, size] = /aof_current_size:(\d+)/.exec(await redis.info('persistence')) ?? [];
    limitFiles(String(Number(size) + 30_000));
    const replies = [];
    for (let n = 0; n < 3; n++) replies.push(await client.post({ ...HELLO, stdin: 'x'.repeat(60_000) }, ASYNC));
    const accepted = await Promise.all(replies.filter(({ ok }) => ok).map(async (reply) => (await reply.json()).id));
    const { detail } = await problemOf(replies[2], 503);
    expect(detail).toBe('Redis cannot write to its disk, which may be full, and takes no writes. Try again shortly.');
    expect((await client.json('/v1/executions')).executions.map(({ id }) => id)).toEqual(accepted);
    await expect.poll(() => readiness(api)).toContain('cannot write to its disk');
    expect(api.logs).toContainEqual(
      expect.objectContaining({ level: 'error', reason: expect.stringMatching(/MISCONF/) }),
    );

    limitFiles('unlimited');
    await expect.poll(() => readiness(api)).toBe('ready\n');
    expect([await worker.run('hello\n')]).toEqual(accepted);
  });

  it('when Redis runs the create after the api has given up on it', async () => {
    const server = await startRedis();
    let sendHeldCreate: (() => Promise<unknown>) | undefined;
    // The first create is held back until the test sends it, and its connection falls silent.
    const proxy = createServer((client) => {
      const upstream = connect(server.port, '127.0.0.1').on('error', () => {});
      let isSilent = false;
      upstream.on('data', (bytes) => {
        if (!isSilent) client.write(bytes);
      });
      onTestFinished(() => {
        client.destroy();
        upstream.destroy();
      });
      client
        .on('error', () => {})
        .on('data', (bytes) => {
          if (!sendHeldCreate && bytes.includes('held back')) {
            isSilent = true;
            sendHeldCreate = () => once(upstream.end(bytes), 'close');
          }
          if (!isSilent) upstream.write(bytes);
        });
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      proxy.close();
    });
    const REDIS_URL = `redis://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const { client, redis } = await startRig({ server, env: { REDIS_URL } });
    const { id } = await client.submit(HELLO);

    await problemOf(await client.post({ ...HELLO, code: '# held back' }, ASYNC), 503);
    await until('the api', async () => (await client.fetch('/v1/executions')).ok);
    await sendHeldCreate?.();
    await expect.poll(() => redis.zrange('fumehood:owner:default:executions', '0', '-1')).toEqual([id]);
    expect(await redis.hget('fumehood:accounts', 'executions')).toBe('1');
  });

  it('when its job is lost', async () => {
    const { client, api, redis, worker } = await startRig();
    const { id } = await client.submit(HELLO);
    const queue = new Queue('execution.bash.any', { prefix: 'fumehood:queue', connection: redis });
    expect(await queue.remove(id)).toBe(1);
    await queue.close();
    expect(await worker.run('hello\n')).toBe(id);
    await expect.poll(() => api.logs).toContainEqual(expect.objectContaining({ level: 'warn', executionId: id }));
  });
});

describe('the connection', () => {
  it('outlives a stall of its own process', async () => {
    const redis = await connectForTest((await startRedis()).url);
    const answer = withStoreErrors(redis.ping());
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
    expect(await answer).toBe('PONG');
  });

  it('tells an outage from a bug, and quotes no arguments', async () => {
    const server = await startRedis();
    const redis = await connectForTest(server.url);
    const bug = await withStoreErrors(redis.call('NO-SUCH-COMMAND', 'secret')).catch((error) => error);
    expect(bug).not.toBeInstanceOf(RedisUnavailableError);
    expect(bug.message).not.toContain('secret');
    server.child.kill('SIGSTOP');
    await expect(withStoreErrors(redis.ping())).rejects.toThrow(RedisUnavailableError);
  });

  it('names the server to a rediss:// host', async () => {
    const names: string[] = [];
    const server = createTlsServer({
      SNICallback: (name, done) => {
        names.push(name);
        done(new Error('This server has no certificate.'));
      },
    });
    await once(server.listen(0, 'localhost'), 'listening');
    onTestFinished(() => {
      server.close();
    });
    const REDIS_URL = `rediss://localhost:${(server.address() as AddressInfo).port}`;
    await deployApi({ env: { REDIS_URL } }).cli(['keys', 'list']);
    expect(names[0]).toBe('localhost');
  });

  it("is shared by all of a worker's queues", async () => {
    const server = await startRedis();
    const redis = await connectForTest(server.url);
    const consumers = ['a', 'b', 'c'].map((name) => new QueueConsumer(name, redis, () => {}));
    for (const consumer of consumers) await consumer.claimNext();
    expect(await server.redis.info('stats')).toContain('total_connections_received:2\r');
    for (const consumer of consumers) await consumer.close();
  });
});

it('works as a user that may not ask INFO, and logs that it may not rewrite the file', async () => {
  const server = await startRedis();
  await server.redis.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', '-@dangerous');
  const env = { REDIS_URL: server.url.replace('//', '//app:secret@'), FUMEHOOD_REDIS_REWRITE_INTERVAL_MS: '1000' };
  const { client, api } = await startRig({ server, env });
  await client.submit(HELLO);
  expect(await readiness(api)).toBe('ready\n');
  expect(await api.metric('fumehood_queue_depth{template="bash"}')).toBe(1);
  await expect.poll(() => api.logs.map(({ msg }) => msg)).toContain("Redis's append-only file was not rewritten");
});

it('a job that is requeued wakes the workers', async () => {
  const { client, worker, ...server } = await startRig();
  const redis = await connectForTest(server.url);
  await client.submit(HELLO);
  const job = await worker.consumer.claimNext();
  await server.redis.subscribe(redisChannels.work('other'));
  await new QueueListener(redis, 'other').listenTo(['execution.bash.any']);
  const messages: string[] = [];
  server.redis.on('message', (_channel, queue) => messages.push(queue));
  await job?.requeue();
  await redis.publish(redisChannels.work('other'), 'the end');
  await until('the last message', () => messages.includes('the end'));
  expect(messages).toEqual(['execution.bash.any', 'the end']);
});

describe('a Redis that is too old', () => {
  it('stops the start, and names the setting', async () => {
    const { port } = await startRedis();
    const versionFakingProxy = createServer((client) => {
      const upstream = connect(port, '127.0.0.1').on('error', () => {});
      client.on('error', () => {}).pipe(upstream);
      // The new text is as long as the old, so the reply's length still holds.
      upstream.on('data', (bytes) =>
        client.write(bytes.toString('latin1').replace(/redis_version:\d\.\d/, 'redis_version:6.0'), 'latin1'),
      );
    });
    await once(versionFakingProxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      versionFakingProxy.close();
    });
    const REDIS_URL = `redis://127.0.0.1:${(versionFakingProxy.address() as AddressInfo).port}`;
    await expect(deployApi({ env: { REDIS_URL } }).start('api')).rejects.toThrow(/6\.0\.\d+ is too old.*REDIS_URL/);
  });

  it('on the PATH is passed over for a container', async () => {
    const dir = temporaryFolder();
    writeFileSync(join(dir, 'redis-server'), '#!/bin/sh\necho "Redis server v=6.0.16 sha=00000000:0"\n');
    chmodSync(join(dir, 'redis-server'), 0o755);
    const { PATH } = process.env;
    process.env.PATH = `${dir}:${PATH}`;
    onTestFinished(() => {
      process.env.PATH = PATH;
    });
    const container = { start: () => Promise.reject(new Error('A container was asked for.')), remove: async () => {} };
    await expect(PrivateRedis.open(dir, container)).rejects.toThrow('A container was asked for.');
  });
});

it('doctor only warns of a Redis with no append-only file, as managed ones are', () => {
  const persistence = (info: string) =>
    findingsFromRedisInfo(info).find(({ subject }) => subject === 'redis persistence')?.state;
  expect(persistence('aof_enabled:0')).toBe('warn');
  expect(persistence('aof_enabled:1\r\naof_last_write_status:err')).toBe('FAIL');
});

describe("Redis's files", () => {
  const secret = 'a-secret-in-the-code';
  const holdsSecret = (dir: string) =>
    readdirSync(dir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .some((entry) => {
        try {
          return readFileSync(join(entry.parentPath, entry.name)).includes(secret);
        } catch {
          // A rewrite has replaced the file, so the next poll decides.
          return true;
        }
      });

  it.each([
    ['on a schedule', { FUMEHOOD_REDIS_REWRITE_INTERVAL_MS: '1000' }, async () => {}],
    ['when the private Redis stops', {}, (api: Service) => api.stop()],
  ])('lose what was erased %s', async (_when, env, afterErasing) => {
    const deployment = deployApi({ env });
    const api = await deployment.start('api');
    await deployment.redis().config('SET', 'rdbcompression', 'no');
    const client = deployment.client(api);
    const { id } = await client.submit({ ...HELLO, code: secret });
    await until('the write', () => holdsSecret(join(deployment.dir, 'redis')));
    await client.fetch(`/v1/executions/${id}`, { method: 'DELETE' });
    await afterErasing(api);
    await expect.poll(() => holdsSecret(join(deployment.dir, 'redis')), { timeout: 20_000 }).toBe(false);
  });

  it('are rewritten within the hour by default, in the private Redis and under compose', async () => {
    const deployment = deployApi();
    await deployment.start('api');
    const redis = deployment.redis();
    await expect.poll(() => redis.pttl('fumehood:last-rewrite')).toBeGreaterThan(0);
    expect(await redis.pttl('fumehood:last-rewrite')).toBeLessThanOrEqual(1_200_000);
    expect(readFileSync('docker-compose.yml', 'utf8')).toContain('FUMEHOOD_REDIS_REWRITE_INTERVAL_MS: "1200000"');
  });
});
