// Finds, lists and changes the entries of a volume's map of files. No link is ever followed.

import { posix } from 'node:path';
import { quoteForMessage } from '../../core/contract/problems.js';
import { SandboxError, type SandboxErrorCode } from '../../core/contract/sandbox.js';
import { MAX_NAME_BYTES } from '../../core/system/path-limits.js';
import { fromRecordText, toRecordText } from '../../core/trees/records.js';
import {
  inTreeOrder,
  newEntry,
  parentOf,
  ROOT_PATH,
  type VolumeEntry,
  type VolumeFiles,
} from '../../core/trees/volume-files.js';

/** These are E2B's defaults. */
export const DEFAULT_MODES = { file: 0o666, folder: 0o777 };
export const DEFAULT_OWNER = { uid: 9090, gid: 9090 };
/** Linux allows 4,095 bytes, and the path at which the volume is mounted needs some of them. */
const MAX_VOLUME_PATH_BYTES = 3072;

export interface Attributes {
  uid?: number;
  gid?: number;
  mode?: number;
}

/** With `force`, missing folders on the way are made, and what exists already is no error. */
export type WriteOptions = Attributes & { force?: boolean };

/** Returns a caller's path as the map has it. ".." cannot lead above the top. */
export function toVolumePath(text: string): string {
  const path = toRecordText(posix.normalize(`/${text}`).replace(/\/$/, ''));
  const hasLongName = path.split('/').some(({ length }) => length > MAX_NAME_BYTES);
  if (path.length <= MAX_VOLUME_PATH_BYTES && !hasLongName && !path.includes('\0')) return path;
  throw new SandboxError(
    'invalid',
    `path: it may have ${MAX_VOLUME_PATH_BYTES} bytes, names of ${MAX_NAME_BYTES}, and no NUL.`,
  );
}

function pathError(code: SandboxErrorCode, path: string, explanation: string): SandboxError {
  return new SandboxError(code, `${quoteForMessage(fromRecordText(path) || '/')} ${explanation}`);
}

export function requireEntry(files: VolumeFiles, path: string, kind?: 'file' | 'folder'): VolumeEntry {
  const entry = files.get(path);
  if (!entry) throw pathError('not_found', path, 'does not exist.');
  if (kind === undefined || entry.kind === kind) return entry;
  const link = entry.kind === 'symlink' ? ` It is a link to ${quoteForMessage(fromRecordText(entry.target))}.` : '';
  throw pathError('invalid', path, `is not a ${kind}.${link}`);
}

function entriesBelow(files: VolumeFiles, path: string): VolumeEntry[] {
  return [...files.values()].filter((entry) => entry.path.startsWith(`${path}/`));
}

export function listFolder(files: VolumeFiles, path: string, depth: number): VolumeEntry[] {
  requireEntry(files, path, 'folder');
  const maxNames = path.split('/').length + depth;
  return inTreeOrder(entriesBelow(files, path).filter((entry) => entry.path.split('/').length <= maxNames));
}

export function setAttributes(files: VolumeFiles, entry: VolumeEntry, { uid, gid, mode }: Attributes): VolumeEntry {
  const current = entry.owner ?? DEFAULT_OWNER;
  const owner =
    uid === undefined && gid === undefined ? entry.owner : { uid: uid ?? current.uid, gid: gid ?? current.gid };
  const changed = { ...entry, owner, mode: mode ?? entry.mode };
  files.set(entry.path, changed);
  return changed;
}

function ensureParents(files: VolumeFiles, path: string, { uid, gid, force }: WriteOptions): void {
  const missing: string[] = [];
  let parent = parentOf(path);
  for (; !files.has(parent); parent = parentOf(parent)) missing.push(parent);
  requireEntry(files, parent, 'folder');
  if (missing[0] && !force) throw pathError('not_found', missing[0], 'does not exist. Pass force to have it made.');
  for (const each of missing) setAttributes(files, newEntry(each, 'folder', DEFAULT_MODES.folder), { uid, gid });
}

export function makeFolder(files: VolumeFiles, path: string, options: WriteOptions): VolumeEntry {
  const existing = files.get(path);
  if (existing?.kind === 'folder' && options.force) return existing;
  if (existing) throw pathError('exists', path, 'exists already.');
  ensureParents(files, path, options);
  return setAttributes(files, newEntry(path, 'folder', DEFAULT_MODES.folder), options);
}

/** A file that is replaced keeps its mode, owner and xattrs, as it does when a program writes it. */
export function writeFile(
  files: VolumeFiles,
  path: string,
  content: Pick<VolumeEntry, 'blocks' | 'sizeBytes'>,
  options: WriteOptions,
): VolumeEntry {
  const existing = files.get(path);
  if (existing && !options.force) throw pathError('exists', path, 'exists already. Pass force to replace it.');
  const { mode, owner, xattrs } = existing
    ? requireEntry(files, path, 'file')
    : newEntry(path, 'file', DEFAULT_MODES.file);
  ensureParents(files, path, options);
  return setAttributes(files, { ...newEntry(path, 'file', mode), owner, xattrs, ...content }, options);
}

export function removeEntry(files: VolumeFiles, path: string): void {
  if (path === ROOT_PATH) throw new SandboxError('invalid', "path: the volume's top folder cannot be removed.");
  for (const entry of [requireEntry(files, path), ...entriesBelow(files, path)]) files.delete(entry.path);
}
