// Describes a checkout as git objects, for a sandbox to rebuild. Only objects leave, so hooks, remotes and the rest of
// git's config cannot. New objects and indexes go to a scratch folder, and nothing in the checkout changes.
import { appendFile, cp, mkdir, mkdtemp, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { codeOf } from '../../../core/system/errors.js';
import { FumehoodError } from '../../errors.js';
import { toBytes, toText } from '../patch/quoting.js';
import { gitPathOf, matchIgnoreRules } from './checkout.js';
import { Git, GitError } from './git.js';

const MAX_NESTING = 8;
/** With these, no index is written to the git folder, none of its hooks run, and a scratch index is a plain file. */
const SCRATCH_CONFIG = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=',
  'core.splitIndex=false',
  'index.sparse=false',
  'core.safecrlf=false',
  'core.ignoreStat=false',
];

export interface Snapshot {
  objectFormat: string;
  /** This is undefined before the first commit. */
  head: string | undefined;
  /** This is the full name of the ref, or undefined if HEAD is detached. */
  branch: string | undefined;
  /** This is the tree of what is staged. */
  stagedTree: string;
  /** This is the tree of the files as they are. The files of submodules are plain files in it. */
  workingTree: string;
  /** The history stops at these commits. */
  shallowCommits: string[];
  /** These are the user's own patterns to ignore, which no tracked file has. */
  excludes: string;
  emptySubmodules: string[];
  /** This counts the files that are assumed to be unchanged, or are outside a sparse checkout. */
  unwatchedCount: number;
  lfsFileCount: number;
  /** This git can read the scratch objects too. */
  git: Git;
}

export interface SnapshotOptions {
  /** This folder must outlive the use of the snapshot. */
  scratchFolder: string;
  hasHistory: boolean;
  signal: AbortSignal | undefined;
}

function ignoreMissing(error: unknown): undefined {
  if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
  throw error;
}

async function readOptional(path: string): Promise<string> {
  return (await readFile(path, 'utf8').catch(ignoreMissing)) ?? '';
}

/** Returns a git that works on a copy of the repository's index, and writes its objects to the scratch folder. */
async function openScratchGit(root: string, { scratchFolder, signal }: SnapshotOptions): Promise<Git> {
  const ownGit = new Git(root, { signal });
  const [ownObjects, ownIndex] = await Promise.all([gitPathOf(ownGit, 'objects'), gitPathOf(ownGit, 'index')]);
  const objects = join(scratchFolder, 'objects');
  await mkdir(join(objects, 'info'), { recursive: true });
  await appendFile(join(objects, 'info', 'alternates'), `${ownObjects}\n`);
  const index = join(await mkdtemp(join(scratchFolder, 'index-')), 'index');
  // The index's own time tells git which files may have changed in the same second as it was written.
  await cp(ownIndex, index, { preserveTimestamps: true, dereference: true }).catch(ignoreMissing);
  return new Git(root, {
    env: { GIT_INDEX_FILE: index, GIT_OBJECT_DIRECTORY: objects },
    config: SCRATCH_CONFIG,
    signal,
  });
}

interface WorkingTree {
  id: string;
  emptySubmodules: string[];
  /** This counts the files for which git has been told not to look at the disk. */
  unwatchedCount: number;
}

/** Paths here have one character for each byte. */
async function listPaths(git: Git, flags: readonly string[]): Promise<string[]> {
  return (await git.records(['ls-files', '-z', ...flags])).map((record) => record.toString('latin1'));
}

async function updateIndex(git: Git, flags: readonly string[], paths: readonly string[]): Promise<void> {
  if (paths.length > 0) await git.records(['update-index', '-z', ...flags, '--stdin'], paths.map(toBytes));
}

/** Git does not apply a repository's ignore rules inside another, but a user who ignores `.env` means every one. */
async function withoutIgnoredAbove(git: Git, paths: string[], outerGits: readonly Git[]): Promise<string[]> {
  let kept = paths;
  for (const outer of outerGits) {
    const prefix = Buffer.from(`${relative(outer.folder, git.folder)}/`).toString('latin1');
    const ignored = await matchIgnoreRules(
      outer,
      kept.map((path) => prefix + path),
    );
    kept = kept.filter((path) => !ignored.has(prefix + path));
  }
  return kept;
}

