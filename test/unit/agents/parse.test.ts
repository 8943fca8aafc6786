// The reader of patches, with git itself as the judge of what a patch means.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { PatchError } from '../../../src/client/agents/errors.js';
import { parsePatch } from '../../../src/client/agents/patch/parse.js';
import { quotePath, unquotePath } from '../../../src/client/agents/patch/quoting.js';
import { SEEDED } from '../../support/property.js';
import { Repository } from '../../support/repository.js';

const ZEROS = '0'.repeat(40);
const INDEX = `index ${ZEROS}..${'1'.repeat(40)}`;
const NAME_PARTS = [
  'a',
  'b/c',
  ' ',
  ' b/a',
  '"',
  '\\',
  '\n',
  '\t',
  '\r',
  '\x1b',
  '\x7f',
  '\xff',
  '\xc3\xa9',
  '-- ',
  '@@',
];
const LINES = [
  'x',
  '',
  'diff --git a/x b/x',
  '--- a/x',
  '+++ b/x',
  '-- a/x',
  '@@ -1 +1 @@',
  '\\',
  'y\r',
  'GIT binary patch',
];

const name = fc.array(fc.constantFrom(...NAME_PARTS), { minLength: 1, maxLength: 3 }).map((parts) => parts.join(''));
const text = fc.array(fc.constantFrom(...LINES), { maxLength: 12 }).map((lines) => lines.join('\n'));
const entry = fc.oneof(
  fc.record({ mode: fc.constantFrom('100644', '100755'), content: text }),
  fc.record({ mode: fc.constant('100644'), content: text.map((each) => `\0${'binary '.repeat(50)}${each}`) }),
  fc.record({ mode: fc.constant('120000'), content: name }),
);
const tree = fc.array(fc.tuple(name, entry), { maxLength: 6 });

/** The second tree takes some of its names and contents from the first, which makes changes and renames. */
const treePair = tree.chain((before) => {
  if (before.length === 0) return fc.tuple(fc.constant(before), tree);
  const names = fc.oneof(name, fc.constantFrom(...before.map(([each]) => each)));
  const entries = fc.oneof(entry, fc.constantFrom(...before.map(([, each]) => each)));
  return fc.tuple(fc.constant(before), fc.array(fc.tuple(names, entries), { maxLength: 6 }));
});

function git(repository: Repository, args: string[], input: string | Buffer) {
  const bytes = typeof input === 'string' ? Buffer.from(input, 'latin1') : input;
  return spawnSync('git', args, { cwd: repository.root, input: bytes });
}

function patchesOf(repository: Repository, pairs: [string, { mode: string; content: string }][][][]) {
  const commits = pairs.flat().map((files, index) => {
    const lines = files.map(
      ([path, { mode, content }]) => `M ${mode} inline ${quotePath(`d/${path}`)}\ndata ${content.length}\n${content}\n`,
    );
    return `commit refs/heads/t${index}\ncommitter t <t@t> 0 +0000\ndata 0\n${lines.join('')}\n`;
  });
  expect(String(git(repository, ['fast-import', '--quiet'], commits.join('')).stderr)).toBe('');
  return pairs.map((_pair, index) =>
    repository.run(
      'git',
      'diff-tree',
      '--find-renames',
      '--binary',
      '--full-index',
      `t${2 * index}`,
      `t${2 * index + 1}`,
    ),
  );
}

/** Returns each change's counts and last name as git reads them, or undefined if git refuses the patch. */
function readByGit(repository: Repository, patch: Buffer) {
  const { status, stdout } = git(repository, ['apply', '--numstat', '-z'], patch);
  return status === 0 ? stdout.toString('latin1').split('\0').slice(0, -1) : undefined;
}

function readByUs(patch: Buffer) {
  return parsePatch(patch).map(({ source, target, isBinary, addedLines, removedLines }) =>
    [isBinary ? '-' : addedLines, isBinary ? '-' : removedLines, target ?? source].join('\t'),
  );
}

it('reads whatever git writes, as git does', () => {
  const repository = Repository.with();
  const patches = patchesOf(repository, fc.sample(treePair, { ...SEEDED, numRuns: 150 })).filter(
    ({ length }) => length > 0,
  );
  const all = Buffer.concat(patches).toString();
  for (const feature of ['rename from "', 'old mode', 'delta ', 'literal ', '120000', '\\ No newline'])
    expect(all).toContain(feature);
  for (const patch of patches) expect(readByUs(patch)).toEqual(readByGit(repository, patch));
});

