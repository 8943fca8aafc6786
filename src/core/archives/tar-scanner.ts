// Reads tar archives, plain or compressed, within limits. No name from an archive is used as a path here.
import { createHash, type Hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { extract, type Header } from 'tar-stream';
import { messageOf } from '../system/errors.js';
import { type DecompressOptions, decompress } from './decompress.js';

const MAX_NAME_CHARACTERS = 8192;

export interface TarLimits {
  entries: number;
  /** Bytes are counted after decompression. */
  bytes: number;
  /** This bounds all names and links' targets together, for a reader that keeps them in memory. */
  nameCharacters?: number;
}

/** Only a regular file has `content`, and the visitor must read all of it. */
export type TarVisitor = (header: Header, content: AsyncIterable<Buffer> | undefined) => Promise<void>;

/** The message begins with "it", which stands for the archive. */
export class ArchiveTooLargeError extends Error {
  override name = 'ArchiveTooLargeError';
}

export function digestOf(hash: Hash): string {
  return `sha256:${hash.digest('hex')}`;
}

function isRegularFile({ type }: Header): boolean {
  return type === 'file' || type === 'contiguous-file';
}

/** The limits apply to all the archives that one scanner reads together. */
export class TarScanner {
  private entriesRead = 0;
  private bytesRead = 0;
  private nameCharactersRead = 0;

  constructor(
    private readonly limits: TarLimits,
    private readonly signal?: AbortSignal,
  ) {}

  /** Returns the digest of the archive after decompression. */
  async scan(source: AsyncIterable<Buffer>, visit: TarVisitor, options: DecompressOptions = {}): Promise<string> {
    // The parser copies a global header into every later entry's, so megabytes of one would stall the process. Like
    // Docker, we ignore global headers.
    const parser = Object.defineProperty(extract(), '_paxGlobal', { get: () => null, set: () => {} });
    const hash = createHash('sha256');
    const input = Readable.from(this.countAndHash(decompress(source, options), hash));
    input.on('error', (error) => parser.destroy(error)).pipe(parser as unknown as NodeJS.WritableStream);
    try {
      for await (const entry of parser) {
        const header = this.checkEntry(entry.header);
        if (isRegularFile(header)) {
          await visit(header, entry as AsyncIterable<Buffer>);
        } else {
          await visit(header, undefined);
          entry.resume();
        }
      }
    } catch (error) {
      // The parser ends an entry's stream without the cause, so the input's own error comes first. It also has two
      // messages of its own for an archive that ends early.
      const isCutShort = /^(Unexpected end of data|Stream was destroyed)/.test(messageOf(error));
      if (input.errored) throw input.errored;
      throw isCutShort ? new Error('it breaks off') : error;
    } finally {
      input.destroy();
    }
    return digestOf(hash);
  }

  /** Counts one entry against the limits, and returns the part of its header that we keep. */
  private checkEntry(fullHeader: Header): Header {
    this.entriesRead++;
    if (this.entriesRead > this.limits.entries) {
      throw new ArchiveTooLargeError(`it has over ${this.limits.entries} files`);
    }
    // Entries are kept in memory, and an extended (pax) header can be megabytes.
    const header = { ...fullHeader, pax: null };
    const nameCharacters = header.name.length + (header.linkname ?? '').length;
    if (nameCharacters > MAX_NAME_CHARACTERS) throw new Error('a name in it is too long');
    this.nameCharactersRead += nameCharacters;
    if (this.nameCharactersRead > (this.limits.nameCharacters ?? Infinity)) {
      throw new Error(`its names have over ${this.limits.nameCharacters} characters in all`);
    }
    // The parser would wait for ever for a folder's bytes to be read.
    if (!isRegularFile(header) && header.size !== 0) {
      throw new Error(`${JSON.stringify(header.name)} is no plain file, but has a size`);
    }
    // A file that could never fit is refused before any of it is decompressed.
    if (header.size > this.limits.bytes) throw this.tooManyBytes();
    return header;
  }

  private async *countAndHash(source: AsyncIterable<Buffer>, hash: Hash): AsyncGenerator<Buffer> {
    for await (const chunk of source) {
      this.signal?.throwIfAborted();
      this.bytesRead += chunk.length;
      if (this.bytesRead > this.limits.bytes) throw this.tooManyBytes();
      hash.update(chunk);
      yield chunk;
    }
  }

  private tooManyBytes(): Error {
    return new ArchiveTooLargeError(`it holds over ${this.limits.bytes} bytes`);
  }
}
