// Puts the images of an archive from `fumehood images save` into storage. This needs no Docker, so the archive can be
// piped into a deployment whose Redis and storage can't be reached from the machine that built it.
import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { decompress } from '../../../core/archives/decompress.js';
import { MB } from '../../../core/contract/disk.js';
import { OperatorError } from '../../../core/system/errors.js';
import type { ImageInArchive } from '../../engines/layers/archive.js';
import { contentsOf } from '../contents.js';
import { type ImageInstaller, type Installable, isGuestImage, notMadeHereError, storedNameOf } from '../installer.js';
import { withArchivedImages } from '../local-image.js';
import type { ImageStores } from './parts.js';
import { type StoreOutcome, storeArchivedParts, storeImage } from './store-image.js';

export interface PushArchiveOptions extends ImageStores {
  installer: Pick<ImageInstaller, 'inputsInTags'>;
  dataDir: string;
  /** The archive may take this much of the disk. */
  maxBytes: number;
  onOutcome(target: Installable, outcome: StoreOutcome): void;
}

export function pushArchive(
  options: PushArchiveOptions,
  targets: readonly Installable[],
  archive: Readable,
  signal: AbortSignal,
): Promise<void> {
  const request = { ...options, reader: `archive-${process.pid}`, open: async () => archive };
  return withArchivedImages(request, signal, async (images) => {
    if (images.length === 0) throw new OperatorError('The archive holds no image.');
    const unmatched: string[] = [];
    for (const image of images) {
      const matchCount = await storeForEachTarget(options, targets, image, signal);
      if (matchCount === 0) unmatched.push(image.tags[0] ?? image.digest);
    }
    if (unmatched.length > 0) throw notMadeHereError(images.length - unmatched.length, unmatched);
  });
}

/** Returns how many of the targets have this image. */
async function storeForEachTarget(
  options: PushArchiveOptions,
  targets: readonly Installable[],
  image: ImageInArchive,
  signal: AbortSignal,
): Promise<number> {
  let matchCount = 0;
  for (const target of targets) {
    const inputs = await options.installer.inputsInTags(target, image.tags);
    if (!inputs) continue;
    matchCount++;
    const contents = isGuestImage(target) ? undefined : contentsOf(target);
    const facts = { name: storedNameOf(target), inputs, contents, digest: image.digest, createdAt: image.createdAt };
    const outcome = await storeImage(options, facts, async (draft, stored) => ({
      ...(await storeArchivedParts(options, draft, { image, stored }, signal)),
      bytes: await unpackedBytesOf(image),
    }));
    options.onOutcome(target, outcome);
  }
  return matchCount;
}

async function unpackedBytesOf({ layers }: ImageInArchive): Promise<number> {
  let bytes = 0;
  for (const { path } of layers) {
    const chunks = decompress(createReadStream(path, { highWaterMark: MB }), { allowsZstd: true });
    for await (const chunk of chunks) bytes += chunk.length;
  }
  return bytes;
}
