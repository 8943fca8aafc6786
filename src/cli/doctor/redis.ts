// The doctor's checks of Redis. They read INFO, because managed servers allow that even where they forbid CONFIG.
import { Redis } from 'ioredis';
import { MB } from '../../core/contract/disk.js';
import { redisKeys } from '../../core/store/keyspace.js';
import { clientOptionsFor, type RedisAddress } from '../../core/store/redis-address.js';
import { infoField, isSupportedRedis, MIN_REDIS_VERSION } from '../../core/store/redis-version.js';
import { codeOf, messageOf } from '../../core/system/errors.js';
import { readPrivateRedisUrl } from '../../server/private-redis.js';
import type { Settings } from '../../server/settings.js';
import { externalRedisAddress } from '../../server/wiring.js';
import { type Finding, failed, ok, skipped, warned } from './finding.js';
import { checkStorage } from './storage.js';

const REDIS_TIMEOUT_MS = 5000;
const NOT_RUNNING = 'REDIS_URL is unset, and the private Redis is not running. A service starts it';

/** Checks the storage too, because only Redis knows which storage is the deployment's. */
export async function checkRedis(settings: Settings): Promise<Finding[]> {
  const { REDIS_URL, FUMEHOOD_DATA_DIR } = settings;
  try {
    const url = REDIS_URL ?? (await readPrivateRedisUrl(FUMEHOOD_DATA_DIR));
    if (!url) return [skipped('redis', NOT_RUNNING)];
    const { info, storageMarker } = await queryRedis(REDIS_URL ? await externalRedisAddress(url, settings) : { url });
    const storage = await checkStorage(settings, storageMarker);
    return [ok('redis', `answers at ${new URL(url).host}`), ...findingsFromRedisInfo(info), storage];
  } catch (error) {
    if (!REDIS_URL && codeOf(error) === 'ECONNREFUSED') return [skipped('redis', NOT_RUNNING)];
    const remedy = REDIS_URL
      ? 'Start it, or check the address and the password in REDIS_URL and FUMEHOOD_REDIS_PASSWORD_FILE.'
      : 'Check FUMEHOOD_DATA_DIR, and redis/redis.log in it.';
    return [failed('redis', messageOf(error) || (codeOf(error) ?? 'It does not answer'), remedy)];
  }
}

async function queryRedis(address: RedisAddress): Promise<{ info: string; storageMarker: string | null }> {
  const redis = new Redis(address.url, {
    ...clientOptionsFor(address),
    lazyConnect: true,
    retryStrategy: () => null,
    sentinelRetryStrategy: () => null,
    failoverDetector: false,
    connectTimeout: REDIS_TIMEOUT_MS,
    commandTimeout: REDIS_TIMEOUT_MS,
  });
  // A failed call says only that the connection closed. The real cause comes in the error event.
  let cause: unknown;
  redis.on('error', (error) => {
    cause ??= error;
  });
  try {
    await redis.connect();
    const info = await redis.info();
    // A cluster would redirect the GET, and fails the version check anyway.
    const storageMarker = isCluster(info) ? null : await redis.get(redisKeys.storageIdentity);
    return { info, storageMarker };
  } catch (error) {
    throw cause ?? error;
  } finally {
    redis.disconnect();
  }
}

export function findingsFromRedisInfo(info: string): Finding[] {
  return [checkVersion(info), checkEviction(info), checkMaxMemory(info), checkPersistence(info)];
}

function fieldOf(info: string, name: string): string {
  return infoField(info, name) ?? 'unknown';
}

function isCluster(info: string): boolean {
  return infoField(info, 'cluster_enabled') === '1';
}

function checkVersion(info: string): Finding {
  const subject = 'redis version';
  const version = fieldOf(info, 'redis_version');
  const remedy = `Use one server, not a cluster, of ${MIN_REDIS_VERSION} or later.`;
  if (!isSupportedRedis(version)) return failed(subject, `${version} is too old`, remedy);
  if (isCluster(info)) return failed(subject, `${version} in ${fieldOf(info, 'redis_mode')} mode`, remedy);
  return ok(subject, version);
}

function checkEviction(info: string): Finding {
  const subject = 'redis eviction';
  const policy = fieldOf(info, 'maxmemory_policy');
  if (policy === 'noeviction') return ok(subject, policy);
  return failed(subject, `${policy} can drop accepted work`, 'Set maxmemory-policy to noeviction.');
}

function checkMaxMemory(info: string): Finding {
  const subject = 'redis maxmemory';
  const usedMb = Math.ceil(Number(fieldOf(info, 'used_memory')) / MB);
  const maxMb = Math.ceil(Number(fieldOf(info, 'maxmemory')) / MB);
  if (maxMb > 0) return ok(subject, `${usedMb} of ${maxMb} MiB in use`);
  return failed(
    subject,
    'It is not set, so a backlog can take all the memory of its host',
    'Set maxmemory, such as to 1gb.',
  );
}

/**
 * A missing append-only file is only a warning: managed servers such as ElastiCache have none, and rely on
 * replicas.
 */
function checkPersistence(info: string): Finding {
  const subject = 'redis persistence';
  if (infoField(info, 'aof_enabled') !== '1') {
    const remedy = 'Set appendonly to yes. On a managed server that has no such setting, give it a replica.';
    return warned(subject, 'There is no append-only file, so a restart can lose accepted work', remedy);
  }
  if (infoField(info, 'aof_last_write_status') === 'err') {
    return failed(subject, 'The append-only file cannot be written', 'Give it a disk with room.');
  }
  return ok(subject, 'append-only file');
}
