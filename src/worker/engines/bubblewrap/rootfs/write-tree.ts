// Puts a tree on the disk. Each node is made anew, directly in a folder that was just made, so no call here
// follows a link of the image's.
import { chmod, lchown, link, mkdir, symlink, utimes } from 'node:fs/promises';
import pLimit from 'p-limit';
import type { FolderNode, TreeNode } from '../../layers/tree.js';
import { rootHostUser } from '../host-user.js';

const MAX_CONCURRENT_WRITES = 8;

export async function writeTree(folder: FolderNode, path: string, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  await mkdir(path, { mode: 0o700 });
  // A program could not reach what is in a folder of mode 0. We leave it empty, so it can be removed with no chmod.
  const entries = folder.mode === 0 ? [] : [...folder.entries];
  const limit = pLimit(MAX_CONCURRENT_WRITES);
  // We wait for every write before throwing, so that no file appears after the caller has cleaned up.
  const results = await Promise.allSettled(entries.map(([name, node]) => limit(writeLeaf, node, `${path}/${name}`)));
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
  for (const [name, node] of entries) {
    if (node.kind === 'folder') await writeTree(node, `${path}/${name}`, signal);
  }
  await utimes(path, folder.mtime, folder.mtime);
  await chmod(path, folder.mode);
  await setOwner(folder, path);
}

/** Writes a link or a file, and skips a folder. */
async function writeLeaf(node: TreeNode, path: string): Promise<void> {
  if (node.kind === 'folder') return;
  if (node.kind === 'link') {
    await symlink(node.target, path);
  } else {
    await link(node.content, path);
    // Python trusts its compiled files only while their sources keep their times.
    await utimes(node.content, node.mtime, node.mtime);
    await chmod(node.content, node.mode);
  }
  await setOwner(node, path);
}

async function setOwner({ isForRoot }: TreeNode, path: string): Promise<void> {
  const user = isForRoot ? rootHostUser() : undefined;
  if (user) await lchown(path, user.uid, user.gid);
}
