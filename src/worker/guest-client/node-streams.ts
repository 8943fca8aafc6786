// Wraps the guest's streams as Node streams, for data of any length. A source is a stream from the guest, and a sink is
// one to it. Credit is granted only as fast as the reader consumes, so memory use stays constant.
//
// A tree of files is a bulk stream: it has a wider window, and its bytes are passed on without being copied.
import { Readable, Writable } from 'node:stream';
import { type GuestConnection, unexpectedFrame } from './connection.js';
import {
  CHUNK_BYTES,
  encodeFields,
  FrameType,
  ProtocolViolationError,
  readU32,
  TREE_WINDOW_BYTES,
  WINDOW_BYTES,
} from './protocol.js';

const BULK_PIECES_AHEAD = 16;

/** This listener keeps an unused stream's error from crashing the worker. Whoever uses the stream still sees it. */
function ignoreError(): void {}

/** The source must have been requested as UNBOUNDED. Destroying the stream closes the descriptor in the guest. */
export function openSource(connection: GuestConnection, id: number, isBulk: boolean = false): Readable {
  const windowBytes = isBulk ? TREE_WINDOW_BYTES : WINDOW_BYTES;
  let uncreditedBytes = 0;
  let isOpen = true;
  const grantCredit = (): void => {
    if (!isOpen || uncreditedBytes < windowBytes / 2) return;
    connection.send(FrameType.credit, id, encodeFields(uncreditedBytes));
    uncreditedBytes = 0;
  };
  const source = new Readable({
    // In object mode, Node does not join the pieces that are waiting into a new buffer.
    objectMode: isBulk,
    highWaterMark: isBulk ? BULK_PIECES_AHEAD : CHUNK_BYTES,
    read: grantCredit,
    destroy: (error, done) => {
      if (isOpen) connection.send(FrameType.close, id);
      done(error);
    },
  });
  const ended = connection.expect<void>(
    id,
    (frame) => {
      if (frame.type === FrameType.end) return { result: undefined };
      if (frame.type !== FrameType.data || frame.payload.length === 0) unexpectedFrame(frame);
      uncreditedBytes += frame.payload.length;
      if (uncreditedBytes > windowBytes) throw new ProtocolViolationError('a stream ran past its credit');
      if (source.destroyed) return undefined;
      const wantsMore = source.push(frame.payload);
      if (wantsMore) grantCredit();
      return undefined;
    },
    isBulk,
  );
  ended
    .finally(() => {
      isOpen = false;
    })
    .then(
      () => source.push(null),
      (error: Error) => source.destroy(error),
    );
  return source.on('error', ignoreError);
}

/**
 * The stream finishes when the guest has written every byte and closed the descriptor. `earlierBytes` were sent by
 * another worker, and the guest has yet to credit them.
 */
export function openSink(
  connection: GuestConnection,
  id: number,
  isBulk: boolean = false,
  earlierBytes: number = 0,
): Writable {
  const windowBytes = isBulk ? TREE_WINDOW_BYTES : WINDOW_BYTES;
  let inFlightBytes = earlierBytes;
  let isOpen = true;
  let pendingWrite: { unsent: Buffer; done(error?: Error): void } | undefined;
  const sendMore = (): void => {
    while (pendingWrite && pendingWrite.unsent.length > 0 && inFlightBytes < windowBytes) {
      const chunk = pendingWrite.unsent.subarray(0, Math.min(CHUNK_BYTES, windowBytes - inFlightBytes));
      if (isBulk) connection.sendBulk(id, chunk);
      else connection.send(FrameType.data, id, chunk);
      inFlightBytes += chunk.length;
      pendingWrite.unsent = pendingWrite.unsent.subarray(chunk.length);
    }
    // Bulk data is not copied, so its write is done only when the guest has read it.
    if (!pendingWrite || pendingWrite.unsent.length > 0 || (isBulk && inFlightBytes > 0)) return;
    const { done } = pendingWrite;
    pendingWrite = undefined;
    done();
  };
  const closed = connection
    .expect<void>(id, (frame) => {
      if (frame.type === FrameType.done) return { result: undefined };
      if (frame.type !== FrameType.credit) unexpectedFrame(frame);
      inFlightBytes -= readU32(frame);
      if (inFlightBytes < 0) throw new ProtocolViolationError('a credit matches no bytes sent');
      sendMore();
      return undefined;
    })
    .finally(() => {
      isOpen = false;
    });
  const sink = new Writable({
    highWaterMark: CHUNK_BYTES,
    write: (bytes: Buffer, _encoding, done) => {
      pendingWrite = { unsent: bytes, done };
      sendMore();
    },
    final: (done) => {
      connection.send(FrameType.end, id);
      closed.then(() => done(), done);
    },
    destroy: (error, done) => {
      if (isOpen) connection.send(FrameType.close, id);
      // Node does not call the callback of a write that is in progress, so it is failed here.
      pendingWrite?.done(error ?? new Error('The stream was closed.'));
      pendingWrite = undefined;
      done(error);
    },
  });
  closed.catch((error: Error) => sink.destroy(error));
  return sink.on('error', ignoreError);
}
