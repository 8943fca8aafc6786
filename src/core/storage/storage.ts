// Storage holds what is too large for Redis. It is a folder or an S3 bucket, and every process sees the same one.
import type { Readable } from 'node:stream';

/** Content that is produced while it is being stored. The chunks must add up to exactly `sizeBytes`. */
export interface SizedStream {
  sizeBytes: number;
  chunks: AsyncIterable<Buffer>;
}

export interface ByteRange {
  offset: number;
  /** The length is at least 1. A range that runs past the end of the object stops there. */
  length: number;
}

export interface ListedObject {
  key: string;
  sizeBytes: number;
  modifiedAt: Date;
}

/** A key has the form "folder/name". Fumehood makes every key, so none holds a caller's text. */
export interface Storage {
  /** The object appears whole or not at all. An error that `content` throws is passed on unchanged. */
  put(key: string, content: Buffer | SizedStream): Promise<void>;
  /** Throws `ObjectNotFoundError` if there is no such object. */
  get(key: string, range?: ByteRange): Promise<Readable>;
  /** Like `get`, but fills `target` from `offset` on. Returns how many bytes the object had for it. */
  readInto(key: string, offset: number, target: Buffer): Promise<number>;
  /** Deleting a missing object is not an error. */
  delete(key: string): Promise<void>;
  /** `prefix` is a folder, with its closing slash. */
  list(prefix: string): AsyncIterable<ListedObject>;
  /** Returns how much more the storage can take, or Infinity if it has no fixed size. */
  freeBytes(): Promise<number>;
}

/** 'full' and 'unreachable' may pass with time, but 'misconfigured' needs the operator. */
export type StorageFault = 'full' | 'unreachable' | 'misconfigured';

/** The message is fit for callers. Paths and addresses are only in `cause`, which goes to the log. */
export class StorageUnavailableError extends Error {
  override name = 'StorageUnavailableError';

  constructor(
    readonly fault: StorageFault,
    message: string,
    cause?: unknown,
  ) {
    super(message, { cause });
  }
}

export class ObjectNotFoundError extends Error {
  override name = 'ObjectNotFoundError';

  constructor(key: string) {
    super(`Storage has no object ${key}.`);
  }
}

export function lastOffsetOf({ offset, length }: ByteRange): number {
  return offset + length - 1;
}

export function contentSize(content: Buffer | SizedStream): number {
  return Buffer.isBuffer(content) ? content.length : content.sizeBytes;
}
