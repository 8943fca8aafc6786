import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DamagedTreeError } from '../../../src/core/trees/errors.js';
import * as records from '../../../src/core/trees/records.js';
import { VolumeFilesBuilder } from '../../../src/core/trees/volume-files.js';
import { EXPORT_FLAGS, IMPORT_FLAGS } from '../../../src/worker/guest-client/tree-export.js';
import { bytes, cut, cutSizes, SEEDED } from '../../support/property.js';

const { encodeBlock, encodeEntry, encodeRecord, parseBlock, parseEntry, RecordParser, RecordType } = records;

const name = bytes({ min: 1, maxLength: 300 }).map((each) => each.toString('latin1'));
const time = fc.bigInt({ min: -(10n ** 25n), max: 10n ** 25n });
const entry = fc.record({
  path: name,
  kind: fc.constantFrom('folder', 'file', 'symlink', 'hard link', 'fifo'),
  mode: fc.nat(0o7777),
  sizeBytes: fc.bigInt({ min: 0n, max: 2n ** 63n - 1n }),
  modifiedNs: time,
  accessedNs: time,
  target: name,
});
const block = fc.record({
  offset: fc.bigInt({ min: 0n, max: 2n ** 62n }),
  length: fc.integer({ min: 1, max: records.BLOCK_BYTES }),
  hash: bytes({ minLength: 16, maxLength: 16 }),
  pack: bytes({ minLength: 16, maxLength: 16 }).map((id) => id.toString('hex')),
  packOffset: fc.nat(),
});

it('reads back any entry and any block', () => {
  fc.assert(
    fc.property(entry, block, (oneEntry, oneBlock) => {
      expect(parseEntry(encodeEntry(oneEntry))).toEqual(oneEntry);
      expect(parseBlock(encodeBlock(oneBlock))).toEqual(oneBlock);
    }),
    SEEDED,
  );
});

it('gives back the records, however the stream is cut, and notices one that is cut short', () => {
  const record = fc.tuple(fc.nat(255), bytes({ maxLength: 100 })).map((parts) => encodeRecord(...parts));
  fc.assert(
    fc.property(fc.array(record, { minLength: 1 }), cutSizes, (written, sizes) => {
      const whole = Buffer.concat(written);
      const parser = new RecordParser();
      const read = cut(whole, sizes).flatMap((piece) => parser.push(piece).map((each) => Buffer.from(each)));
      expect(read).toEqual(written);
      parser.end();
      parser.push(whole.subarray(0, -1));
      expect(() => parser.end()).toThrow(DamagedTreeError);
    }),
    SEEDED,
  );
});

it('reads a damaged record as some record, or says that it is damaged', () => {
  const sound = fc.oneof(
    entry.map((each) => encodeEntry(each)),
    block.map((each) => encodeBlock(each)),
  );
  fc.assert(
    fc.property(sound, fc.nat(), fc.nat(255), fc.nat(), (record, at, value, length) => {
      record[at % record.length] = value;
      for (const parse of [parseEntry, parseBlock]) {
        try {
          parse(record.subarray(0, length % (2 * record.length)));
        } catch (error) {
          expect(error).toBeInstanceOf(DamagedTreeError);
        }
      }
    }),
    SEEDED,
  );
});

it.each(['/..', '/.', '/absent/file', '/link/file', '//file', 'file', '/link'])(
  'refuses the path %j in a volume that a guest describes',
  (path) => {
    const builder = new VolumeFilesBuilder();
    const common = { mode: 0o755, sizeBytes: 0n, modifiedNs: 0n, accessedNs: 0n, target: '' };
    builder.add(encodeEntry({ ...common, path: '', kind: 'folder' }));
    builder.add(encodeEntry({ ...common, path: '/link', kind: 'symlink', target: '/etc' }));
    expect(() => builder.add(encodeEntry({ ...common, path, kind: 'file' }))).toThrow(DamagedTreeError);
  },
);

it("has the same numbers as the guest's header", () => {
  const header = readFileSync('src/guest/native/tree.h', 'utf8');
  const camelCase = (text: string) => text.toLowerCase().replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const enumOf = (prefix: string) =>
    Object.fromEntries(
      [...header.matchAll(new RegExp(`^  ${prefix}_(\\w+) = (\\d+)`, 'gm'))].map(([, key, value]) => [
        camelCase(key),
        Number(value),
      ]),
    );
  expect({ ...enumOf('RECORD'), metadata: 32, owner: 33 }).toEqual(RecordType);
  expect(enumOf('EXPORT')).toEqual(EXPORT_FLAGS);
  expect(enumOf('IMPORT')).toEqual(IMPORT_FLAGS);
  const shared = [...header.matchAll(/^#define (\w+) \(?([\d *]+)/gm)].filter(([, key]) => key in records);
  expect(shared).toHaveLength(6);
  for (const [, key, product] of shared) {
    expect(records).toHaveProperty(
      key,
      product.split('*').reduce((result, factor) => result * Number(factor), 1),
    );
  }
});
