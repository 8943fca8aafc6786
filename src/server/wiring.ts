// Builds the parts that several commands need, from the settings.

import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ObjectStore } from '../core/storage/object-store.js';
import { openStorage } from '../core/storage/open-storage.js';
import type { RedisAddress } from '../core/store/redis-address.js';
import { messageOf, OperatorError } from '../core/system/errors.js';
import { readOrCreate } from '../core/system/shared-files.js';
import { printStep } from '../core/system/terminal.js';
import { BubblewrapEngine } from '../worker/engines/bubblewrap/bubblewrap-engine.js';
import { isRootWorker } from '../worker/engines/bubblewrap/host-user.js';
import { RootfsCache } from '../worker/engines/bubblewrap/rootfs/cache.js';
import { RootfsImporter } from '../worker/engines/bubblewrap/rootfs/importer.js';
import { DockerEngine } from '../worker/engines/docker/docker-engine.js';
import { DockerImages } from '../worker/engines/docker/docker-images.js';
import { DockerImporter } from '../worker/engines/docker/docker-importer.js';
import type { DockerSettings } from '../worker/engines/docker/endpoint.js';
import { DockerRedis } from '../worker/engines/docker/redis-container.js';
import type { Engine } from '../worker/engines/engine.js';
import type { ImageImporter } from '../worker/engines/image-store.js';
import { MicroVmEngine } from '../worker/engines/microvm/microvm-engine.js';
import { readBundle } from '../worker/images/bundle.js';
import { GUEST_IMAGE, type GuestImage, ImageInstaller, MICROVM_IMAGE } from '../worker/images/installer.js';
import type { RegistrySettings } from '../worker/images/operator/registry-copier.js';
import { PrivateRedis } from './private-redis.js';
import type { Settings } from './settings.js';

export function dockerSettings(settings: Settings): DockerSettings {
  return {
    host: settings.DOCKER_HOST,
    context: settings.DOCKER_CONTEXT,
    configDir: settings.DOCKER_CONFIG ?? join(homedir(), '.docker'),
    certDir: settings.DOCKER_CERT_PATH,
    tlsVerify: settings.DOCKER_TLS_VERIFY !== undefined,
  };
}

/** The id marks a deployment's containers, so that its workers never remove those of another on the same host. */
export async function loadDeploymentId(settings: Settings): Promise<string> {
  const path = join(settings.FUMEHOOD_DATA_DIR, 'deployment-id');
  const { value } = await readOrCreate(path, () => randomBytes(8).toString('hex'));
  return value;
}

function createRootfsCache({ FUMEHOOD_ROOTFS_DIR, FUMEHOOD_DATA_DIR, FUMEHOOD_ENGINE }: Settings): RootfsCache {
  // bubblewrap adds mount points to an image, after which a VM's disk would differ from other hosts'.
  const name = FUMEHOOD_ENGINE === 'microvm' ? 'microvm' : 'rootfs';
  // Root's deployments on one host share their unpacked images.
  const defaultDir = join(isRootWorker() ? '/var/cache/fumehood' : FUMEHOOD_DATA_DIR, name);
  return new RootfsCache(FUMEHOOD_ROOTFS_DIR ?? defaultDir);
}

/** A `temporary` engine shares nothing with the workers on this host, so closing it leaves the host as it was. */
export function createEngine(
  settings: Settings,
  owner: { deployment: string; worker: string; temporary?: boolean },
): Engine {
  const common = { ...owner, runtime: settings.FUMEHOOD_RUNTIME };
  if (hasDaemon(settings)) return new DockerEngine({ ...common, docker: dockerSettings(settings) });
  const options = { ...common, cache: createRootfsCache(settings), searchPath: settings.readVariable('PATH') ?? '' };
  if (settings.FUMEHOOD_ENGINE === 'bubblewrap') return new BubblewrapEngine(options);
  return new MicroVmEngine({ ...options, accelerator: settings.FUMEHOOD_MICROVM_ACCEL });
}

/** An engine with no daemon makes its containers itself, from images that it has unpacked. */
export function hasDaemon({ FUMEHOOD_ENGINE }: Settings): boolean {
  return FUMEHOOD_ENGINE === 'docker';
}

