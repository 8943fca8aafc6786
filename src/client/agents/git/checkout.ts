import { realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { FumehoodError } from '../../errors.js';
import { Git, GitError, ignoreExitCodeOne } from './git.js';

/** Returns the root of the git checkout that has `folder`. */
export async function findCheckoutRoot(folder: string): Promise<string> {
  const path = resolve(folder);
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isDirectory()) throw new FumehoodError(`${path} is not a folder.`);
  try {
    return await new Git(path).text(['rev-parse', '--show-toplevel']);
  } catch (error) {
    if (!(error instanceof GitError) || !/not a git repository|must be run in a work tree/.test(error.stderr))
      throw error;
    throw new FumehoodError(
      `${path} is not in a git checkout. Go to one, or run "git init" here and list in .gitignore what must stay behind. ` +
        'No commit is needed.',
    );
  }
}

/** A home folder that is kept in git has keys in it, which are seldom ignored. */
export async function checkIsNotHome(root: string): Promise<void> {
  if (root !== (await realpath(homedir()).catch(() => undefined))) return;
  throw new FumehoodError(
    `The checkout here is your home folder, ${root}, which is not copied because it holds your keys. ` +
      'Run "git init" in the project\'s own folder.',
  );
}

/** Returns the absolute path of a file in the repository's git folder, wherever a worktree or a submodule has that. */
export async function gitPathOf(git: Git, name: string): Promise<string> {
  return resolve(git.folder, await git.text(['rev-parse', '--git-path', name]));
}

/** Returns those of the paths that the repository's ignore rules match, tracked or not. Each character is one byte. */
export async function matchIgnoreRules(git: Git, paths: readonly string[]): Promise<Set<string>> {
  // The prefix keeps a name that starts with a colon from being read as a pattern.
  const inputs = paths.map((path) => Buffer.from(`./${path}`, 'latin1'));
  const matches = await git.records(['check-ignore', '-z', '--no-index', '--stdin'], inputs).catch(ignoreExitCodeOne);
  return new Set(matches?.map((match) => match.toString('latin1').slice('./'.length)));
}
