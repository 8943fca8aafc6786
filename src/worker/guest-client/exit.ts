// Parses the guest's report of how a process ended, which `report_exit` in src/guest/native/reaper.c writes.
import { errnoName, signalName } from './linux.js';
import { type Frame, ProtocolViolationError, readI64s } from './protocol.js';

const FIELD_COUNT = 14;
/** The guest sends this in place of a value that it does not have. */
const UNKNOWN = -1;
const MAX_EXIT_CODE = 255;
const MAX_SIGNAL = 64;
const MAX_ERRNO = 4095;
/** No real time or counter comes near this. */
const MAX_COUNTER = 2 ** 42;

/** A measurement is null if the container's runtime does not provide it. */
export interface ProcessExit {
  exitCode: number | null;
  signal: string | null;
  /** It was stopped at its limit on wall time. */
  timedOut: boolean;
  /** It used more than its limit on CPU time, whether or not it had to be stopped. */
  isOutOfCpu: boolean;
  /** If it timed out, this is the longest that one of its threads had waited for a core, in all. */
  coreWaitMs: number;
  /** If the program could not be started, this is the errno's name, such as ENOENT. */
  startError: string | null;
  wallMs: number;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  oomKills: number | null;
  /** This counts the forks that failed at the container's limit on processes. */
  forksRefused: number | null;
  /** This counts the packets for which there was no route, which shows that a program tried to use the network. */
  unroutable: number | null;
  diskFull: boolean | null;
  /** This is false if nothing was created or removed directly in /tmp. */
  tmpChanged: boolean;
}

export function parseExit(frame: Frame): ProcessExit {
  const fields = readI64s(frame, FIELD_COUNT);
  const next = (min: number, max: number = MAX_COUNTER): number => {
    const value = fields.shift();
    if (value === undefined || value < min || value > max) throw new ProtocolViolationError('an exit is out of range');
    return value;
  };
  const nextOrNull = (max?: number): number | null => {
    const value = next(UNKNOWN, max);
    return value === UNKNOWN ? null : value;
  };

  const exitCode = nextOrNull(MAX_EXIT_CODE);
  // A process has either an exit code or a signal, and never both.
  const signal = exitCode === null ? next(1, MAX_SIGNAL) : next(0, 0);
  const timedOut = next(0, 1) === 1;
  const startErrno = next(0, MAX_ERRNO);
  const wallMicroseconds = next(0);
  const cpuMicroseconds = next(0);
  const peakMemoryKb = next(0);
  const oomKills = nextOrNull();
  const forksRefused = nextOrNull();
  const unroutable = nextOrNull();
  const diskFull = nextOrNull(1);
  const tmpChanged = next(0, 1) === 1;
  const isOutOfCpu = next(0, 1) === 1;
  const coreWaitMicroseconds = next(0);
  return {
    exitCode,
    signal: signal ? signalName(signal) : null,
    timedOut,
    isOutOfCpu,
    coreWaitMs: coreWaitMicroseconds / 1000,
    startError: startErrno ? errnoName(startErrno) : null,
    wallMs: wallMicroseconds / 1000,
    cpuMs: cpuMicroseconds / 1000,
    peakMemoryBytes: peakMemoryKb ? peakMemoryKb * 1024 : null,
    oomKills,
    forksRefused,
    unroutable,
    diskFull: diskFull === null ? null : diskFull === 1,
    tmpChanged,
  };
}
