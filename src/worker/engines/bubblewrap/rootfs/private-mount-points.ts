// Gives one container mount points that its image lacks, and leaves the image as it is. Every key's containers share the
// image, so a folder that a caller named must not be made there.
//
// The nearest folder that does exist is replaced with a read-only tmpfs, in which each of its entries is mounted again.
import { lstat, readdir, readlink } from 'node:fs/promises';
import { posix } from 'node:path';
import { codeOf } from '../../../../core/system/errors.js';
import { ImageRejectedError } from '../../engine.js';
import type { Rootfs } from './cache.js';

/** Returns the arguments with which bubblewrap mounts the image as the root, with an empty folder at each path. */
export async function rootWithMountPoints(image: Rootfs, folders: readonly string[]): Promise<string[]> {
  const ancestors = await Promise.all(folders.map((folder) => nearestFolderOf(image, folder)));
  const missing = folders.filter((folder, index) => folder !== ancestors[index]);
  // A folder sorts before those in it, which must be mounted later.
  const replaced = [...new Set(ancestors.filter((ancestor, index) => ancestor !== folders[index]))].sort();
  const copies = await Promise.all(replaced.map((folder) => copyArguments(image, folder)));
  return [
    replaced.includes('/') ? [] : ['--ro-bind', image.path, '/'],
    ...copies,
    ...missing.map((folder) => ['--dir', folder]),
    ...replaced.map((folder) => ['--remount-ro', folder]),
  ].flat();
}

/** This takes one name at a time and follows no link, because a link in an image could lead anywhere on the host. */
async function nearestFolderOf(image: Rootfs, folder: string): Promise<string> {
  let nearest = '/';
  for (const name of folder.split('/').filter(Boolean)) {
    const stats = await lstat(posix.join(image.path, nearest, name)).catch((error: unknown) => {
      if (codeOf(error) !== 'ENOENT') throw error;
    });
    if (!stats) break;
    if (!stats.isDirectory()) throw new ImageRejectedError(`The image has a file or a link in the way of ${folder}.`);
    nearest = posix.join(nearest, name);
  }
  return nearest;
}

async function copyArguments(image: Rootfs, folder: string): Promise<string[]> {
  // The copy keeps the folder's mode, so that it opens nothing that the folder had closed.
  const mode = (await lstat(posix.join(image.path, folder))).mode & 0o777;
  // bubblewrap's own root is a tmpfs already.
  const args = folder === '/' ? [] : ['--perms', mode.toString(8), '--tmpfs', folder];
  for (const entry of await readdir(posix.join(image.path, folder), { withFileTypes: true })) {
    const path = posix.join(folder, entry.name);
    const source = posix.join(image.path, path);
    args.push(...(entry.isSymbolicLink() ? ['--symlink', await readlink(source)] : ['--ro-bind', source]), path);
  }
  return args;
}
