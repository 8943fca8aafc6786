// A sandbox's copy of a volume. No file system of the host is ever mounted in a container, so the worker keeps the two in
// step: it merges the sandbox's changes into the volume, and writes other people's changes into the copy.

import { posix } from 'node:path';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError, type VolumeMount } from '../../../core/contract/sandbox.js';
import { isInside } from '../../../core/policy/mounts.js';
import { type VolumeRecord, volumeNotFound } from '../../../core/store/volume-records.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import { retryWhileStale } from '../../../core/trees/retry-while-stale.js';
import { memoryMbFor, type Tree } from '../../../core/trees/tree.js';
import { commitVolumeFiles, volumeFootprintOf } from '../../../core/trees/volume-commit.js';
import {
  haveSameEntries,
  loadVolumeFiles,
  ROOT_PATH,
  type VolumeFiles,
  VolumeFilesBuilder,
} from '../../../core/trees/volume-files.js';
import { mergeVolume } from '../../../core/trees/volume-merge.js';
import { emptyFolders } from '../../files/reset-files.js';
import type { FileInfo } from '../../guest-client/file-info.js';
import { EXPORT_FLAGS, type TreeScope } from '../../guest-client/tree-export.js';
import { exportTree, importTree, summarizeTree, type TreeSummary } from '../../trees/transfer.js';
import { isSyscallError } from '../errors.js';
import type { SavingContext } from './context.js';
import { limitFor, type SaveOrigin, withDraftFor } from './limits.js';
import { recordsToTurn } from './volume-changes.js';

interface Version {
  /** This is undefined for a volume that has never had a file. */
  tree: Tree | undefined;
  files: VolumeFiles;
}

export class MountedVolume {
  private readonly scope: TreeScope;
  /** This is what the copy held when the volume last had all of its changes. The sandbox's record holds this tree. */
  private base: Tree | undefined;
  /** These are the copy's hashes from when it last matched the volume. They are undefined once that is in doubt. */
  private summary: TreeSummary | undefined;
  /** This is set once the folder has been seen to have no files of its own. */
  private wasEmpty = false;

  constructor(
    readonly mount: VolumeMount,
    area: number,
    private readonly context: SavingContext,
  ) {
    this.scope = { area, base: mount.path, roots: [mount.path], skipped: [], hasWholeBlocks: true };
  }

  /** This needs no hold. A shallow look misses writes through mmap, which change no time. */
  async isOutOfStep(depth: keyof TreeSummary): Promise<boolean> {
    if (!this.summary || (await this.findVolume()).tree !== this.base?.id) return true;
    return (await summarizeTree(this.context.guest, this.scope, depth)) !== this.summary[depth];
  }

  /**
   * Makes the first copy. If that fails, none of the volume's files is left in the folder. With `hasEarlierCopy`, the folder
   * was restored with the sandbox's memory, and the volume has all of its changes. It is then brought up to date in place,
   * because processes may have its files open.
   */
  async fill(hasEarlierCopy: boolean = false): Promise<void> {
    this.wasEmpty = hasEarlierCopy;
    try {
      await this.exchange('worker', { pulls: true, pushes: !hasEarlierCopy });
    } catch (error) {
      if (this.wasEmpty) await emptyFolders(this.context.guest, [this.mount.path]).catch(() => {});
      throw error;
    }
  }

  /**
   * Stores the copy's changes, and leaves other people's for the next sync. The sandbox's processes must be held. Returns
   * how many files were kept under another name, for a conflict.
   */
  save(origin: SaveOrigin): Promise<number> {
    return this.exchange(origin, { pulls: false, pushes: true });
  }

  /** This is as `save`, but it also writes other people's changes into the copy. */
  sync(): Promise<number> {
    return this.exchange('worker', { pulls: true, pushes: true });
  }

  private async exchange(origin: SaveOrigin, { pulls, pushes }: Record<'pulls' | 'pushes', boolean>): Promise<number> {
    this.summary = undefined;
    await this.ensureFolder();
    return withDraftFor(this.context, origin, async (draft) => {
      if (!pushes) await retryWhileStale(() => this.holdVolume(draft));
      const { files: local, summary } = await this.exportCopy(draft);
      const { merged, conflicts } = await retryWhileStale(() => this.push(draft, local, pushes));
      const records = recordsToTurn(local, merged.files);
      if (records.length > 0 && !pulls) return conflicts;
      const newMb = memoryMbFor(volumeFootprintOf(merged.files)) - memoryMbFor(volumeFootprintOf(local));
      const { guest, trees, withMemoryFor } = this.context;
      if (records.length === 0) this.summary = summary;
      else await withMemoryFor(Math.max(0, newMb), () => importTree(guest, trees.reader, this.scope, [records]));
      this.base = merged.tree;
      return conflicts;
    });
  }

