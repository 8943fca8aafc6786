import { Readable } from 'node:stream';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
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

const CONNECT_TIMEOUT_MS = 5000;
const SOCKET_TIMEOUT_MS = 15_000;
const TOO_MANY_REQUESTS = 429;
/** MinIO and other servers answer with this status when their disks are full. */
const INSUFFICIENT_STORAGE = 507;

/** Garage calls a full bucket's refusal AccessDenied, and only its message tells the two apart. */
const QUOTA_ERROR = /QuotaExceeded|quota is reached/;

export interface S3Location {
  bucket: string;
  /** The prefix is empty, or ends in a slash. */
  prefix: string;
  region: string;
  /** This is set only for a server other than Amazon's. */
  endpoint: string | undefined;
}

function toStorageError(error: unknown): StorageUnavailableError {
  if (error instanceof Error && error.name === 'CredentialsProviderError') {
    const message = 'There are no credentials for S3 storage. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.';
    return new StorageUnavailableError('misconfigured', message, error);
  }
  if (!(error instanceof S3ServiceException)) {
    return new StorageUnavailableError('unreachable', 'The S3 storage server does not answer.', error);
  }
  const status = error.$metadata.httpStatusCode ?? 500;
  if (status === INSUFFICIENT_STORAGE || QUOTA_ERROR.test(`${error.name} ${error.message}`)) {
    return new StorageUnavailableError('full', 'The S3 storage bucket is full.', error);
  }
  if (status >= 500 || status === TOO_MANY_REQUESTS || error.name === 'RequestTimeout') {
    return new StorageUnavailableError('unreachable', `The S3 storage server fails (${error.name}).`, error);
  }
  const message = `The S3 storage server refuses (${error.name}). Check FUMEHOOD_STORAGE_URL and the AWS_* variables.`;
  return new StorageUnavailableError('misconfigured', message, error);
}

/** Each object goes up in one request of known length, so a broken upload leaves no parts behind. */
export class S3Storage implements Storage {
  private readonly client: S3Client;

  /** The SDK finds its credentials by itself, as every AWS tool does. */
  constructor(private readonly location: S3Location) {
    this.client = new S3Client({
      region: location.region,
      endpoint: location.endpoint,
      // Other servers seldom have a host name for each bucket, or know Amazon's trailing checksums.
      forcePathStyle: location.endpoint !== undefined,
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SOCKET_TIMEOUT_MS },
      // Failures reach our own log, and the SDK would also print them to the console.
      logger: { debug: () => {}, info: () => {}, warn: () => {}, error: () => {} },
    });
  }

  async put(key: string, content: Buffer | SizedStream): Promise<void> {
    const source = new UploadSource(content);
    const upload = new AbortController();
    // A buffer is passed as it is, so that the SDK can send it again after a passing fault. The SDK does not notice
    // when a stream fails, so that failure must abort the request.
    const body = Buffer.isBuffer(content)
      ? content
      : Readable.from(source.chunks(), { objectMode: false }).on('error', () => upload.abort());
    const command = new PutObjectCommand({
      ...this.bucketAndKeyOf(key),
      Body: body,
      ContentLength: contentSize(content),
    });
    try {
      await this.client.send(command, { abortSignal: upload.signal });
    } catch (error) {
      throw source.failure ?? toStorageError(error);
    } finally {
      if (body instanceof Readable) body.destroy();
    }
  }

  async get(key: string, range?: ByteRange): Promise<Readable> {
    const rangeHeader = range ? `bytes=${range.offset}-${lastOffsetOf(range)}` : undefined;
    try {
      const { Body } = await this.client.send(
        new GetObjectCommand({ ...this.bucketAndKeyOf(key), Range: rangeHeader }),
      );
      return Body as Readable;
    } catch (error) {
      throw error instanceof NoSuchKey ? new ObjectNotFoundError(key) : toStorageError(error);
    }
  }

  async readInto(key: string, offset: number, target: Buffer): Promise<number> {
    const stream = await this.get(key, { offset, length: target.length });
    let filledBytes = 0;
    try {
      for await (const chunk of stream) filledBytes += chunk.copy(target, filledBytes);
    } catch (error) {
      throw toStorageError(error);
    }
    return filledBytes;
  }

  async delete(key: string): Promise<void> {
    try {
      await this.client.send(new DeleteObjectCommand(this.bucketAndKeyOf(key)));
    } catch (error) {
      throw toStorageError(error);
    }
  }

  async *list(prefix: string): AsyncGenerator<ListedObject> {
    const { bucket, prefix: root } = this.location;
    // The delimiter keeps out another deployment whose prefix lies below ours.
    const query = { Bucket: bucket, Prefix: root + prefix, Delimiter: '/' };
    try {
      for await (const page of paginateListObjectsV2({ client: this.client }, query)) {
        for (const { Key, Size = 0, LastModified } of page.Contents ?? []) {
          if (Key && LastModified) yield { key: Key.slice(root.length), sizeBytes: Size, modifiedAt: LastModified };
        }
      }
    } catch (error) {
      throw toStorageError(error);
    }
  }

  async freeBytes(): Promise<number> {
    return Infinity;
  }

  private bucketAndKeyOf(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.location.bucket, Key: this.location.prefix + key };
  }
}
