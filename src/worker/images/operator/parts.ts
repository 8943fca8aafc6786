// Writes the config and the layers of an operator's image to storage, and reads them back as an archive for an engine.
import { createHash } from 'node:crypto';
import { pipeline as connect, type Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { constants, createGzip } from 'node:zlib';
import { decompress } from '../../../core/archives/decompress.js';
import { digestOf } from '../../../core/archives/tar-scanner.js';
import { MB } from '../../../core/contract/disk.js';
import type { SizedStream } from '../../../core/storage/storage.js';
import type { ImagePart, ImageRecords, StoredImage } from '../../../core/store/image-records.js';
import { OperatorError } from '../../../core/system/errors.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import { DamagedTreeError } from '../../../core/trees/errors.js';
import { readContent, type StoredContent, storeContent } from '../../../core/trees/file-content.js';
import type { TreeStore } from '../../../core/trees/tree-store.js';
import { emptyFolder } from '../../engines/layers/tree.js';
import { writeImageArchive } from '../../engines/layers/write-archive.js';
import { applyTree, recordsOfFolder } from '../built/files.js';

const FILE_NAME = 'part.gz';
/** With larger chunks than zlib's own, there are fewer trips to its thread. */
const GZIP_OPTIONS = { level: constants.Z_BEST_SPEED, chunkSize: MB };

export interface ImageStores {
  trees: TreeStore;
  imageRecords: ImageRecords;
}

export interface PartSource {
  /** This is checked against the bytes after decompression. */
  digest: string;
  /** The bytes may be compressed in any way that Docker saves a layer. */
  open(): AsyncIterable<Buffer>;
}

/** `count` is told the size of each piece after decompression, and may throw. */
export async function storePart(
  draft: TreeDraft,
  { open, digest }: PartSource,
  signal: AbortSignal,
  count: (bytes: number) => void = () => {},
): Promise<ImagePart> {
  const hash = createHash('sha256');
  async function* plainBytes(): AsyncGenerator<Buffer> {
    for await (const chunk of decompress(open(), { allowsZstd: true })) {
      signal.throwIfAborted();
      count(chunk.length);
      hash.update(chunk);
      yield chunk;
    }
  }
  const requireRoom = (): void => {
    if (draft.bytesLeft <= 0) throw new OperatorError('Storage has no room for the image.');
  };
  // A failure in the pipeline reaches the reader through its last stream.
  const compressed = connect(plainBytes, createGzip(GZIP_OPTIONS), () => {});
  const content = await storeContent(draft, compressed, [], requireRoom).finally(() => compressed.destroy());
  if (digestOf(hash) !== digest)
    throw new OperatorError(`The layer ${digest} is damaged: it does not match its digest.`);

  const folder = emptyFolder<StoredContent>();
  folder.entries.set(FILE_NAME, { kind: 'file', mode: 0o644, mtime: new Date(0), content });
  for (const record of recordsOfFolder(folder, '')) draft.addRecord(record);
  return { digest, tree: (await draft.commit({ roots: {} })).id };
}

/** The bytes are in gzip. */
export async function openPart(
  { trees, imageRecords }: ImageStores,
  part: Pick<ImagePart, 'tree'>,
): Promise<SizedStream> {
  const eraseIfDamaged = async (error: unknown): Promise<never> => {
    if (error instanceof DamagedTreeError) await imageRecords.eraseAllWith(part);
    throw error;
  };
  async function* chunksOf(content: StoredContent): AsyncGenerator<Buffer> {
    try {
      yield* readContent(trees.reader, content);
    } catch (error) {
      await eraseIfDamaged(error);
    }
  }
  const folder = emptyFolder<StoredContent>();
  await applyTree(folder, trees.reader, await trees.records.get(part.tree)).catch(eraseIfDamaged);
  const file = folder.entries.get(FILE_NAME);
  if (file?.kind !== 'file') return eraseIfDamaged(new DamagedTreeError('a part of an image is missing'));
  return { sizeBytes: Number(file.content.sizeBytes), chunks: chunksOf(file.content) };
}

/** The config names each layer by its digest, and an engine checks those. So this check covers the whole image. */
export async function readConfig(stores: ImageStores, { config }: StoredImage): Promise<Buffer> {
  const bytes = await buffer(decompress((await openPart(stores, config)).chunks, {}));
  if (digestOf(createHash('sha256').update(bytes)) === config.digest) return bytes;
  await stores.imageRecords.eraseAllWith(config);
  throw new DamagedTreeError("an image's config does not match its digest");
}

/** Returns an archive in the form of `docker save`. */
export function archiveOfStored(stores: ImageStores, image: StoredImage, tag: string): Readable {
  return writeImageArchive({
    tags: [tag],
    readConfig: () => readConfig(stores, image),
    layers: image.layers.map(({ tree }) => tree),
    openLayer: (tree) => openPart(stores, { tree }),
  });
}
