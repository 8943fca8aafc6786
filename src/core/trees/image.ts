// An image that was built through the API is a tree. Its index has three parts, each in packs of its own:
//
//   1. The home folder's files. A container's home folder is a mount, which hides the image's, so they are copied in.
//   2. The files of other folders that a sandbox with no root gets a writable copy of.
//   3. All of its files, from which a worker makes the image that its engine runs.
//
// The parts share their content, so the first two take almost no room.
import { SANDBOX_HOME } from '../contract/sandbox.js';
import { DamagedTreeError } from './errors.js';
import type { ImageInfo, Tree } from './tree.js';

export type ImageTree = Tree & { image: ImageInfo };

export function asImageTree({ image, ...tree }: Tree): ImageTree {
  if (!image) throw new DamagedTreeError('they are not those of an image');
  return { ...tree, image };
}

/** Returns the files that an execution starts with, or undefined if there are none. */
export function homeFilesOf({ image, ...tree }: ImageTree): Tree | undefined {
  const home = tree.roots[SANDBOX_HOME];
  return home && { ...tree, index: tree.index.slice(0, image.homePacks), roots: { [SANDBOX_HOME]: home } };
}

/** Returns the files that a sandbox with no root starts with, or undefined if there are none. */
export function folderFilesOf({ image, ...tree }: ImageTree): Tree | undefined {
  return image.folderPacks > 0 ? { ...tree, index: tree.index.slice(0, image.folderPacks) } : undefined;
}

export function allFilesOf({ image, ...tree }: ImageTree): Tree {
  return { ...tree, index: tree.index.slice(image.folderPacks) };
}
