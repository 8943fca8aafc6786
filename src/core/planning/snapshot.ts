// Makes room in an execution's container for the files of the snapshot that it starts from. They count against
// `limits.diskMb`, as the request's own files do.
import { auxiliaryFoldersMb, diskMbFor, memoryMbToHold } from '../contract/disk.js';
import type { Limits } from '../contract/limits.js';
import { Problem } from '../contract/problems.js';
import { SANDBOX_HOME } from '../contract/sandbox.js';
import { hasSystemChanges, sumFootprints, type Tree, usedRootsOf } from '../trees/tree.js';

export interface PlannedSnapshot {
  tree: Tree;
  /** These replace the sizes of the container's writable folders, and name any further ones. */
  space: { diskMb: number; homeMb: number; folders: string[] };
}

/** Returns the space that the files take in /tmp, and in the other folders, which share the home folder's. */
function spaceOf(tree: Tree): { tmpMb: number; homeMb: number } {
  const mbOf = (isTmp: boolean): number => {
    const roots = usedRootsOf(tree).filter((path) => (path === '/tmp') === isTmp);
    return diskMbFor(sumFootprints(roots.flatMap((path) => tree.roots[path] ?? [])));
  };
  return { tmpMb: mbOf(true), homeMb: mbOf(false) };
}

/** The defaults grow by what the files take, so that the program has as much room as it would with no snapshot. */
export function limitsWithRoomFor(tree: Tree, defaults: Limits): Limits {
  const { tmpMb, homeMb } = spaceOf(tree);
  const filesMb = tmpMb + homeMb;
  return { ...defaults, diskMb: defaults.diskMb + filesMb, memoryMb: defaults.memoryMb + memoryMbToHold(filesMb) };
}

/** What is left of `diskMb` is split evenly between /tmp and the other folders. */
export function planSnapshot(tree: Tree, limits: Limits, inputMb: number): PlannedSnapshot {
  if (hasSystemChanges(tree)) {
    throw new Problem(
      'invalid_request',
      'snapshot: it is of a sandbox with root, and an execution never has root. Create a sandbox from it instead.',
    );
  }
  const { tmpMb, homeMb } = spaceOf(tree);
  const neededMb = tmpMb + homeMb + inputMb;
  if (neededMb > limits.diskMb) {
    throw new Problem(
      'limit_out_of_range',
      `limits.diskMb: the saved files, the code and the request's files need ${neededMb} MiB, and it is ${limits.diskMb}. ` +
        'Raise it, and memoryMb with it.',
    );
  }
  const homeShareMb = homeMb + Math.floor((limits.diskMb - neededMb) / 2);
  const space = {
    diskMb: Math.max(1, limits.diskMb - homeShareMb),
    homeMb: auxiliaryFoldersMb(limits.memoryMb).homeMb + homeShareMb,
    folders: usedRootsOf(tree).filter((path) => path !== '/tmp' && path !== SANDBOX_HOME),
  };
  return { tree, space };
}
