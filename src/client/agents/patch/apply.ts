import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from '../../../core/system/errors.js';
import { PatchError } from '../errors.js';
import { findCheckoutRoot } from '../git/checkout.js';
import { Git, GitError } from '../git/git.js';
import type { FileChange } from '../types.js';
import { Backup } from './backup.js';
import { parsePatch } from './parse.js';
import { pathsOf, reviewChanges } from './review.js';

/** The user's own settings for whitespace could change the patch, or refuse it. */
const APPLY_ARGUMENTS = ['apply', '--whitespace=nowarn', '--no-ignore-whitespace'];

function notApplied(cause: unknown): PatchError {
  const reason = cause instanceof GitError ? cause.stderr.replaceAll('error: ', '') : messageOf(cause);
  return new PatchError(`The patch does not apply, and nothing was changed: ${reason}`, { cause });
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
    backup = await Backup.take(root, parsed.flatMap(pathsOf), backupFolder);
    // From a pipe, git would apply the first part of the patch if this process died.
    const patchFile = join(backupFolder, 'changes.patch');
    await writeFile(patchFile, patch);
    await new Git(root).bytes([...APPLY_ARGUMENTS, patchFile]);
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
