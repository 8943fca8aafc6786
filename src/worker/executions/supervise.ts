// Runs one process in a container and reports truthfully how it ended, even if the guest dies or hangs meanwhile.
import { MB } from '../../core/contract/disk.js';
import { WORK_DIR } from '../../core/languages/language.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import type { TruncatedOutput } from '../../core/system/truncate.js';
import { type Diagnosis, EngineError } from '../engines/engine.js';
import type { StreamEnd } from '../guest-client/bounded-streams.js';
import { GuestLostError } from '../guest-client/connection.js';
import type { ProcessExit } from '../guest-client/exit.js';
import type { GuestProcess, SpawnRequest, StreamName, WaitingProcess } from '../guest-client/process.js';
import type { AcquiredContainer } from './acquired-container.js';
import { type LiveOutput, OutputCapture, streamBoundsFor } from './output/capture.js';

/** The guest has this long to report a kill, before the worker gives up on the whole container. */
const KILL_GRACE_MS = 3000;
const DRAIN_TIMEOUT_MS = 20_000;

export interface ProcessLaunch {
  argv: readonly string[];
  env: Readonly<Record<string, string>>;
  /** This is an execution's working directory by default. */
  cwd?: string;
  stdin: Buffer;
  timeoutMs: number;
  cpuMs?: number | undefined;
  stackMb?: number;
  outputBytes: number;
  /** Up to this much of stdout is read for `wholeStdout`, even if less is kept. It is `outputBytes` by default. */
  judgedBytes?: number;
  mergeOutput?: boolean;
  live?: LiveOutput;
  /**
   * An interpreter that was started ahead with the same `argv`. It is resumed with `message`, and nothing is spawned.
   */
  waiting?: { process: WaitingProcess; message: Buffer };
}

export interface ProcessReport extends ProcessExit, Pick<Diagnosis, 'vmFailure'> {
  cancelled: boolean;
  stdout: TruncatedOutput;
  stderr: TruncatedOutput;
  /** This is undefined if stdout was longer than `judgedBytes`. */
  wholeStdout?: Buffer | undefined;
}

/** Throws only for a failure that the program cannot have caused. */
export async function supervise(
  container: AcquiredContainer,
  launch: ProcessLaunch,
  cancel: AbortSignal,
): Promise<ProcessReport> {
  const captures: Record<StreamName, OutputCapture> = {
    stdout: new OutputCapture('stdout', launch.outputBytes, launch.live),
    stderr: new OutputCapture('stderr', launch.outputBytes, launch.live),
  };
  const { judgedBytes = launch.outputBytes } = launch;
  const startedAt = performance.now();
  const request: SpawnRequest = {
    ...launch,
    ...streamBoundsFor(launch.outputBytes, judgedBytes),
    cwd: launch.cwd ?? WORK_DIR,
    exclusive: true,
    onOutput: (stream, chunk) => captures[stream].add(chunk),
  };
  const { waiting } = launch;
  const process = waiting ? waiting.process.resume(waiting.message, request) : container.guest.spawn(request);

  const ending = await awaitExit(container, process, launch.timeoutMs, cancel).finally(() => {
    container.hasRun ||= process.hasStarted();
  });
  let exit: ProcessExit;
  let streamEnds: Partial<Record<StreamName, StreamEnd>> = {};
  if (ending === 'overdue' || ending === 'lost') {
    const wallMs = performance.now() - startedAt;
    exit = await exitAfterGuestLoss(container, { wallMs, timedOut: ending === 'overdue' });
  } else {
    const drained = await withTimeout(DRAIN_TIMEOUT_MS, process.drained);
    if (drained === TIMED_OUT) throw new GuestLostError('The guest did not deliver the output in time.');
    streamEnds = drained;
    exit = await correctForRuntime(container, ending);
  }
  container.usedCpuMs = (container.usedCpuMs ?? 0) + (exit.cpuMs ?? 0);
  return {
    ...exit,
    cancelled: cancel.aborted && exit.signal === 'SIGKILL' && !exit.timedOut && !exit.isOutOfCpu,
    stdout: captures.stdout.finish(streamEnds.stdout),
    stderr: captures.stderr.finish(streamEnds.stderr),
    wholeStdout: captures.stdout.whole(judgedBytes),
  };
}

/** Returns 'overdue' if the guest reported no exit by the deadline, and 'lost' if it went away under the program. */
async function awaitExit(
  { guest }: AcquiredContainer,
  process: GuestProcess,
  timeoutMs: number,
  cancel: AbortSignal,
): Promise<ProcessExit | 'overdue' | 'lost'> {
  let graceTimer: NodeJS.Timeout | undefined;
  const kill = (): void => {
    process.kill();
    graceTimer = setTimeout(() => guest.close('The guest did not stop the program.'), KILL_GRACE_MS);
  };
  if (cancel.aborted) kill();
  cancel.addEventListener('abort', kill);
  try {
    const exit = await withTimeout(timeoutMs + KILL_GRACE_MS, process.exited);
    if (exit !== TIMED_OUT) return exit;
    guest.close('The guest missed the deadline.');
    if (!process.hasStarted()) throw new GuestLostError('The guest did not start the program.');
    return 'overdue';
  } catch (error) {
    if (error instanceof GuestLostError && process.hasStarted()) return 'lost';
    throw error;
  } finally {
    clearTimeout(graceTimer);
    cancel.removeEventListener('abort', kill);
  }
}

/** Corrects the guest's report where its runtime can't measure CPU time, or can't see an OOM kill from inside. */
async function correctForRuntime({ guest, runtime }: AcquiredContainer, exit: ProcessExit): Promise<ProcessExit> {
  const cpuMs = runtime?.measuresCpu === false ? null : exit.cpuMs;
  if (!runtime || runtime.survivesOom) return { ...exit, cpuMs };
  const usedHalfItsMemory = (exit.peakMemoryBytes ?? 0) > (runtime.size.memoryMb * MB) / 2;
  const isOomLikely = exit.exitCode !== 0 || usedHalfItsMemory;
  if (!(await runtime.hadOom(isOomLikely))) return { ...exit, cpuMs };
  // The host killed a part of the container's kernel, which shows inside as an ordinary exit. What is left is unsound.
  guest.close('The container ran out of memory.');
  return { ...exit, cpuMs, exitCode: null, signal: 'SIGKILL', oomKills: 1 };
}

/** If the engine is healthy, a guest that dies or falls silent under a program is taken to be that program's doing. */
export async function exitAfterGuestLoss(
  container: AcquiredContainer,
  { wallMs, timedOut }: Pick<ProcessExit, 'wallMs' | 'timedOut'>,
): Promise<ProcessExit & Pick<Diagnosis, 'vmFailure'>> {
  const { oomKilled, engineFault, vmFailure } = await container.diagnose();
  if (engineFault) throw new EngineError(engineFault);
  return {
    exitCode: null,
    signal: 'SIGKILL',
    timedOut,
    isOutOfCpu: false,
    coreWaitMs: 0,
    startError: null,
    wallMs,
    cpuMs: null,
    peakMemoryBytes: null,
    oomKills: oomKilled ? 1 : null,
    forksRefused: null,
    unroutable: null,
    diskFull: null,
    tmpChanged: true,
    ...(vmFailure && { vmFailure }),
  };
}
