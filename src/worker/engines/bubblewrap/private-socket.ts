import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Node has no name for this flag, which is the same on x86-64 and arm64. */
const O_PATH = 0o10000000;
/** The kernel lowers this to its own limit. */
const BACKLOG = 4096;

/**
 * Makes a listening Unix socket that only this process can connect to, and only at /proc/self/fd/`socketFd`. `handOver`
 * must pass the listener to a child process, because it is closed afterwards. The caller closes `socketFd`.
 */
export async function withPrivateSocket<T>(handOver: (listenerFd: number, socketFd: number) => T): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'fumehood-spawner-'));
  const listener = createServer();
  const opened: number[] = [];
  try {
    const folderFd = openSync(folder, O_PATH);
    opened.push(folderFd);
    // A socket's path may have about 100 bytes, and this form is short wherever the folder is.
    const path = `/proc/self/fd/${folderFd}/socket`;
    await once(listener.listen({ path, backlog: BACKLOG, exclusive: true }), 'listening');
    const socketFd = openSync(path, O_PATH);
    opened.push(socketFd);
    const result = handOver(descriptorOf(listener), socketFd);
    opened.pop();
    return result;
  } finally {
    listener.close();
    for (const fd of opened) closeSync(fd);
    await rm(folder, { recursive: true, force: true });
  }
}

/** Node can pass a descriptor to a child, but not a server, and has no public way to get the one from the other. */
function descriptorOf(server: Server): number {
  return (server as Server & { _handle: { fd: number } })._handle.fd;
}
