// Reads only INFO, which managed servers allow where they forbid CONFIG.
import { join } from 'node:path';
import { Redis } from 'ioredis';
import type { Settings } from '../../config/settings.js';
import { MB } from '../../contract/disk.js';
import { codeOf, messageOf } from '../../system/errors.js';
import { readIfPresent } from '../../system/shared-files.js';
import { operatorsRedisUrl } from '../wiring.js';
import { type Finding, failed, ok, skipped } from './finding.js';

const ANSWER_MS = 5000;
const OLDEST = { major: 6, minor: 2 };
const NOT_RUNNING = 'REDIS_URL is unset, and the private Redis is not running. A service starts it';

export async function examineRedis(settings: Settings): Promise<Finding[]> {
  const { REDIS_URL, FUMEHOOD_DATA_DIR } = settings;
  try {
    const url = REDIS_URL ? await operatorsRedisUrl(REDIS_URL, settings) : await privateRedisUrl(FUMEHOOD_DATA_DIR);
    if (!url) return [skipped('redis', NOT_RUNNING)];
    const info = await readInfo(url);
    return [ok('redis', `answers at ${new URL(url).host}`), ...judgeRedis(info)];
  } catch (error) {
    if (!REDIS_URL && codeOf(error) === 'ECONNREFUSED') return [skipped('redis', NOT_RUNNING)];
    const remedy = REDIS_URL
      ? 'Start it, or check the address and the password in REDIS_URL and FUMEHOOD_REDIS_PASSWORD_FILE.'
      : 'Check FUMEHOOD_DATA_DIR, and redis/redis.log in it.';
    return [failed('redis', messageOf(error) || (codeOf(error) ?? 'It does not answer'), remedy)];
  }
}

/** From the files that it leaves, because opening it in the usual way would start it. */
async function privateRedisUrl(dataDir: string): Promise<string | undefined> {
  const [port, password] = await Promise.all(
    ['port', 'password'].map((name) => readIfPresent(join(dataDir, 'redis', name))),
  );
  return port && password ? `redis://:${password.trim()}@127.0.0.1:${port.trim()}` : undefined;
}

async function readInfo(url: string): Promise<string> {
  const redis = new Redis(url, {
    lazyConnect: true,
    retryStrategy: () => null,
    connectTimeout: ANSWER_MS,
    commandTimeout: ANSWER_MS,
  });
  // The rejection says only that the connection closed. The event has the cause.
  let cause: unknown;
  redis.on('error', (error) => {
    cause ??= error;
  });
  try {
    await redis.connect();
    return await redis.info();
  } catch (error) {
    throw cause ?? error;
  } finally {
    redis.disconnect();
  }
}

export function judgeRedis(info: string): Finding[] {
  const field = (name: string): string => new RegExp(`^${name}:(\\S*)`, 'm').exec(info)?.[1] ?? 'unknown';
  const [version, mode, policy] = [field('redis_version'), field('redis_mode'), field('maxmemory_policy')];
  const [major = 0, minor = 0] = version.split('.').map(Number);
  const isRecent = major > OLDEST.major || (major === OLDEST.major && minor >= OLDEST.minor);
  const mib = (name: string): number => Math.ceil(Number(field(name)) / MB);
  const judge = (subject: string, holds: boolean, good: string, bad: string, remedy: string): Finding =>
    holds ? ok(`redis ${subject}`, good) : failed(`redis ${subject}`, bad, remedy);
  return [
    judge(
      'version',
      isRecent && field('cluster_enabled') !== '1',
      version,
      isRecent ? `${version} in ${mode} mode` : `${version} is too old`,
      `Use one server, not a cluster, of ${OLDEST.major}.${OLDEST.minor} or later.`,
    ),
    judge(
      'eviction',
      policy === 'noeviction',
      policy,
      `${policy} can drop accepted work`,
      'Set maxmemory-policy to noeviction.',
    ),
    judge(
      'maxmemory',
      mib('maxmemory') > 0,
      `${mib('used_memory')} of ${mib('maxmemory')} MiB in use`,
      'It is not set, so a backlog can take all the memory of its host',
      'Set maxmemory, such as to 1gb.',
    ),
    judge(
      'persistence',
      field('aof_enabled') === '1' && field('aof_last_write_status') !== 'err',
      'append-only file',
      'No append-only file is being written, so a restart loses accepted work',
      'Set appendonly to yes, and give it a disk with room.',
    ),
  ];
}
