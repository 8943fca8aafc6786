// Puts a snapshot's files into an execution's container, and puts them back between cases.
import { SANDBOX_HOME } from '../../core/contract/sandbox.js';
import type { PlannedSnapshot } from '../../core/planning/snapshot.js';
import type { TreeReader } from '../../core/trees/reader.js';
import { type PlacedFile, placeFiles } from '../files/place-files.js';
import { emptyFolders, WRITABLE_PATHS } from '../files/reset-files.js';
import type { GuestClient } from '../guest-client/guest.js';
import { toTreeError } from '../trees/errors.js';
import { OWN_AREA, restoreTree } from '../trees/restore.js';
import { summarizeTree } from '../trees/transfer.js';

export class SnapshotFiles {
  /** `files` are the request's own, which are placed after the snapshot's, and over them. */
  constructor(
    private readonly guest: GuestClient,
    private readonly reader: TreeReader,
    private readonly snapshot: PlannedSnapshot,
    private readonly files: readonly PlacedFile[],
  ) {}

  async restore(): Promise<void> {
    const { tree, space } = this.snapshot;
    await restoreTree(this.guest, this.reader, tree, ['/tmp', SANDBOX_HOME, ...space.folders]).catch(
      toTreeError("The snapshot's files could not be restored."),
    );
  }

  /** Call this before the first run. The function that it returns undoes all that a run did to the writable folders. */
  async rememberFiles(): Promise<() => Promise<void>> {
    const { guest } = this;
    const roots = [...WRITABLE_PATHS, ...this.snapshot.space.folders];
    // Nothing runs between two cases, so the guest can read even what a program has closed.
    const summarize = (): Promise<string> => summarizeTree(guest, { ...OWN_AREA, roots, skipped: [] }, 'deep', true);
    let digest = await summarize();
    return async () => {
      if ((await summarize().catch(() => undefined)) === digest) return;
      await emptyFolders(guest, roots);
      await this.restore();
      await placeFiles(guest, this.files);
      digest = await summarize();
    };
  }
}