it('refuses a spoilt patch, or else shows every change that git would make', () => {
  const repository = Repository.with();
  const patches = patchesOf(repository, fc.sample(treePair, { ...SEEDED, numRuns: 30 })).filter(
    ({ length }) => length > 0,
  );
  const edit = fc.tuple(fc.nat(), fc.nat(), fc.constantFrom('drop', 'copy', 'replace'));
  let accepted = 0;
  fc.assert(
    fc.property(fc.constantFrom(...patches), fc.array(edit, { minLength: 1, maxLength: 2 }), (patch, edits) => {
      const lines = patch.toString('latin1').split('\n').slice(0, -1);
      for (const [at, from, how] of edits) {
        lines.splice(
          at % lines.length,
          how === 'copy' ? 0 : 1,
          ...(how === 'drop' ? [] : [lines[from % lines.length]]),
        );
      }
      const spoilt = Buffer.from(`${lines.join('\n')}\n`, 'latin1');
      let ours: string[];
      try {
        ours = readByUs(spoilt);
      } catch (error) {
        expect(error).toBeInstanceOf(PatchError);
        return;
      }
      accepted++;
      // At spoilt binary data git stops reading, which `applyPatch` notices.
      const theirs = readByGit(repository, spoilt) ?? [];
      expect(theirs).toEqual(ours.slice(0, theirs.length));
    }),
    { ...SEEDED, numRuns: 1500 },
  );
  expect(accepted).toBeGreaterThan(20);
});

it('unquotes what it quotes', () => {
  const path = fc.uint8Array().map((array) => Buffer.from(array).toString('latin1'));
  fc.assert(
    fc.property(path, (each) => unquotePath(quotePath(each)) === each),
    SEEDED,
  );
});

const newFile = (path: string, mode = '100644') =>
  `diff --git a/${path} b/${path}\nnew file mode ${mode}\n${INDEX}\n--- /dev/null\n+++ b/${path}\n@@ -0,0 +1 @@\n+x\n`;

it.each([
  ['a change in the older dialect', `${newFile('a')}--- /dev/null\n+++ b/hidden\n@@ -0,0 +1 @@\n+x\n`, 'line 8'],
  ['another name under the header', newFile('a').replace('+++ b/a', '+++ b/other'), "the file's new name"],
  ['two names with no rename', newFile('a').replace('a/a b/a', 'a/a b/b'), 'names other files'],
  ['a needless quoting', newFile('a').replace('a/a b/a', '"a/\\141" "b/\\141"'), 'names other files'],
  ['a copy', 'diff --git a/.env b/out\nsimilarity index 100%\ncopy from .env\ncopy to out\n', '"rename from "'],
  ['a submodule', newFile('a', '160000'), 'for a file or a link'],
  ['a set-user-id file', newFile('a', '104755'), 'for a file or a link'],
  ['a change with no mode', `diff --git a/a b/a\n${INDEX}\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n`, 'line 2'],
  ['one file twice', newFile('a') + newFile('a'), 'a second change of one file'],
  [
    'a deletion of a file that it adds',
    `${newFile('a')}diff --git a/a b/a\ndeleted file mode 100644\n${INDEX}\n`,
    'a second change',
  ],
  ['a path of too many folders', newFile(`${'d/'.repeat(101)}a`), '100 folders'],
  ['a cut', newFile('a').slice(0, -1), 'cut short'],
  ['CRLF', newFile('a').replaceAll('\n', '\r\n'), 'ends in CRLF'],
  ['a BOM', `\uFEFF${newFile('a')}`, 'has a BOM'],
])('refuses %s', (_name, patch, message) => {
  expect(() => parsePatch(Buffer.from(patch))).toThrow(message);
});

it('refuses a few lines of binary data that stand for gigabytes', () => {
  const digits = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
  const hunk = (kind: string, data: Buffer, size = data.length) => {
    const packed = deflateSync(data);
    const padded = Buffer.concat([packed], Math.ceil(packed.length / 4) * 4);
    const groups = Array.from({ length: padded.length / 4 }, (_, group) =>
      [4, 3, 2, 1, 0].map((power) => digits[Math.floor(padded.readUInt32BE(group * 4) / 85 ** power) % 85]).join(''),
    );
    return `${kind} ${size}\n${String.fromCharCode(64 + packed.length)}${groups.join('')}\n\n`;
  };
  const patchWith = (first: string) =>
    Buffer.from(`diff --git a/a b/a\n${INDEX} 100644\nGIT binary patch\n${first}${hunk('literal', Buffer.alloc(0))}`);
  const deltaTo = (highBits: number) => hunk('delta', Buffer.from([1, 0x80, 0x80, 0x80, 0x80, highBits]));

  expect(parsePatch(patchWith(deltaTo(1)))[0].binaryBytes).toBe(2 ** 28);
  expect(() => parsePatch(patchWith(deltaTo(16)))).toThrow('2 GiB');
  expect(() => parsePatch(patchWith(hunk('literal', Buffer.alloc(1), 2 ** 32)))).toThrow('2 GiB');
});

it('reads the patches of a repository with SHA-256 ids', () => {
  const patch = Repository.with({ a: 'x\n' }, '--object-format=sha256').patchOf('echo y >a');
  expect(String(patch)).toContain(createHash('sha256').update('blob 2\0y\n').digest('hex'));
  expect(readByUs(patch)).toEqual(['1\t1\ta']);
});
