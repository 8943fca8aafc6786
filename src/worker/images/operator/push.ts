// Puts an image that this host has built or pulled into storage, so that no other host has to.
import { join } from 'node:path';
import { MB } from '../../../core/contract/disk.js';
import type { ObjectStore } from '../../../core/storage/object-store.js';
import { type ImagePart, OPERATOR, type StoredImage } from '../../../core/store/image-records.js';
import { OperatorError } from '../../../core/system/errors.js';
import { freeBytesAt } from '../../../core/system/free-space.js';
import { withFileLock } from '../../../core/system/shared-files.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import { HOST_PLATFORM, type ImageInArchive } from '../../engines/layers/archive.js';
import type { ImageInstaller } from '../installer.js';
import { withLocalImage } from '../local-image.js';
import { type LockEntry, originalDigestOf } from '../lock.js';
import { type ImageStores, storePart } from './parts.js';

const OTHER_PUSH_WAIT_MS = 2 * 60 * 60_000;
/** Docker's archive, our copy of it and the stored image can all be on one disk, and they must not fill it. */
const ROOM_FACTOR = 4;

export interface PushOptions extends ImageStores {
  installer: Pick<ImageInstaller, 'archiveOf' | 'describe'>;
  objects: Pick<ObjectStore, 'freeBytes'>;
  dataDir: string;
}

export interface LockedImage {
  name: string;
  entry: LockEntry;
}

/** 'present' means that storage has this build, or a later one of the same recipe. */
export type PushOutcome = 'stored' | 'present' | 'not in Docker';

export function pushImage(options: PushOptions, locked: LockedImage, signal: AbortSignal): Promise<PushOutcome> {
  const { installer, imageRecords, trees, dataDir } = options;
  const { name, entry } = locked;
  // Workers with one data folder wait for the first of them, and then find the image stored.
  return withFileLock(join(dataDir, 'push'), { waitMs: OTHER_PUSH_WAIT_MS, signal }, async () => {
    const stored = await imageRecords.list(HOST_PLATFORM);
    const rival = stored.find((image) => image.name === name && image.inputs === entry.inputs);
    const digest = originalDigestOf(entry);
    if (rival?.digest === digest) return 'present';
    const details = await installer.describe(entry.digest);
    if (!details) return 'not in Docker';
    if (rival && rival.createdAt >= details.createdAt) return 'present';

    return trees.withDraft(OPERATOR, undefined, async (draft) => {
      const { inputs, contents } = entry;
      const parts =
        (await reuseImage(options, draft, stored, digest)) ??
        (await storeImage(options, draft, { stored, digest: entry.digest, bytes: details.bytes }, signal));
      const image = { ...parts, v: 1, name, inputs, contents, digest, createdAt: details.createdAt } as const;
      return (await imageRecords.put(image)) ? 'stored' : 'present';
    });
  });
}

type ImageParts = Pick<StoredImage, 'platform' | 'bytes' | 'config' | 'layers'>;

/** Two templates can have one image, and the second then needs no more than a record. */
async function reuseImage(
  stores: ImageStores,
  draft: TreeDraft,
  stored: readonly StoredImage[],
  digest: string,
): Promise<ImageParts | undefined> {
  const twin = stored.find((image) => image.digest === digest);
  if (!twin) return undefined;
  for (const part of [twin.config, ...twin.layers]) {
    if (!(await stores.trees.records.holdInDraft(draft.id, part.tree))) return undefined;
  }
  return twin;
}

async function storeImage(
  options: PushOptions,
  draft: TreeDraft,
  { stored, digest, bytes }: { stored: readonly StoredImage[]; digest: string; bytes: number },
  signal: AbortSignal,
): Promise<ImageParts> {
  await requireRoom(options, bytes);
  const known = new Map(stored.flatMap(({ config, layers }) => [config, ...layers]).map((part) => [part.digest, part]));
  const findOrStore = async (file: ImageInArchive['layers'][number]): Promise<ImagePart> => {
    const earlier = known.get(file.digest);
    if (earlier && (await options.trees.records.holdInDraft(draft.id, earlier.tree))) return earlier;
    const part = await storePart(draft, file, signal);
    known.set(part.digest, part);
    return part;
  };
  return withLocalImage(options, { digest, reader: 'push' }, signal, async (image) => {
    if (image.platform !== HOST_PLATFORM) {
      throw new OperatorError(`The image is for ${image.platform}, and this host is ${HOST_PLATFORM}.`);
    }
    const layers: ImagePart[] = [];
    for (const layer of image.layers) layers.push(await findOrStore(layer));
    const config = await findOrStore({ path: image.configPath, digest: image.digest });
    return { platform: image.platform, bytes, config, layers };
  });
}

async function requireRoom({ objects, dataDir }: PushOptions, imageBytes: number): Promise<void> {
  const neededBytes = imageBytes * ROOM_FACTOR;
  if (Math.min(await freeBytesAt(dataDir), await objects.freeBytes()) >= neededBytes) return;
  throw new OperatorError(
    `Storing the image needs ${Math.ceil(neededBytes / MB)} MiB free, both in storage and in the data folder.`,
  );
}
