// Builds the parts that several commands need, from the settings.
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Settings } from '../config/settings.js';
import { DockerImages } from '../engine/docker/docker-images.js';
import type { DockerSettings } from '../engine/docker/endpoint.js';
import { DockerRedis } from '../engine/docker/redis-container.js';
import { Installer } from '../images/installer.js';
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

export function createInstaller(settings: Settings): Installer {
  return new Installer({
    store: new DockerImages(dockerSettings(settings)),
    dataDir: settings.FUMEHOOD_DATA_DIR,
    bases: { DEBIAN_IMAGE: settings.FUMEHOOD_DEBIAN_IMAGE, NODE_IMAGE: settings.FUMEHOOD_NODE_IMAGE },
    proxyVariables: settings.proxyVariables,
  });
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
