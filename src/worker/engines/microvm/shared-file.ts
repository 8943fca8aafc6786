// A jailed program writes a disk or a VM's memory once, and many others then read it. Each is another user, so such a file
// is open to all, and its folder keeps them out.
import { open } from 'node:fs/promises';

/** The file is all one hole. */
export async function createSharedFile(path: string, bytes: number): Promise<void> {
  const file = await open(path, 'wx');
  await Promise.all([file.chmod(0o666), file.truncate(bytes)]).finally(() => file.close());
}

/** Without the sync, a loss of power could leave a file that looks whole and is not. */
export async function sealSharedFile(path: string): Promise<void> {
  const file = await open(path);
  await Promise.all([file.chmod(0o444), file.sync()]).finally(() => file.close());
}
