// Merges what a sandbox has changed in its copy of a volume with what others have changed in the volume meanwhile.
// No version of a file is dropped unless one side deleted or replaced it after having seen it.
import { MAX_NAME_BYTES, MAX_PATH_BYTES } from '../system/path-limits.js';
import {
  hasSameContent,
  isSameEntry,
  nameOf,
  parentOf,
  ROOT_PATH,
  type VolumeEntry,
  type VolumeFiles,
} from './volume-files.js';

/** This is room for ".conflict-" and any number that a volume's entries can reach. */
const SUFFIX_BYTES = 16;

export interface MergeInput {
  /** This is what the sandbox's copy held when it was last brought up to date. */
  base: VolumeFiles;
  local: VolumeFiles;
  remote: VolumeFiles;
}

export interface MergeResult {
  merged: VolumeFiles;
  /** This counts the entries that were kept under another name. */
  conflicts: number;
}

export function mergeVolume({ base, local, remote }: MergeInput): MergeResult {
  const merged: VolumeFiles = new Map();
  const displaced: VolumeEntry[] = [];
  for (const path of new Set([...local.keys(), ...remote.keys()])) {
    const { kept, other } = mergeEntry(base.get(path), local.get(path), remote.get(path));
    // A sandbox does not see owners, so it never changes one.
    if (kept) merged.set(path, { ...kept, owner: remote.get(path)?.owner });
    if (other) displaced.push(other);
  }
  // A folder that one side has deleted or replaced comes back if the other has put something in it.
  for (const entry of [...merged.values(), ...displaced]) {
    for (let path = entry.path; path !== ROOT_PATH && merged.get(parentOf(path))?.kind !== 'folder'; ) {
      path = parentOf(path);
      const inTheWay = merged.get(path);
      if (inTheWay) displaced.push(inTheWay);
      const folder = [local.get(path), remote.get(path)].find((each) => each?.kind === 'folder');
      if (folder) merged.set(path, folder);
    }
  }
  const lastNumbers = new Map<string, number>();
  for (const entry of displaced) {
    const path = conflictPathFor(entry.path, merged, lastNumbers);
    merged.set(path, { ...entry, path, linkedTo: undefined });
  }
  return { merged, conflicts: displaced.length };
}

/** In a conflict the sandbox's version keeps the name, because a program there may still be writing to it. */
function mergeEntry(
  base: VolumeEntry | undefined,
  local: VolumeEntry | undefined,
  remote: VolumeEntry | undefined,
): { kept: VolumeEntry | undefined; other?: VolumeEntry } {
  if (isSameEntry(base, local)) return { kept: withLaterTime(remote, local) };
  if (isSameEntry(base, remote) || !remote) return { kept: local };
  if (!local) return { kept: remote };
  if (hasSameContent(local, remote)) return { kept: local };
  return remote.kind === 'folder' ? { kept: remote, other: local } : { kept: local, other: remote };
}

/** A folder's time is no change by itself, but it should still follow what is done in the folder. */
function withLaterTime(remote: VolumeEntry | undefined, local: VolumeEntry | undefined): VolumeEntry | undefined {
  const isLocalLater = remote?.kind === 'folder' && local?.kind === 'folder' && local.modifiedNs > remote.modifiedNs;
  return isLocalLater ? { ...remote, modifiedNs: local.modifiedNs } : remote;
}

/**
 * Returns the first free one of NAME.conflict-1, NAME.conflict-2 and so on. A long name is cut to make room, so many can
 * have the same stem. `lastNumbers` keeps the search for each from starting over.
 */
function conflictPathFor(path: string, files: VolumeFiles, lastNumbers: Map<string, number>): string {
  const folder = `${parentOf(path)}/`;
  const room = Math.min(MAX_NAME_BYTES, MAX_PATH_BYTES - folder.length) - SUFFIX_BYTES;
  const stem = `${folder}${nameOf(path).slice(0, Math.max(0, room))}.conflict-`;
  let number = (lastNumbers.get(stem) ?? 0) + 1;
  while (files.has(`${stem}${number}`)) number++;
  lastNumbers.set(stem, number);
  return `${stem}${number}`;
}
