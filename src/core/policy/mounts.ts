// Decides where a caller may mount volumes in a sandbox.
import { posix } from 'node:path';
import { GUEST_DIR, SYSTEM_COPY_DIR } from '../contract/guest-dir.js';
import { quoteForMessage } from '../contract/problems.js';
import { SANDBOX_FOLDERS, SANDBOX_HOME, SandboxError } from '../contract/sandbox.js';

/** Every sandbox can write to these, and its files there are saved. */
export const SAVED_FOLDERS: readonly string[] = ['/tmp', SANDBOX_HOME, ...SANDBOX_FOLDERS];
/** The engine has mounts of its own in these. */
export const RESERVED_FOLDERS: readonly string[] = ['/dev', '/etc', '/proc', '/sys', GUEST_DIR, SYSTEM_COPY_DIR];
/** A name has no colon, comma or space, because those separate the paths and the options that an engine is given. */
export const MOUNT_POINT_PATTERN = /^(\/(?!\.\.?(?:\/|$))[\w.-]+){1,8}\/?$/;
const MAX_MOUNT_POINT_LENGTH = 255;

export function isInside(path: string, folder: string): boolean {
  return path.startsWith(`${folder}/`);
}

function whyUnusable(path: string, writable: readonly string[], earlier: readonly string[]): string | undefined {
  const isClean = path.startsWith('/') && posix.normalize(path) === path && !path.endsWith('/') && !path.includes('\0');
  if (!isClean) return 'must be an absolute path such as /mnt/volume, with no "..", "." or slash at its end.';
  const other = earlier.find((each) => each === path || isInside(path, each) || isInside(each, path));
  if (other) return `overlaps with the volume at ${quoteForMessage(other)}.`;
  const reserved = RESERVED_FOLDERS.find((folder) => path === folder || isInside(path, folder));
  if (reserved) return `is in ${reserved}, which belongs to the container's system.`;
  const inner = writable.find((folder) => isInside(folder, path));
  if (inner) return `would hide ${inner}. Name a folder beside it.`;
  const isMountable = MOUNT_POINT_PATTERN.test(path) && path.length <= MAX_MOUNT_POINT_LENGTH;
  if (isMountable || writable.some((folder) => isInside(path, folder))) return undefined;
  return 'is outside the writable folders, so it may have only up to 8 names of letters, digits, "_", "." and "-".';
}

export function checkVolumePaths(paths: readonly string[], templateFolders: readonly string[]): void {
  for (const [index, path] of paths.entries()) {
    const reason = whyUnusable(path, [...SAVED_FOLDERS, ...templateFolders], paths.slice(0, index));
    if (reason) throw new SandboxError('invalid', `volumeMounts: ${quoteForMessage(path)} ${reason}`);
  }
}
