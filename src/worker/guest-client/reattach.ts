// Takes over the processes of a guest that was restored from saved memory. src/guest/native/handover.h has the protocol.
import { Readable, Writable } from 'node:stream';
import { type GuestConnection, unexpectedFrame } from './connection.js';
import { type ProcessExit, parseExit } from './exit.js';
import { type LiveProcess, type ProcessHandle, toLiveProcess } from './live-process.js';
import { openSink, openSource } from './node-streams.js';
import { STREAM_ID_OFFSETS } from './process.js';
import { encodeFields, FrameType, ProtocolViolationError, readI64s, WINDOW_BYTES } from './protocol.js';

const FIELDS_PER_PROCESS = 4;

/** Resolves with a process for each handle, by its id. The guest kills any other that the earlier worker had started. */
export function reattach(
  connection: GuestConnection,
  handles: readonly ProcessHandle[],
): Promise<Map<number, LiveProcess>> {
  const id = connection.reserveIds(1);
  connection.send(FrameType.reattach, id, encodeFields(handles.length, ...handles.map((handle) => handle.id)));
  // The processes' own frames follow the reply at once, so their streams are opened as it is handled.
  return connection.expect(id, (frame) => {
    if (frame.type !== FrameType.info) unexpectedFrame(frame);
    const fields = readI64s(frame, handles.length * FIELDS_PER_PROCESS);
    const processes = new Map<number, LiveProcess>();
    for (const handle of handles)
      processes.set(handle.id, attach(connection, handle, fields.splice(0, FIELDS_PER_PROCESS)));
    return { result: processes };
  });
}

function attach(connection: GuestConnection, handle: ProcessHandle, fields: readonly number[]): LiveProcess {
  const [isRunning, stdinBytes = -1, isStdoutOpen, isStderrOpen] = fields;
  const { id, exit } = handle;
  if (stdinBytes > WINDOW_BYTES || Boolean(isRunning) === Boolean(exit)) {
    throw new ProtocolViolationError('a process is not as it was saved');
  }
  const output = (isOpen: number | undefined, offset: number): Readable =>
    isOpen ? openSource(connection, id + offset) : Readable.from([]);
  return toLiveProcess(connection, handle, {
    stdin:
      stdinBytes < 0 ? new Writable().destroy() : openSink(connection, id + STREAM_ID_OFFSETS.stdin, false, stdinBytes),
    stdout: output(isStdoutOpen, STREAM_ID_OFFSETS.stdout),
    stderr: output(isStderrOpen, STREAM_ID_OFFSETS.stderr),
    exited: exit ? Promise.resolve(exit) : expectOnlyExit(connection, id),
  });
}

function expectOnlyExit(connection: GuestConnection, id: number): Promise<ProcessExit> {
  return connection.expect(id, (frame) => ({
    result: frame.type === FrameType.exited ? parseExit(frame) : unexpectedFrame(frame),
  }));
}
