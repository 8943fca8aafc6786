// Runs a process whose stdin is known in advance and whose output is bounded. live-process.ts and socket.ts share the
// helpers here for the spawn request and its streams.
import { receiveStream, type StreamBounds, type StreamEnd, sendStream } from './bounded-streams.js';
import { type GuestConnection, GuestSyscallError, unexpectedFrame } from './connection.js';
import { type ProcessExit, parseExit } from './exit.js';
import { SIGKILL } from './linux.js';
import { encodeFields, type Frame, FrameType } from './protocol.js';

/** These are the values of `enum spawn_flag` in protocol.h. */
const SPAWN_FLAGS = { exclusive: 1, mergeOutput: 2, waiting: 4, terminal: 8, forked: 16 };

/**
 * A process's streams have the ids that follow its own. Only a waiting process has the last two: `gate` is its
 * descriptor 3, and `ready` its descriptor 4.
 */
export const STREAM_ID_OFFSETS = { stdin: 1, stdout: 2, stderr: 3, gate: 4, ready: 5 };
export const IDS_PER_PROCESS = 6;
export const NO_TIMEOUT = 0;
const READY_STREAM_BOUNDS: StreamBounds = { headBytes: 64 * 1024, tailBytes: 0 };

export type StreamName = 'stdout' | 'stderr';

export interface ProcessCommand {
  argv: readonly string[];
  /** These variables are added to the image's environment, and override it. */
  env: Readonly<Record<string, string>>;
  cwd: string;
  /** An exclusive process has the container to itself: when it ends or is killed, every other process is killed too. */
  exclusive: boolean;
  /** An exclusive process is killed when it has used this much CPU time, with all that it started. It must not wait. */
  cpuMs?: number | undefined;
  /** By default, the process has the engine's limit on its stack. */
  stackMb?: number;
  /** If this is set, the process's stderr goes to its stdout, so that the order of the two is kept. */
  mergeOutput?: boolean;
  /** No process is started, and the container's fork takes its place. If there is none, the request fails with ECHILD. */
  forked?: boolean;
}

interface ProcessLimits extends StreamBounds {
  timeoutMs: number;
}

export interface ProcessInput extends ProcessLimits {
  stdin: Buffer;
  onOutput(stream: StreamName, chunk: Buffer): void;
}

export type SpawnRequest = ProcessCommand & ProcessInput;

export interface GuestProcess {
  hasStarted(): boolean;
  exited: Promise<ProcessExit>;
  /** Resolves when both output streams have ended. */
  drained: Promise<Record<StreamName, StreamEnd>>;
  kill(): void;
}

/**
 * A waiting process is started before it is needed, so that its start-up costs a run no time. It writes to descriptor 4
 * when it is ready, and then waits for a message on descriptor 3.
 */
export interface WaitingProcess {
  /** Resolves with what the process wrote to descriptor 4, once it has closed that. */
  ready: Promise<Buffer>;
  /** Resolves when the process no longer waits: it was resumed, it died, or the guest was lost. */
  waitEnded: Promise<void>;
  /**
   * Sends `message` to descriptor 3, and starts the process's timeout and time measurements. If the process has already
   * died, `exited` rejects with ESRCH.
   */
  resume(message: Buffer, input: ProcessInput): GuestProcess;
  kill(): void;
}

interface SpawnOptions {
  limits: ProcessLimits;
  isWaiting?: boolean;
  terminal?: { columns: number; rows: number };
}

function toLimitFields({ timeoutMs, headBytes, tailBytes }: ProcessLimits): number[] {
  return [timeoutMs, headBytes, tailBytes];
}

/** Returns the id that the process's frames will carry, which is not its pid. */
export function sendSpawn(connection: GuestConnection, command: ProcessCommand, options: SpawnOptions): number {
  const { limits, isWaiting, terminal } = options;
  const id = connection.reserveIds(IDS_PER_PROCESS);
  let flags = 0;
  if (command.exclusive) flags |= SPAWN_FLAGS.exclusive;
  if (command.mergeOutput) flags |= SPAWN_FLAGS.mergeOutput;
  if (command.forked) flags |= SPAWN_FLAGS.forked;
  if (isWaiting) flags |= SPAWN_FLAGS.waiting;
  if (terminal) flags |= SPAWN_FLAGS.terminal;
  const env = Object.entries(command.env).map(([name, value]) => `${name}=${value}`);
  const terminalSize = terminal ? [terminal.columns, terminal.rows] : [];
  const { cpuMs = 0, stackMb = 0, cwd, argv } = command;
  const payload = encodeFields(flags, ...toLimitFields(limits), cpuMs, stackMb, cwd, argv, env, ...terminalSize);
  connection.send(FrameType.spawn, id, payload);
  return id;
}

