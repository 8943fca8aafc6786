import { posix } from 'node:path';
import { SANDBOX_HOME, SandboxError } from '../../../core/contract/sandbox.js';
import { MAX_PATH_BYTES } from '../../../core/system/path-limits.js';

export interface BaseFolders {
  home: string;
  /** Relative paths start here. */
  workdir: string;
}

export const DEFAULT_BASE_FOLDERS: BaseFolders = { home: SANDBOX_HOME, workdir: SANDBOX_HOME };

/**
 * Resolves a caller's path. A leading `~` stands for the sandbox's home folder. Only the guest ever opens the result, so
 * it can lead nowhere but into the container.
 */
export function absolutePath(path: string, { home, workdir }: BaseFolders): string {
  if (path.includes('\0')) throw new SandboxError('invalid', 'A path must not hold a NUL.');
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) {
    throw new SandboxError('invalid', `A path may be ${MAX_PATH_BYTES} bytes long at most.`);
  }
  return posix.resolve(workdir, path.replace(/^~(?=\/|$)/, home));
}
