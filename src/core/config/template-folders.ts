// A template's `folders`: the further places where its sandboxes can write.
import { z } from 'zod';
import { SANDBOX_HOME } from '../contract/sandbox.js';
import { isInside, MOUNT_POINT_PATTERN, RESERVED_FOLDERS, SAVED_FOLDERS } from '../policy/mounts.js';
import type { ConfigIssues } from './config-issues.js';

export const MAX_FOLDERS = 16;

export const folderSchema = z
  .string()
  .max(255)
  .regex(
    MOUNT_POINT_PATTERN,
    'must be an absolute path such as /data, of up to 8 names of letters, digits, "_", "." and "-".',
  )
  .transform((path) => path.replace(/\/$/, ''));

export function whyFolderUnusable(path: string, others: readonly string[]): string | undefined {
  const reserved = RESERVED_FOLDERS.find((folder) => path === folder || isInside(path, folder));
  if (reserved) return `cannot be writable, because ${reserved} belongs to the container's system.`;
  const outer = others.find((folder) => isInside(path, folder));
  if (outer) return `is inside ${outer}, which is writable already. Take it out.`;
  const inner = others.find((folder) => isInside(folder, path));
  if (inner) return `would hide ${inner}. Name a folder beside it.`;
  return undefined;
}

/** Returns the parent's folders and the entry's own. Naming the home folder or /tmp changes nothing. */
export function resolveFolders(
  name: string,
  added: readonly string[],
  inherited: readonly string[],
  issues: ConfigIssues,
): string[] {
  const folders = new Set(inherited);
  for (const [index, path] of added.entries()) {
    const reason = whyFolderUnusable(path, [...SAVED_FOLDERS, ...folders]);
    if (reason) issues.add(['templates', name, 'folders', index], reason);
    else if (path !== '/tmp' && path !== SANDBOX_HOME) folders.add(path);
  }
  if (folders.size > MAX_FOLDERS) {
    issues.add(['templates', name, 'folders'], `may have ${MAX_FOLDERS} at most, counting those that it inherits.`);
  }
  return [...folders];
}
