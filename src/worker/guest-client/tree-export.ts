// The requests that have the guest send or take a tree of files. src/guest/native/tree.h describes the flags.
import { encodeFields } from './protocol.js';

/** These are the values of `enum export_flag`. */
export const EXPORT_FLAGS = { summaryOnly: 1, shallow: 2, held: 4, identities: 8, wholeBlocks: 16 };
/** These are the values of `enum import_flag`. */
export const IMPORT_FLAGS = { replaces: 1, onlyClears: 2 };

/** An area is one of the trees that a container has: its own files, or a volume. */
export interface TreeArea {
  /** The guest remembers which content is stored for each number apart. */
  area: number;
  /** The tree's paths are those in the container, without this at their start. */
  base: string;
}

export interface TreeImportRequest extends TreeArea {
  flags?: number;
}

export interface TreeScope extends TreeArea {
  roots: readonly string[];
  /** These folders are exported as if they were empty. */
  skipped: readonly string[];
  /** Set this if files will be compared by their blocks. Holes are then kept only where they fill a block. */
  hasWholeBlocks?: boolean;
}

export interface TreeExportRequest extends TreeScope {
  flags: number;
  /** New content goes into the packs from `firstPack` on, and what is in `usablePacks` is not sent again. */
  packs?: { firstPack: string; usablePacks: readonly string[] };
}

export function encodeExportRequest(request: TreeExportRequest): Buffer {
  const { area, base, roots, skipped, packs, hasWholeBlocks } = request;
  const flags = request.flags | (hasWholeBlocks ? EXPORT_FLAGS.wholeBlocks : 0);
  const packIds = packs ? [packs.firstPack, ...packs.usablePacks.toSorted()] : [];
  return Buffer.concat([encodeFields(flags, area, base, roots, skipped), Buffer.from(packIds.join(''), 'hex')]);
}
