// Does the work of `fumehood images push`.
import type { Readable } from 'node:stream';
import { MB } from '../core/contract/disk.js';
import { isOutage } from '../core/store/errors.js';
import { ImageRecords } from '../core/store/image-records.js';
import { checkStorageIdentity } from '../core/store/storage-identity.js';
import { messageOf, OperatorError } from '../core/system/errors.js';
import { printStep, printToStdout } from '../core/system/terminal.js';
import { TreeStore } from '../core/trees/tree-store.js';
import type { Settings } from '../server/settings.js';
import { createInstaller, openObjectStore } from '../server/wiring.js';
import type { InstallOptions } from '../worker/images/image-maker.js';
import { type ImageInstaller, type Installable, storedNameOf } from '../worker/images/installer.js';
import { type PushOptions, pushImage } from '../worker/images/operator/push.js';
import { pushArchive } from '../worker/images/operator/push-archive.js';
import type { StoreOutcome } from '../worker/images/operator/store-image.js';
import { withRedis } from './with-redis.js';

const NEVER_ABORTED = new AbortController().signal;

function withStores(
  settings: Settings,
  use: (options: PushOptions & { installer: ImageInstaller }) => Promise<void>,
): Promise<void> {
  return withRedis(settings, async (redis) => {
    const objects = await openObjectStore(settings);
    await checkStorageIdentity(redis, objects);
    await use({
      installer: createInstaller(settings),
      dataDir: settings.FUMEHOOD_DATA_DIR,
      objects,
      trees: new TreeStore(redis, objects),
      imageRecords: new ImageRecords(redis),
    });
  });
}

function printOutcome(target: Installable, outcome: StoreOutcome): void {
  const words = outcome === 'stored' ? 'is stored' : 'was in storage already, or a later build of it is';
  printToStdout(`${target.name} ${words}`);
}

export function pushFromDocker(
  settings: Settings,
  targets: readonly Installable[],
  installOptions: InstallOptions,
): Promise<void> {
  return withStores(settings, async (options) => {
    for (const target of targets) {
      const name = target.name;
      await options.installer.install(target, installOptions);
      const { entry } = await options.installer.inspect(target);
      printStep(`Storing the ${name} image`);
      const outcome = entry && (await pushImage(options, { name: storedNameOf(target), entry }, NEVER_ABORTED));
      if (!outcome || outcome === 'not in Docker') {
        throw new OperatorError(`Docker does not have the ${name} image. Run this on the host that built it.`);
      }
      printOutcome(target, outcome);
    }
  });
}

export function pushFromArchive(settings: Settings, targets: readonly Installable[], archive: Readable): Promise<void> {
  const maxBytes = settings.FUMEHOOD_IMAGE_CACHE_MB * MB;
  const explain = (error: unknown): never => {
    if (error instanceof OperatorError || isOutage(error)) throw error;
    throw new OperatorError(`The archive cannot be stored: ${messageOf(error)}.`);
  };
  return withStores(settings, (options) =>
    pushArchive({ ...options, maxBytes, onOutcome: printOutcome }, targets, archive, NEVER_ABORTED).catch(explain),
  );
}
