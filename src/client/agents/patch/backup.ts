// Undoes a patch that git could not finish. `git apply` checks every hunk before it writes, but it then removes the
// old files first, and a full disk or a folder in the way would leave them removed.
import type { Stats } from 'node:fs';
import { chmod, copyFile, mkdir, readlink, rmdir, symlink, unlink, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../core/system/errors.js';
import { LocalFiles } from './local-files.js';
import { ancestorsOf, toText } from './quoting.js';

interface Entry {
  path: string;
  /** This is undefined if nothing was at the path. */
  stats: Stats | undefined;
  copy: string;
}

function isSameEntry(before: Stats | undefined, now: Stats | undefined): boolean {
  if (before?.isDirectory() && now?.isDirectory()) return true;
  return before?.ino === now?.ino && before?.ctimeMs === now?.ctimeMs;
}

/** A link is copied as a link, and never followed. */
async function copyEntry(stats: Stats, from: Buffer | string, to: Buffer | string): Promise<void> {
  if (stats.isSymbolicLink()) await symlink(await readlink(from, 'buffer'), to);
  if (!stats.isFile()) return;
  await copyFile(from, to);
  await utimes(to, stats.atime, stats.mtime);
}

export class Backup {
  /** Copies what is at `paths` into `folder`, with a list of their names for a person. */
  static async take(root: string, paths: readonly string[], folder: string): Promise<Backup> {
    const files = new LocalFiles(root);
    // A folder sorts before all that is in it.
    const sorted = [...new Set(paths.flatMap((path) => [...ancestorsOf(path), path]))].sort();
    const entries = sorted.map((path, index) => ({ path, stats: files.stat(path), copy: join(folder, String(index)) }));
    for (const { path, stats, copy } of entries) {
      if (stats) await copyEntry(stats, files.absolute(path), copy);
    }
    await writeFile(join(folder, 'names.json'), JSON.stringify({ ...sorted.map(toText) }, null, 2));
    return new Backup(root, entries);
  }

  private constructor(
    private readonly root: string,
    private readonly entries: readonly Entry[],
  ) {}

  /** Git writes each file anew with the usual mode, which would open one that only its owner could read. */
  async keepFilesPrivate(): Promise<void> {
    const files = new LocalFiles(this.root);
    for (const { path, stats } of this.entries) {
      const now = stats?.isFile() && (stats.mode & 0o077) === 0 ? files.stat(path) : undefined;
      if (now?.isFile()) await chmod(files.absolute(path), now.mode & 0o700);
    }
  }

  /** All that git made is removed before anything is put back, so nothing is written through a new link. */
  async restore(): Promise<void> {
    const files = new LocalFiles(this.root);
    const changed = this.entries.filter(({ path, stats }) => !isSameEntry(stats, files.stat(path)));
    for (const { path } of changed.toReversed()) {
      const now = files.stat(path);
      if (now) await (now.isDirectory() ? rmdir : unlink)(files.absolute(path)).catch(ignoreMissing);
    }
    for (const { path, stats, copy } of changed) {
      if (!stats) continue;
      if (stats.isDirectory()) {
        await mkdir(files.absolute(path));
        await chmod(files.absolute(path), stats.mode);
      }
      await copyEntry(stats, copy, files.absolute(path));
    }
  }
}

/** Where letter case is ignored, two paths can name one file, which is then gone already. */
function ignoreMissing(error: unknown): void {
  if (codeOf(error) !== 'ENOENT') throw error;
}
