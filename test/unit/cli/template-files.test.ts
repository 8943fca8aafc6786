// What `fumehood templates build` makes of a Dockerfile, a YAML file and the files beside them.
import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { BuildFolder } from '../../../src/cli/remote/templates/build-folder.js';
import { toCommandLine } from '../../../src/cli/remote/templates/definition.js';
import { parseDockerfile } from '../../../src/cli/remote/templates/dockerfile.js';
import { parseYamlDefinition } from '../../../src/cli/remote/templates/yaml-definition.js';
import { INITIAL_STATE, planBuild } from '../../../src/core/planning/build-plan.js';
import { OperatorError } from '../../../src/core/system/errors.js';
import { SEEDED } from '../../support/property.js';
import { temporaryFolder } from '../../support/servers.js';
import { itemsOf } from '../../support/tar.js';

const parse = (text: string, args = {}) => parseDockerfile(text, 'Dockerfile', new Map(Object.entries(args)));
const stepsOf = (lines: string) => parse(`FROM a\n${lines}`).steps.slice(2, -2);

describe('a Dockerfile', () => {
  const TEXT =
    'ARG V=1\nFROM --platform=linux/amd64 python:$V AS app\n\n# Note\nRUN a && \\\n  # Why\n\n  b "c  d"\nLABEL a=b\nCOPY --chown=a:a ["x y", "z", "/t/"]\n';

  it('gives the same steps however it was saved', () => {
    const clean = parse(TEXT);
    expect(clean).toMatchObject({ fromImage: 'python:1' });
    expect(clean.steps.slice(2, -2)).toEqual([
      { type: 'RUN', args: [expect.stringMatching(/^a && +b "c {2}d"$/)] },
      { type: 'COPY', sources: ['x y', 'z'], target: '/t/', mode: '' },
    ]);
    const lowerCase = TEXT.replace(/^(ARG|FROM|RUN|COPY|LABEL)/gm, (word) => word.toLowerCase());
    for (const variant of [`\uFEFF${TEXT}`, TEXT.replaceAll('\n', '\r\n'), `\n\n${TEXT.trimEnd()}`, lowerCase])
      expect(parse(variant)).toEqual(clean);
    expect(() => parse(Buffer.from(TEXT, 'utf16le').toString())).toThrow('UTF-16');
    expect(() => parse(`# escape=\`\n${TEXT}`)).toThrow('escape character');
  });

  it("gives variables the values that Docker would, and keeps ARG's from programs", () => {
    const text = `ARG G=global\nFROM a\nARG G\nARG T=default UNSET\nENV A="x $G" B='$G' C=a\\ b D=\\$G E=""\nENV OLD two  words\nARG A=late`;
    const { state, steps } = planBuild(parse(text, { T: 'p$G' }).steps, INITIAL_STATE);
    expect(state.env).toEqual({ A: 'x global', B: '$G', C: 'a b', D: '$G', E: '', OLD: 'two  words' });
    expect(steps.at(-1)?.env).toEqual({ ...state.env, G: 'global', T: 'p$G' });
    expect(state.buildEnv).toEqual(state.env);
  });

  it('takes a shift in a command for no here-document', () => {
    expect(stepsOf('RUN echo $((1 << 2)); cat <<<word')).toHaveLength(1);
  });

  it.each([
    ['FROM b', 'only one stage'],
    ['COPY --from=b a b', '--from is not supported'],
    ['RUN --mount=type=cache,target=/a b', '--mount is not supported'],
    ['RUN <<END\na\nEND', 'here-document'],
    ['ADD https://example.invalid/a /a', 'cannot fetch or unpack'],
    ['ADD a.tar.gz /a', 'cannot fetch or unpack'],
    ['SHELL ["/bin/bash", "-o", "pipefail", "-c"]', 'SHELL cannot be changed'],
    ['COPY a', 'a source and a target'],
    ['RUNN a', 'RUNN is not supported'],
  ])('refuses %j by its line', (lines, message) => {
    expect(() => stepsOf(lines)).toThrow(new RegExp(`^Dockerfile:2: .*${message}`));
  });

  it('gives steps or a plain error for any text', () => {
    const piece = fc.constantFrom(
      '\nFROM ',
      '\nENV ',
      '\nARG ',
      '\nCOPY ',
      '\nRUN ',
      '\nUSER ',
      'a',
      '=',
      '"',
      "'",
      '\\',
      '\n',
      ' ',
      '[',
      ']',
      ',',
      '$',
      '{',
      '#',
      '--',
    );
    fc.assert(
      fc.property(fc.string({ unit: piece, maxLength: 20 }), (text) => {
        try {
          expect(parse(`FROM a\n${text}`).fromImage).toBe('a');
        } catch (error) {
          expect(error).toBeInstanceOf(OperatorError);
        }
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });
});

it('quotes any words so that a shell gives them back', () => {
  const words = fc.sample(fc.string({ unit: fc.constantFrom(...'a \'"$`\\;*~#=\n') }), SEEDED);
  const printed = execFileSync('sh', ['-c', toCommandLine(['printf', '%s\\0', ...words])], { encoding: 'utf8' });
  expect(printed.split('\0').slice(0, -1)).toEqual(words);
});

describe('a YAML file', () => {
  it('gives the same steps however it was saved', () => {
    const text = 'pip: [a>=1]\nenv: { V: 3.10 }\ncopy: { src: /app }\nrun: make\n';
    const clean = parseYamlDefinition(text, 't.yaml');
    expect(clean).toMatchObject({
      fromTemplate: 'base',
      steps: [
        { args: [expect.stringMatching(/pip install .* 'a>=1'$/), 'root'] },
        { args: ['V', '3.10'], persist: true },
        { type: 'COPY' },
        { args: ['set -e\nmake'] },
      ],
    });
    expect(parseYamlDefinition(`\uFEFF\r\n${text.replaceAll('\n', '\r\n')}`, 't.yaml')).toEqual(clean);
  });

  it.each([
    ['pip: [a]\nroot: true', 't.yaml:2: root: is not a field'],
    ['from: a\nimage: b', 'both from and image'],
    ['readyPort: 80', 'needs a start command'],
    ['pip: [--pre]', 'no package name'],
    ['a: [', 't.yaml:1: '],
  ])('refuses %j', (text, message) => {
    expect(() => parseYamlDefinition(text, 't.yaml')).toThrow(message);
  });
});

describe("a build's folder", () => {
  function folderWith(files: Record<string, string>) {
    const root = temporaryFolder();
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), content);
    }
    const prepare = async (...sources: string[]) =>
      (await BuildFolder.open(root)).prepare({ type: 'COPY', sources, target: '/t', mode: '' });
    const namesIn = async (...sources: string[]) =>
      (await itemsOf(Readable.from([gunzipSync(await (await prepare(...sources)).pack())]))).map(({ name }) => name);
    return { root, prepare, namesIn };
  }

  it('packs files as Docker would copy them', async () => {
    const { namesIn, prepare } = folderWith({
      '.dockerignore': '\uFEFF.env\r\n**/*.log\r\n',
      '.env': '',
      'a/b/c.txt': '',
      'a/d.log': '',
      'e/f.txt': '',
    });
    expect(await namesIn('.')).toEqual(['.dockerignore', 'a', 'a/b', 'a/b/c.txt', 'e', 'e/f.txt']);
    expect(await namesIn('/a/', '*/*.txt')).toEqual(['b', 'b/c.txt', 'f.txt']);
    expect((await prepare('e/f.txt')).step.args[0]).toBe('f.txt');
    for (const source of ['.env', 'nothing*']) await expect(prepare(source)).rejects.toThrow('is not in');
  });

  it('follows a link that a source names, and keeps those in a folder', async () => {
    const { root, namesIn } = folderWith({ 'real/a.txt': '' });
    symlinkSync('real', join(root, 'folder'));
    symlinkSync('real/a.txt', join(root, 'file'));
    expect(await namesIn('folder', 'file')).toEqual(['a.txt', 'file']);
    expect(await namesIn('.')).toEqual(['file', 'folder', 'real', 'real/a.txt']);
    symlinkSync('nothing', join(root, 'broken'));
    expect(await namesIn('*/a.txt', 'b*')).toEqual(['a.txt', 'broken']);
  });

  it('reads nothing outside the folder', async () => {
    const { root, prepare } = folderWith({});
    symlinkSync(folderWith({ secret: '' }).root, join(root, 'link'));
    await expect(prepare('link/secret')).rejects.toThrow('is not in');
    await expect(prepare('../x')).rejects.toThrow('outside');
  });

  it('gives a new hash for new content, and not for a new time', async () => {
    const { root, prepare } = folderWith({ a: '1' });
    const hash = async () => (await prepare('.')).step.filesHash;
    const first = await hash();
    utimesSync(join(root, 'a'), 1, 1);
    expect(await hash()).toBe(first);
    writeFileSync(join(root, 'a'), '2');
    expect(await hash()).not.toBe(first);
  });
});
