// Describes a checkout as git objects, for a sandbox to rebuild. Only objects leave, so hooks, remotes and the rest of
// git's config cannot. New objects and indexes go to a scratch folder, and the checkout itself is only read.
import { appendFile, cp, mkdir, mkdtemp, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { codeOf } from '../../../core/system/errors.js';
import { FumehoodError } from '../../errors.js';
import { gitPathOf } from './checkout.js';
import { Git, GitError } from './git.js';

const MAX_NESTING = 8;
const SUBMODULE_MODE = '160000 ';
/** With these, nothing is written to the git folder, none of its hooks run, and a scratch index is a plain file. */
const SCRATCH_CONFIG = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=',
  'core.splitIndex=false',
  'index.sparse=false',
  'core.safecrlf=false',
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

async function listSubmodules(git: Git): Promise<Buffer[]> {
  const entries = await git.records(['ls-files', '-z', '--stage']);
  return entries
    .filter((entry) => entry.toString('latin1', 0, SUBMODULE_MODE.length) === SUBMODULE_MODE)
    .map((entry) => entry.subarray(entry.indexOf('\t') + 1));
}

interface WorkingTree {
  id: string;
  emptySubmodules: string[];
}

/** Each repository inside this one, whether or not it is a submodule, is read by its own index and ignore rules. */
async function writeWorkingTree(git: Git, options: SnapshotOptions, depth: number = 0): Promise<WorkingTree> {
  if (depth > MAX_NESTING) throw new FumehoodError(`${git.folder} is inside over ${MAX_NESTING} other repositories.`);
  const submodules = await listSubmodules(git);
  if (submodules.length > 0) await git.records(['update-index', '-z', '--force-remove', '--stdin'], submodules);
  await git.text(['add', '--update']);
  const untracked = await git.records(['ls-files', '-z', '--others', '--exclude-standard']);
  // Git lists another repository as one name, with a slash at its end.
  const isRepository = (path: Buffer): boolean => path.toString().endsWith('/');
  const files = untracked.filter((path) => !isRepository(path));
  if (files.length > 0) await git.records(['update-index', '-z', '--add', '--remove', '--stdin'], files);

  const emptySubmodules: string[] = [];
  const innerPaths = [...submodules, ...untracked.filter(isRepository)].map((path) => String(path).replace(/\/$/, ''));
  for (const path of new Set(innerPaths)) {
    const innerRoot = join(git.folder, path);
    if (!(await stat(join(innerRoot, '.git')).catch(ignoreMissing))) {
      emptySubmodules.push(path);
      continue;
    }
    const inner = await writeWorkingTree(await openScratchGit(innerRoot, options), options, depth + 1);
    await git.text(['read-tree', `--prefix=${path}/`, inner.id]);
    emptySubmodules.push(...inner.emptySubmodules.map((innerPath) => `${path}/${innerPath}`));
  }
  return { id: await git.text(['write-tree']), emptySubmodules };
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
  const { id: workingTree, emptySubmodules } = await writeWorkingTree(git, options);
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
