// Checks a tar archive of files for a build's COPY step, and turns it into a tree as it arrives. No name in it is ever used
// as a path on the host: only a guest makes files from the tree.
import { posix } from 'node:path';
import type { Header } from 'tar-stream';
import { ArchiveTooLargeError, TarScanner } from '../../core/archives/tar-scanner.js';
import { MB } from '../../core/contract/disk.js';
import { Problem, quoteForMessage } from '../../core/contract/problems.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { isOutage } from '../../core/store/errors.js';
import { messageOf } from '../../core/system/errors.js';
import { MAX_NAME_BYTES } from '../../core/system/path-limits.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { storeContent } from '../../core/trees/file-content.js';
import { type Entry, encodeBlock, encodeEntry, toRecordText } from '../../core/trees/records.js';
import { newEntry, parentOf, ROOT_PATH } from '../../core/trees/volume-files.js';

const MAX_ENTRIES = 100_000;
const MAX_NAME_CHARACTERS = 32_000_000;
const MAX_PATH_BYTES = 1024;
const FOLDER_MODE = 0o755;
const NS_PER_MS = 1_000_000n;

/** E2B's SDKs show only the status line of a refused upload, so each kind of refusal has a fixed phrase for that. */
const PHRASES = {
  outside: 'The archive has a path or a link that leads outside it',
  special: 'The archive has a device or a pipe',
  tooLong: 'The archive has a path that is too long',
  conflict: 'The archive has a path that goes through a file or a link',
  tooLarge: 'The archive is over builds.uploadMb, or has too many files',
  damaged: 'The archive is damaged, or is no tar file, plain or in gzip',
};

export class UploadRefusedError extends SandboxError {
  readonly phrase: string;

  constructor(kind: keyof typeof PHRASES, detail: string) {
    super('invalid', `${PHRASES[kind]}: ${detail}.`);
    this.phrase = PHRASES[kind];
  }
}

/** Adds the archive's records to the draft. `checkRoom` is called before anything is stored, and may throw. */
export async function storeArchive(
  draft: TreeDraft,
  archive: AsyncIterable<Buffer>,
  { uploadMb, checkRoom }: { uploadMb: number; checkRoom(): void },
): Promise<void> {
  const kinds = new Map<string, Entry['kind']>();
  const add = (entry: Entry): void => {
    if (kinds.size >= MAX_ENTRIES) throw new UploadRefusedError('tooLarge', `it has over ${MAX_ENTRIES} files`);
    kinds.set(entry.path, entry.kind);
    checkRoom();
    draft.addRecord(encodeEntry(entry));
  };
  const ensureFolder = (path: string, name: string): void => {
    if (kinds.get(path) === 'folder') return;
    if (kinds.has(path)) throw new UploadRefusedError('conflict', quoteForMessage(name));
    ensureFolder(parentOf(path), name);
    add(newEntry(path, 'folder', FOLDER_MODE));
  };
  add(newEntry(ROOT_PATH, 'folder', FOLDER_MODE));

  const scanner = new TarScanner({ entries: MAX_ENTRIES, bytes: uploadMb * MB, nameCharacters: MAX_NAME_CHARACTERS });
  await scanner
    .scan(archive, async (header, content) => {
      const entry = toEntry(header, content !== undefined);
      // Globs that overlap make the SDKs pack a file twice.
      if (kinds.has(entry.path)) {
        if ((kinds.get(entry.path) === 'folder') !== (entry.kind === 'folder'))
          throw new UploadRefusedError('conflict', quoteForMessage(header.name));
        for await (const _chunk of content ?? []);
        return;
      }
      ensureFolder(parentOf(entry.path), header.name);
      if (entry.kind === 'hard link' && kinds.get(entry.target) !== 'file') {
        throw new UploadRefusedError('outside', quoteForMessage(header.name));
      }
      const stored = content && (await storeContent(draft, content, [], checkRoom));
      add({ ...entry, sizeBytes: stored?.sizeBytes ?? 0n });
      for (const block of stored?.blocks ?? []) draft.addRecord(encodeBlock(block));
      await draft.keepPace();
    })
    .catch((error: unknown) => {
      if (error instanceof SandboxError || error instanceof Problem || isOutage(error)) throw error;
      throw new UploadRefusedError(error instanceof ArchiveTooLargeError ? 'tooLarge' : 'damaged', messageOf(error));
    });
}

function toEntry({ name, type, mode, mtime, linkname }: Header, isFile: boolean): Entry {
  const timeNs = BigInt(Math.max(0, Math.floor(mtime.getTime()) || 0)) * NS_PER_MS;
  const entry = {
    path: toPath(name),
    mode: mode & 0o777,
    sizeBytes: 0n,
    modifiedNs: timeNs,
    accessedNs: timeNs,
    target: '',
  };
  const target = linkname ?? '';
  if (isFile) return { ...entry, kind: 'file' };
  if (type === 'directory') return { ...entry, kind: 'folder' };
  if (type === 'link') return { ...entry, kind: 'hard link', target: toPath(target) };
  if (type !== 'symlink') throw new UploadRefusedError('special', quoteForMessage(name));
  checkLength(target);
  const destination = posix.join(posix.dirname(name), target);
  // A name before ".." may be another link, and then the path would lead elsewhere than it seems to.
  const goesUpAfterName = target
    .replace(/^(\.\.?(\/+|$))*/, '')
    .split('/')
    .includes('..');
  if (target === '' || target.startsWith('/') || goesUpAfterName || destination.split('/')[0] === '..') {
    throw new UploadRefusedError('outside', `${quoteForMessage(name)} is a link to ${quoteForMessage(target)}`);
  }
  return { ...entry, kind: 'symlink', target: toRecordText(target) };
}

/** Returns the path as a tree has it. */
function toPath(name: string): string {
  checkLength(name);
  const parts = name.split('/').filter((part) => part !== '' && part !== '.');
  if (name.startsWith('/') || parts.includes('..')) throw new UploadRefusedError('outside', quoteForMessage(name));
  return toRecordText(parts.map((part) => `/${part}`).join(''));
}

function checkLength(path: string): void {
  const hasLongName = path.split('/').some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
  if (hasLongName || Buffer.byteLength(path) > MAX_PATH_BYTES)
    throw new UploadRefusedError('tooLong', quoteForMessage(path));
  if (path.includes('\0')) throw new UploadRefusedError('damaged', 'a name has a NUL');
}
