// Runs and judges the program once for each of the plan's runs. An execution with no cases has just one run.
import { MB } from '../../core/contract/disk.js';
import type { OutputEvent } from '../../core/contract/events.js';
import type { CaseResult } from '../../core/contract/execution.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import type { PlannedRun } from '../../core/planning/runs.js';
import type { PlacedFile } from '../files/place-files.js';
import { rememberFiles } from '../files/reset-files.js';
import { GuestLostError, GuestSyscallError } from '../guest-client/connection.js';
import { withImportCheck } from '../import-check.js';
import type { AcquiredContainer } from './acquired-container.js';
import type { Checker } from './checker.js';
import { enforcedLimits, environmentFor } from './environment.js';
import type { LiveOutput } from './output/capture.js';
import { sameOutput } from './output/compare.js';
import type { SnapshotFiles } from './snapshot-files.js';
import { exitAfterGuestLoss, type ProcessLaunch, type ProcessReport, supervise } from './supervise.js';

/** All the cases together may keep this much output. Once it is used up, each still keeps `MIN_OUTPUT_BYTES`. */
const SHARED_OUTPUT_BYTES = 8 * MB;
const MIN_OUTPUT_BYTES = 1024;

export interface FinishedRun {
  run: PlannedRun;
  report: ProcessReport;
  status: Exclude<CaseResult['status'], 'skipped'>;
  /** This is undefined unless a checker judged the run. */
  checkerOutput?: string;
  /** These two are the limits that the run had. A late case can get less than the request asked for. */
  timeoutMs: number;
  outputBytes: number;
}

interface RunCasesOptions {
  cancel: AbortSignal;
  emit(event: OutputEvent): void;
  /** The first run resumes this interpreter, if there is one, in place of starting a process. */
  waiting: ProcessLaunch['waiting'];
  snapshot?: SnapshotFiles;
  checker?: Checker;
}

/** Returns the runs that took place, in order. The rest of the plan's runs were skipped. */
export async function runCases(
  container: AcquiredContainer,
  plan: ExecutionPlan,
  files: readonly PlacedFile[],
  { cancel, emit, waiting, snapshot, checker }: RunCasesOptions,
): Promise<FinishedRun[]> {
  const size = { ...enforcedLimits(plan.limits, container.runtime), isJudgedByCpu: plan.isJudgedByCpu };
  const env = withImportCheck(environmentFor(plan.template, size, plan.env), plan.importRules);
  const restoreFiles =
    plan.runs.length > 1 ? await (snapshot?.rememberFiles() ?? rememberFiles(container.guest, files)) : undefined;
  const finished: FinishedRun[] = [];
  const startedAt = performance.now();
  let keptBytes = 0;
  let judgingMs = 0;

  for (const [index, run] of plan.runs.entries()) {
    const isFirst = index === 0;
    const elapsedMs = isFirst ? 0 : Math.round(performance.now() - startedAt - judgingMs);
    const timeoutMs = Math.min(plan.limits.timeoutMs, plan.limits.totalTimeoutMs - elapsedMs);
    if (timeoutMs < 1) break;
    const outputBytes = outputLimitFor(plan, run, keptBytes);
    const launch: ProcessLaunch = {
      argv: [...plan.runArgv, ...run.args],
      env,
      stdin: run.stdin,
      timeoutMs,
      cpuMs: plan.limits.cpuMs,
      stackMb: plan.limits.stackMb,
      outputBytes,
      judgedBytes: isJudged(plan, run) ? plan.limits.outputBytes : outputBytes,
      live: liveOutputFor(plan, index, emit),
      waiting: isFirst ? waiting : undefined,
    };

    let report: ProcessReport;
    try {
      if (!isFirst) await restoreFiles?.();
      report = await supervise(container, launch, cancel);
    } catch (error) {
      if (isFirst || !(error instanceof GuestLostError || error instanceof GuestSyscallError)) throw error;
      report = await closeBrokenContainer(container);
    }

    const judgingStartedAt = performance.now();
    const verdict = await judgeRun(report, run, plan, checker);
    judgingMs += performance.now() - judgingStartedAt;
    finished.push({ run, report: { ...report, wholeStdout: undefined }, ...verdict, timeoutMs, outputBytes });
    keptBytes += report.stdout.bytes.length + report.stderr.bytes.length;
    if (cancel.aborted || container.guest.lost || (plan.stopOnFailure && verdict.status !== 'succeeded')) break;
  }
  return finished;
}

/** Says whether the run's output decides its status. */
export function isJudged({ checker }: ExecutionPlan, { expectedStdout }: PlannedRun): boolean {
  return checker !== undefined || expectedStdout !== null;
}

async function judgeRun(
  report: ProcessReport,
  run: PlannedRun,
  plan: ExecutionPlan,
  checker: Checker | undefined,
): Promise<Pick<FinishedRun, 'status' | 'checkerOutput'>> {
  const status = statusOfEnding(report);
  if (status !== 'succeeded' || !isJudged(plan, run)) return { status };
  const stdout = report.wholeStdout;
  if (!stdout) return { status: 'wrong_output' };
  if (!checker)
    return { status: sameOutput(stdout, run.expectedStdout ?? '', plan.comparison) ? status : 'wrong_output' };
  const { passes, output } = await checker.check(run, stdout);
  return { status: passes ? status : 'wrong_output', checkerOutput: output };
}

function statusOfEnding({ cancelled, exitCode, oomKills, timedOut, isOutOfCpu }: ProcessReport): FinishedRun['status'] {
  if (cancelled) return 'cancelled';
  // Memory is checked before time, because a parent that hangs on its OOM-killed child needs more memory.
  if (exitCode !== 0 && oomKills) return 'out_of_memory';
  if (timedOut || isOutOfCpu) return 'timed_out';
  return exitCode === 0 ? 'succeeded' : 'failed';
}

function outputLimitFor({ limits, hasCases }: ExecutionPlan, run: PlannedRun, keptBytes: number): number {
  if (!hasCases) return limits.outputBytes;
  // A right answer is always kept whole, even with CRLF line ends.
  const answerBytes = 2 * Buffer.byteLength(run.expectedStdout ?? '') + MIN_OUTPUT_BYTES;
  const remainingBytesPerStream = Math.floor((SHARED_OUTPUT_BYTES - keptBytes) / 2);
  return Math.min(limits.outputBytes, Math.max(answerBytes, remainingBytesPerStream));
}

function liveOutputFor(plan: ExecutionPlan, caseIndex: number, emit: LiveOutput['emit']): LiveOutput {
  const encoding = plan.outputEncoding;
  if (!plan.hasCases) return { encoding, emit };
  return { encoding, emit: (event) => emit(withCaseIndex(event, caseIndex)) };
}

function withCaseIndex<Event extends OutputEvent>(event: Event, index: number): Event {
  return { ...event, data: { ...event.data, case: index } };
}

/** Returns the report for a case that could not run, because an earlier one left the container unusable. */
async function closeBrokenContainer(container: AcquiredContainer): Promise<ProcessReport> {
  container.guest.close();
  const exit = await exitAfterGuestLoss(container, { wallMs: 0, timedOut: false });
  const noOutput = { bytes: Buffer.alloc(0), totalBytes: 0, truncated: false };
  return { ...exit, cancelled: false, stdout: noOutput, stderr: noOutput };
}
