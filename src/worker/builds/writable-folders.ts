// Decides where a built template's sandboxes can write when they have no root. A writable folder is a mount, which hides
// what the image has there. So the image's files are copied into it as each sandbox starts, if they are few enough.
import { folderSchema, MAX_FOLDERS, whyFolderUnusable } from '../../core/config/template-folders.js';
import { diskMbFor } from '../../core/contract/disk.js';
import { SANDBOX_FOLDERS, SANDBOX_HOME } from '../../core/contract/sandbox.js';
import { SAVED_FOLDERS } from '../../core/policy/mounts.js';
import { footprintOfFolder, type ImageFolder, nodeAt } from '../images/built/files.js';

/** The copies count as a sandbox's memory, and making them delays its start. */
const MAX_COPIED_MB = 256;
/** The copies must leave the sandbox's programs some of the room in its folders. */
const MAX_COPIED_SHARE = 0.5;

export interface CopiedFolder {
  path: string;
  folder: ImageFolder;
}

export interface WritableFolders {
  /** These are besides the home folder and /tmp. */
  folders: string[];
  copiedFolders: CopiedFolder[];
  /** Each is a sentence for the build's log. */
  warnings: string[];
}

export interface FolderWishes {
  /** These are the base's writable folders. */
  inherited: readonly string[];
  /** These are the last user's home and the working folder, which get a mount if they can have one and need one. */
  wanted: readonly string[];
  /** A sandbox's writable folders have this much room together. */
  homeMb: number;
}

export function planWritableFolders(files: ImageFolder, { inherited, wanted, homeMb }: FolderWishes): WritableFolders {
  const own = inherited.filter((path) => !SANDBOX_FOLDERS.includes(path));
  const added: string[] = [];
  for (const path of wanted) {
    if (canBeMounted(path, [...own, ...added])) added.push(path);
  }
  const maxCopiedMb = Math.min(MAX_COPIED_MB, homeMb * MAX_COPIED_SHARE);
  const planned: WritableFolders = { folders: [], copiedFolders: [], warnings: [] };
  let copiedMb = 0;
  for (const path of new Set([SANDBOX_HOME, ...added, ...own, ...SANDBOX_FOLDERS])) {
    const folder = nodeAt(files, path);
    if (folder === 'blocked' || (folder && folder.kind !== 'folder')) continue;
    if (folder && folder.entries.size > 0) {
      const sizeMb = diskMbFor(footprintOfFolder(folder));
      const fits = copiedMb + sizeMb <= maxCopiedMb;
      if (!fits) planned.warnings.push(describeTooLarge(path, sizeMb));
      if (!fits && path !== SANDBOX_HOME) continue;
      copiedMb += sizeMb;
      planned.copiedFolders.push({ path, folder });
    }
    if (path !== SANDBOX_HOME) planned.folders.push(path);
  }
  return planned;
}

function canBeMounted(path: string, others: readonly string[]): boolean {
  const isValid = folderSchema.safeParse(path).success && path !== '/tmp';
  return isValid && others.length < MAX_FOLDERS && !whyFolderUnusable(path, [...SAVED_FOLDERS, ...others]);
}

function describeTooLarge(path: string, sizeMb: number): string {
  if (path !== SANDBOX_HOME) return `${path} takes ${sizeMb} MiB, so it is read-only in a sandbox with no root.`;
  return (
    `${path} takes ${sizeMb} MiB, which is copied into the memory of each execution, and of each sandbox with no root. ` +
    'Keep large files in another folder, such as /opt.'
  );
}
