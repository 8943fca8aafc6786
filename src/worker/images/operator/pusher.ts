// Has a worker store each image that its host has built or pulled, soon after that image enters the lock.
import type { CurrentConfig } from '../../../core/config/live-config.js';
import { isOutage } from '../../../core/store/errors.js';
import { messageOf } from '../../../core/system/errors.js';
import type { Log } from '../../../core/telemetry/log.js';
import { DockerError } from '../../engines/docker/daemon.js';
import type { Readiness } from '../../readiness.js';
import { entryOf, type Installable, isGuestImage, storedNameOf } from '../installer.js';
import { readLock } from '../lock.js';
import type { BuildClaims } from './build-claims.js';
import { isStoredCopyOf, type LockedImage, type PushOptions, pushImage } from './push.js';
import type { ImageSupplier } from './supplier.js';

const PUSH_RETRY_AFTER_MS = 5 * 60_000;

export interface ImagePusherOptions extends PushOptions {
  config: CurrentConfig;
  sharesImages: boolean;
  supplier: Pick<ImageSupplier, 'listStored'>;
  claims: Pick<BuildClaims, 'endIfBuilt' | 'endAllBuilt'>;
  readiness(): Pick<Readiness, 'inventory' | 'guestImage' | 'launcher' | 'isStarting'>;
  log: Log;
}

export class ImagePusher {
  /** This has the time before which a locked image is not pushed again, by its name, digest and recipe. */
  private readonly nextPushAt = new Map<string, number>();

  constructor(private readonly options: ImagePusherOptions) {}

  /** Stores the locked images that storage lacks, one at a time. Only an image that has worked here is passed on. */
  async pushAll(stopping: AbortSignal): Promise<void> {
    const { config, dataDir, sharesImages, readiness, supplier, claims } = this.options;
    if (!sharesImages) return;
    // A worker that has failed its proof stores nothing, so the others must not go on waiting for what it has built.
    if (!readiness().launcher && !readiness().isStarting) await claims.endAllBuilt();
    if (!readiness().launcher) return;
    const lock = await readLock(dataDir);
    const stored = await supplier.listStored();
    const targets: Installable[] = [this.options.installer.guest, ...config().templates.values()];
    for (const target of targets) {
      const name = storedNameOf(target);
      const entry = entryOf(lock, target);
      if (!entry || stopping.aborted) continue;
      const { guestImage, inventory } = readiness();
      const hasWorked = (isGuestImage(target) ? guestImage : inventory.installed.get(name)?.image) === entry.digest;
      const isStored = stored.some((image) => isStoredCopyOf({ name, entry }, image));
      if (hasWorked && !isStored) await this.pushIfDue({ name, entry }, stopping);
      if (hasWorked || Object.hasOwn(inventory.faults, name)) await claims.endIfBuilt({ name, inputs: entry.inputs });
    }
  }

  private async pushIfDue(locked: LockedImage, stopping: AbortSignal): Promise<void> {
    const { log } = this.options;
    const key = `${locked.name} ${locked.entry.digest} ${locked.entry.inputs}`;
    if (performance.now() < (this.nextPushAt.get(key) ?? 0)) return;
    try {
      if ((await pushImage(this.options, locked, stopping)) === 'stored') {
        log.info({ template: locked.name, image: locked.entry.digest }, 'an image was stored');
        return;
      }
    } catch (error) {
      if (stopping.aborted) return;
      // A bubblewrap host may have no Docker, and the health check reports an outage.
      const hasNoDocker = error instanceof DockerError && error.status === undefined;
      const level = hasNoDocker || isOutage(error) ? 'debug' : 'warn';
      log[level]({ template: locked.name, reason: messageOf(error) }, 'an image was not stored');
    }
    this.nextPushAt.set(key, performance.now() + PUSH_RETRY_AFTER_MS);
  }
}
