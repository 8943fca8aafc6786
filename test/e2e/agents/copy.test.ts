// What goes into an agent's sandbox, and what comes back.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { applyPatch } from '../../../src/client/agents/index.js';
import { Repository } from '../../support/repository.js';
import { temporaryFolder } from '../../support/servers.js';
import { useAgents } from './agent-bench.js';

const { client, start, run, sh, agentsOf } = useAgents('small', () => ({
  templates: { small: { from: 'base', sandbox: { homeMb: 16 } } },
}));

it('copies history and uncommitted work, nothing that is private, and leaves the checkout as it was', async () => {
  const repository = Repository.with({ '.gitignore': '*.env\n', edited: '1\n', deleted: '1\n', 'src/staged': '1\n' });
  repository.sh(`
    git checkout -q -b private; echo SECRET-branch >note; git add note; git commit -qm private; git checkout -q -b work main
    echo SECRET-stash >edited; git stash -q
    git remote add origin https://ada:SECRET-url@example.invalid/a.git; git config http.extraHeader 'Token: SECRET-header'
    printf '#!/bin/sh\\necho SECRET-hook >ran\\n' | tee .git/hooks/pre-commit >.git/hooks/post-index-change
    echo SECRET-ignored >local.env; echo mine >>.git/info/exclude; echo SECRET-excluded >mine
    echo 2 >edited; rm deleted; echo 2 >src/staged; git add src; echo 3 >src/staged; echo new >untracked; ln -s edited link
    echo forced >kept.env; git add --force kept.env; chmod +x untracked`);
  const look = 'git status --short --branch; git log --format="%H %s"; git diff; git diff --cached; cat untracked link';
  const expected = repository.sh(look);
  repository.sh('chmod +x .git/hooks/*');
  const before = repository.contents({ withGitFolder: true });

  const { stdout, stderr } = await sh(
    repository,
    `${look}; test -x untracked; git fsck --no-dangling; echo >mine; echo >other.env
     ! { git cat-file --batch-all-objects --batch; grep -rs '' /workspace /home/user; env; } | grep -a SECRE[T]-`,
  );
  expect(stdout).toBe(expected);
  expect(stderr).toContain('No file has changed.');
  expect(repository.contents({ withGitFolder: true })).toEqual(before);
  expect(await agentsOf(repository)).toEqual([]);
});

const CHANGES = `echo more >>text; rm gone; mkdir to; mv moved to/; chmod +x tool; : >empty; ln -s text link
  printf '\\0new' >new.bin; printf changed >>old.bin; echo odd >"$(printf 'a "b"\\n\\351')"; printf 'c\\r\\n' >>crlf`;

it.each([
  ['leaves them uncommitted', 'true'],
  ['commits them, and has git collect its garbage', 'git add -A; git commit -qm done; git gc -q --prune=now'],
  ["changes git's settings", 'git config --global diff.noprefix true; git config core.fileMode false'],
  ['deletes .git', 'rm -rf .git'],
])('gives a patch that git applies, of every kind of change, if the agent %s', async (_name, ending) => {
  const files = {
    text: 'a\n',
    gone: 'gone',
    moved: 'moved\n',
    tool: 't',
    'old.bin': '\0old'.repeat(999),
    crlf: 'a\r\n',
  };
  const [repository, expected] = [files, files].map((each) => Repository.with(each).write({ text: 'uncommitted\n' }));
  expected.sh(CHANGES);
  const patchFile = join(temporaryFolder(), 'out.patch');

  const { stderr } = await sh(repository, `${CHANGES}; ${ending}`, '--patch', patchFile);
  expect(stderr).toMatch(
    /10 files have changed.* D {2}gone.* A {2}new.bin {2}binary.* R {2}moved -> to\/moved.*tool: it is a new exec/s,
  );
  expect(repository.read('text')).toBe('uncommitted\n');
  repository.git('apply', patchFile);
  expect(repository.contents()).toEqual(expected.contents());
});

it('brings back the files of repositories that the agent made, and ignored files that it committed', async () => {
  const repository = Repository.with({ '.gitignore': '*.log\n' });
  const script = `git init -q "néw"; git init -q "néw/inner"; echo 1 >"néw/a"; echo 2 >"néw/inner/b"; git -C "néw/inner" add b
    git -C "néw/inner" commit -qm b; echo 3 | tee kept.log >dropped.log; git add --force kept.log; git commit -qm log`;
  const { changes } = await client().run({ folder: repository.root, command: ['sh', '-ec', script] });
  expect(changes.map(({ path }) => path)).toEqual(['kept.log', 'néw/a', 'néw/inner/b']);
});

