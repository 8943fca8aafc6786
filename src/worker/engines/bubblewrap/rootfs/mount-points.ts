// Adds to an unpacked image the empty folders over which a sandbox's writable ones are mounted. The config file can
// name new ones at any time, so they can't all be made when the image is unpacked.
import { chmod, lstat, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../../core/system/errors.js';
import { ImageRejectedError } from '../../engine.js';
import type { Rootfs } from './cache.js';

const FOLDER_MODE = 0o755;

export class MountPoints {
  /** This holds the folders that each image is known to have, so that most starts do not touch the disk. */
  private readonly known = new WeakMap<Rootfs, Set<string>>();

  async ensure(image: Rootfs, folders: readonly string[]): Promise<void> {
    const known = this.known.get(image) ?? new Set<string>();
    this.known.set(image, known);
    const missing = folders.filter((folder) => !known.has(folder));
    await Promise.all(missing.map((folder) => addMountPoint(image, folder)));
    for (const folder of missing) known.add(folder);
  }
}

/** This takes one name at a time and follows no link, because a link in an image could lead anywhere on the host. */
async function addMountPoint(image: Rootfs, folder: string): Promise<void> {
  let path = image.path;
  for (const name of folder.split('/').filter(Boolean)) {
    path = join(path, name);
    await makeFolderIfAbsent(path);
    const stats = await lstat(path);
    if (!stats.isDirectory()) throw new ImageRejectedError(`The image has a file or a link in the way of ${folder}.`);
  }
}

async function makeFolderIfAbsent(path: string): Promise<void> {
  try {
    await mkdir(path, FOLDER_MODE);
    // The worker's umask must not close the folder to the container's user.
    await chmod(path, FOLDER_MODE);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}
