// Reads images out of this host's Docker, or out of an archive. That says only at its end which layers come first, so they
// go to the disk.

import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { TarLimits } from '../../core/archives/tar-scanner.js';
import { type ImageInArchive, parseImageArchive } from '../engines/layers/archive.js';
import { TarReader } from '../engines/layers/tar.js';
import type { ImageInstaller } from './installer.js';

const LIMITS: TarLimits = { entries: 10_000, bytes: 64 * 2 ** 30 };
const SCRATCH_FOLDER = 'scratch';
/** No image is read for this long, so a folder of that age was left by a process that died. */
const ABANDONED_AFTER_MS = 25 * 3_600_000;

export interface LocalImages {
  installer: Pick<ImageInstaller, 'archiveOf'>;
  dataDir: string;
}

export interface LocalImageRequest {
  digest: string;
  /** No two with this name may read at once. Whatever an earlier one has left on the disk is removed. */
  reader: string;
  maxBytes?: number;
}

interface ArchiveRequest extends Omit<LocalImageRequest, 'digest'> {
  dataDir: string;
  open(): Promise<Readable>;
}

/** The image's files are on the disk until `use` settles. */
export function withLocalImage<T>(
  { installer, dataDir }: LocalImages,
  { digest, ...request }: LocalImageRequest,
  signal: AbortSignal,
  use: (image: ImageInArchive) => Promise<T>,
): Promise<T> {
  const open = (): Promise<Readable> => installer.archiveOf(digest, signal);
  return withArchivedImages({ ...request, dataDir, open }, signal, ([image]) => {
    if (!image) throw new Error("Docker's archive holds no image.");
    return use(image);
  });
}

/** This is as `withLocalImage`, but for all the images of any archive. */
export async function withArchivedImages<T>(
  { dataDir, open, reader: name, maxBytes = LIMITS.bytes }: ArchiveRequest,
  signal: AbortSignal,
  use: (images: ImageInArchive[]) => Promise<T>,
): Promise<T> {
  const scratch = await makeScratchFolder(join(dataDir, SCRATCH_FOLDER), name);
  try {
    const archive = await open();
    const reader = new TarReader(scratch, { ...LIMITS, bytes: maxBytes }, signal);
    const { entries } = await reader.read(archive).finally(() => archive.destroy());
    return await use(await parseImageArchive(entries));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function makeScratchFolder(parent: string, reader: string): Promise<string> {
  await mkdir(parent, { recursive: true, mode: 0o700 });
  for (const name of await readdir(parent)) {
    const info = await stat(join(parent, name)).catch(() => undefined);
    const isAbandoned = info && Date.now() - info.mtimeMs > ABANDONED_AFTER_MS;
    if (isAbandoned || name === reader) await rm(join(parent, name), { recursive: true, force: true });
  }
  await mkdir(join(parent, reader), { mode: 0o700 });
  return join(parent, reader);
}
