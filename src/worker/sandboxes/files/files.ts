// A sandbox's files, reached through the guest with the same permissions as the sandbox's own programs.
import { once } from 'node:events';
import { posix } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { inBatches } from '../../files/place-files.js';
import type { FileInfo } from '../../guest-client/file-info.js';
import type { GuestClient, GuestPath } from '../../guest-client/guest.js';
import type { SavedMetadata } from '../../trees/restore.js';
import type { BufferQuota } from '../buffer-quota.js';
import { isSyscallError, toPathError } from '../errors.js';
import { FileMetadata, type Metadata } from './file-metadata.js';
import type { PathGuard } from './path-guard.js';
import { absolutePath, type BaseFolders, DEFAULT_BASE_FOLDERS } from './paths.js';

const MAX_LISTED_ENTRIES = 50_000;
/** A listed entry costs about this much, as an object and as JSON, besides its folder's path. */
const ENTRY_BYTES = 1024;
/** An SDK uploads many files at once. Writes beyond this many wait, so that the guest has streams left for commands. */
const MAX_CONCURRENT_WRITES = 48;
/** Only this much of what a failed `mv` prints is read, and then shown. */
const MAX_MOVE_ERROR = { chunks: 4, chars: 500 };

export interface FileEntry extends FileInfo {
  path: string;
  metadata: Metadata | undefined;
}

function requireFolder(entry: FileEntry): FileEntry {
  if (entry.kind !== 'folder') throw new SandboxError('invalid', `${quoteForMessage(entry.path)} is not a folder.`);
  return entry;
}

export class SandboxFiles {
  readonly metadata = new FileMetadata(async (path) => (await this.find(path).catch(() => undefined))?.identity);
  private readonly limitWrites = pLimit(MAX_CONCURRENT_WRITES);

  constructor(
    private readonly guest: GuestClient,
    private readonly guard: PathGuard,
    readonly baseFolders: BaseFolders = DEFAULT_BASE_FOLDERS,
  ) {}

  /** Returns undefined if nothing is at the path. Unlike the other calls, this skips the key's path rules. */
  async find(requestedPath: string): Promise<FileEntry | undefined> {
    const path = absolutePath(requestedPath, this.baseFolders);
    return this.describe(path, path, ['ENOENT', 'ENOTDIR']);
  }

  async stat(path: string): Promise<FileEntry> {
    await this.guard.check(absolutePath(path, this.baseFolders));
    return this.findOrThrow(path);
  }

  async folder(path: string): Promise<FileEntry> {
    return requireFolder(await this.stat(path));
  }

  /** Lists depth first, in the order of names. It enters neither links nor unreadable folders below `path`. */
  async list(path: string, depth: number, quota: BufferQuota): Promise<FileEntry[]> {
    const realRoot = await this.guard.check(absolutePath(path, this.baseFolders));
    const root = requireFolder(await this.findOrThrow(path)).path;
    const found: FileEntry[] = [];
    let listedCount = 0;
    const visit = async (folder: string, levels: number): Promise<void> => {
      const names = await this.readNames(folder, root, MAX_LISTED_ENTRIES - listedCount);
      listedCount += names.length;
      quota.reserve(names.length * (ENTRY_BYTES + 2 * folder.length));
      const entries = await inBatches(names, (name) => this.findIn(folder, name));
      for (const entry of entries) {
        if (!entry) continue;
        const realPath = posix.join(realRoot, entry.path.slice(root.length));
        if (this.guard.hides(realPath)) continue;
        quota.reserve(2 * (entry.linkTarget?.length ?? 0) + JSON.stringify(entry.metadata ?? '').length);
        found.push(entry);
        if (levels > 1 && entry.kind === 'folder' && !entry.linkTarget) await visit(entry.path, levels - 1);
      }
    };
    await visit(root, depth);
    return found;
  }

  /** Resolves once the file is open, so that a refusal comes before any byte. */
  async read(requestedPath: string): Promise<Readable> {
    const path = absolutePath(requestedPath, this.baseFolders);
    await this.guard.check(path);
    const stream = this.guest.createReadStream(path);
    await once(stream, 'readable').catch(toPathError(path));
    return stream;
  }

  /** Replaces the content and the metadata. A new file that could not be written whole is removed. */
  async write(requestedPath: string, content: AsyncIterable<Buffer>, metadata: Metadata): Promise<FileEntry> {
    const path = absolutePath(requestedPath, this.baseFolders);
    await this.guard.check(path);
    await this.metadata.makeRoomFor(metadata);
    await this.limitWrites(async () => {
      // The guest handles requests in order, so this sees what was there before the write without being awaited.
      const wasAbsent = this.find(path).then(
        (entry) => !entry,
        () => false,
      );
      await pipeline(content, this.guest.createWriteStream(path)).catch(async (error: unknown) => {
        if (await wasAbsent) await this.guest.remove(path).catch(() => {});
        toPathError(path)(error);
      });
    });
    const entry = await this.findOrThrow(path);
    this.metadata.set(entry.identity, path, metadata);
    return { ...entry, metadata: this.metadata.get(entry.identity, path) };
  }

