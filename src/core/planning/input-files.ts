// Checks the paths of a request's files, and works out how much disk the files need.

import { posix } from 'node:path';
import { inodeLimitFor, MB } from '../contract/disk.js';
import { Problem, quoteForMessage } from '../contract/problems.js';
import { WORK_DIR } from '../languages/language.js';
import { MAX_NAME_BYTES } from '../system/path-limits.js';

export const MAX_DEPTH = 32;
const PAGE_BYTES = 4096;
/** These inodes are for the service's own folders, such as the working directory. */
const RESERVED_INODES = 4;

export interface InputFile {
  /** The path is relative to the working directory, and has no "." or ".." segment. */
  path: string;
  content: Buffer;
  mode: number;
}

/** Returns the caller's path relative to the working directory. Throws a `Problem` unless it names a file in there. */
export function normalizeWorkPath(rawPath: string, field: string): string {
  const refuse = (reason: string): never => {
    throw new Problem('invalid_request', `${field}: ${quoteForMessage(rawPath)} ${reason}`);
  };
  if (rawPath.includes('\0')) refuse('holds a NUL.');
  if (rawPath.includes('\\')) refuse('holds a backslash. Separate folders with "/".');
  const path = posix.normalize(rawPath.startsWith(`${WORK_DIR}/`) ? rawPath.slice(WORK_DIR.length + 1) : rawPath);
  const names = path.split('/');
  if (names[0] === '' || names[0] === '..' || names[0] === '~') {
    refuse(`leaves the working directory. Give a path relative to ${WORK_DIR}.`);
  }
  if (path === '.' || path.endsWith('/')) refuse('names a folder, not a file.');
  if (names.length > MAX_DEPTH) refuse(`is more than ${MAX_DEPTH} levels deep.`);
  if (names.some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES)) {
    refuse(`has a name of over ${MAX_NAME_BYTES} bytes.`);
  }
  return path;
}

function parentFolders(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export function checkNoPathConflicts(files: readonly (InputFile & { field: string })[]): void {
  const fieldByPath = new Map<string, string>();
  const conflict = (field: string, path: string, relation: string): Problem =>
    new Problem(
      'invalid_request',
      `${field}: ${quoteForMessage(path)} is ${relation} ${fieldByPath.get(path)}. Rename one of them.`,
    );
  for (const { path, field } of files) {
    if (fieldByPath.has(path)) throw conflict(field, path, 'also the path of');
    fieldByPath.set(path, field);
  }
  for (const { path, field } of files) {
    const folder = parentFolders(path).find((parent) => fieldByPath.has(parent));
    if (folder) throw conflict(field, folder, 'a folder here, but a file in');
  }
}

/** Returns the smallest `diskMb` that holds these files. A tmpfs stores each file in whole pages. */
export function diskMbNeeded(files: readonly InputFile[]): number {
  const bytes = files.reduce((sum, { content }) => sum + Math.ceil(content.length / PAGE_BYTES) * PAGE_BYTES, 0);
  const folders = new Set(files.flatMap(({ path }) => parentFolders(path)));
  const inodes = files.length + folders.size + RESERVED_INODES;
  let diskMb = Math.max(1, Math.ceil(bytes / MB));
  while (inodeLimitFor(diskMb) < inodes) diskMb++;
  return diskMb;
}
