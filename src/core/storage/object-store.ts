import { TIMED_OUT, withTimeout } from '../system/deadline.js';
import {
  type ByteRange,
  contentSize,
  type ListedObject,
  ObjectNotFoundError,
  type SizedStream,
  type Storage,
  StorageUnavailableError,
} from './storage.js';

const BASE_TIMEOUT_MS = 20_000;
/** A transfer also gets the time that it would take at this rate. */
const MIN_BYTES_PER_MS = 256;

const WRONG_STORAGE_MESSAGE =
  "This process does not see the deployment's storage. Give every api and worker a FUMEHOOD_STORAGE_URL that leads " +
  'to one shared folder or S3 bucket. If the old storage is gone for good, run: fumehood storage adopt';

/**
 * Wraps a `Storage` for the service. Every call has a timeout, because a network mount can hang for good, and writes
 * and failed reads are checked against the deployment's marker.
 */
export class ObjectStore {
  /** This is called when a call finds that storage is unavailable. */
  onFault: () => void = () => {};
  /**
   * The key of the object that marks the deployment's storage, once that is known. A lost mount leaves an empty folder,
   * where writes succeed and every object is missing. So a write or a missing object is believed only if the marker is
   * still there.
   */
  marker: string | undefined;

  constructor(private readonly storage: Storage) {}

  async put(key: string, content: Buffer | SizedStream): Promise<void> {
    await this.guard(this.storage.put(key, content), contentSize(content));
    await this.checkMarker().catch(async (error: unknown) => {
      await this.delete(key);
      throw error;
    });
  }

  read(key: string, range: ByteRange): Promise<Buffer> {
    return this.guardRead(this.readIntoBuffer(key, range), range.length);
  }

  /** Fills `target` from `offset` on, and returns how many bytes the object had for it. */
  readInto(key: string, offset: number, target: Buffer): Promise<number> {
    return this.guardRead(this.storage.readInto(key, offset, target), target.length);
  }

  /** Throws if the marker is known and this storage does not have it. */
  async checkMarker(): Promise<void> {
    if (this.marker === undefined) return;
    const reading = this.readIntoBuffer(this.marker, { offset: 0, length: 1 }).catch((error: unknown) => {
      throw error instanceof ObjectNotFoundError
        ? new StorageUnavailableError('misconfigured', WRONG_STORAGE_MESSAGE)
        : error;
    });
    await this.guard(reading);
  }

  delete(key: string): Promise<void> {
    return this.guard(this.storage.delete(key));
  }

  async *list(prefix: string): AsyncGenerator<ListedObject> {
    const listing = this.storage.list(prefix)[Symbol.asyncIterator]();
    try {
      for (;;) {
        const next = await this.guard(listing.next());
        if (next.done) return;
        yield next.value;
      }
    } finally {
      // Closing a listing that hangs would hang too, so nobody waits for it.
      listing.return?.().catch(() => {});
    }
  }

  freeBytes(): Promise<number> {
    return this.guard(this.storage.freeBytes());
  }

  private async readIntoBuffer(key: string, range: ByteRange): Promise<Buffer> {
    const stream = await this.storage.get(key, range);
    const chunks: Buffer[] = await stream.toArray().catch((error: unknown) => {
      throw new StorageUnavailableError('unreachable', 'Storage broke off in the middle of an object.', error);
    });
    return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
  }

  private async guardRead<T>(reading: Promise<T>, sizeBytes: number): Promise<T> {
    try {
      return await this.guard(reading, sizeBytes);
    } catch (error) {
      if (error instanceof ObjectNotFoundError) await this.checkMarker();
      throw error;
    }
  }

  /** Applies the timeout to a call, and reports to `onFault` if storage is unavailable. */
  private async guard<T>(call: Promise<T>, sizeBytes: number = 0): Promise<T> {
    try {
      const result = await withTimeout(BASE_TIMEOUT_MS + sizeBytes / MIN_BYTES_PER_MS, call);
      if (result === TIMED_OUT) throw new StorageUnavailableError('unreachable', 'Storage does not answer.');
      return result;
    } catch (error) {
      if (error instanceof StorageUnavailableError) this.onFault();
      throw error;
    }
  }
}
