// Writes an archive of one image, in the form of `docker save`.
import { PassThrough, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { pack } from 'tar-stream';
import { MB } from '../../../core/contract/disk.js';
import type { SizedStream } from '../../../core/storage/storage.js';

export interface ImageToArchive {
  tags: readonly string[];
  readConfig(): Promise<Buffer>;
  /** These are the names of the layers' files, with the lowest first. A layer that occurs twice is written once. */
  layers: readonly string[];
  openLayer(name: string): Promise<SizedStream>;
}

export function writeImageArchive({ tags, readConfig, layers, openLayer }: ImageToArchive): Readable {
  const archive = pack();
  const output = new PassThrough({ highWaterMark: MB });
  const fill = async (): Promise<void> => {
    const manifest = { Config: 'config.json', RepoTags: tags, Layers: layers };
    archive.entry({ name: manifest.Config }, await readConfig());
    for (const name of new Set(layers)) {
      const { sizeBytes, chunks } = await openLayer(name);
      await pipeline(chunks, archive.entry({ name, size: sizeBytes }));
    }
    archive.entry({ name: 'manifest.json' }, JSON.stringify([manifest]));
    archive.finalize();
  };
  // The library reports a layer that could not be read as a stream that was destroyed, so `fill` gives the cause.
  archive.on('error', () => {}).pipe(output as never);
  output.on('error', () => {}).on('close', () => archive.destroy());
  fill().catch((error: Error) => output.destroy(error));
  return output;
}
