import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../core/system/errors.js';
import { PatchError } from '../errors.js';
import { findCheckoutRoot } from '../git/checkout.js';
import { Git, GitError } from '../git/git.js';
import type { FileChange } from '../types.js';
import { Backup } from './backup.js';
import { MAX_BINARY_BYTES, type ParsedChange, parsePatch, pathsOf } from './parse.js';
import { reviewChanges } from './review.js';

/** The user's own settings for whitespace could change the patch, or refuse it. */
const APPLY_ARGUMENTS = ['apply', '--whitespace=nowarn', '--no-ignore-whitespace'];
/** A patch with very many hunks takes git a time that grows with their square. */
const CHECK_TIMEOUT_MS = 120_000;

function notApplied(cause: unknown): PatchError {
  const reason = cause instanceof GitError ? cause.stderr.replaceAll('error: ', '') : messageOf(cause);
  return new PatchError(`The patch does not apply, and nothing was changed: ${reason}`, { cause });
}

/** Git takes a binary file's new content from the repository if it has an object of that id, however large that is. */
async function checkBorrowedSize(root: string, changes: readonly ParsedChange[]): Promise<void> {
  const ids = changes.filter(({ isBinary }) => isBinary).map(({ newId }) => `${newId}\n`);
  if (ids.length === 0) return;
  const git = new Git(root, { env: { GIT_NO_LAZY_FETCH: '1' } });
  const sizes =
    String(await git.bytes(['cat-file', '--batch-check=%(objectsize)'], ids.join(''))).match(/^\d+$/gm) ?? [];
  if (sizes.map(Number).reduce((sum, size) => sum + size, 0) <= MAX_BINARY_BYTES) return;
  throw new Error(`it makes over ${MAX_BINARY_BYTES / 2 ** 30} GiB of binary files.`);
}

/** At spoilt binary data git stops reading, applies what came before, and reports success. */
async function checkGitReadsAll(root: string, patchFile: string, changes: readonly ParsedChange[]): Promise<void> {
  const git = new Git(root, { signal: AbortSignal.timeout(CHECK_TIMEOUT_MS) });
  const records = await git.records([...APPLY_ARGUMENTS, '--check', '--numstat', '-z', patchFile]);
  const gitPaths = records.map((record) => record.toString('latin1').replace(/^\S+\t\S+\t/, ''));
  const ownPaths = changes.map(({ source, target }) => target ?? source);
  if (!isDeepStrictEqual(gitPaths, ownPaths)) throw new Error('it is spoilt, and git would read only a part of it.');
}

/**
 * Applies an agent's patch to the files of the checkout that has `folder`, wholly or not at all. Nothing is staged.
 *
 * @throws {PatchError} If the patch is unsafe, or does not apply.
 */
export async function applyPatch(folder: string, patch: Uint8Array): Promise<FileChange[]> {
  const root = await findCheckoutRoot(folder);
  const parsed = parsePatch(patch);
  const changes = await reviewChanges(parsed, root);
  if (changes.length === 0) return changes;
  for (const { path, warnings } of changes) {
    const unsafe = warnings.find(({ code }) => code === 'unsafe');
    if (!unsafe) continue;
    throw new PatchError(`The patch is refused for ${JSON.stringify(path)}: ${unsafe.message}. Nothing was changed.`);
  }

  const backupFolder = await mkdtemp(resolve(tmpdir(), 'fumehood-backup-'));
  let backup: Backup | undefined;
  let failure: PatchError | undefined;
  try {
    // From a pipe, git would apply the first part of the patch if this process died.
    const patchFile = join(backupFolder, 'changes.patch');
    await writeFile(patchFile, patch);
    await checkBorrowedSize(root, parsed);
    await checkGitReadsAll(root, patchFile, parsed);
    backup = await Backup.take(root, parsed.flatMap(pathsOf), backupFolder);
    await new Git(root).bytes([...APPLY_ARGUMENTS, patchFile]);
    await backup.keepFilesPrivate();
  } catch (error) {
    failure = notApplied(error);
    await backup?.restore().catch((restoreError: unknown) => {
      throw new PatchError(
        `The patch failed halfway (${messageOf(error)}), and could not be undone (${messageOf(restoreError)}). ` +
          `The files as they were are in ${backupFolder}.`,
      );
    });
  }
  await rm(backupFolder, { recursive: true, force: true });
  if (failure) throw failure;
  return changes;
}
