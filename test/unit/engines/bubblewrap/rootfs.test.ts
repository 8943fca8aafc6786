// These tests unpack archives as Docker writes them, and also damaged and hostile ones.
import { createHash } from 'node:crypto';
import {
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { type Header, pack } from 'tar-stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { RootfsCache } from '../../../../src/worker/engines/bubblewrap/rootfs/cache.js';
import { writeTree } from '../../../../src/worker/engines/bubblewrap/rootfs/write-tree.js';
import { ImageRejectedError } from '../../../../src/worker/engines/engine.js';
import { TarReader } from '../../../../src/worker/engines/layers/tar.js';
import { applyLayer, emptyTree, type LayerEntry } from '../../../../src/worker/engines/layers/tree.js';
import { cut, cutSizes, SEEDED } from '../../../support/property.js';
import { rawFrame } from '../../../support/zstd.js';

type Entry = Partial<Header> & { name: string; content?: string | Buffer };

const file = (name: string, content = name, header = {}): Entry => ({ name, content, ...header });
const folder = (name: string, header = {}): Entry => ({ name, type: 'directory', ...header });
const link = (name: string, linkname: string): Entry => ({ name, type: 'symlink', linkname });
const hardLink = (name: string, linkname: string): Entry => ({ name, type: 'link', linkname });
const digestOf = (bytes: string | Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

function tar(entries: Entry[]) {
  const archive = pack();
  for (const { content = '', ...header } of entries) archive.entry({ mtime: new Date(1e12), ...header }, content);
  archive.finalize();
  return buffer(Readable.from(archive));
}

async function archiveOf(layers: Entry[][], config: object = {}, encodeLayer = (layer: Buffer) => layer) {
  const tars = await Promise.all(layers.map(tar));
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  return tar([
    ...tars.map((layer, index) => ({ name: `blobs/${index}`, content: encodeLayer(layer) })),
    ...tars.map((_, index) => link(`${index}/layer.tar`, `../blobs/${index}`)),
    file(
      'config.json',
      JSON.stringify({ os: 'linux', architecture, rootfs: { diff_ids: tars.map(digestOf) }, ...config }),
    ),
    file(
      'manifest.json',
      JSON.stringify([{ Config: 'config.json', Layers: tars.map((_, index) => `${index}/layer.tar`) }]),
    ),
  ]);
}

function makeTempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'fumehood-rootfs-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

async function unpack(archive: Buffer | Promise<Buffer>, cache = new RootfsCache(makeTempDir())) {
  let chosenDigest = '';
  await cache.add(Readable.from([await archive]), ({ digest }) => {
    chosenDigest = digest;
    return digest;
  });
  return (await cache.find(chosenDigest)) ?? expect.unreachable();
}

/** Returns each file with its text, and each link with its target. No link is followed. */
function contentsOf(path: string, prefix = ''): Record<string, string> {
  const pairs = readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
    const entryPath = join(path, entry.name);
    const name = prefix + entry.name;
    if (entry.isDirectory()) return Object.entries(contentsOf(entryPath, `${name}/`));
    return [[name, entry.isSymbolicLink() ? `→ ${readlinkSync(entryPath)}` : readFileSync(entryPath, 'utf8')]];
  });
  return Object.fromEntries(pairs.filter(([name]) => !/^etc\/(hosts|resolv.conf|mtab)$/.test(name)));
}

