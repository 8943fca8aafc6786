// Keeps unpacked images in a folder, by digest. The deployments and workers of one user can share that folder, because
// an entry appears whole, by a rename, and gains nothing later but claims, what is made from it, and the empty folders
// of mount-points.ts.
//
//   v1/DIGEST/root/        the files
//   v1/DIGEST/image.json   the variables
//   v1/DIGEST/claims/      an empty file for each deployment that has locked the image, and has not released it
//   v1/DIGEST/NAME/        what an engine has made from the files, such as a microVM's disk

import { execFile } from 'node:child_process';
import { chmod, lstat, mkdir, mkdtemp, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import type { TarLimits } from '../../../../core/archives/tar-scanner.js';
import { SYSTEM_COPY_DIR } from '../../../../core/contract/guest-dir.js';
import { codeOf, messageOf } from '../../../../core/system/errors.js';
import { readIfPresent } from '../../../../core/system/shared-files.js';
import { assertDigest, EngineError, ImageRejectedError } from '../../engine.js';
import type { ArchivedImage, ImageCache } from '../../image-store.js';
import { parseImageArchive } from '../../layers/archive.js';
import { TarReader } from '../../layers/tar.js';
import { unpackFiles, unpackImage } from './unpack.js';

/** These limits apply to an archive, and again to the layers of each image in it. */
const DEFAULT_LIMITS: TarLimits = { entries: 2_000_000, bytes: 64 * 2 ** 30 };
const CLAIMS_FOLDER = 'claims';
const PARTIAL_PREFIX = 'partial-';
/** If a partial folder has not changed for this long, the process that was unpacking there has died. */
const ABANDONED_AFTER_MS = 24 * 3_600_000;
const SYNC_TIMEOUT_MS = 10 * 60_000;

const imageJsonSchema = z.object({ env: z.record(z.string(), z.string()) });

export interface Rootfs {
  path: string;
  env: Readonly<Record<string, string>>;
  /** The image has the copy of its files from which a writable system starts. */
  hasSystemCopy?: boolean;
}

type Unpack = (reader: TarReader, path: string) => Promise<void>;

interface NewEntry {
  digest: string;
  env: Rootfs['env'];
  unpack: Unpack;
}

export function ignoreMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}

/** It is no error if another process has made the same folder meanwhile. */
export async function renameUnlessPresent(folder: string, path: string): Promise<void> {
  await rename(folder, path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOTEMPTY') throw error;
  });
}

export class RootfsCache implements ImageCache {
  readonly folder: string;

  constructor(
    dir: string,
    private readonly limits: TarLimits = DEFAULT_LIMITS,
  ) {
    this.folder = join(dir, 'v1');
  }

  async find(digest: string): Promise<Rootfs | undefined> {
    const entry = this.entryPathOf(digest);
    const text = await readIfPresent(join(entry, 'image.json'));
    if (text === undefined) return undefined;
    await this.checkOwner();
    const path = join(entry, 'root');
    const systemCopy = await lstat(join(path, SYSTEM_COPY_DIR)).catch(() => undefined);
    try {
      return { path, env: imageJsonSchema.parse(JSON.parse(text)).env, hasSystemCopy: systemCopy?.isDirectory() };
    } catch {
      throw new ImageRejectedError(`${entry} is damaged. Delete it, and install the image again.`);
    }
  }

  async has(digest: string): Promise<boolean> {
    return (await this.find(digest)) !== undefined;
  }

  async add(
    archive: AsyncIterable<Buffer>,
    choose: (image: ArchivedImage) => string | undefined,
    signal?: AbortSignal,
  ): Promise<void> {
    await this.inPartialFolder(signal, async (partial) => {
      const { entries } = await new TarReader(partial, this.limits, signal).read(archive);
      for (const image of await parseImageArchive(entries)) {
        const digest = choose(image);
        if (!digest || (await this.has(digest))) continue;
        const unpack: Unpack = (reader, path) => unpackImage(image, reader, path, signal);
        await this.install({ digest, env: image.env, unpack }, partial, signal);
      }
    });
  }

