// Starts a primary, a replica and a sentinel, with passwords. They last for one test.
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { onTestFinished } from 'vitest';
import { until } from './deployment.js';
import { freePort, kill, temporaryFolder } from './servers.js';

const NAME = 'MyPrimary';
const PASSWORD = 'p@ss/word';
const SENTINEL_PASSWORD = 'for-the-sentinel';

export async function startSentinelRedis({ host = '127.0.0.1', program = 'redis-server' } = {}) {
  const start = async (password: string, lines: string[], ...flags: string[]) => {
    const dir = temporaryFolder();
    const port = await freePort();
    const common = [`port ${port}`, `bind ${host}`, `dir ${dir}`, `requirepass ${password}`];
    writeFileSync(join(dir, 'redis.conf'), [...common, ...lines].join('\n'));
    const child = spawn(program, [join(dir, 'redis.conf'), ...flags], { stdio: 'ignore' });
    const redis = new Redis({ host, port, password, retryStrategy: () => 20, maxRetriesPerRequest: 2000 });
    onTestFinished(async () => {
      redis.disconnect();
      await kill(child);
    });
    await redis.on('error', () => {}).ping();
    return { port, child, redis };
  };
  const server = ['save ""', `masterauth ${PASSWORD}`, 'repl-diskless-sync-delay 0'];
  const primary = await start(PASSWORD, server);
  const replica = await start(PASSWORD, [...server, `replicaof ${host} ${primary.port}`]);
  await until('the replica', async () => (await primary.redis.info('replication')).includes('state=online'));
  const watch = [
    `sentinel monitor ${NAME} ${host} ${primary.port} 1`,
    `sentinel auth-pass ${NAME} ${PASSWORD}`,
    `sentinel down-after-milliseconds ${NAME} 5000`,
  ];
  const sentinel = await start(SENTINEL_PASSWORD, watch, '--sentinel');

  /** The former primary stays up, and goes on taking writes until the sentinel tells it otherwise. */
  const failOver = async () => {
    await until('a failover', () => sentinel.redis.call('SENTINEL', 'FAILOVER', NAME).catch(() => undefined));
    await until('its end', async () => {
      const state = String(await sentinel.redis.call('SENTINEL', 'MASTER', NAME));
      return state.includes(`port,${replica.port},`) && !state.includes('failover_in_progress');
    });
  };
  // The first sentinel is down, as any one may be.
  const sentinels = [`${host}:${await freePort()}`, `${host}:${sentinel.port}`];
  return { name: NAME, password: PASSWORD, sentinelPassword: SENTINEL_PASSWORD, sentinels, primary, replica, failOver };
}
