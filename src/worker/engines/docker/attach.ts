// Attaches to a container's standard streams. We do this ourselves, because dockerode's attach sends its options as a
// request body, which can arrive on the container's stdin.
import http from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { writeThrough } from '../write-through.js';
import type { DockerDaemon } from './daemon.js';
import { Demultiplexer } from './demux.js';

const STDOUT = 1;
const MAX_LOG_CHARACTERS = 1000;
/** No guest writes this much. The cap stops a program that can reach its stderr from flooding the daemon and us. */
const MAX_STDERR_BYTES = 256 * 1024;

export interface Attachment {
  /** This stream is the container's stdin and stdout. */
  stream: Duplex;
  /** Returns the start of the container's stderr, where the guest reports a fatal error. */
  log(): string;
  /** Returns whether the stream ended before we closed it. */
  wasCut(): boolean;
}

export async function attach(daemon: DockerDaemon, id: string): Promise<Attachment> {
  const socket = await daemon.call('attach to a container', (_docker, signal) => openAttachSocket(daemon, id, signal));
  const demultiplexer = new Demultiplexer();
  let log = '';
  let stderrBytes = 0;
  let wasCut = false;
  const stream = new Duplex({
    read: () => socket.resume(),
    writev: (chunks, done) => writeThrough(socket, chunks, done),
    destroy: (error, done) => {
      socket.destroy();
      done(error);
    },
  });
  socket.on('data', (chunk: Buffer) => {
    for (const piece of demultiplexer.push(chunk)) {
      if (piece.stream === STDOUT) {
        const hasRoom = stream.push(piece.bytes);
        if (!hasRoom) socket.pause();
      } else {
        log = (log + piece.bytes.toString()).slice(0, MAX_LOG_CHARACTERS);
        stderrBytes += piece.bytes.length;
      }
    }
    if (stderrBytes > MAX_STDERR_BYTES) stream.destroy();
  });
  // A failed socket closes too, and to a reader both mean the same: the guest is out of reach.
  socket.on('error', () => {});
  stream.on('error', () => {});
  socket.on('close', () => {
    wasCut = !stream.destroyed;
    stream.push(null);
  });
  socket.on('end', () => socket.destroy());
  return { stream, log: () => log.trim(), wasCut: () => wasCut };
}

function openAttachSocket({ endpoint, apiMinor }: DockerDaemon, id: string, signal: AbortSignal): Promise<Socket> {
  const transport = endpoint.tls ? https : http;
  return new Promise((resolve, reject) => {
    transport
      .request({
        ...endpoint.address,
        ...endpoint.tls,
        agent: false,
        method: 'POST',
        path: `/v1.${apiMinor}/containers/${id}/attach?stream=1&stdin=1&stdout=1&stderr=1`,
        headers: { Connection: 'Upgrade', Upgrade: 'tcp', 'Content-Length': 0 },
        signal,
      })
      .on('upgrade', (_response, socket, head) => {
        socket.setNoDelay(true);
        if (head.length > 0) socket.unshift(head);
        resolve(socket);
      })
      .on('response', (response) => {
        response.destroy();
        reject(new Error(`it answered ${response.statusCode}`));
      })
      .on('error', reject)
      .end();
  });
}