/** Returns how large the fetched images may be in all. A microVM's takes its size twice, as files and as a disk. */
export function imageCacheMbOf({ FUMEHOOD_IMAGE_CACHE_MB, FUMEHOOD_ENGINE }: Settings): number {
  return Math.ceil(FUMEHOOD_IMAGE_CACHE_MB / (FUMEHOOD_ENGINE === 'microvm' ? 2 : 1));
}

export function guestImageOf({ FUMEHOOD_ENGINE }: Settings): GuestImage {
  return FUMEHOOD_ENGINE === 'microvm' ? MICROVM_IMAGE : GUEST_IMAGE;
}

export function createInstaller(settings: Settings): ImageInstaller {
  return new ImageInstaller({
    store: new DockerImages(dockerSettings(settings)),
    cache: hasDaemon(settings) ? undefined : createRootfsCache(settings),
    bundle: readBundle(hasDaemon(settings) ? undefined : settings.FUMEHOOD_BUNDLE_DIR),
    guest: guestImageOf(settings),
    needsOwnGuest: !hasDaemon(settings) && isRootWorker(),
    dataDir: settings.FUMEHOOD_DATA_DIR,
    claimant: () => loadDeploymentId(settings),
    bases: { DEBIAN_IMAGE: settings.FUMEHOOD_DEBIAN_IMAGE, NODE_IMAGE: settings.FUMEHOOD_NODE_IMAGE },
    proxyVariables: settings.proxyVariables,
  });
}

/** A worker with no use for Docker, either for containers or for builds, asks registries by itself. */
export function registrySettings(settings: Settings): RegistrySettings | undefined {
  if (hasDaemon(settings) || settings.FUMEHOOD_INSTALL_IMAGES) return undefined;
  return {
    dockerConfigDir: dockerSettings(settings).configDir,
    privateRegistries: settings.FUMEHOOD_PRIVATE_REGISTRIES ?? [],
  };
}

export function createImporter(settings: Settings, deployment: string): ImageImporter {
  return hasDaemon(settings)
    ? new DockerImporter(dockerSettings(settings), deployment)
    : new RootfsImporter(createRootfsCache(settings), deployment);
}

export async function openObjectStore(settings: Settings): Promise<ObjectStore> {
  return new ObjectStore(await openStorage(settings.FUMEHOOD_STORAGE_URL, settings.readVariable));
}

/** Stands for the Redis at REDIS_URL, or else the private one. Only the private one is ever restarted or stopped. */
export type RedisServer = RedisAddress & Pick<PrivateRedis, 'restartIfDown' | 'close'>;

export async function openRedisServer(settings: Settings): Promise<RedisServer> {
  if (!settings.REDIS_URL) {
    const container = new DockerRedis({
      docker: dockerSettings(settings),
      image: settings.FUMEHOOD_REDIS_IMAGE,
      deployment: await loadDeploymentId(settings),
      onStep: printStep,
    });
    return PrivateRedis.open(settings.FUMEHOOD_DATA_DIR, container);
  }
  const address = await externalRedisAddress(settings.REDIS_URL, settings);
  return { ...address, restartIfDown: async () => {}, close: async () => {} };
}

/** The URL gets the password from FUMEHOOD_REDIS_PASSWORD_FILE, if that is set. */
export async function externalRedisAddress(redisUrl: string, settings: Settings): Promise<RedisAddress> {
  const url = new URL(redisUrl);
  if (settings.FUMEHOOD_REDIS_PASSWORD_FILE) {
    const password = await readFile(settings.FUMEHOOD_REDIS_PASSWORD_FILE, 'utf8').catch((error: unknown) => {
      throw new OperatorError(`FUMEHOOD_REDIS_PASSWORD_FILE cannot be read: ${messageOf(error)}`);
    });
    url.password = encodeURIComponent(password.trim());
  }
  const { FUMEHOOD_REDIS_SENTINELS: servers, FUMEHOOD_REDIS_SENTINEL_PASSWORD: password } = settings;
  return { url: url.href, sentinels: servers && { servers, password } };
}
