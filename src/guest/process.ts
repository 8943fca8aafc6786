import { type Connection, GuestRefusal, outOfPlace } from './connection.js';
import { errnoName, SIGKILL, signalName } from './linux.js';
import { encodeFields, type Frame, FrameType, ProtocolViolation, readI64s } from './protocol.js';
import { receiveStream, type StreamBounds, type StreamEnd, sendStream } from './streams.js';

const EXCLUSIVE = 1;
const MERGE_OUTPUT = 2;

export type StreamName = 'stdout' | 'stderr';

export interface SpawnRequest extends StreamBounds {
  argv: readonly string[];
  /** Laid over the image's environment. */
  env: Readonly<Record<string, string>>;
  cwd: string;
  stdin: Buffer;
  timeoutMs: number;
  /** The process stands for the whole container: when it ends or is killed, so is everything else. */
  exclusive: boolean;
  /** Its stderr joins its stdout, in order. */
  mergeOutput?: boolean;
  onOutput(stream: StreamName, chunk: Buffer): void;
}

/** A count that the runtime doesn't keep is null. */
export interface Exit {
  exitCode: number | null;
  signal: string | null;
  timedOut: boolean;
  /** Why the program could not be started, such as ENOENT. */
  startError: string | null;
  wallMs: number;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  oomKills: number | null;
  forksRefused: number | null;
  unroutable: number | null;
  diskFull: boolean | null;
}

export interface GuestProcess {
  hasStarted(): boolean;
  exited: Promise<Exit>;
  drained: Promise<Record<StreamName, StreamEnd>>;
  kill(): void;
}

export function spawn(connection: Connection, request: SpawnRequest): GuestProcess {
  const id = connection.reserveIds(4);
  const flags = (request.exclusive ? EXCLUSIVE : 0) | (request.mergeOutput ? MERGE_OUTPUT : 0);
  const env = Object.entries(request.env).map(([name, value]) => `${name}=${value}`);
  const { timeoutMs, headBytes, tailBytes, cwd, argv } = request;
  connection.send(FrameType.spawn, id, encodeFields(flags, timeoutMs, headBytes, tailBytes, cwd, argv, env));

  let started = false;
  const exited = connection.expect<Exit>(id, (frame) => {
    if (frame.type !== (started ? FrameType.exited : FrameType.started)) outOfPlace(frame);
    if (started) return { result: readExit(frame) };
    started = true;
    return undefined;
  });
  // A program owes nobody a reading of its stdin.
  sendStream(connection, id + 1, request.stdin).catch(() => {});
  const drained = Promise.all([
    receiveStream(connection, id + 2, request, (chunk) => request.onOutput('stdout', chunk)),
    receiveStream(connection, id + 3, request, (chunk) => request.onOutput('stderr', chunk)),
  ]).then(([stdout, stderr]) => ({ stdout, stderr }));

  // A failure shows in both promises, and a caller may stop at the first.
  drained.catch(() => {});
  exited.catch((error: unknown) => {
    if (error instanceof GuestRefusal) for (const offset of [1, 2, 3]) connection.fail(id + offset, error);
  });
  return {
    hasStarted: () => started,
    exited,
    drained,
    kill: () => connection.send(FrameType.signal, id, encodeFields(SIGKILL)),
  };
}

function readExit(frame: Frame): Exit {
  const fields = readI64s(frame, 11);
  const take = (least: number, most: number = 2 ** 42): number => {
    const value = fields.shift();
    if (value === undefined || value < least || value > most) throw new ProtocolViolation('an exit is out of range');
    return value;
  };
  const takeIfKnown = (most?: number): number | null => {
    const value = take(-1, most);
    return value < 0 ? null : value;
  };
  const exitCode = takeIfKnown(255);
  const signal = exitCode === null ? take(1, 64) : take(0, 0);
  const timedOut = take(0, 1) === 1;
  const startErrno = take(0, 4095);
  const wallMs = take(0) / 1000;
  const cpuMs = take(0) / 1000;
  const peakKb = take(0);
  const [oomKills, forksRefused, unroutable, diskFull] = [takeIfKnown(), takeIfKnown(), takeIfKnown(), takeIfKnown(1)];
  return {
    exitCode,
    signal: signal ? signalName(signal) : null,
    timedOut,
    startError: startErrno ? errnoName(startErrno) : null,
    wallMs,
    cpuMs,
    peakMemoryBytes: peakKb ? peakKb * 1024 : null,
    oomKills,
    forksRefused,
    unroutable,
    diskFull: diskFull === null ? null : diskFull === 1,
  };
}
