// Records one of the operator's images in storage. It may come from this host's Docker, an archive or a registry.
import { createReadStream } from 'node:fs';
import { MB } from '../../../core/contract/disk.js';
import { type ImagePart, OPERATOR, type StoredImage } from '../../../core/store/image-records.js';
import { OperatorError } from '../../../core/system/errors.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import { HOST_PLATFORM, type ImageInArchive } from '../../engines/layers/archive.js';
import { type ImageStores, storePart } from './parts.js';

export type ImageParts = Pick<StoredImage, 'platform' | 'bytes' | 'config' | 'layers'>;
export type ImageFacts = Omit<StoredImage, 'v' | keyof ImageParts>;

/** 'present' means that storage has this build, or a later one of the same recipe. */
export type StoreOutcome = 'stored' | 'present';

/** `storeParts` is called only if storage lacks the image, and gets the images that it has. */
export async function storeImage(
  stores: ImageStores,
  facts: ImageFacts,
  storeParts: (draft: TreeDraft, stored: readonly StoredImage[]) => Promise<ImageParts>,
): Promise<StoreOutcome> {
  const { imageRecords, trees } = stores;
  const stored = await imageRecords.list(HOST_PLATFORM);
  const rival = stored.find(({ name, inputs }) => name === facts.name && inputs === facts.inputs);
  if (rival && (rival.digest === facts.digest || rival.createdAt >= facts.createdAt)) return 'present';
  return trees.withDraft(OPERATOR, undefined, async (draft) => {
    const parts = (await reuseImage(stores, draft, stored, facts.digest)) ?? (await storeParts(draft, stored));
    return (await imageRecords.put({ ...parts, ...facts, v: 1 })) ? 'stored' : 'present';
  });
}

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

/** Stores those of the image's files that none of the `stored` images has. */
export async function storeArchivedParts(
  { trees }: ImageStores,
  draft: TreeDraft,
  { image, stored }: { image: ImageInArchive; stored: readonly StoredImage[] },
  signal: AbortSignal,
): Promise<Omit<ImageParts, 'bytes'>> {
  if (image.platform !== HOST_PLATFORM) {
    throw new OperatorError(`The image is for ${image.platform}, and this host is ${HOST_PLATFORM}.`);
  }
  const known = new Map(stored.flatMap(({ config, layers }) => [config, ...layers]).map((part) => [part.digest, part]));
  const findOrStore = async ({ path, digest }: ImageInArchive['layers'][number]): Promise<ImagePart> => {
    const earlier = known.get(digest);
    if (earlier && (await trees.records.holdInDraft(draft.id, earlier.tree))) return earlier;
    const part = await storePart(draft, { digest, open: () => createReadStream(path, { highWaterMark: MB }) }, signal);
    known.set(digest, part);
    return part;
  };
  const layers: ImagePart[] = [];
  for (const layer of image.layers) layers.push(await findOrStore(layer));
  const config = await findOrStore({ path: image.configPath, digest: image.digest });
  return { platform: image.platform, config, layers };
}
