// Explains a run that ran out of time or of stack.
import { MB } from '../../core/contract/disk.js';
import type { Hint } from '../../core/contract/execution.js';
import type { Limits } from '../../core/contract/limits.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import { ERROR_PATTERNS, SEARCHED_BYTES } from '../hints/error-patterns.js';
import type { FinishedRun } from './cases.js';
import type { ProcessReport } from './supervise.js';

/** A run is starved if a thread waited for a core for this share of its time, and the run went short by as much. */
const STARVED_SHARE = 0.25;
/** A shell gives this exit code for a child that was killed by SIGSEGV. */
const SIGSEGV_EXIT_CODE = 128 + 11;
/** A runtime keeps some of the stack as a guard, and some pages of large frames are never touched. */
const FULL_STACK_SHARE = 0.9;

export function hintsForTime({ report, timeoutMs }: FinishedRun, limits: Limits): Hint[] {
  if (report.isOutOfCpu) {
    const message = `The program used more than ${limits.cpuMs} ms of CPU time, in which its children count too. Look for an endless loop, use a faster method, or raise limits.cpuMs.`;
    return [{ code: 'cpu_time_limit', message }];
  }
  if (!report.timedOut) return [];
  const timeLimit: Hint = {
    code: 'time_limit',
    message:
      timeoutMs < limits.timeoutMs
        ? totalTimeMessage(limits)
        : `The program was stopped after ${timeoutMs} ms. Look for an endless loop or wait, do less work, or raise limits.timeoutMs.`,
  };
  if (!wasStarved(report, limits)) return [timeLimit];
  const message = `The host was busy: the program waited for a core for ${Math.round(report.coreWaitMs)} of its ${timeoutMs} ms, and may not be too slow. Run it again, or set limits.cpuMs with a longer limits.timeoutMs.`;
  return [timeLimit, { code: 'starved', message }];
}

export function totalTimeMessage({ totalTimeoutMs }: Limits): string {
  return `The ${totalTimeoutMs} ms for all the cases together ran out. Make the program faster, or raise limits.totalTimeoutMs.`;
}

/** A program also waits for its own threads and for its own cap, but it has then had all the CPU time that was its due. */
function wasStarved({ wallMs, cpuMs, coreWaitMs }: ProcessReport, { cpus }: Limits): boolean {
  const dueMs = wallMs * Math.min(cpus, 1);
  return cpuMs !== null && coreWaitMs >= wallMs * STARVED_SHARE && cpuMs <= dueMs * (1 - STARVED_SHARE);
}

/** `output` is the end of what a failed run printed. */
export function explainStackOverflow(
  report: ProcessReport,
  output: string,
  { limits, language }: ExecutionPlan,
  maxStackMb: number,
): string | undefined {
  const { stackMb } = limits;
  if (ERROR_PATTERNS.recursionLimit.test(output)) {
    return "The program passed Python's limit on the depth of calls. Look for endless recursion, use a loop, or call sys.setrecursionlimit.";
  }
  const remedy =
    'Look for endless recursion or a huge local array, or raise limits.stackMb, and limits.memoryMb with it.';
  // Some runtimes name the error first, and then print a trace that is longer than the end which `output` holds.
  const headAndTail = `${report.stderr.bytes.subarray(0, SEARCHED_BYTES).toString()}\n${output}`;
  if (language?.errors?.depthLimit?.test(headAndTail)) {
    return `The program passed the limit that ${language.name} itself sets on the depth of calls. Look for endless recursion, or use a loop.`;
  }
  const patterns = [ERROR_PATTERNS.stackOverflow, language?.errors?.stackOverflow];
  if (patterns.some((pattern) => pattern?.test(headAndTail)))
    return `The program overran its stack of ${stackMb} MiB. ${remedy}`;
  // The kernel does not say why it sent the signal, so the memory that was used has to tell.
  const hasCrashed = report.signal === 'SIGSEGV' || report.exitCode === SIGSEGV_EXIT_CODE;
  const mainStackMb = Math.min(stackMb, maxStackMb);
  if (!hasCrashed || (report.peakMemoryBytes ?? 0) < mainStackMb * MB * FULL_STACK_SHARE) return undefined;
  const cappedRemedy =
    'This runtime gives the main thread no more. Look for endless recursion or a huge local array, or do the work in a new thread.';
  return `The program crashed when it had used enough memory to fill its stack of ${mainStackMb} MiB, so it most likely overran that. ${stackMb < maxStackMb ? remedy : cappedRemedy}`;
}
