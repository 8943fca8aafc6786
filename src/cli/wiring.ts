// Builds the parts that several commands need, from the settings.
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Settings } from '../config/settings.js';
import { BubblewrapEngine } from '../engine/bubblewrap/bubblewrap-engine.js';
import { hostUser } from '../engine/bubblewrap/host-user.js';
import { RootfsCache } from '../engine/bubblewrap/rootfs/cache.js';
import { DockerEngine } from '../engine/docker/docker-engine.js';
import { DockerImages } from '../engine/docker/docker-images.js';
import type { DockerSettings } from '../engine/docker/endpoint.js';
import { DockerRedis } from '../engine/docker/redis-container.js';
import type { Engine } from '../engine/engine.js';
import { Installer } from '../images/installer.js';
import { ObjectStore } from '../storage/object-store.js';
import { openStorage } from '../storage/open-storage.js';
import { PrivateRedis } from '../store/private-redis.js';
import { messageOf, OperatorError } from '../system/errors.js';
import { readOrCreate } from '../system/shared-files.js';
import { step } from './terminal.js';

export function dockerSettings(settings: Settings): DockerSettings {
  return {
    host: settings.DOCKER_HOST,
    context: settings.DOCKER_CONTEXT,
    configDir: settings.DOCKER_CONFIG ?? join(homedir(), '.docker'),
    certDir: settings.DOCKER_CERT_PATH,
    tlsVerify: settings.DOCKER_TLS_VERIFY !== undefined,
  };
}

export async function deploymentId(settings: Settings): Promise<string> {
  return (await readOrCreate(join(settings.FUMEHOOD_DATA_DIR, 'deployment-id'), () => randomBytes(8).toString('hex')))
    .value;
}

function rootfsCache({ FUMEHOOD_ROOTFS_DIR, FUMEHOOD_DATA_DIR }: Settings): RootfsCache {
  // A root worker's containers run as another user, who may not enter its data folder.
  const usual = hostUser() ? '/var/cache/fumehood/rootfs' : join(FUMEHOOD_DATA_DIR, 'rootfs');
  return new RootfsCache(FUMEHOOD_ROOTFS_DIR ?? usual);
}

/** A `temporary` one shares nothing with the workers on this host. */
export function createEngine(
  settings: Settings,
  owner: { deployment: string; worker: string; temporary?: boolean },
): Engine {
  const common = { ...owner, runtime: settings.FUMEHOOD_RUNTIME };
  return settings.FUMEHOOD_ENGINE === 'bubblewrap'
    ? new BubblewrapEngine({ ...common, cache: rootfsCache(settings), searchPath: settings.variable('PATH') ?? '' })
    : new DockerEngine({ ...common, docker: dockerSettings(settings) });
}

export function createInstaller(settings: Settings): Installer {
  return new Installer({
    store: new DockerImages(dockerSettings(settings)),
    cache: settings.FUMEHOOD_ENGINE === 'bubblewrap' ? rootfsCache(settings) : undefined,
    dataDir: settings.FUMEHOOD_DATA_DIR,
    bases: { DEBIAN_IMAGE: settings.FUMEHOOD_DEBIAN_IMAGE, NODE_IMAGE: settings.FUMEHOOD_NODE_IMAGE },
    proxyVariables: settings.proxyVariables,
  });
}

export async function openObjectStore(settings: Settings): Promise<ObjectStore> {
  return new ObjectStore(await openStorage(settings.FUMEHOOD_STORAGE_URL, settings.variable));
}

/** The operator's Redis, or else the private one. */
export type RedisServer = Pick<PrivateRedis, 'url' | 'revive' | 'close'>;

export async function openRedisServer(settings: Settings): Promise<RedisServer> {
  if (!settings.REDIS_URL) {
    const container = new DockerRedis({
      docker: dockerSettings(settings),
      image: settings.FUMEHOOD_REDIS_IMAGE,
      deployment: await deploymentId(settings),
      onStep: step,
    });
    return PrivateRedis.open(settings.FUMEHOOD_DATA_DIR, container);
  }
  return { url: await operatorsRedisUrl(settings.REDIS_URL, settings), revive: async () => {}, close: async () => {} };
}

/** With the password from its file, if there is one. */
export async function operatorsRedisUrl(given: string, settings: Settings): Promise<string> {
  const url = new URL(given);
  if (settings.FUMEHOOD_REDIS_PASSWORD_FILE) {
    const password = await readFile(settings.FUMEHOOD_REDIS_PASSWORD_FILE, 'utf8').catch((error: unknown) => {
      throw new OperatorError(`FUMEHOOD_REDIS_PASSWORD_FILE cannot be read: ${messageOf(error)}`);
    });
    url.password = encodeURIComponent(password.trim());
  }
  return url.href;
}
