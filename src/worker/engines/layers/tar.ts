// Saves the files of tar archives in one folder, named by number, so that no name from an archive is used as a path.
import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { Header } from 'tar-stream';
import { digestOf, type TarLimits, TarScanner, type TarVisitor } from '../../../core/archives/tar-scanner.js';

export interface TarEntry {
  header: Header;
  /** Only a regular file has this. It says where the file's bytes were saved. */
  content?: { path: string; digest: string };
}

/** The limits apply to all the archives that it reads together. */
export class TarReader {
  private readonly scanner: TarScanner;
  private filesSaved = 0;

  constructor(
    private readonly folder: string,
    limits: TarLimits,
    signal?: AbortSignal,
  ) {
    this.scanner = new TarScanner(limits, signal);
  }

  /** The digest is of the archive after decompression. */
  async read(source: AsyncIterable<Buffer>): Promise<{ entries: TarEntry[]; digest: string }> {
    const entries: TarEntry[] = [];
    const visit: TarVisitor = async (header, content) => {
      entries.push(content ? { header, content: await this.saveContent(content) } : { header });
    };
    const digest = await this.scanner.scan(source, visit, { allowsZstd: true });
    return { entries, digest };
  }

  private async saveContent(bytes: AsyncIterable<Buffer>): Promise<TarEntry['content']> {
    const path = join(this.folder, String(++this.filesSaved));
    const hash = createHash('sha256');
    const file = await open(path, 'wx', 0o600);
    try {
      for await (const chunk of bytes) {
        hash.update(chunk);
        await file.writeFile(chunk);
      }
    } finally {
      await file.close();
    }
    return { path, digest: digestOf(hash) };
  }
}
