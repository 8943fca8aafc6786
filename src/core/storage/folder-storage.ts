import { randomBytes } from 'node:crypto';
import { chmod, mkdir, open, opendir, rename, rm, stat, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { codeOf } from '../system/errors.js';
import {
  type ByteRange,
  contentSize,
  type ListedObject,
  lastOffsetOf,
  ObjectNotFoundError,
  type SizedStream,
  type Storage,
  StorageUnavailableError,
} from './storage.js';
import { UploadSource } from './upload-source.js';

/** Redis and Docker often share the disk, so storage leaves them this much, or a twentieth of a small disk. */
const SPARE_BYTES = 128 * 1024 * 1024;
const SMALL_DISK_SPARE_DIVISOR = 20;
const READ_CHUNK_BYTES = 256 * 1024;
const MISCONFIGURED_CODES = ['EACCES', 'EPERM', 'EROFS', 'ENOTDIR', 'EEXIST'];

function diskFullError(cause?: unknown): StorageUnavailableError {
  return new StorageUnavailableError('full', 'The disk that holds the storage folder is full.', cause);
}

function toStorageError(error: unknown): unknown {
  const code = codeOf(error);
  if (code === undefined || code.startsWith('ERR_')) return error;
  if (code === 'ENOSPC' || code === 'EDQUOT') return diskFullError(error);
  if (MISCONFIGURED_CODES.includes(code)) {
    const message = `The storage folder cannot be used (${code}). Check FUMEHOOD_STORAGE_URL and its permissions.`;
    return new StorageUnavailableError('misconfigured', message, error);
  }
  return new StorageUnavailableError('unreachable', `The storage folder cannot be reached (${code}).`, error);
}

function throwStorageError(error: unknown): never {
  throw toStorageError(error);
}

function ignoreMissing(error: unknown): undefined {
  return codeOf(error) === 'ENOENT' ? undefined : throwStorageError(error);
}

/**
 * Keeps each object in a file. Files get the root folder's permissions for owner and group, so that two users can share
 * the storage.
 */
export class FolderStorage implements Storage {
  constructor(private readonly root: string) {}

  async put(key: string, content: Buffer | SizedStream): Promise<void> {
    const path = join(this.root, key);
    // A draft that a crash leaves behind is listed like any object, so the sweep removes it.
    const draftPath = `${path}.${randomBytes(6).toString('hex')}.draft`;
    const source = new UploadSource(content);
    try {
      const fileMode = await this.prepareFolder(dirname(path));
      if (contentSize(content) > (await this.freeBytes())) throw diskFullError();
      await writeAndSync(draftPath, fileMode, source);
      await rename(draftPath, path);
      await syncFolder(dirname(path));
    } catch (error) {
      await rm(draftPath, { force: true }).catch(() => {});
      throw source.failure ?? toStorageError(error);
    }
  }

  async get(key: string, range?: ByteRange): Promise<Readable> {
    const file = await open(join(this.root, key)).catch(ignoreMissing);
    if (!file) throw new ObjectNotFoundError(key);
    const bounds = range ? { start: range.offset, end: lastOffsetOf(range) } : {};
    return file.createReadStream({ ...bounds, highWaterMark: READ_CHUNK_BYTES });
  }

  async readInto(key: string, offset: number, target: Buffer): Promise<number> {
    const file = await open(join(this.root, key)).catch(ignoreMissing);
    if (!file) throw new ObjectNotFoundError(key);
    try {
      let filledBytes = 0;
      while (filledBytes < target.length) {
        const { bytesRead } = await file
          .read(target.subarray(filledBytes), { position: offset + filledBytes })
          .catch(throwStorageError);
        if (bytesRead === 0) break;
        filledBytes += bytesRead;
      }
      return filledBytes;
    } finally {
      await file.close();
    }
  }

  async delete(key: string): Promise<void> {
    await rm(join(this.root, key), { force: true }).catch(throwStorageError);
  }

  async *list(prefix: string): AsyncGenerator<ListedObject> {
    const folder = await opendir(join(this.root, prefix)).catch(ignoreMissing);
    for await (const { name } of folder ?? []) {
      const info = await stat(join(this.root, prefix, name)).catch(ignoreMissing);
      if (info?.isFile()) yield { key: prefix + name, sizeBytes: info.size, modifiedAt: info.mtime };
    }
  }

  async freeBytes(): Promise<number> {
    const { bavail, blocks, bsize } = await statfs(this.root).catch(throwStorageError);
    // Some network file systems report no size.
    if (blocks === 0) return Infinity;
    const spareBytes = Math.min(SPARE_BYTES, (blocks * bsize) / SMALL_DISK_SPARE_DIVISOR);
    return Math.max(0, bavail * bsize - spareBytes);
  }

  /** Makes the folder if it is missing, and returns the mode for files in it. */
  private async prepareFolder(folder: string): Promise<number> {
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    const { mode } = await stat(this.root);
    const created = await mkdir(folder, { recursive: true, mode: 0o700 });
    // The umask would take the group's write permission out of mkdir's own mode.
    if (created) await chmod(folder, mode & 0o2770);
    return mode & 0o660;
  }
}

async function writeAndSync(path: string, mode: number, source: UploadSource): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    await file.chmod(mode);
    await writeFile(file, source.chunks());
    await file.sync();
  } finally {
    await file.close();
  }
}

/** A record will point to the file next, so its name must survive a power cut too. */
async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}