describe('an image', () => {
  it('is its layers, one on another, with whiteouts hiding only what is below', async () => {
    const layers = [
      [
        file('kept'),
        file('gone'),
        file('tree/a'),
        file('opaque/old'),
        file('was-file'),
        file('was-folder/a'),
        file('usr/lib/a'),
        link('lib', 'usr/lib'),
        link('turned', 'usr/lib'),
      ],
      [
        file('.wh.gone', ''),
        file('.wh.tree', ''),
        file('opaque/new'),
        file('opaque/.wh..wh..opq', ''),
        folder('was-file'),
        file('was-file/a'),
        file('was-folder'),
        file('lib/b'),
        file('.wh.never', ''),
        folder('turned'),
        file('turned/.wh..wh..opq', ''),
        { name: 'device', type: 'block-device' as const },
      ],
    ];
    const { path, env } = await unpack(
      gzipSync(await archiveOf(layers, { config: { Env: ['A=b=c', 'EMPTY='] } }, gzipSync)),
    );
    expect(contentsOf(path)).toEqual({
      kept: 'kept',
      'opaque/new': 'opaque/new',
      'was-file/a': 'was-file/a',
      'was-folder': 'was-folder',
      lib: '→ usr/lib',
      'usr/lib/a': 'usr/lib/a',
      'usr/lib/b': 'lib/b',
    });
    expect(env).toEqual({ A: 'b=c', EMPTY: '' });
  });

  it('can be in zstd, and so can its layers', async () => {
    const { path } = await unpack(rawFrame(await archiveOf([[file('a')], [file('b')]], {}, rawFrame)));
    expect(contentsOf(path)).toEqual({ a: 'a', b: 'b' });
  });

  it('keeps hard links and times, and gives everyone the rights of its user, with no setuid', async () => {
    const { path } = await unpack(
      archiveOf([
        [
          file('a', 'old'),
          hardLink('b', 'a'),
          hardLink('c', './a'),
          file('su', '', { mode: 0o6755 }),
          file('open', '', { mode: 0o666 }),
        ],
        [
          file('a', 'new'),
          file('secret', '', { mode: 0o640 }),
          file('own', '', { mode: 0o600, uid: 65_534 }),
          folder('root', { mode: 0o700 }),
          file('root/key'),
        ],
      ]),
    );
    const stat = (name: string) => lstatSync(join(path, name));
    expect(['a', 'b', 'c'].map((name) => readFileSync(join(path, name), 'utf8'))).toEqual(['new', 'old', 'old']);
    expect([stat('b').ino, stat('b').mtimeMs]).toEqual([stat('c').ino, 1e12]);
    expect(['su', 'open', 'secret', 'own', 'root'].map((name) => stat(name).mode & 0o7777)).toEqual([
      0o755, 0o644, 0, 0o644, 0,
    ]);
    expect(lstatSync(join(path, '../..')).mode & 0o007).toBe(0);
  });

  it('has real folders where the engine mounts, and writes through no link', async () => {
    const outside = makeTempDir();
    writeFileSync(join(outside, 'file'), 'untouched');
    const { path } = await unpack(
      archiveOf([
        [
          link('proc', outside),
          link('home', outside),
          link('etc', outside),
          link('out', outside),
          link('up', '../../../..'),
          link('over', `${outside}/file`),
        ],
        [file('out/new'), file('up/top'), file('over'), file('out/.wh.file', '')],
      ]),
    );
    expect(contentsOf(outside)).toEqual({ file: 'untouched' });
    expect(contentsOf(path)).toMatchObject({ top: 'up/top', over: 'over' });
    for (const name of ['proc', 'home', 'home/user', 'etc']) {
      expect(lstatSync(join(path, name)).isDirectory()).toBe(true);
    }
  });

  it('is unpacked by two at once, and what a dead process left goes after a day', async () => {
    const dir = makeTempDir();
    mkdirSync(join(dir, 'v1/partial-dead'), { recursive: true });
    utimesSync(join(dir, 'v1/partial-dead'), 0, 0);
    const archive = await archiveOf([[file('a')]]);
    const [one, other] = await Promise.all([1, 2].map(() => unpack(archive, new RootfsCache(dir))));
    expect(one).toEqual(other);
    expect(readdirSync(join(dir, 'v1'))).toHaveLength(1);
  });
});

