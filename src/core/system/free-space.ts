import { statfs } from 'node:fs/promises';

/** Returns what a user other than root may still write to the file system that holds the path. */
export async function freeBytesAt(path: string): Promise<number> {
  const { bavail, bsize } = await statfs(path);
  return bavail * bsize;
}
