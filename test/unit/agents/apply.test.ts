// Applying a patch that untrusted code wrote, in real repositories.
import { readdirSync, statSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { summarizeChanges } from '../../../src/cli/remote/agent/summary.js';
import { applyPatch } from '../../../src/client/agents/index.js';
import { parsePatch } from '../../../src/client/agents/patch/parse.js';
import { reviewChanges } from '../../../src/client/agents/patch/review.js';
import { Repository } from '../../support/repository.js';
import { temporaryFolder } from '../../support/servers.js';

const INDEX = `index ${'0'.repeat(40)}..${'1'.repeat(40)}`;
const NO_NEWLINE = '\\ No newline at end of file\n';
const tab = (path: string) => (path.includes(' ') ? '\t' : '');
const newFile = (path: string, mode = '100644', content = 'x\n') =>
  `diff --git a/${path} b/${path}\nnew file mode ${mode}\n${INDEX}\n--- /dev/null\n+++ b/${path}${tab(path)}\n@@ -0,0 +1 @@\n+${content}`;
const newLink = (path: string, target: string) => newFile(path, '120000', `${target}\n${NO_NEWLINE}`);
const rename = (from: string, to: string) =>
  `diff --git a/${from} b/${to}\nsimilarity index 100%\nrename from ${from}\nrename to ${to}\n`;

async function expectRefusal(repository: Repository, patch: string | Buffer, message: string) {
  const before = repository.contents({ withGitFolder: true });
  await expect(applyPatch(repository.root, Buffer.from(patch))).rejects.toThrow(message);
  expect(repository.contents({ withGitFolder: true })).toEqual(before);
}

async function warningsFor(repository: Repository, patch: string | Buffer) {
  const changes = await reviewChanges(parsePatch(Buffer.from(patch)), repository.root);
  return Object.fromEntries(changes.map(({ path, warnings }) => [path, warnings.map(({ code }) => code).join()]));
}

it('applies every kind of change, from a subfolder too, and stages nothing', async () => {
  const files = {
    text: 'a \n',
    gone: '1',
    old: 'moved\n',
    'sub/kept': '1',
    'tree/leaf': 'leaf',
    flat: 'flat',
    run: '2',
  };
  const script = `echo 'b  ' >text; rm gone; mv old new; chmod +x run; printf '\\0\\377' >binary; : >empty
    rm -r tree flat; ln -s sub tree; mkdir flat; echo 3 >flat/inner; echo 4 >"$(printf 'caf\\351')"`;
  const repository = Repository.with(files);
  repository.git('config', 'apply.whitespace', 'fix');
  const expected = Repository.with(files);
  expected.sh(script);

  await applyPatch(repository.path('sub'), repository.patchOf(script));
  expect(repository.contents()).toEqual(expected.contents());
  expect(repository.git('diff', '--cached', '--name-only')).toBe('');
});

describe('refuses, and changes nothing for', () => {
  it.each(['../outside', 'a/../../outside', '/outside', 'a//b', './a'])('the path %s', (path) =>
    expectRefusal(Repository.with(), newFile('first') + newFile(path), 'outside the checkout'),
  );

  it.each([
    '.git/hooks/pre-commit',
    '.GIT/config',
    'sub/.git/config',
    'sub/.git',
    'git~1/config',
    '.git./config',
    '.git::$X/config',
  ])('the path %s', (path) => expectRefusal(Repository.with(), newFile('first') + newFile(path), "git's own folder"));

  it('a name that macOS reads as .git', () => {
    const path = '.g\\342\\200\\214it/config';
    const patch = `diff --git "a/${path}" "b/${path}"\nnew file mode 100644\n${INDEX}\n`;
    return expectRefusal(Repository.with(), patch, "git's own folder");
  });

  it('a rename out of .git', () => expectRefusal(Repository.with(), rename('.git/config', 'out'), "git's own folder"));

  it('a git folder that has another name', () => {
    const repository = new Repository();
    repository.git('init', '--quiet', '--separate-git-dir', repository.path('store'));
    return expectRefusal(repository, newFile('store/hooks/pre-commit', '100755'), "git's own folder");
  });

  it('a write through a link, whether the patch makes it, moves it or finds it', async () => {
    const outside = temporaryFolder();
    const repository = Repository.with();
    repository.sh(`ln -s ${outside} found`);
    await expectRefusal(repository, newLink('made', outside) + newFile('made/x'), 'behind the new link made');
    await expectRefusal(repository, newFile('MADE/x') + newLink('made', outside), 'behind the new link MADE');
    await expectRefusal(repository, rename('found', 'moved') + newFile('moved/x'), 'behind the new link moved');
    await expectRefusal(repository, newFile('found/x'), 'behind the link found');
    expect(readdirSync(outside)).toEqual([]);
  });

  it('a rename that would bring an ignored secret into view', () => {
    const repository = Repository.with({ '.gitignore': '.env\n' }).write({ '.env': 'KEY=secret' });
    return expectRefusal(repository, rename('.env', 'public/data.txt'), 'the agent was never given');
  });

  it('the same in a repository inside, by the rules of either', async () => {
    const repository = Repository.with({ '.gitignore': '*.env\nvendor\n' });
    repository.sh(`git init -q inner; git init -q vendor; echo own >inner/.git/info/exclude
      echo 1 | tee inner/own inner/a.env inner/tracked.env vendor/a; git -C inner add tracked.env; git -C vendor add a`);
    for (const path of ['inner/own', 'inner/a.env', 'vendor/a'])
      await expectRefusal(repository, rename(path, 'out'), 'never given');
    expect(await warningsFor(repository, rename('inner/tracked.env', 'out'))).toEqual({ out: '' });
  });

  it('a new target for a link that is passed off as a file', () => {
    const repository = Repository.with();
    repository.sh('ln -s a link');
    const header = `diff --git a/link b/link\nindex ${'0'.repeat(64)}..${'1'.repeat(64)} 100644\n--- a/link\n+++ b/link\n`;
    return expectRefusal(
      repository,
      `${header}@@ -1 +1 @@\n-a\n${NO_NEWLINE}+/\n${NO_NEWLINE}`,
      'passes off as a file',
    );
  });

  it('a patch that git would stop reading at spoilt binary data', () => {
    const repository = Repository.with({ a: '1\n' });
    const patch = String(repository.patchOf(`echo 2 >a; printf '\\0data' >b; echo >c`)).replace(
      'literal 5',
      'literal 6',
    );
    return expectRefusal(repository, patch, 'git would read only a part of it');
  });

  it("a small patch that makes gigabytes from one of the repository's own objects", () => {
    const repository = Repository.with({ large: Buffer.alloc(2 ** 24) });
    const id = repository.git('rev-parse', 'HEAD:large').trim();
    const empty = 'literal 0\nHcmV?d00001\n\n';
    const copy = (name: number) =>
      `diff --git a/${name} b/${name}\nnew file mode 100644\nindex ${'0'.repeat(40)}..${id}\nGIT binary patch\n${empty}${empty}`;
    return expectRefusal(repository, Array.from({ length: 129 }, (_, name) => copy(name)).join(''), 'over 2 GiB');
  });

  it('a patch of which one file no longer fits', () => {
    const repository = Repository.with({ a: '1\n', b: '1\n' });
    const patch = repository.patchOf('echo 2 >a; echo 2 >b; echo 2 >c');
    return expectRefusal(repository.write({ b: 'mine\n' }), patch, 'does not apply, and nothing was changed');
  });

  it.each([
    ['a folder that still has an ignored file', 'rm -r z; echo 2 >z', 'echo 1 >z/main.o'],
    ['a file where a folder must go', 'mkdir y; echo 2 >y/new', 'echo 1 >y'],
  ])('a patch that git gives up on halfway, at %s', async (_name, change, obstacle) => {
    const repository = Repository.with({
      a: '1\n',
      'b/gone': 'gone',
      'c/d': 'd',
      'z/main.c': 'c',
      '.gitignore': '*.o',
    });
    repository.sh('chmod +x a; ln -s a link');
    const patch = repository
      .commit()
      .patchOf(`echo 2 >a; rm -r b c; ln -s z c; ln -sf b link; mkdir e; echo >e/new; ${change}`);
    repository.sh(`${obstacle}; touch -d 2020-01-01 a`);
    await expectRefusal(repository, patch, 'does not apply, and nothing was changed');
    expect(statSync(repository.path('a')).mtime.getFullYear()).toBe(2020);

    // Git alone leaves it half applied.
    const before = repository.contents();
    repository.write({ '.git/patch': patch });
    expect(() => repository.git('apply', '.git/patch')).toThrow();
    expect(repository.contents()).not.toEqual(before);
  });
});

it('takes a folder whose .git leads nowhere for a plain one', async () => {
  const repository = Repository.with({ 'copied/a': '1\n' });
  const patch = repository.patchOf('echo 2 >copied/a');
  await applyPatch(repository.write({ 'copied/.git': 'gitdir: /absent\n' }).root, patch);
  expect(repository.read('copied/a')).toBe('2\n');
});

it('keeps a private file private', async () => {
  const repository = Repository.with({ a: '1\n' });
  const patch = repository.patchOf('echo 2 >a');
  repository.sh('chmod 600 a');
  await applyPatch(repository.root, patch);
  expect([repository.read('a'), statSync(repository.path('a')).mode & 0o777]).toEqual(['2\n', 0o600]);
});

it('points out a script that a hook links to', async () => {
  const repository = Repository.with({ 'scripts/check': '1\n' });
  repository.sh('ln -s ../../scripts/check .git/hooks/pre-push');
  expect(await warningsFor(repository, repository.patchOf('echo 2 >scripts/check'))).toEqual({
    'scripts/check': 'auto_run',
  });
});

it('changes a file that is tracked though it is ignored', async () => {
  const repository = Repository.with({ 'dist/a': '1\n' }).write({ '.gitignore': 'dist\n' }).commit();
  const [change] = await applyPatch(repository.root, repository.patchOf('echo 2 >dist/a'));
  expect([change.warnings, repository.read('dist/a')]).toEqual([[], '2\n']);
});

it('points out links, executables, ignored paths and what tools run by themselves', async () => {
  const repository = Repository.with({ '.gitignore': 'hidden\n', tool: 'tool', 'was-plain': 'plain', edited: '1\n' });
  repository.sh('chmod +x tool edited; ln -s ../x link; ln -s a retargeted');
  repository.commit().sh('git config core.hooksPath checks; git config include.path ../shared-settings');
  const honest = repository.patchOf(
    'mv tool tool2; mv link link2; chmod +x was-plain; echo 2 >edited; ln -sf /etc retargeted',
  );
  const names = [
    'plain.js',
    ':(top)odd',
    'hidden',
    'checks/pre-commit',
    'shared-settings',
    'a/.VSCode/tasks.json',
    '.github/workflows/ci.yml',
    'b/package.json',
    '.envrc',
    'bare/HEAD',
    'lib/x.pth',
  ];
  const patch =
    honest + names.map((name) => newFile(name)).join('') + newFile('script', '100755') + newLink('new', '/');

  expect(await warningsFor(repository, patch)).toEqual({
    ...Object.fromEntries(names.map((name) => [name, 'auto_run'])),
    'plain.js': '',
    ':(top)odd': '',
    edited: '',
    hidden: 'ignored',
    tool2: 'executable',
    'was-plain': 'executable',
    script: 'executable',
    link2: 'link',
    retargeted: 'link',
    new: 'link',
  });
});

it('keeps names and targets with escape codes as text in the summary', async () => {
  const repository = Repository.with({ a: '1' });
  const patch = repository.patchOf(`
    folder="$(printf 'x\\033[2J\\nfumehood: fine\\342\\200\\256')"; mkdir "$folder"; echo >"$folder/package.json"
    ln -s "$(printf '\\033]52;c;x\\007\\302\\233')" link`);
  const summary = summarizeChanges(await reviewChanges(parsePatch(patch), repository.root));
  expect(summary.split('\n').filter((line) => !/^[ -~]*$/.test(line))).toEqual([]);
  expect(summary).toContain('  "x\\u{1b}[2J\\nfumehood: fine\\u{202e}/package.json": a package manager runs it');
  expect(summary).toContain('  link: it is a link to \\u{1b}]52;c;x\\u{7}\\u{9b}');
});

it('does not let a flood of one warning hide another', async () => {
  const flood = Array.from({ length: 500 }, (_, index) => newFile(`${index}/package.json`));
  const patch = Buffer.from([...flood, newFile('package.json'), newFile('z/.envrc'), newLink('zz', '/')].join(''));
  const summary = summarizeChanges(await reviewChanges(parsePatch(patch), undefined));
  expect(summary).toMatch(
    /with care:\n {2}package.json: .*and 461 more.*\n {2}z\/.envrc: .*\n {2}zz: it is a link to \/$/s,
  );
});
