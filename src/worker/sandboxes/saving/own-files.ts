// Saves and restores the files of a sandbox's writable folders, apart from its volumes.
import type { TreeDraft } from '../../../core/trees/draft.js';
import { DamagedTreeError } from '../../../core/trees/errors.js';
import {
  encodeRecord,
  parseBlockLocation,
  parseEntryPath,
  payloadOf,
  RecordType,
  type TreeRecord,
  typeOf,
} from '../../../core/trees/records.js';
import {
  type Footprint,
  footprintOf,
  packsWorthKeeping,
  type Tree,
  toWholePages,
  withMemory,
} from '../../../core/trees/tree.js';
import { EXPORT_FLAGS, type TreeScope } from '../../guest-client/tree-export.js';
import { OWN_AREA, restoreTree } from '../../trees/restore.js';
import { exportTree } from '../../trees/transfer.js';
import type { SandboxFiles } from '../files/files.js';
import type { SavingContext } from './context.js';
import { limitFor } from './limits.js';

export type FilesWithMetadata = Pick<SandboxFiles, 'metadata' | 'restoreMetadata'>;

/** A capture has read the files, and `OwnFiles.commit` makes a tree of it. */
export interface Capture extends Pick<Tree, 'roots' | 'digest'> {
  at: number;
}

export class OwnFiles {
  private scope: TreeScope;
  /** This is the tree that the sandbox's record points to. A sandbox that is restored with its memory has its files. */
  saved: Tree | undefined;

  constructor(
    private readonly context: SavingContext,
    private readonly files: () => FilesWithMetadata,
  ) {
    this.scope = { ...OWN_AREA, roots: context.folders, skipped: [] };
  }

  /** What is in this folder is saved elsewhere. */
  leaveOut(path: string): void {
    const { roots, skipped } = this.scope;
    this.scope = { ...OWN_AREA, roots: roots.filter((root) => root !== path), skipped: [...skipped, path] };
  }

  async restore(tree: Tree): Promise<void> {
    const { guest, trees, folders } = this.context;
    await this.files().restoreMetadata(await restoreTree(guest, trees.reader, tree, folders));
    this.saved = tree;
  }

  /**
   * Stores new content while the sandbox's processes run on, so that a capture in the same draft has little left to do.
   * Returns a capture itself if nothing has changed.
   */
  async copyAhead(draft: TreeDraft): Promise<Capture | undefined> {
    const at = Date.now();
    const digest = await this.export(draft, 0, () => {});
    return this.isUnchanged(draft, digest) ? { at, digest, roots: {} } : undefined;
  }

  /** The sandbox's processes must be held. */
  async capture(draft: TreeDraft): Promise<Capture> {
    const at = Date.now();
    const { metadata } = this.files();
    const roots: Tree['roots'] = {};
    const described = new Set<string>();
    let footprint: Footprint | undefined;
    const add = (record: TreeRecord): void => {
      const type = typeOf(record);
      if (type === RecordType.identity) {
        const identity = payloadOf(record).toString('hex');
        const pairs = metadata.peek(identity);
        // A guest that repeated an identity could otherwise have its metadata stored any number of times.
        if (!pairs || described.has(identity)) return;
        described.add(identity);
        draft.addRecord(encodeRecord(RecordType.metadata, Buffer.from(JSON.stringify(pairs))));
        return;
      }
      const path = type === RecordType.entry ? parseEntryPath(record) : undefined;
      if (path !== undefined && this.scope.roots.includes(path)) {
        footprint = { bytes: 0, entries: 0 };
        roots[path] = footprint;
      }
      if (!footprint) throw new DamagedTreeError('an entry is in no folder');
      if (path !== undefined) footprint.entries++;
      if (type === RecordType.block) footprint.bytes += toWholePages(parseBlockLocation(record).length);
      draft.addRecord(record);
    };
    const digest = await this.export(draft, EXPORT_FLAGS.held | (metadata.isEmpty ? 0 : EXPORT_FLAGS.identities), add);
    const limit = limitFor(draft, this.saved, this.context);
    if (footprintOf({ roots }).bytes > limit.maxBytes) throw limit.error();
    return { at, digest, roots };
  }

  /** The tree has no memory, because any that was saved earlier is out of date. */
  async commit(draft: TreeDraft, { digest, roots }: Capture): Promise<Tree> {
    const { saved } = this;
    if (!saved || !this.isUnchanged(draft, digest)) return draft.commit({ roots, digest });
    return saved.memory ? draft.commitCopy(withMemory(saved, undefined)) : saved;
  }

  /** Makes the tree the one from which the sandbox is restored. `at` is the time of its capture. */
  async record(tree: Tree, at: number): Promise<void> {
    const { leases, lease } = this.context;
    try {
      await leases.save(lease, tree, at);
      this.saved = tree;
    } catch (error) {
      // Redis may have made the change without answering, so the next save relies on neither tree.
      if (this.saved) this.saved = { ...this.saved, packs: [], digest: undefined };
      throw error;
    }
  }

  /** Content is also new when it has moved out of a pack that was not worth keeping. */
  private isUnchanged(draft: TreeDraft, digest: string | undefined): boolean {
    return digest === this.saved?.digest && draft.newBytes === 0;
  }

  private async export(draft: TreeDraft, flags: number, onRecord: (record: TreeRecord) => void): Promise<string> {
    const { context, scope, saved } = this;
    draft.reuse(packsWorthKeeping(saved ? withMemory(saved, undefined).packs : []));
    const limit = limitFor(draft, saved, context);
    return (await exportTree(context.guest, { ...scope, flags, draft, limit, onRecord })).deep;
  }
}
