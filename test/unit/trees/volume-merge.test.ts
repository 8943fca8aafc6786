import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseEntry, RecordType, typeOf } from '../../../src/core/trees/records.js';
import { haveSameEntries, newEntry, parentOf, type VolumeFiles } from '../../../src/core/trees/volume-files.js';
import { mergeVolume } from '../../../src/core/trees/volume-merge.js';
import { recordsToTurn } from '../../../src/worker/sandboxes/saving/volume-changes.js';
import { SEEDED } from '../../support/property.js';

/** A change gives a path a file of some size, which stands for its content, or a folder, or nothing. */
type Change = [path: string, state: number | 'folder' | 'absent'];

const path = fc.array(fc.constantFrom('/a', '/b'), { minLength: 1, maxLength: 3 }).map((names) => names.join(''));
const changes = fc.array(fc.tuple(path, fc.oneof(fc.nat(5), fc.constantFrom('folder', 'absent'))), { maxLength: 6 });

function entryAt(at: string, state: number | 'folder') {
  const entry = { ...newEntry(at, state === 'folder' ? state : 'file', 0o755), modifiedNs: 0n, accessedNs: 0n };
  return state === 'folder' ? entry : { ...entry, sizeBytes: BigInt(state) };
}

function changed(before: VolumeFiles, list: readonly Change[]) {
  const files = new Map(before).set('', entryAt('', 'folder'));
  for (const [at, state] of list) {
    for (const each of files.keys()) if (`${each}/`.startsWith(`${at}/`)) files.delete(each);
    if (state === 'absent') continue;
    files.set(at, entryAt(at, state));
    for (let folder = parentOf(at); folder; folder = parentOf(folder)) files.set(folder, entryAt(folder, 'folder'));
  }
  return files;
}

const versions = fc.tuple(changes, changes, changes).map(([first, ours, theirs]) => {
  const base = changed(new Map(), first);
  return { base, local: changed(base, ours), remote: changed(base, theirs) };
});

it('keeps every file that either side wrote, each in a folder', () => {
  fc.assert(
    fc.property(versions, ({ base, local, remote }) => {
      const { merged } = mergeVolume({ base, local, remote });
      const kept = [...merged.values()].map(
        (each) => `${each.path.replace(/\.conflict-\d+$/, '')} ${each.kind} ${each.sizeBytes}`,
      );
      for (const { path: at, kind, sizeBytes } of [...local.values(), ...remote.values()]) {
        const isWritten = kind === 'file' && (base.get(at)?.kind !== kind || base.get(at)?.sizeBytes !== sizeBytes);
        if (isWritten) expect(kept).toContain(`${at} file ${sizeBytes}`);
      }
      for (const at of merged.keys()) if (at) expect(merged.get(parentOf(at))?.kind).toBe('folder');
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

it("takes one side's changes whole, with its deletions, if the other has none or the same", () => {
  fc.assert(
    fc.property(versions, ({ base, local }) => {
      for (const sides of [
        { local, remote: base },
        { local: base, remote: local },
        { local, remote: local },
      ]) {
        const { merged, conflicts } = mergeVolume({ base, ...sides });
        expect([haveSameEntries(merged, local), conflicts]).toEqual([true, 0]);
      }
    }),
    SEEDED,
  );
});

it('gives each conflict a name of its own that Linux takes, even when long names are cut alike', () => {
  const paths = Array.from({ length: 200 }, (_, index) => `/${'n'.repeat(252)}${index}`);
  const [base, local, remote] = [0, 1, 2].map((size) =>
    changed(
      new Map(),
      paths.map((at) => [at, size]),
    ),
  );
  const { merged, conflicts } = mergeVolume({ base, local, remote });
  expect([conflicts, merged.size]).toEqual([200, 401]);
  expect(Math.max(...[...merged.keys()].map(({ length }) => length - 1))).toBe(255);
});

it('turns any copy into any other, by steps that a file system allows', () => {
  fc.assert(
    fc.property(versions, ({ local, remote }) => {
      const files = new Map(local);
      for (const record of recordsToTurn(local, remote)) {
        const { path: at, kind, sizeBytes } = parseEntry(record);
        if (typeOf(record) === RecordType.entry) {
          expect(files.get(parentOf(at))?.kind).toBe('folder');
          expect([undefined, 'folder']).toContain(kind === 'folder' ? files.get(at)?.kind : files.get(at));
          files.set(at, entryAt(at, kind === 'folder' ? kind : Number(sizeBytes)));
        } else {
          expect([...files.keys()].filter((each) => each.startsWith(`${at}/`))).toEqual([]);
          expect(files.delete(at)).toBe(true);
        }
      }
      expect(haveSameEntries(files, remote)).toBe(true);
    }),
    SEEDED,
  );
});