  async makeFolder(requestedPath: string): Promise<FileEntry> {
    const path = absolutePath(requestedPath, this.baseFolders);
    await this.guard.check(path);
    const existing = await this.find(path);
    if (existing?.kind === 'folder') throw new SandboxError('exists', `${quoteForMessage(path)} exists already.`);
    if (existing) throw new SandboxError('invalid', `${quoteForMessage(path)} exists already, and is not a folder.`);
    await this.guest.makeFolder(path).catch(toPathError(path));
    return this.findOrThrow(path);
  }

  async move(source: string, destination: string): Promise<FileEntry> {
    for (const path of [source, destination])
      await this.guard.check(absolutePath(path, this.baseFolders), { followLastLink: false });
    const { path: from, metadata } = await this.findOrThrow(source);
    const to = absolutePath(destination, this.baseFolders);
    await this.guest
      .rename(from, to)
      .catch((error: unknown) => {
        if (isSyscallError(error, 'EINVAL')) {
          throw new SandboxError('invalid', `${quoteForMessage(from)} would be moved into itself.`);
        }
        if (isSyscallError(error, 'EXDEV')) return this.moveAcrossFileSystems(from, to);
        throw error;
      })
      .catch(toPathError(to));
    const moved = await this.findOrThrow(to);
    this.metadata.set(moved.identity, to, metadata ?? {});
    return { ...moved, metadata };
  }

  /** Removes a file or a whole tree. A missing path is not an error. */
  async remove(requestedPath: string): Promise<void> {
    await this.guard.check(absolutePath(requestedPath, this.baseFolders), { followLastLink: false });
    const entry = await this.find(requestedPath);
    if (entry) await this.guest.remove(entry.path).catch(toPathError(entry.path));
  }

  /** Attaches saved metadata to the files that were restored, which have new identities. */
  async restoreMetadata(saved: readonly SavedMetadata[]): Promise<void> {
    await inBatches(saved, async ({ path, metadata }) => {
      const entry = await this.describe(path.toString(), path, ['EACCES']);
      if (entry) this.metadata.set(entry.identity, entry.path, metadata);
    });
  }

  /** Returns the sorted names in one folder of a listing. A folder below `root` that is gone or unreadable has none. */
  private async readNames(folder: string, root: string, maxNames: number): Promise<Buffer[]> {
    const listing = await this.guest.list(folder, maxNames).catch((error: unknown) => {
      if (folder !== root && isSyscallError(error, 'ENOENT', 'EACCES')) return undefined;
      return toPathError(folder)(error);
    });
    if (!listing) return [];
    if (!listing.complete) {
      throw new SandboxError(
        'exhausted',
        `${quoteForMessage(root)} has over ${MAX_LISTED_ENTRIES} entries. List less of it.`,
      );
    }
    return listing.entries.map(({ name }) => name).sort(Buffer.compare);
  }

  private async findOrThrow(path: string): Promise<FileEntry> {
    const entry = await this.find(path);
    if (!entry)
      throw new SandboxError('not_found', `${quoteForMessage(absolutePath(path, this.baseFolders))} does not exist.`);
    return entry;
  }

  /** The guest is given the name's exact bytes, because a file name need not be UTF-8. */
  private findIn(folder: string, name: Buffer): Promise<FileEntry | undefined> {
    const rawPath = Buffer.concat([Buffer.from(`${folder}/`), name]);
    return this.describe(posix.join(folder, name.toString()), rawPath, ['ENOENT', 'EACCES']);
  }

  private async describe(
    path: string,
    rawPath: GuestPath,
    absentCodes: readonly string[],
  ): Promise<FileEntry | undefined> {
    const info = await this.guest
      .stat(rawPath)
      .catch((error: unknown) => (isSyscallError(error, ...absentCodes) ? undefined : toPathError(path)(error)));
    if (!info) return undefined;
    return { ...info, path, metadata: this.metadata.get(info.identity, path) };
  }

  /** The writable folders are separate mounts, between which a rename fails, so this runs `mv`. */
  private async moveAcrossFileSystems(from: string, to: string): Promise<void> {
    const { stdin, stdout, stderr, exited } = await this.guest.startLiveProcess({
      argv: ['mv', '-T', from, to],
      env: {},
      cwd: '/',
    });
    stdin.end();
    stdout.resume();
    const [errorOutput, { exitCode }] = await Promise.all([text(stderr.take(MAX_MOVE_ERROR.chunks)), exited]);
    if (exitCode !== 0) {
      throw new SandboxError(
        /No space/.test(errorOutput) ? 'no_space' : 'denied',
        `The move failed. ${errorOutput.slice(0, MAX_MOVE_ERROR.chars).trim()}`,
      );
    }
  }
}
