// What reaches an engine, whatever the layers of a base or the guest of a build have said.
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ObjectStore } from '../../src/core/storage/object-store.js';
import { type Entry, encodeEntry } from '../../src/core/trees/records.js';
import { TreeStore } from '../../src/core/trees/tree-store.js';
import { newEntry } from '../../src/core/trees/volume-files.js';
import { BaseFiles } from '../../src/worker/builds/base-files.js';
import { planWritableFolders } from '../../src/worker/builds/writable-folders.js';
import { applyLayer, emptyFolder, emptyTree } from '../../src/worker/engines/layers/tree.js';
import { archiveOf, prepareImageFiles } from '../../src/worker/images/built/archive.js';
import { applyTree, recordsOfFolder } from '../../src/worker/images/built/files.js';
import { SEEDED } from '../support/property.js';
import { startRedis } from '../support/servers.js';
import { folderStorage } from '../support/storage.js';
import { folder, hardLink, itemsOf, symlink, type TarItem, tarOf } from '../support/tar.js';

async function setUp() {
  const trees = new TreeStore((await startRedis()).redis, new ObjectStore((await folderStorage()).storage));
  /** The files go through a tree and back, as they do between a build and a fetch. */
  const imageOf = (layers: (TarItem[] | Buffer)[], changes: Partial<Entry>[] = []) =>
    trees.withDraft('owner', undefined, async (draft) => {
      const base = new BaseFiles({ draft, imageMb: 8, signal: new AbortController().signal, checkRoom: () => {} });
      for (const layer of layers)
        await base.addLayer(Readable.from([Buffer.isBuffer(layer) ? layer : await tarOf(layer)]));
      for (const record of recordsOfFolder(await base.finish([]), '')) draft.addRecord(record);
      for (const change of changes) draft.addRecord(encodeEntry({ ...newEntry('', 'file', 0o644), ...change }));
      const files = emptyFolder();
      await applyTree(files, trees.reader, await draft.commit({ roots: {} }));
      await prepareImageFiles(files, 8);
      const items = await itemsOf(archiveOf(files, trees.reader));
      return { files, items, byName: Object.fromEntries(items.map((item) => [item.name, item])) };
    });
  return imageOf;
}