  /**
   * The folder need not be a mount point, so a program can move it away. That must not empty the volume. No link may lead
   * to it either, or its files would be saved as the sandbox's own too, under their real path.
   */
  private async ensureFolder(): Promise<void> {
    const { guest, folders } = this.context;
    const { path } = this.mount;
    let info: FileInfo | undefined;
    for (const step of stepsTo(path, folders)) {
      info = await guest.stat(step).catch((error: unknown) => {
        if (!isSyscallError(error, 'ENOENT')) throw error;
        return undefined;
      });
      if (info?.linkTarget || (info && info.kind !== 'folder')) {
        throw new SandboxError('invalid', `${quoteForMessage(step)} must be a folder, and not a file or a link.`);
      }
    }
    if (info) return;
    await guest.makeFolder(path);
    this.base = undefined;
  }

  private async exportCopy(draft: TreeDraft): Promise<{ files: VolumeFiles; summary: TreeSummary }> {
    const { context, scope, base } = this;
    const builder = new VolumeFilesBuilder();
    const limit = limitFor(draft, base, context, tooManyBlocks);
    draft.reuse(base?.packs ?? []);
    const summary = await exportTree(context.guest, {
      ...scope,
      flags: EXPORT_FLAGS.held,
      draft,
      limit,
      onRecord: (record) => builder.add(record),
    });
    const { files } = builder;
    if (!files.has(ROOT_PATH)) throw new SandboxError('unavailable', 'Its folder was moved meanwhile. Try again.');
    if (!this.wasEmpty && files.size > 1) {
      throw new SandboxError('invalid', `${quoteForMessage(this.mount.path)} is not empty. Choose another path.`);
    }
    this.wasEmpty = true;
    if (draft.newBytes > 0 && volumeFootprintOf(files).bytes > limit.maxBytes) throw limit.error();
    return { files, summary };
  }

  /** The guest then need not send the content that the volume has. */
  private async holdVolume(draft: TreeDraft): Promise<void> {
    const { tree } = await this.findVolume();
    if (tree) await draft.hold(await this.context.trees.records.get(tree));
  }

  /** Merges the copy's changes into the volume, if it `mayHaveChanges`. Returns the volume as it is then. */
  private async push(
    draft: TreeDraft,
    local: VolumeFiles,
    mayHaveChanges: boolean,
  ): Promise<{ merged: Version; conflicts: number }> {
    const { trees, volumes, lease } = this.context;
    const found = await this.findVolume();
    const base = await this.load(this.base, local);
    const isCurrent = found.tree === base.tree?.id;
    const remote = isCurrent
      ? base
      : await this.load(found.tree ? await trees.records.get(found.tree) : undefined, local);
    draft.reuse(remote.tree?.packs ?? []);

    let merged = remote;
    let conflicts = 0;
    let nextBase = base.tree;
    if (mayHaveChanges && !haveSameEntries(base.files, local)) {
      const merge = mergeVolume({ base: base.files, local, remote: remote.files });
      conflicts = merge.conflicts;
      merged = await commitVolumeFiles(draft, trees.reader, merge.merged);
      // If the other changes then fail to reach the copy, the next merge must not take them for deleted.
      const hasAll = haveSameEntries(local, merged.files);
      nextBase = hasAll ? merged.tree : (await commitVolumeFiles(draft, trees.reader, local)).tree;
    }
    // The earlier base is still held, in case Redis makes the change and its answer is lost.
    const held = [base.tree, nextBase, merged.tree].flatMap((tree) => tree?.id ?? []);
    await volumes.update(found, merged.tree?.id, { ...lease, trees: held });
    this.base = nextBase;
    return { merged, conflicts };
  }

  /** A volume with no tree counts as having an empty folder, just like the copy's own. */
  private async load(tree: Tree | undefined, local: VolumeFiles): Promise<Version> {
    const files = await loadVolumeFiles(this.context.trees.reader, tree);
    const root = files.get(ROOT_PATH) ?? local.get(ROOT_PATH);
    if (root) files.set(ROOT_PATH, root);
    return { tree, files };
  }

  private async findVolume(): Promise<VolumeRecord> {
    const found = await this.context.volumes.find(this.mount.id);
    if (found?.owner !== this.context.owner) throw volumeNotFound();
    return found;
  }
}

/** Returns the path, after each of its parents that is neither one of the saved folders nor above one. */
function stepsTo(path: string, savedFolders: readonly string[]): string[] {
  const parent = posix.dirname(path);
  const isKnown = parent === '/' || savedFolders.some((saved) => saved === parent || isInside(saved, parent));
  return isKnown ? [path] : [...stepsTo(parent, savedFolders), path];
}

function tooManyBlocks(): SandboxError {
  return new SandboxError(
    'no_space',
    "Its files count for more than the sandbox's memory. Each 64 KiB of a sparse file that has any data counts in full.",
  );
}