/** Each repository inside this one, whether or not it is a submodule, is read by its own index. */
async function writeWorkingTree(
  git: Git,
  options: SnapshotOptions,
  outerGits: readonly Git[] = [],
): Promise<WorkingTree> {
  if (outerGits.length > MAX_NESTING) {
    throw new FumehoodError(`${git.folder} is inside over ${MAX_NESTING} other repositories.`);
  }
  await git.text(['add', '--update']);
  // Each entry is a letter, a mode, an id, a stage and a path. The letter is H unless the file is not looked at.
  const entries = await listPaths(git, ['--stage', '-v']);
  const submodules = entries.flatMap((entry) => /^. 160000 [^\t]+\t(.*)$/s.exec(entry)?.[1] ?? []);
  await updateIndex(git, ['--force-remove'], submodules);
  const untracked = await withoutIgnoredAbove(git, await listPaths(git, ['--others', '--exclude-standard']), outerGits);
  // Git lists another repository as one name, with a slash at its end.
  await updateIndex(
    git,
    ['--add', '--remove'],
    untracked.filter((path) => !path.endsWith('/')),
  );
  const repositories = untracked.flatMap((path) => (path.endsWith('/') ? path.slice(0, -1) : []));

  const emptySubmodules: string[] = [];
  let unwatchedCount = entries.filter((entry) => !entry.startsWith('H')).length;
  for (const path of new Set([...submodules, ...repositories].map(toText))) {
    const innerRoot = join(git.folder, path);
    if (!(await stat(join(innerRoot, '.git')).catch(ignoreMissing))) {
      emptySubmodules.push(path);
      continue;
    }
    const inner = await writeWorkingTree(await openScratchGit(innerRoot, options), options, [...outerGits, git]);
    await git.text(['read-tree', `--prefix=${path}/`, inner.id]).catch((cause: unknown) => {
      if (!(cause instanceof GitError)) throw cause;
      throw new FumehoodError(
        `The repository ${innerRoot} can't be copied with its parent. Ignore it. ${cause.message}`,
      );
    });
    emptySubmodules.push(...inner.emptySubmodules.map((innerPath) => `${path}/${innerPath}`));
    unwatchedCount += inner.unwatchedCount;
  }
  return { id: await git.text(['write-tree']), emptySubmodules, unwatchedCount };
}

/** An index with conflicts has no tree, so in the middle of a merge nothing counts as staged. */
function writeStagedTree(git: Git, head: string | undefined): Promise<string> {
  return git.text(['write-tree']).catch((error: unknown) => {
    if (error instanceof GitError && head) return git.text(['rev-parse', `${head}^{tree}`]);
    throw error;
  });
}

async function findShallowCommits(git: Git, head: string | undefined, hasHistory: boolean): Promise<string[]> {
  if (!head) return [];
  // A partial clone would have to download its whole history first.
  const partialClone = await git.optionalText([
    'config',
    '--get-regexp',
    '^(remote\\..*\\.promisor|extensions\\.partialclone)$',
  ]);
  if (!hasHistory || partialClone) return [head];
  return (await readOptional(await gitPathOf(git, 'shallow'))).split('\n').filter(Boolean);
}

async function readExcludes(git: Git): Promise<string> {
  const defaultFile = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', 'ignore');
  const globalFile = await git.optionalText(['config', '--path', '--get', 'core.excludesFile']);
  const files = [resolve(git.folder, globalFile || defaultFile), await gitPathOf(git, 'info/exclude')];
  const texts = await Promise.all(files.map(readOptional));
  return texts.map((text) => text.replace(/^\uFEFF/, '')).join('\n');
}

export async function takeSnapshot(root: string, options: SnapshotOptions): Promise<Snapshot> {
  const git = await openScratchGit(root, options);
  const [objectFormat, head, branch, excludes] = await Promise.all([
    git.text(['rev-parse', '--show-object-format']),
    git.optionalText(['rev-parse', '--quiet', '--verify', 'HEAD']),
    git.optionalText(['symbolic-ref', '--quiet', 'HEAD']),
    readExcludes(git),
  ]);
  const stagedTree = await writeStagedTree(git, head);
  const { id: workingTree, emptySubmodules, unwatchedCount } = await writeWorkingTree(git, options);
  const [shallowCommits, lfsFiles] = await Promise.all([
    findShallowCommits(git, head, options.hasHistory),
    git.records(['ls-files', '-z', '--', ':(attr:filter=lfs)']),
  ]);
  return {
    objectFormat,
    head,
    branch,
    stagedTree,
    workingTree,
    shallowCommits,
    excludes,
    emptySubmodules,
    unwatchedCount,
    lfsFileCount: lfsFiles.length,
    git,
  };
}

/** Yields one pack with the snapshot's trees and HEAD's history. It has no other branch, tag or stash. */
export function packSnapshot({ git, head, stagedTree, workingTree, shallowCommits }: Snapshot): AsyncIterable<Buffer> {
  const lines = [...shallowCommits.map((commit) => `--shallow ${commit}`), head ?? [], stagedTree, workingTree].flat();
  return git.stream(['pack-objects', '--revs', '--stdout', '--delta-base-offset', '-q'], `${lines.join('\n')}\n`);
}

/** Says in a sentence what takes the room, for the error when a copy does not fit. */
export async function describeSize({ git, workingTree }: Snapshot): Promise<string> {
  const inMib = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MiB`;
  let totalBytes = 0;
  let largest = { path: '', bytes: 0 };
  for (const entry of await git.records(['ls-tree', '-r', '-z', '--long', workingTree])) {
    const [, size = '0', path = ''] = /^\S+ \S+ \S+ +(\d+)\t(.*)$/s.exec(entry.toString()) ?? [];
    totalBytes += Number(size);
    if (Number(size) > largest.bytes) largest = { path, bytes: Number(size) };
  }
  return `Its files take ${inMib(totalBytes)}, and the largest is ${largest.path}, with ${inMib(largest.bytes)}.`;
}
