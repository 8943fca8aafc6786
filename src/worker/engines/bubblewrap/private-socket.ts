import { randomUUID } from 'node:crypto';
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

export interface PrivateSocket {
  listener: Server;
  /** Only a process that has this descriptor can connect, and only at /proc/self/fd/`socketFd`. */
  socketFd: number;
}

/** Makes a listening Unix socket that has no path. The caller closes the listener and the descriptor. */
export async function listenPrivately(): Promise<PrivateSocket> {
  const folder = await mkdtemp(join(tmpdir(), 'fumehood-socket-'));
  const listener = createServer();
  let folderFd: number | undefined;
  try {
    folderFd = openSync(folder, O_PATH);
    // A socket's path may have about 100 bytes, and this form is short wherever the folder is. Node removes that path
    // as it closes the listener, by when the descriptor can stand for another folder, so the name is random.
    const path = `/proc/self/fd/${folderFd}/${randomUUID()}`;
    await once(listener.listen({ path, backlog: BACKLOG, exclusive: true, writableAll: true }), 'listening');
    return { listener, socketFd: openSync(path, O_PATH) };
  } catch (error) {
    listener.close();
    throw error;
  } finally {
    if (folderFd !== undefined) closeSync(folderFd);
    await rm(folder, { recursive: true, force: true });
  }
}

/** `handOver` must pass the listener to a child process, because it is closed afterwards. The caller closes `socketFd`. */
export async function withPrivateSocket<T>(handOver: (listenerFd: number, socketFd: number) => T): Promise<T> {
  const { listener, socketFd } = await listenPrivately();
  try {
    return handOver(descriptorOf(listener), socketFd);
  } catch (error) {
    closeSync(socketFd);
    throw error;
  } finally {
    listener.close();
  }
}

/** Node can pass a descriptor to a child, but not a server, and has no public way to get the one from the other. */
function descriptorOf(server: Server): number {
  return (server as Server & { _handle: { fd: number } })._handle.fd;
}