it('misses nothing if the agent deletes a file that is tracked but ignored, or commits an ignored clone', async () => {
  const repository = Repository.with({ 'dist/a': '1' }).write({ '.gitignore': 'dist\nvendor\n' }).commit();
  const script = 'git clone -q . vendor; rm -r vendor/dist; git add --force vendor; git rm -rq dist';
  expect(await client().run({ folder: repository.root, command: ['sh', '-ec', script] })).toMatchObject({
    exitCode: 0,
    changes: [{ kind: 'deleted', path: 'dist/a' }],
    omissions: [],
    isKept: false,
  });
});

it('says what the patch lacks, and gives the rest', async () => {
  const repository = Repository.with({ pipe: '1', replaced: '2', 'old/a.log': '3' }).write({ '.gitignore': '*.log\n' });
  const script = `rm pipe replaced; mkfifo pipe; git init -q replaced; echo 4 >replaced/a; git -C replaced add a; git -C replaced commit -qm a
    echo 5 | tee b.log c.log >closed; chmod 0 closed; git add --force b.log c.log; rm b.log; mkdir b.log; mv old new; git worktree add -q /tmp/aside`;
  const { changes, omissions, isKept } = await client().run({
    folder: repository.root,
    command: ['sh', '-ec', script],
  });
  expect(changes.map(({ kind, path }) => `${kind} ${path}`)).toEqual([
    'added c.log',
    'deleted old/a.log',
    'deleted replaced',
    'added replaced/a',
  ]);
  expect(omissions.join('\n')).toMatch(
    /worktree \/tmp\/aside.*could not take: pipe.*could not take: .*closed.*deleted one: new\/a.log/s,
  );
  expect(isKept).toBe(true);
});

it('keeps the sandbox if the agent left work on another branch', async () => {
  const repository = Repository.with({ a: '1' });
  const { stderr } = await sh(
    repository,
    'git checkout -qb aside; echo 2 >a; git commit -qam aside; git checkout -q main',
  );
  expect(stderr).toMatch(/The patch lacks what is on another branch.*The sandbox is kept/s);
  expect((await run(repository, 'attach', '--apply', '--', 'git', 'merge', '-q', 'aside')).code).toBe(0);
  expect([repository.read('a'), await agentsOf(repository)]).toEqual(['2\n', []]);
});

it('copies submodules, patches their files, and names one that is not checked out', async () => {
  const library = Repository.with({ 'lib.c': '1\n', '.gitignore': '*.o\n' });
  const repository = Repository.with({ '.gitignore': '.env\n' });
  for (const name of ['used', 'unused'])
    repository.git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library.root, name);
  repository
    .commit()
    .sh(
      'git submodule deinit -q unused; echo 2 >used/lib.c; git init -q own; echo | tee used/lib.o used/.env own/.env; echo 5 >own/b',
    );

  const script = 'ls -A used unused own; cat used/lib.c; git status --short; echo 3 >used/lib.c';
  const { stdout, stderr } = await sh(repository, script, '--apply');
  expect(stdout).toBe('own:\nb\n\nunused:\n\nused:\n.gitignore\nlib.c\n2\n?? own/\n');
  expect(stderr).toMatch(/empty in the copy: unused\. .*git submodule update/);
  expect(repository.read('used/lib.c')).toBe('3\n');
});

it('works in a repository with nothing in it', async () => {
  const repository = Repository.with();
  await sh(repository, 'echo 1 >a', '--apply');
  expect(repository.contents()).toEqual({ a: '- 1\n' });
});

it('works before the first commit, and in a folder that has no file yet', async () => {
  const repository = Repository.with().write({ a: '1\n' });
  repository.sh('mkdir sub');
  const script = 'pwd; git branch --show-current; cat ../a; echo 2 >b; git add -A; git commit -qm first';
  const { stdout, code } = await start(repository, ['--apply', '--', 'sh', '-ec', script], {
    cwd: repository.path('sub'),
  }).finish();
  expect([code, stdout, repository.read('sub/b')]).toEqual([0, '/workspace/sub\nmain\n1\n', '2\n']);
});

it.each([
  ['a shallow clone', 'git clone -q --depth 2 "file://$PWD" copy', true, '2'],
  ['a detached worktree', 'git worktree add -q --detach copy HEAD~', true, '2'],
  [
    'a merge with a conflict',
    'git clone -q . copy; cd copy; git checkout -q HEAD~; echo 9 >a; git commit -qam 9; ! git merge -q main',
    true,
    '3',
  ],
  ['a checkout without its history', 'git clone -q . copy', false, '1'],
])('copies %s, with SHA-256 ids', async (_name, script, history, commits) => {
  const origin = Repository.with({ a: '1\n' }, '--object-format=sha256')
    .write({ a: '2\n' })
    .commit()
    .write({ a: '3\n' })
    .commit();
  origin.sh(script);
  const copy = new Repository(origin.path('copy'));
  const content = copy.read('a');
  const command = ['sh', '-ec', 'git fsck --no-dangling; git rev-list --count HEAD; cat a; echo end >>a'] as const;
  const { stdout, stderr, patch } = await client().run({ folder: copy.root, command, history });
  expect([stdout, stderr]).toEqual([`${commits}\n${content}`, '']);
  await applyPatch(copy.root, patch);
  expect(copy.read('a')).toBe(`${content}end\n`);
});

