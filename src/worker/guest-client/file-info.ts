// Parses the guest's replies about files, which src/guest/native/files.c writes.
import { MAX_NAME_BYTES, MAX_PATH_BYTES } from '../../core/system/path-limits.js';
import { type Frame, ProtocolViolationError } from './protocol.js';

export interface FolderEntry {
  name: Buffer;
  kind: 'file' | 'folder' | 'other';
  /** A symbolic link is not followed, so its kind is `other`. */
  isLink: boolean;
  mode: number;
  sizeBytes: number;
  modifiedNs: bigint;
}

/** For a symbolic link, the fields describe its target if that exists, and otherwise the link itself. */
export interface FileInfo {
  kind: FolderEntry['kind'];
  mode: number;
  sizeBytes: number;
  modifiedAt: Date;
  uid: number;
  gid: number;
  /** This is made of the device and inode numbers, so it stays the same when the file is renamed. */
  identity: string;
  /** This is set only for a symbolic link. */
  linkTarget: string | undefined;
}

/** In a folder entry, the mode is a u32, the size and the time are i64s, and the name fills the rest. */
const ENTRY_OFFSETS = { mode: 0, size: 4, modifiedNs: 12, name: 20 };
/** A reply to `stat` is eight i64s, of which the last two are the identity, and then a link's target. */
const INFO_OFFSETS = {
  mode: 0,
  size: 8,
  modifiedSeconds: 16,
  modifiedNanoseconds: 24,
  uid: 32,
  gid: 40,
  identity: 48,
  linkTarget: 64,
};

// A mode holds the file's type above its 12 permission bits.
const PERMISSION_BITS = 0o7777;
const FILE_TYPE_SHIFT = 12;
const KIND_BY_FILE_TYPE: Record<number, FolderEntry['kind']> = { 8: 'file', 4: 'folder' };
const LINK_FILE_TYPE = 10;

/** A name that is empty, `.` or `..`, or that has a slash or a NUL, could lead a path out of its folder. */
const INVALID_NAME = /^\.{0,2}$|[/\0]/;
/** A program can give a file any time, and RFC 3339 cannot express one after the year 9999. */
const MAX_TIMESTAMP_MS = 253_402_300_799_000;

function kindOf(mode: number): FolderEntry['kind'] {
  return KIND_BY_FILE_TYPE[mode >> FILE_TYPE_SHIFT] ?? 'other';
}

export function parseFolderEntry({ payload }: Frame): FolderEntry {
  const name = payload.subarray(ENTRY_OFFSETS.name);
  const isValidName = name.length <= MAX_NAME_BYTES && !INVALID_NAME.test(name.toString('latin1'));
  if (!isValidName || payload.readBigInt64BE(ENTRY_OFFSETS.size) < 0) {
    throw new ProtocolViolationError('a folder entry is malformed');
  }
  const mode = payload.readUInt32BE(ENTRY_OFFSETS.mode);
  return {
    name,
    kind: kindOf(mode),
    isLink: mode >> FILE_TYPE_SHIFT === LINK_FILE_TYPE,
    mode: mode & PERMISSION_BITS,
    sizeBytes: Number(payload.readBigInt64BE(ENTRY_OFFSETS.size)),
    modifiedNs: payload.readBigInt64BE(ENTRY_OFFSETS.modifiedNs),
  };
}

export function parseLinkTarget({ payload }: Frame): Buffer {
  if (payload.length === 0 || payload.length > MAX_PATH_BYTES || payload.includes(0)) {
    throw new ProtocolViolationError("a link's target is malformed");
  }
  return Buffer.from(payload);
}

export function parseFileInfo({ payload }: Frame): FileInfo {
  const numberAt = (offset: number): number => Number(payload.readBigInt64BE(offset));
  if (payload.length < INFO_OFFSETS.linkTarget || numberAt(INFO_OFFSETS.size) < 0) {
    throw new ProtocolViolationError("a file's description is malformed");
  }
  const mode = numberAt(INFO_OFFSETS.mode);
  const modifiedMs = numberAt(INFO_OFFSETS.modifiedSeconds) * 1000 + numberAt(INFO_OFFSETS.modifiedNanoseconds) / 1e6;
  return {
    kind: kindOf(mode),
    mode: mode & PERMISSION_BITS,
    sizeBytes: numberAt(INFO_OFFSETS.size),
    modifiedAt: new Date(Math.max(0, Math.min(MAX_TIMESTAMP_MS, modifiedMs))),
    uid: numberAt(INFO_OFFSETS.uid),
    gid: numberAt(INFO_OFFSETS.gid),
    identity: payload.toString('hex', INFO_OFFSETS.identity, INFO_OFFSETS.linkTarget),
    linkTarget: payload.toString('utf8', INFO_OFFSETS.linkTarget) || undefined,
  };
}
