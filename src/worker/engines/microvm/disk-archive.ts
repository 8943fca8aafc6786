// Writes an unpacked image as a tar archive, from which its disk is made. The same image gives the same bytes on every
// host, whoever the worker's user is: saved memory has a part of the disk in its cache, and can be restored on no other.
import { createReadStream, type Stats } from 'node:fs';
import { lstat, readdir, readlink } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type Header, type Pack, pack } from 'tar-stream';
import { exactTarMode } from '../../../core/archives/tar-mode.js';
import { MB } from '../../../core/contract/disk.js';
import { SYSTEM_COPY_DIR } from '../../../core/contract/guest-dir.js';
import { isInside } from '../../../core/policy/mounts.js';
import { ROOT_HOST_UID, UID } from '../hardening.js';

const OWNER_READ = 0o400;

type EntryHeader = Partial<Header> & Pick<Header, 'name'>;

/** `root` is an image in the cache, which no program can change. This follows none of its links. */
export function archiveOfRootfs(root: string): Readable {
  const archive = pack();
  new RootfsWalker(root, archive).add('').then(
    () => archive.finalize(),
    (error: Error) => archive.destroy(error),
  );
  return Readable.from(archive, { objectMode: false });
}

class RootfsWalker {
  /** This has the first name of each file that may have several, by its inode. */
  private readonly firstNames = new Map<number, string>();

  constructor(
    private readonly root: string,
    private readonly archive: Pack,
  ) {}

  async add(path: string): Promise<void> {
    const source = this.root + path;
    const stats = await lstat(source);
    const header = headerOf(path, stats);
    // Nobody could read what has no permission for its owner, and a worker that is not root can't either.
    const isReadable = (stats.mode & OWNER_READ) !== 0;
    if (stats.isSymbolicLink()) {
      // A link's time is that of its unpacking.
      await this.addEmpty({ ...header, type: 'symlink', linkname: await readlink(source), mtime: new Date(0) });
    } else if (stats.isDirectory()) {
      await this.addEmpty({ ...header, type: 'directory' });
      const names = isReadable ? await readdir(source) : [];
      for (const name of names.sort()) await this.add(`${path}/${name}`);
    } else if (this.firstNames.has(stats.ino)) {
      await this.addEmpty({ ...header, type: 'link', linkname: this.firstNames.get(stats.ino) });
    } else {
      if (stats.nlink > 1) this.firstNames.set(stats.ino, header.name);
      if (!isReadable || stats.size === 0) return this.addEmpty({ ...header, type: 'file' });
      const content = createReadStream(source, { highWaterMark: Math.min(stats.size, MB) });
      await pipeline(content, this.archive.entry({ ...header, type: 'file', size: stats.size }));
    }
  }

  private addEmpty(header: EntryHeader): Promise<void> {
    return new Promise((resolve, reject) => {
      this.archive.entry(header, Buffer.alloc(0), (error) => (error ? reject(error) : resolve())).on('error', reject);
    });
  }
}

function headerOf(path: string, { mode, mtime }: Stats): EntryHeader {
  const isForRoot = path === SYSTEM_COPY_DIR || isInside(path, SYSTEM_COPY_DIR);
  return {
    name: `.${path || '/'}`,
    mode: exactTarMode(mode & 0o7777),
    mtime,
    uid: isForRoot ? ROOT_HOST_UID : 0,
    gid: isForRoot ? UID : 0,
  };
}