it.each<[string, () => Promise<Buffer>]>([
  ['leads out of its folder', () => archiveOf([[file('a/../../b')]])],
  ['leads out of its folder', () => archiveOf([[hardLink('a', '../../etc/passwd')]])],
  ['is a hard link to no file of the image', () => archiveOf([[hardLink('a', '/etc/passwd')]])],
  ['is a hard link to no file of the image', () => archiveOf([[link('host', '/etc'), hardLink('a', 'host/passwd')]])],
  ['lies behind too many links', () => archiveOf([[link('a', 'b'), link('b', 'a'), file('a/c')]])],
  ['lies below a file', () => archiveOf([[file('a'), file('a/b')]])],
  ['lies too deep', () => archiveOf([[file(`${'a/'.repeat(300)}b`)]])],
  ['is too long', () => archiveOf([[file('a'.repeat(256))]])],
  ['a name in it is too long', () => archiveOf([[file('a/'.repeat(5000), '')]])],
  [
    'does not match its digest',
    () =>
      archiveOf([[file('a', 'right')]], {}, (layer) =>
        Buffer.from(layer.toString('latin1').replace('right', 'wrong'), 'latin1'),
      ),
  ],
  ['it breaks off', () => archiveOf([[]], {}, (layer) => rawFrame(layer).subarray(0, -1))],
  ['zstd data is damaged', () => archiveOf([[]], {}, (layer) => Buffer.concat([rawFrame(layer), layer]))],
  ['an image for linux/riscv64', () => archiveOf([], { architecture: 'riscv64' })],
  ['config.json is damaged', () => archiveOf([], { config: { Env: ['A=b\0--bind\0/\0/'] } })],
  ['of other layers', () => archiveOf([[]], { rootfs: { diff_ids: [] } })],
  ['has no "manifest.json"', () => tar([link('manifest.json', '/etc/passwd')])],
  ['has no "manifest.json"', () => tar([link('manifest.json', 'manifest.json')])],
  ['has no "manifest.json"', async () => Buffer.alloc(0)],
  ['over 100 files', () => archiveOf([Array.from({ length: 101 }, (_, index) => file(`${index}`))])],
  ['over 1000000 bytes', () => archiveOf([[file('bomb', '0'.repeat(2_000_000))]], {}, gzipSync)],
  ['it breaks off', async () => (await archiveOf([[file('a')]])).subarray(0, 1000)],
])('refuses an archive, and keeps nothing: %s', async (expectedMessage, make) => {
  const dir = makeTempDir();
  const rejection = await unpack(make(), new RootfsCache(dir, { entries: 100, bytes: 1_000_000 })).catch(
    (error) => error,
  );
  expect(rejection).toBeInstanceOf(ImageRejectedError);
  expect(rejection.message).toContain(expectedMessage);
  expect(readdirSync(join(dir, 'v1'))).toEqual([]);
});

it('reads a tar archive however it is cut, and ends on any damage', async () => {
  const dir = makeTempDir();
  const whole = await tar([folder('a'), file('a/b'), link('c', 'x'.repeat(120)), hardLink('d', 'a/b')]);
  const read = (pieces: Buffer[]) =>
    new TarReader(mkdtempSync(join(dir, 'run-')), { entries: 100, bytes: 1e6 }).read(Readable.from(pieces));
  await fc.assert(
    fc.asyncProperty(cutSizes, fc.boolean(), fc.nat(), fc.nat(255), async (sizes, isZipped, offset, byte) => {
      const bytes = isZipped ? gzipSync(whole) : Buffer.from(whole);
      const { entries, digest } = await read(cut(bytes, sizes));
      expect([entries.map(({ header }) => header.name), digest]).toEqual([['a', 'a/b', 'c', 'd'], digestOf(whole)]);
      bytes[offset % bytes.length] = byte;
      await read([bytes]).catch((error) => expect(error).toBeInstanceOf(Error));
      await read([bytes.subarray(0, offset % bytes.length)]).catch((error) => expect(error).toBeInstanceOf(Error));
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

it('writes nothing outside its root, whatever the layers hold', async () => {
  const dir = makeTempDir();
  const outside = join(dir, 'outside');
  mkdirSync(join(outside, 'a'), { recursive: true });
  writeFileSync(join(outside, 'b'), 'untouched');
  const readChangeTimes = () => ['.', 'a', 'b'].map((name) => lstatSync(join(outside, name), { bigint: true }).ctimeNs);
  const before = readChangeTimes();

  const pathOf = (...parts: string[]) =>
    fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 3 }).map((each) => each.join('/'));
  const layerEntry = fc.record({
    kind: fc.constantFrom('folder', 'file', 'link', 'link', 'hard link', 'special'),
    path: pathOf('a', 'a', 'b', 'b', 'c', '.', '', '.wh.a', '.wh...', '.wh..wh..opq'),
    target: pathOf('a', 'b', '..', '', outside, '../../outside'),
  });
  let written = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.array(layerEntry, { maxLength: 4 }), { minLength: 1, maxLength: 3 }),
      async (layers) => {
        const run = mkdtempSync(join(dir, 'run-'));
        const tree = emptyTree();
        const common = { mode: 0o755, uid: 0, gid: 0, mtime: new Date(0), content: join(run, 'content') };
        writeFileSync(common.content, '');
        try {
          for (const layer of layers) {
            const entries = layer.map((entry) => ({ ...common, ...entry }) as LayerEntry);
            await applyLayer(tree, entries);
          }
        } catch (error) {
          expect(error).toBeInstanceOf(ImageRejectedError);
          return;
        }
        await writeTree(tree.root, join(run, 'root'));
        written++;
        expect([readdirSync(run).sort(), readChangeTimes()]).toEqual([['content', 'root'], before]);
      },
    ),
    SEEDED,
  );
  expect(written).toBeGreaterThan(100);
  expect(readdirSync(dir).filter((name) => !name.startsWith('run-'))).toEqual(['outside']);
});