  /** The archive has all of the image's files, and no layers. */
  addFiles(digest: string, archive: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void> {
    const unpack: Unpack = (reader, path) => unpackFiles(archive, reader, path, signal);
    return this.inPartialFolder(signal, (partial) => this.install({ digest, env: {}, unpack }, partial, signal));
  }

  /** Returns a folder that lasts as long as the image. Unless it is there already, `fill` writes and syncs its files. */
  async derive(digest: string, name: string, fill: (folder: string) => Promise<void>): Promise<string> {
    const path = join(this.entryPathOf(digest), name);
    if (await stat(path).catch(ignoreMissing)) return path;
    await this.inPartialFolder(undefined, async (partial) => {
      const folder = join(partial, name);
      await mkdir(folder, { mode: 0o700 });
      await fill(folder);
      await renameUnlessPresent(folder, path);
    });
    return path;
  }

  /** An entry from before there were claims has no folder for them. Anyone may be using it, so it is kept for good. */
  async claim(digest: string, claimant: string): Promise<void> {
    await writeFile(join(this.entryPathOf(digest), CLAIMS_FOLDER, claimant), '').catch(ignoreMissing);
  }

  async listClaimed(claimant: string): Promise<string[]> {
    const claimed: string[] = [];
    for (const name of (await readdir(this.folder).catch(ignoreMissing)) ?? []) {
      const claim = await stat(join(this.folder, name, CLAIMS_FOLDER, claimant)).catch(() => undefined);
      if (claim) claimed.push(`sha256:${name}`);
    }
    return claimed;
  }

  async release(digest: string, claimant: string): Promise<void> {
    const folder = join(this.entryPathOf(digest), CLAIMS_FOLDER);
    await rm(join(folder, claimant), { force: true });
    const others = await readdir(folder).catch(ignoreMissing);
    if (others?.length === 0) await this.remove(digest);
  }

  /** No container may be using the image. It is moved away first, so that no part of it is ever taken for the whole. */
  async remove(digest: string): Promise<void> {
    if (!(await this.has(digest))) return;
    await this.inPartialFolder(undefined, (partial) => rename(this.entryPathOf(digest), join(partial, 'removed')));
  }

  private entryPathOf(digest: string): string {
    assertDigest(digest);
    return join(this.folder, digest.slice('sha256:'.length));
  }

  /** If another user owned the cache, that user could put any files under the digest of a locked image. */
  private async checkOwner(): Promise<void> {
    const { uid } = await stat(this.folder);
    if (uid !== process.geteuid?.()) {
      throw new EngineError(`${this.folder} is another user's. Run this as the worker's user.`);
    }
  }

  /** The folder is closed to other users, because an image may be private. */
  private async makeFolder(): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await this.checkOwner();
  }

  private async removeAbandonedFolders(): Promise<void> {
    for (const name of await readdir(this.folder)) {
      if (!name.startsWith(PARTIAL_PREFIX)) continue;
      const path = join(this.folder, name);
      const stats = await stat(path).catch(() => undefined);
      if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
    }
  }

  private async inPartialFolder(
    signal: AbortSignal | undefined,
    work: (partial: string) => Promise<void>,
  ): Promise<void> {
    await this.makeFolder();
    await this.removeAbandonedFolders();
    const partial = await mkdtemp(join(this.folder, PARTIAL_PREFIX));
    try {
      await work(partial);
    } catch (error) {
      if (error instanceof EngineError || signal?.aborted) throw error;
      throw new ImageRejectedError(`The archive cannot be unpacked into ${this.folder}: ${messageOf(error)}.`);
    } finally {
      await rm(partial, { recursive: true, force: true });
    }
  }

  private async install({ digest, env, unpack }: NewEntry, partial: string, signal?: AbortSignal): Promise<void> {
    const contents = await mkdtemp(join(partial, 'contents-'));
    const entry = await mkdtemp(join(partial, 'entry-'));
    await unpack(new TarReader(contents, this.limits, signal), join(entry, 'root'));
    await rm(contents, { recursive: true });
    await writeFile(join(entry, 'image.json'), JSON.stringify({ env }), { mode: 0o600 });
    await mkdir(join(entry, CLAIMS_FOLDER), { mode: 0o700 });
    await chmod(entry, 0o755);
    // Without a sync, a loss of power could leave an entry that looks whole but has empty files. Node has no syncfs.
    await promisify(execFile)('sync', ['-f', entry], { timeout: SYNC_TIMEOUT_MS, signal });
    await rename(entry, this.entryPathOf(digest)).catch(async (error: unknown) => {
      // It is no error if another process has unpacked the same image meanwhile.
      if (codeOf(error) !== 'ENOTEMPTY' || !(await this.has(digest))) throw error;
    });
  }
}
