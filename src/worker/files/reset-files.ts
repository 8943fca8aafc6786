// Undoes what a program has done to its container's writable folders.
import type { FolderEntry } from '../guest-client/file-info.js';
import type { GuestClient } from '../guest-client/guest.js';
import { inBatches, type PlacedFile, placeFiles } from './place-files.js';

const MAX_ENTRIES_PER_LISTING = 20_000;
/**
 * An honest guest empties a folder in a few passes. This limit ends the loop if one lists the same entries for ever.
 */
const MAX_PASSES = 64;
const WRITABLE_FOLDERS = [
  { path: '/tmp', mode: 0o1777 },
  { path: '/home/user', mode: 0o755 },
  { path: '/dev/shm', mode: 0o1777 },
];
export const WRITABLE_PATHS: readonly string[] = WRITABLE_FOLDERS.map(({ path }) => path);

/** Removes all that is in these folders, and gives those that every container has their first modes. */
export async function emptyFolders(guest: GuestClient, paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    await guest.makeFolder(path, WRITABLE_FOLDERS.find((folder) => folder.path === path)?.mode);
    await new StartingState(guest, []).removeChanges(path, new Set());
  }
}

/** Call this before the first run. The function that it returns undoes all that a run did to the writable folders. */
export async function rememberFiles(guest: GuestClient, files: readonly PlacedFile[]): Promise<() => Promise<void>> {
  const state = new StartingState(guest, files);
  await state.record();
  return () => state.restore();
}

/** Its paths are latin1, with one character for each byte, because a program's file names need not be UTF-8. */
class StartingState {
  private readonly fingerprints = new Map<string, string>();

  constructor(
    private readonly guest: GuestClient,
    private readonly files: readonly PlacedFile[],
  ) {}

  async record(): Promise<void> {
    this.fingerprints.clear();
    await Promise.all(WRITABLE_FOLDERS.map(({ path }) => this.recordFolder(path)));
  }

  async restore(): Promise<void> {
    const intact = new Set<string>();
    await Promise.all(
      WRITABLE_FOLDERS.flatMap(({ path, mode }) => [
        this.guest.makeFolder(path, mode),
        this.removeChanges(path, intact),
      ]),
    );
    if (intact.size === this.fingerprints.size) return;
    const missing = this.files.filter((file) => !intact.has(latin1PathOf(file)));
    await placeFiles(this.guest, missing);
    await this.record();
  }

  private async recordFolder(folder: string): Promise<void> {
    const { entries } = await this.guest.list(Buffer.from(folder, 'latin1'), MAX_ENTRIES_PER_LISTING);
    for (const entry of entries) {
      const path = `${folder}/${entry.name.toString('latin1')}`;
      this.fingerprints.set(path, fingerprintOf(entry));
      if (entry.kind === 'folder') await this.recordFolder(path);
    }
  }

  /** Removes each entry under the folder that is new or has changed, and adds the paths of the others to `intact`. */
  async removeChanges(folder: string, intact: Set<string>): Promise<void> {
    const intactFolders = new Set<string>();
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const { entries, complete } = await this.guest.list(Buffer.from(folder, 'latin1'), MAX_ENTRIES_PER_LISTING);
      await inBatches(entries, async (entry) => {
        const path = `${folder}/${entry.name.toString('latin1')}`;
        if (this.fingerprints.get(path) !== fingerprintOf(entry)) return this.guest.remove(Buffer.from(path, 'latin1'));
        intact.add(path);
        if (entry.kind === 'folder') intactFolders.add(path);
      });
      if (complete) break;
    }
    for (const path of intactFolders) await this.removeChanges(path, intact);
  }
}

function latin1PathOf({ path, pathEncoding }: PlacedFile): string {
  return Buffer.from(path, pathEncoding).toString('latin1');
}

/** The guest dates each file and link that it writes one second back, so any later write changes the fingerprint. */
function fingerprintOf({ kind, mode, sizeBytes, modifiedNs }: FolderEntry): string {
  return kind === 'folder' ? `folder ${mode}` : `${kind} ${mode} ${sizeBytes} ${modifiedNs}`;
}