it('copies a file of several parts whole, and says which files are not copied as they are', async () => {
  const repository = Repository.with({ '.gitattributes': '*.psd filter=lfs\n', 'a.psd': 'pointer' });
  repository.write({ large: randomBytes(9 * 2 ** 20) }).git('update-index', '--assume-unchanged', '.gitattributes');
  const { stdout, stderr } = await sh(repository, 'sha256sum large');
  expect(stdout).toBe(repository.sh('sha256sum large'));
  expect(stderr).toContain('Files that Git LFS keeps (1) are only pointers');
  expect(stderr).toMatch(/assume-unchanged.*\(1\), are copied as git last saw them/);
});

it.each([
  ['its pack', () => randomBytes(20 * 2 ** 20)],
  ['its files', () => Buffer.alloc(20 * 2 ** 20, 'x')],
])('says what to do if there is no room for %s, and leaves no sandbox', async (_name, content) => {
  const repository = Repository.with({ a: '1' }).write({ 'data/large.bin': content() });
  const { code, stderr } = await run(repository, '--template', 'small', '--', 'true');
  expect(stderr).toMatch(/does not fit.*the largest is data\/large.bin, with 20 MiB.*--no-history.*homeMb/);
  expect([code, await agentsOf(repository)]).toEqual([125, []]);
});

it('gets the diff of an agent that has filled its workspace', async () => {
  const repository = Repository.with({ '.gitignore': 'junk\n' });
  const { stderr } = await run(repository, '--template', 'small', '--', 'sh', '-c', 'echo 1 >a; cat /dev/zero >junk');
  expect(stderr).toMatch(/No space left.*1 file has changed/s);
});

it('names the cause before it makes anything, or cleans up', async () => {
  const repository = Repository.with({ a: '1' });
  const failures = await Promise.all([
    run(new Repository(), '--', 'true'),
    start(repository, ['--', 'true'], { env: { HOME: repository.root } }).finish(),
    run(repository, '--patch', 'absent/out.patch', '--', 'true'),
    run(repository, 'true'),
    run(repository),
    run(repository, '--template', 'bash', '--', 'true'),
    run(repository, '--', 'pi'),
    run(repository, '--allow-host', 'example.com', '--', 'true'),
    run(repository, '--apply', 'attach'),
    run(Repository.with(), 'diff'),
  ]);
  expect(failures.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
    [
      /not in a git checkout.*git init/,
      /your home folder/,
      /--patch: absent\/out.patch cannot be written/,
      /The command goes after --/,
      /Give a command after --/,
      /The template has no git/,
      /fumehood agent setup pi/,
      /may not reach example.com/,
      /put --apply after "attach"/,
      /No agent has a copy of this checkout/,
    ].map(({ source }) => expect.stringMatching(new RegExp(`^125 .*${source}`, 's'))),
  );
  expect(await agentsOf(repository)).toEqual([]);
});

it('keeps a patch that no longer applies, and applies it later', async () => {
  const repository = Repository.with({ a: '1\n', b: '1\n' });
  const agent = start(repository, ['--apply', '--', 'sh', '-c', 'echo 2 | tee a b; cat']);
  await agent.printed(/^2$/m);
  repository.write({ b: 'mine\n' });
  const { code, stderr, patchFile } = await agent.finish();
  expect(stderr).toMatch(/does not apply, and nothing was changed: .*b.*The patch is kept as/s);
  expect([code, repository.read('a'), readFileSync(patchFile, 'utf8')]).toEqual([
    125,
    '1\n',
    expect.stringContaining('+2'),
  ]);

  repository.git('checkout', 'b');
  expect((await run(repository, 'apply', patchFile)).code).toBe(0);
  expect(repository.contents()).toEqual({ a: '- 2\n', b: '- 2\n' });
});

it('saves and applies nothing of a patch that the agent forged to reach .git', async () => {
  const repository = Repository.with({ a: '1' });
  const forged = `diff --git a/.git/hooks/pre-push b/.git/hooks/pre-push\nnew file mode 100755\nindex ${'0'.repeat(40)}..${'1'.repeat(40)}\n`;
  const script = 'cat >~/forged; echo "cat ~/forged" >~/.fumehood-agent/diff.sh';
  const { code, stderr } = await start(repository, [
    '--apply',
    '--patch',
    'out.patch',
    '--',
    'sh',
    '-c',
    script,
  ]).finish(forged);
  expect(stderr).toMatch(/The sandbox is kept.*could write into git's own folder/s);
  expect([code, ...['out.patch', '.git/hooks/pre-push'].map((name) => existsSync(repository.path(name)))]).toEqual([
    125,
    false,
    false,
  ]);
});