it('merges layers, and gives each file to programs with and without root', async () => {
  const content = Buffer.concat([Buffer.from('start'), Buffer.alloc(300_000), Buffer.from('end')]);
  const longName = `usr/${'é'.repeat(120)}`;
  const { byName } = await (await setUp())([
    [
      folder('usr'),
      symlink('lib', 'usr'),
      { name: 'usr/gone' },
      { name: 'usr/su', mode: 0o4755, content },
      hardLink('usr/too', 'usr/su'),
    ],
    gzipSync(
      await tarOf([
        { name: 'usr/.wh.gone' },
        { name: 'lib/key', mode: 0o600, content: 'k' },
        { name: longName },
        { name: 'dev/null', type: 'character-device' },
      ]),
    ),
  ]);
  expect(byName['usr/su']).toMatchObject({ mode: 0o755, content });
  for (const name of ['usr/too', '.fumehood-system/usr/su'])
    expect(byName[name]).toMatchObject({ type: 'link', linkname: 'usr/su', uid: 65529 });
  expect(byName['usr/key']).toMatchObject({ mode: 0o644, content: Buffer.from('k') });
  expect(byName['.fumehood-system/usr/key']).toMatchObject({ mode: 0o600, content: Buffer.from('k'), uid: 65529 });
  expect([longName, 'usr/gone', 'usr/.wh.gone', 'dev/null'].map((name) => name in byName)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

it.each<[string, TarItem[] | Buffer, Partial<Entry>[], string]>([
  ['a layer with ..', [{ name: 'a/../../b' }], [], 'leads out of its folder'],
  ['a hard link out of a layer', [hardLink('a', '../b')], [], 'leads out of its folder'],
  ['a device', [{ name: 'disk', type: 'block-device' }], [], 'is a device'],
  ['a bomb', [{ name: 'zeros', content: Buffer.alloc(9 << 20) }], [], 'builds.imageMb'],
  ['a layer that is no archive', Buffer.alloc(2000, 'x'), [], 'A layer of the image cannot be used'],
  ['a layer in zstd', Buffer.from('28b52ffd0000', 'hex'), [], 'only gzip is supported'],
  [
    'thousands of files behind a long link',
    [symlink('a', `${'./'.repeat(1400)}b`), ...Array.from({ length: 6000 }, (_, index) => ({ name: `a/${index}` }))],
    [],
    'behind too many links',
  ],
  ['a change behind a link', [symlink('a', '/etc')], [{ path: '/a/b' }], 'in no folder'],
  ['a change with ..', [folder('a')], [{ path: '/a/..' }], 'in no folder'],
  ['a change with no slash', [], [{ path: 'a' }], 'in no folder'],
  ['a hard link to a folder', [folder('a')], [{ path: '/b', kind: 'hard link', target: '/a' }], 'leads to no file'],
  ['a hole of a terabyte', [], [{ path: '/a', sizeBytes: 1n << 40n }], 'builds.imageMb'],
  ['accounts behind a link', [folder('etc'), symlink('etc/group', '/a')], [], 'must be a plain file'],
])('refuses %s', async (_, layer, changes, message) => {
  await expect((await setUp())([layer], changes)).rejects.toThrow(message);
});

it('keeps a file that has no permissions so in the copy for root', async () => {
  const { byName } = await (await setUp())([[folder('usr')]], [{ path: '/closed', mode: 0 }]);
  expect(byName['.fumehood-system/closed'].mode).toBe(0);
});

it('puts every entry in a real folder, and keeps mount points real, for any layers', async () => {
  const imageOf = await setUp();
  const path = fc
    .array(fc.constantFrom('a', 'etc', 'home', 'user', 'proc', 'hosts', '.fumehood', '.wh.a'), {
      minLength: 1,
      maxLength: 3,
    })
    .map((names) => names.join('/'));
  const target = fc.tuple(fc.constantFrom('', '/', '../../'), path).map((parts) => parts.join(''));
  const item = fc.oneof(
    path.map((name) => folder(name, 0o7777)),
    path.map((name) => ({ name, mode: 0o7777 })),
    fc.tuple(path, target).map((pair) => symlink(...pair)),
  );
  let accepted = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(item, { maxLength: 5 }), { maxLength: 3 }), async (layers) => {
      const image = await imageOf(layers).catch((error) => {
        expect(error.name).toMatch(/^(ImageRejected|Sandbox)Error$/);
      });
      if (!image) return;
      accepted++;
      const folders = new Set(['']);
      for (const { name, type, mode } of image.items) {
        expect(folders).toContain(name.split('/').slice(0, -1).join('/'));
        expect([name.includes('.wh.'), type === 'symlink' ? 0 : mode & 0o6022]).toEqual([false, 0]);
        if (type === 'directory') folders.add(name);
      }
      expect([...folders]).toEqual(expect.arrayContaining(['etc', 'home/user', 'proc', '.fumehood']));
      expect(image.items.filter(({ name }) => /^(etc\/hosts|proc\/|\.fumehood\/)/.test(name))).toEqual([]);
    }),
    { ...SEEDED, numRuns: 100 },
  );
  expect(accepted).toBeGreaterThan(40);
});

it('makes a folder writable unless a link is in the way, or its files are too many to copy', async () => {
  const { files } = await (await setUp())([
    [symlink('mnt', '/srv'), { name: 'app/a' }, { name: 'code/big' }, { name: 'srv/site/b' }],
  ]);
  files.entries.get('code').entries.get('big').content.sizeBytes = 300n << 20n;
  const plan = (workdir: string, homeMb = 1024) =>
    planWritableFolders(files, { inherited: [], wanted: [workdir], homeMb });
  const { folders, copiedFolders, warnings } = plan('/srv/site');
  expect(copiedFolders.map(({ path }) => path)).toEqual(['/srv/site', '/app']);
  expect(['/workspace', '/app', '/code', '/mnt/data'].map((path) => folders.includes(path))).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(warnings).toEqual([expect.stringContaining('/code takes 300 MiB')]);
  files.entries.get('code').entries.get('big').content.sizeBytes = 100n << 20n;
  expect([1024, 128].map((homeMb) => plan('/', homeMb).folders.includes('/code'))).toEqual([true, false]);
  for (const workdir of ['/', '/etc/a', '/home', '/tmp', '/app/a', '/a:b', '/.fumehood-system/a'])
    expect(plan(workdir).folders).not.toContain(workdir);
});

it('lets other work run while it merges and checks very many files', async () => {
  const common = { kind: 'folder', mode: 0o755, uid: 0, gid: 0, mtime: new Date(0) } as const;
  const tree = emptyTree();
  const layer = Array.from({ length: 5000 }, (_, index) => ({ ...common, path: `folder${index}` }));
  for (const work of [() => applyLayer(tree, layer), () => prepareImageFiles(tree.root)]) {
    const otherWork = nextTurn('other work');
    const ending = work().then(() => 'the end');
    expect(await Promise.race([otherWork, ending])).toBe('other work');
    await ending;
  }
});
