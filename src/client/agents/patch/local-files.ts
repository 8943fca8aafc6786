// What a checkout has at the paths that a patch names. Paths have one character for each byte.
import { lstatSync, realpathSync, type Stats } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { gitPathOf, matchIgnoreRules } from '../git/checkout.js';
import { Git, ignoreExitCodeOne } from '../git/git.js';
import { ancestorsOf, toBytes, toText } from './quoting.js';

/** Looks at each path once, so make a new one after the files have changed. */
export class LocalFiles {
  private readonly statsByPath = new Map<string, Stats | undefined>();

  constructor(readonly root: string) {}

  absolute(path: string): Buffer {
    return Buffer.concat([Buffer.from(this.root + sep), toBytes(path)]);
  }

  /** This follows no link, so a path that is below one counts as absent. */
  stat(path: string): Stats | undefined {
    const isReachable = ancestorsOf(path).every((folder) => this.lstat(folder)?.isDirectory());
    return isReachable ? this.lstat(path) : undefined;
  }

  /** Returns the link that a write to the path would go through, if there is one. */
  linkAbove(path: string): string | undefined {
    const blocker = ancestorsOf(path).find((folder) => !this.lstat(folder)?.isDirectory());
    return blocker !== undefined && this.lstat(blocker)?.isSymbolicLink() ? blocker : undefined;
  }

  /** A path that can't be looked at, such as one with too long a name, can't be written either. */
  private lstat(path: string): Stats | undefined {
    if (!this.statsByPath.has(path)) {
      try {
        this.statsByPath.set(path, lstatSync(this.absolute(path)));
      } catch {
        this.statsByPath.set(path, undefined);
      }
    }
    return this.statsByPath.get(path);
  }
}

/**
 * Returns those of the paths that git ignores and does not track, which no copy of the checkout has. A path in a
 * submodule or in another inner repository is under the rules of that one too.
 */
export async function findIgnored(files: LocalFiles, paths: readonly string[]): Promise<Set<string>> {
  // Git refuses to judge a path below a link.
  const reachable = paths.filter((path) => !files.linkAbove(path));
  const innerRoots = [...new Set(reachable.flatMap(ancestorsOf))]
    .filter((folder) => files.stat(`${folder}/.git`))
    .sort();
  const ignored = new Set<string>();
  for (const root of ['', ...innerRoots]) {
    if (ignored.has(root)) continue;
    const prefix = root && `${root}/`;
    const git = new Git(join(files.root, toText(root)));
    // A copied worktree leaves a .git that leads nowhere, and git then takes its folder for a plain one.
    if (root && !(await git.text(['rev-parse', '--git-dir']).catch(() => undefined))) continue;
    const inside = [...reachable, ...innerRoots].filter((path) => path.startsWith(prefix));
    for (const path of await matchIgnoreRules(
      git,
      inside.map((each) => each.slice(prefix.length)),
    ))
      ignored.add(prefix + path);
    if (ignored.size === 0) continue;
    for (const tracked of await git.records(['ls-files', '-z'])) ignored.delete(prefix + tracked.toString('latin1'));
  }
  return ignored;
}

export interface GitPlaces {
  /** The repository's data is in these folders of the checkout, whatever they are called. */
  dataFolders: string[];
  /** Git runs or obeys what is at these paths: its hooks, and the files that its config includes. */
  trustedPaths: string[];
}

/** The paths are text, from the root. Those that lead out of the checkout match nothing in a patch. */
export async function findGitPlaces(root: string): Promise<GitPlaces> {
  const git = new Git(root);
  const [head, config, hooks, settings] = await Promise.all([
    gitPathOf(git, 'HEAD'),
    gitPathOf(git, 'config'),
    gitPathOf(git, 'hooks'),
    git.records(['config', '-z', '--path', '--get-regexp', '^include(if\\..*)?\\.path$']).catch(ignoreExitCodeOne),
  ]);
  const included = (settings ?? []).map((setting) => resolve(dirname(config), String(setting).replace(/^.*\n/, '')));
  // A hook is often a link to a script in the checkout.
  const hookFiles = (await readdir(hooks).catch(() => [])).map((name) => join(hooks, name));
  const fromRoot = (path: string): string => relative(root, realpathIfPresent(path));
  return {
    dataFolders: [head, config].map(dirname).map(fromRoot),
    trustedPaths: [hooks, ...hookFiles, ...included].map(fromRoot),
  };
}

function realpathIfPresent(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}
