// These tests read archives and layers in zstd, as the containerd image store keeps and saves them.
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { TarReader } from '../../../../src/worker/engines/layers/tar.js';
import { cut, cutSizes, SEEDED } from '../../../support/property.js';
import { rawFrame, skippableFrame, zerosFrame } from '../../../support/zstd.js';

/** The zstd command made this from a tar archive with one file, `lines`. `SAMPLE_DIGEST` is that tar archive's. */
const SAMPLE = Buffer.from(
  'KLUv/QRYhAUA4ggXFKClxQbfo8KdVXUgN7fMlLyu2DJJd3d3d3dmZmZmZv///39VVVVVFRERERGRbdu23bZt287MzMzMiIiIiMjZi9wRAQfiKAxSCAAQGAxwEEb4t7SQtIskhQFxFEZvqDB2qHSAgyTVGBJosLhLUflR/8/CvgHb+hnh4ayUiTJRGTEjZjQxqdFC9LSzDTGNZe8Kdpx1s/zJh9BUuNXe6QqgGSnDhu7d7eWQAXIPeAdMAAAIIAEA/P85EAJMAAAIbAEA/P85EAKNAAAIIAMAKM75oMU+EFFADx9cAbmmLeQ=',
  'base64',
);
const SAMPLE_DIGEST = 'sha256:7f9c8b49e3a761b579be7ac6fa6ead44e6095f40b27b793520d267e986aa28ae';
const LINES = Array.from({ length: 50_000 }, (_, index) => `line ${index % 100}\n`).join('');

const dir = mkdtempSync(join(tmpdir(), 'fumehood-zstd-'));
afterAll(() => rmSync(dir, { recursive: true }));

function read(pieces: Iterable<Buffer>) {
  return new TarReader(mkdtempSync(join(dir, 'run-')), { entries: 100, bytes: 2e6 }).read(Readable.from(pieces));
}

it('reads what the zstd command wrote, however it is cut', async () => {
  await fc.assert(
    fc.asyncProperty(cutSizes, async (sizes) => {
      const { entries, digest } = await read(cut(SAMPLE, sizes));
      expect(digest).toBe(SAMPLE_DIGEST);
      expect(readFileSync(entries[0].content?.path ?? '', 'utf8')).toBe(LINES);
    }),
    { ...SEEDED, numRuns: 20 },
  );
});

it('reads many frames, and passes over those that hold only metadata, as in zstd:chunked', async () => {
  const zeros = Buffer.alloc(512);
  const empty = Array.from({ length: 5000 }, () => skippableFrame(Buffer.alloc(0)));
  const frames = [...empty, rawFrame(zeros), rawFrame(zeros), skippableFrame(Buffer.alloc(100_000, 'x'))];
  const { digest } = await read([Buffer.concat(frames)]);
  expect(digest).toBe(`sha256:${createHash('sha256').update(zeros).update(zeros).digest('hex')}`);
});

it('stops at its limit on an endless source that expands 30,000 times', async () => {
  const endless = function* () {
    for (;;) yield zerosFrame(1000);
  };
  await expect(read(endless())).rejects.toThrow('over 2000000 bytes');
});

it('refuses a frame that asks for a window of over 128 MiB', async () => {
  await expect(read([zerosFrame(1, 27)])).resolves.toMatchObject({ entries: [] });
  await expect(read([zerosFrame(1, 28)])).rejects.toThrow('window of over 128 MiB');
});

it('gets its memory back from each archive that it gives up on', async () => {
  // The decoder has room for fewer than this many such windows.
  for (let count = 0; count < 40; count++) await expect(read([zerosFrame(100, 27)])).rejects.toThrow('over 2000000');
});

it('refuses any damage or early end, or else gives the very same bytes', async () => {
  const offsets = fc.integer({ min: 4, max: SAMPLE.length - 1 });
  await fc.assert(
    fc.asyncProperty(offsets, fc.integer({ min: 1, max: 255 }), async (offset, flipped) => {
      await expect(read([SAMPLE.subarray(0, offset)])).rejects.toThrow('it breaks off');
      const damaged = Buffer.from(SAMPLE);
      damaged[offset] ^= flipped;
      const outcome = await read([damaged]).catch((error) => error);
      if (!(outcome instanceof Error)) expect(outcome.digest).toBe(SAMPLE_DIGEST);
    }),
    { ...SEEDED, numRuns: 40 },
  );
});
