// Works out what a guest must do to bring its copy of a volume up to date.
import { encodeBlock, encodeEntry, RecordType, type TreeRecord } from '../../../core/trees/records.js';
import {
  hardLinkRecordOf,
  inTreeOrder,
  isSameEntry,
  parentOf,
  ROOT_PATH,
  recordsOf,
  type VolumeEntry,
  type VolumeFiles,
} from '../../../core/trees/volume-files.js';

/** Returns the records that make a guest turn the files `from` into the files `to`. */
export function recordsToTurn(from: VolumeFiles, to: VolumeFiles): TreeRecord[] {
  const outdated = [...from.values()].filter((entry) => !isSameEntry(entry, to.get(entry.path)));
  const removed = inTreeOrder(outdated.filter((entry) => !canStayInPlace(entry, to))).reverse();
  const written = inTreeOrder([...to.values()].filter((entry) => !isSameEntry(entry, from.get(entry.path))));
  return [
    ...foldersToOpen([...removed, ...written], from, to).flatMap(recordsOf),
    ...removed.map((entry) => encodeEntry(entry, RecordType.remove)),
    ...recordsToWrite(written, from, to),
    ...recordsForMovedBlocks(from, to),
  ];
}

/** A file that is overwritten would keep its xattrs, so one that has any is removed first. */
function canStayInPlace({ path, kind, xattrs }: VolumeEntry, to: VolumeFiles): boolean {
  return to.get(path)?.kind === kind && (kind === 'folder' || (kind === 'file' && xattrs.length === 0));
}

/** The guest makes each folder that it is sent writable, and gives it its mode and times at the end. */
function foldersToOpen(changed: readonly VolumeEntry[], from: VolumeFiles, to: VolumeFiles): VolumeEntry[] {
  const seen = new Set<string>();
  const folders: VolumeEntry[] = [];
  for (let { path } of changed) {
    for (; !seen.has(path); path = path === ROOT_PATH ? path : parentOf(path)) {
      seen.add(path);
      const existing = from.get(path);
      if (existing?.kind === 'folder') folders.push((canStayInPlace(existing, to) && to.get(path)) || existing);
    }
  }
  return inTreeOrder(folders);
}

function recordsToWrite(entries: readonly VolumeEntry[], from: VolumeFiles, to: VolumeFiles): TreeRecord[] {
  const created: VolumeFiles = new Map();
  return entries.flatMap((entry) => {
    const existing = from.get(entry.path);
    if (existing && canStayInPlace(existing, to)) {
      return entry.kind === 'folder' ? [] : [encodeEntry(existing, RecordType.overwrite), ...recordsOf(entry)];
    }
    const hardLink = hardLinkRecordOf(entry, created);
    created.set(entry.path, entry);
    return hardLink ? [hardLink] : recordsOf(entry);
  });
}

/** Without these, the guest would send again the content that has moved to other packs. */
function recordsForMovedBlocks(from: VolumeFiles, to: VolumeFiles): TreeRecord[] {
  return [...to.values()].flatMap((entry) => {
    const existing = from.get(entry.path);
    if (!isSameEntry(entry, existing)) return [];
    const moved = entry.blocks.filter(({ pack }, index) => pack !== existing?.blocks[index]?.pack);
    return moved.map((block) => encodeBlock(block, RecordType.known));
  });
}
