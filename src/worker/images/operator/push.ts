// Puts an image that this host has built or pulled into storage, so that no other host has to.
import { join } from 'node:path';
import { MB } from '../../../core/contract/disk.js';
import type { ObjectStore } from '../../../core/storage/object-store.js';
import type { StoredImage } from '../../../core/store/image-records.js';
import { OperatorError } from '../../../core/system/errors.js';
import { freeBytesAt } from '../../../core/system/free-space.js';
import { withFileLock } from '../../../core/system/shared-files.js';
import { HOST_PLATFORM } from '../../engines/layers/archive.js';
import type { ImageInstaller } from '../installer.js';
import { withLocalImage } from '../local-image.js';
import { type LockEntry, originalDigestOf } from '../lock.js';
import type { ImageStores } from './parts.js';
import { type StoreOutcome, storeArchivedParts, storeImage } from './store-image.js';

const OTHER_PUSH_WAIT_MS = 2 * 60 * 60_000;
/** Docker's archive, our copy of it and the stored image can all be on one disk, and they must not fill it. */
const ROOM_FACTOR = 4;

export interface PushOptions extends ImageStores {
  installer: Pick<ImageInstaller, 'archiveOf' | 'describe' | 'guest'>;
  objects: Pick<ObjectStore, 'freeBytes'>;
  dataDir: string;
}

export interface LockedImage {
  name: string;
  entry: LockEntry;
}

export type PushOutcome = StoreOutcome | 'not in Docker';

export function isStoredCopyOf({ name, entry }: LockedImage, image: StoredImage): boolean {
  return image.name === name && image.inputs === entry.inputs && image.digest === originalDigestOf(entry);
}

export function pushImage(options: PushOptions, locked: LockedImage, signal: AbortSignal): Promise<PushOutcome> {
  const { installer, imageRecords, dataDir } = options;
  const { name, entry } = locked;
  const { inputs, contents } = entry;
  const digest = originalDigestOf(entry);
  // Workers with one data folder wait for the first of them, and then find the image stored.
  return withFileLock(join(dataDir, 'push'), { waitMs: OTHER_PUSH_WAIT_MS, signal }, async () => {
    // This comes before Docker is asked, because a host that fetched the image may have no Docker.
    if ((await imageRecords.list(HOST_PLATFORM)).some((image) => isStoredCopyOf(locked, image))) return 'present';
    const details = await installer.describe(entry.digest);
    if (!details) return 'not in Docker';
    const { createdAt, bytes } = details;
    return storeImage(options, { name, inputs, contents, digest, createdAt }, async (draft, stored) => {
      await requireRoom(options, bytes);
      const parts = await withLocalImage(options, { digest: entry.digest, reader: 'push' }, signal, (image) =>
        storeArchivedParts(options, draft, { image, stored }, signal),
      );
      return { ...parts, bytes };
    });
  });
}

async function requireRoom({ objects, dataDir }: PushOptions, imageBytes: number): Promise<void> {
  const neededBytes = imageBytes * ROOM_FACTOR;
  if (Math.min(await freeBytesAt(dataDir), await objects.freeBytes()) >= neededBytes) return;
  throw new OperatorError(
    `Storing the image needs ${Math.ceil(neededBytes / MB)} MiB free, both in storage and in the data folder.`,
  );
}