/** The guest replies to a spawn with a `started` frame and then an `exited` frame, and with nothing else. */
export function expectExit(
  connection: GuestConnection,
  id: number,
  onStarted: (frame: Frame) => void,
): Promise<ProcessExit> {
  let hasStarted = false;
  return connection.expect<ProcessExit>(id, (frame) => {
    const expectedType = hasStarted ? FrameType.exited : FrameType.started;
    if (frame.type !== expectedType) unexpectedFrame(frame);
    if (hasStarted) return { result: parseExit(frame) };
    hasStarted = true;
    onStarted(frame);
    return undefined;
  });
}

/** If the guest fails a request, it never opens the request's streams, so they are failed here with the same error. */
export function failStreamsOnError(connection: GuestConnection, id: number, reply: Promise<unknown>): void {
  reply.catch((error: unknown) => {
    if (!(error instanceof GuestSyscallError)) return;
    for (const offset of Object.values(STREAM_ID_OFFSETS)) connection.fail(id + offset, error);
  });
}

export function spawn(connection: GuestConnection, request: SpawnRequest): GuestProcess {
  const id = sendSpawn(connection, request, { limits: request });
  return attachToProcess(connection, id, request);
}

export function spawnWaiting(connection: GuestConnection, command: ProcessCommand): WaitingProcess {
  const limits = { timeoutMs: NO_TIMEOUT, ...READY_STREAM_BOUNDS };
  const waitingId = sendSpawn(connection, command, { limits, isWaiting: true });
  const readyId = waitingId + STREAM_ID_OFFSETS.ready;
  const readyChunks: Buffer[] = [];
  const readyEnded = receiveStream(connection, readyId, READY_STREAM_BOUNDS, (chunk) => readyChunks.push(chunk));
  const waitEnded = connection.expect<void>(waitingId, (frame) => {
    if (frame.type !== FrameType.done && frame.type !== FrameType.exited) unexpectedFrame(frame);
    return { result: undefined };
  });
  return {
    ready: readyEnded.then(() => Buffer.concat(readyChunks)),
    waitEnded: waitEnded.catch((error: Error) => connection.fail(readyId, error)),
    kill: () => connection.send(FrameType.signal, waitingId, encodeFields(SIGKILL)),
    resume: (message, input) => {
      const id = connection.reserveIds(IDS_PER_PROCESS);
      connection.send(FrameType.resume, id, encodeFields(waitingId, ...toLimitFields(input)));
      const process = attachToProcess(connection, id, input);
      // A failure is ignored here, because the process's exit will say why it did not read the message.
      sendStream(connection, id + STREAM_ID_OFFSETS.gate, message).catch(() => {});
      return process;
    },
  };
}

/** Feeds the process its stdin, and receives its output and its exit. */
function attachToProcess(connection: GuestConnection, id: number, input: ProcessInput): GuestProcess {
  let hasStarted = false;
  const exited = expectExit(connection, id, () => {
    hasStarted = true;
  });
  // A failure is ignored here, because a program is free to exit without reading its stdin.
  sendStream(connection, id + STREAM_ID_OFFSETS.stdin, input.stdin).catch(() => {});
  const receiveOutput = (name: StreamName): Promise<StreamEnd> =>
    receiveStream(connection, id + STREAM_ID_OFFSETS[name], input, (chunk) => input.onOutput(name, chunk));
  const drained = Promise.all([receiveOutput('stdout'), receiveOutput('stderr')]).then(([stdout, stderr]) => ({
    stdout,
    stderr,
  }));

  // A failure rejects both `exited` and `drained`. A caller may stop at the first, which would leave this unhandled.
  drained.catch(() => {});
  failStreamsOnError(connection, id, exited);
  return {
    hasStarted: () => hasStarted,
    exited,
    drained,
    kill: () => connection.send(FrameType.signal, id, encodeFields(SIGKILL)),
  };
}
