// Makes each image's disk, once. It is a read-only EROFS file system, which the host never mounts or reads as one.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { MB } from '../../../core/contract/disk.js';
import { TIMED_OUT, withTimeout } from '../../../core/system/deadline.js';
import { messageOf } from '../../../core/system/errors.js';
import type { Rootfs, RootfsCache } from '../bubblewrap/rootfs/cache.js';
import { EngineError, EngineTimeoutError, ImageRejectedError } from '../engine.js';
import { archiveOfRootfs } from './disk-archive.js';
import { FILES_FOLDER, Jail, type JailContext } from './jail.js';
import { createSharedFile, sealSharedFile } from './shared-file.js';

/** A change in how disks are made needs a new name. */
const FOLDER_NAME = 'disk-1';
const MAKE_TIMEOUT_MS = 30 * 60_000;
const MAX_DISKS_AT_ONCE = 2;
const MKFS_LIMITS = { memoryMb: 2048, cpus: 1, pids: 16 };
/** These options leave out all that would differ between two runs, and need no temporary file. */
const MKFS_COMMAND = [
  ['/usr/bin/mkfs.erofs', '--quiet', '--tar=f', '--sort=none', '-E^inline_data', '-b4096'],
  ['-Uclear', '-T0', '--mkfs-time', `${FILES_FOLDER}/disk`],
].flat();

export interface Disk {
  file: string;
  sha256: string;
  image: Rootfs;
}

export class Disks {
  private readonly lookups = new Map<string, Promise<Disk>>();
  private readonly inTurn = pLimit(MAX_DISKS_AT_ONCE);

  constructor(private readonly cache: RootfsCache) {}

  /** An image can be evicted and fetched again, so only a lookup that is under way is shared. */
  get(context: JailContext, digest: string): Promise<Disk> {
    const lookup =
      this.lookups.get(digest) ?? this.findOrMake(context, digest).finally(() => this.lookups.delete(digest));
    this.lookups.set(digest, lookup);
    return lookup;
  }

  private async findOrMake(context: JailContext, digest: string): Promise<Disk> {
    const image = await this.cache.find(digest);
    if (!image) throw new EngineError(`The image ${digest} is not on this host.`);
    const folder = await this.cache.derive(digest, FOLDER_NAME, (partial) =>
      this.inTurn(() => makeDisk(context, image, partial)),
    );
    return { file: join(folder, 'disk'), sha256: await readFile(join(folder, 'sha256'), 'utf8'), image };
  }
}

async function makeDisk(context: JailContext, image: Rootfs, folder: string): Promise<void> {
  const path = join(folder, 'disk');
  await createSharedFile(path, 0);
  const files = { disk: { path, isWritable: true } };
  const jail = await Jail.start(context, {
    argv: MKFS_COMMAND,
    limits: MKFS_LIMITS,
    // mkfs.erofs keeps its scratch space in the disk's file, beyond a hole of a TiB. The cache has capped what it reads.
    maxFileBytes: 'unlimited',
    files,
    descriptors: [],
  });
  try {
    // mkfs.erofs takes an archive that breaks off for a whole one, so a failure of ours counts too.
    const feeding = pipeline(archiveOfRootfs(image.path), jail.stdin).then(() => '', messageOf);
    const outcome = await withTimeout(MAKE_TIMEOUT_MS, Promise.all([jail.exited, feeding]));
    if (outcome === TIMED_OUT) throw new EngineTimeoutError("The image's disk was not made in time.");
    const [exitCode, failure] = outcome;
    if (exitCode !== 0 || failure) throw new ImageRejectedError(`Its disk could not be made. ${jail.log || failure}`);
  } finally {
    await jail.destroy();
  }
  await sealSharedFile(path);
  const hash = createHash('sha256');
  await pipeline(createReadStream(path, { highWaterMark: MB }), hash);
  await writeFile(join(folder, 'sha256'), hash.digest('hex'), { flush: true });
}
