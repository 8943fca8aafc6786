// Runs a process that shares its container with others, and whose stdin and output are open-ended Node streams.
import type { Readable, Writable } from 'node:stream';
import type { GuestConnection } from './connection.js';
import type { ProcessExit } from './exit.js';
import { openSink, openSource } from './node-streams.js';
import {
  expectExit,
  failStreamsOnError,
  NO_TIMEOUT,
  type ProcessCommand,
  STREAM_ID_OFFSETS,
  sendSpawn,
} from './process.js';
import { encodeFields, FrameType, readU32, UNBOUNDED } from './protocol.js';

export interface TerminalSize {
  columns: number;
  rows: number;
}

export type LiveCommand = Pick<ProcessCommand, 'argv' | 'env' | 'cwd'> & {
  /** If the process has a terminal, everything that it writes arrives on stdout. */
  terminal?: TerminalSize;
};

/** With this, another worker can take the process over. */
export interface ProcessHandle {
  /** Its frames carry this id. */
  id: number;
  pid: number;
  /** This is set once it has exited. */
  exit?: ProcessExit | undefined;
}

export interface LiveProcess {
  readonly handle: ProcessHandle;
  /** This is the pid as seen inside the container. */
  pid: number;
  stdin: Writable;
  /** The output streams end when every process that inherited them has closed them, which can be after `exited`. */
  stdout: Readable;
  stderr: Readable;
  exited: Promise<ProcessExit>;
  /**
   * SIGKILL goes to the process and everything that it has started, and any other signal to its process group. This
   * still works after the process itself has exited.
   */
  signal(signal: number): void;
  resize(size: TerminalSize): void;
}

export function toLiveProcess(
  connection: GuestConnection,
  { id, pid }: ProcessHandle,
  parts: Pick<LiveProcess, 'stdin' | 'stdout' | 'stderr' | 'exited'>,
): LiveProcess {
  const handle: ProcessHandle = { id, pid };
  const noteExit = (exit: ProcessExit): void => {
    handle.exit = exit;
  };
  parts.exited.then(noteExit, () => {});
  return {
    ...parts,
    handle,
    pid,
    signal: (signal) => connection.send(FrameType.signalFamily, id, encodeFields(pid, signal)),
    resize: ({ columns, rows }) => connection.send(FrameType.resize, id, encodeFields(columns, rows)),
  };
}

/** Resolves when the guest reports that the process has started. */
export function startProcess(connection: GuestConnection, liveCommand: LiveCommand): Promise<LiveProcess> {
  const { terminal, ...command } = liveCommand;
  const limits = { timeoutMs: NO_TIMEOUT, headBytes: UNBOUNDED, tailBytes: 0 };
  const id = sendSpawn(connection, { ...command, exclusive: false }, { limits, terminal });
  const stdin = openSink(connection, id + STREAM_ID_OFFSETS.stdin);
  const stdout = openSource(connection, id + STREAM_ID_OFFSETS.stdout);
  const stderr = openSource(connection, id + STREAM_ID_OFFSETS.stderr);
  return new Promise((resolve, reject) => {
    const exited = expectExit(connection, id, (startedFrame) => {
      resolve(toLiveProcess(connection, { id, pid: readU32(startedFrame) }, { stdin, stdout, stderr, exited }));
    });
    exited.catch(reject);
    failStreamsOnError(connection, id, exited);
  });
}
