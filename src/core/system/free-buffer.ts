import { MessageChannel } from 'node:worker_threads';

const { port1: closedPort } = new MessageChannel();
closedPort.close();

/**
 * Frees the memory now, after which every view of it is empty. Each read from a socket has a buffer of its own, and if
 * a fast stream left those to the garbage collector, they would set off one full collection after another.
 *
 * What is transferred to a closed port is dropped. Node 20 has no `ArrayBuffer.prototype.transfer`, which would do the same.
 */
export function freeBuffer(buffer: ArrayBuffer): void {
  try {
    closedPort.postMessage(undefined, [buffer]);
  } catch {
    // Node does not let go of a pool that many Buffers share. From version 21 on, it says so with an error.
  }
}
