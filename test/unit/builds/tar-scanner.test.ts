import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { TarScanner } from '../../../src/core/archives/tar-scanner.js';
import { folder, tarOf } from '../../support/tar.js';

const TYPE_OFFSET = 156;
const CHECKSUM_OFFSET = 148;

async function namesIn(archive: Buffer, limits = {}) {
  const names: string[] = [];
  const scanner = new TarScanner({ entries: 10, bytes: 1e6, ...limits });
  await scanner.scan(Readable.from([archive]), async ({ name }) => void names.push(name));
  return names;
}

it('ignores a global header, which the parser would otherwise copy for every entry', async () => {
  // The library writes no global header, so an entry's extended header is changed into one.
  const global = (await tarOf([{ ...folder('unused'), pax: { path: 'from-the-global-header' } }])).subarray(0, 1024);
  const checksum = Number.parseInt(global.toString('latin1', CHECKSUM_OFFSET, TYPE_OFFSET), 8);
  global.write('g', TYPE_OFFSET);
  global.write((checksum - 'x'.charCodeAt(0) + 'g'.charCodeAt(0)).toString(8).padStart(6, '0'), CHECKSUM_OFFSET);
  // With no path in its own extended header, an entry has the name that the library puts in the plain one.
  const entry = await tarOf([{ ...folder('own'), pax: { comment: 'a' } }]);
  const withoutPath = Buffer.from(entry.toString('latin1').replace('path=', 'note='), 'latin1');
  expect(await namesIn(Buffer.concat([global, withoutPath]))).toEqual(['PaxHeader']);
});

it('bounds all names together', async () => {
  const archive = await tarOf([folder('12345'), folder('67890')]);
  expect(await namesIn(archive, { nameCharacters: 10 })).toHaveLength(2);
  await expect(namesIn(archive, { nameCharacters: 9 })).rejects.toThrow('over 9 characters in all');
});
