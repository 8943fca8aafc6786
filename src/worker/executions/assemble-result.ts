// Turns what was observed of a build and its runs into the result that the caller sees.
import type { CompileLimits } from '../../core/config/file-schema.js';
import type { CaseResult, ExecutionOutput } from '../../core/contract/execution.js';
import { type ExecutionResult, emptyResult, NOT_RUN_OUTCOME } from '../../core/contract/results.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import type { PlannedRun } from '../../core/planning/runs.js';
import type { EgressRefusal } from '../egress/refusal.js';
import type { BuildResult } from './build.js';
import { type FinishedRun, isJudged } from './cases.js';
import { hintsForDenials, hintsForFailedBuild, hintsForRuns } from './hints.js';

const SKIPPED_CASE: CaseResult = {
  status: 'skipped',
  passed: null,
  stdout: '',
  stderr: '',
  ...NOT_RUN_OUTCOME,
  runMs: null,
  cpuMs: null,
};

interface Observations {
  runs: readonly FinishedRun[];
  build: BuildResult | undefined;
  denials: readonly EgressRefusal[];
  warm: boolean;
  /** The time that it took to get the program started, without the compiler's. */
  startMs: number;
  maxStackMb: number;
  wasCancelled: boolean;
}

/**
 * The first case that did not succeed stands for the whole execution, or the last case if all succeeded.
 * The cases' times add up, and the peak of memory is the largest of theirs.
 */
export function assembleResult(plan: ExecutionPlan, observed: Observations): ExecutionResult {
  const { runs, build, denials, warm, startMs, maxStackMb } = observed;
  const cases = runs.map((run) => toCaseResult(run, plan));
  const { status, isOutOfTotalTime } = judgeExecution(plan, observed);
  const decidingCase = cases.find((each) => each.status !== 'succeeded') ?? cases.at(-1) ?? SKIPPED_CASE;
  const { stdout, stderr, exitCode, signal, timedOut, stdoutBytes, stdoutTruncated, stderrBytes, stderrTruncated } =
    decidingCase;

  const { outcome, output } = emptyResult(status);
  return {
    status,
    outcome: {
      ...outcome,
      exitCode,
      signal,
      stdoutBytes,
      stdoutTruncated,
      stderrBytes,
      stderrTruncated,
      timedOut: timedOut || isOutOfTotalTime,
      oomKilled: cases.some(({ oomKilled }) => oomKilled),
      peakMemoryBytes: Math.max(0, ...cases.map(({ peakMemoryBytes }) => peakMemoryBytes ?? 0)) || null,
      timing: { startMs: roundToTenths(startMs), runMs: totalMs(cases, 'runMs'), cpuMs: totalMs(cases, 'cpuMs') },
      hints: [...hintsForDenials(denials, plan), ...hintsForRuns(runs, plan, isOutOfTotalTime, maxStackMb)],
      warm,
    },
    output: {
      ...output,
      stdout,
      stderr,
      cases: plan.hasCases ? [...cases, ...skippedCases(plan, runs.length)] : null,
      compile: build ? toCompileReport(build) : null,
    },
  };
}

export function failedBuildResult(build: BuildResult, plan: ExecutionPlan, budget: CompileLimits): ExecutionResult {
  const { status, outcome, output } = emptyResult(build.report.cancelled ? 'cancelled' : 'compile_error');
  return {
    status,
    outcome: { ...outcome, hints: hintsForFailedBuild(build, plan, budget) },
    output: { ...output, compile: toCompileReport(build), cases: plan.hasCases ? skippedCases(plan, 0) : null },
  };
}

function judgeExecution(
  plan: ExecutionPlan,
  { runs, wasCancelled }: Observations,
): { status: ExecutionResult['status']; isOutOfTotalTime: boolean } {
  const failure = runs.find(({ status }) => status !== 'succeeded');
  const hasSkippedRuns = runs.length < plan.runs.length;
  const isOutOfTotalTime = hasSkippedRuns && !wasCancelled && !failure;
  const isCancelled = (hasSkippedRuns && wasCancelled) || runs.at(-1)?.status === 'cancelled';
  if (isCancelled) return { status: 'cancelled', isOutOfTotalTime };
  if (failure) return { status: failure.status, isOutOfTotalTime };
  return { status: isOutOfTotalTime ? 'timed_out' : 'succeeded', isOutOfTotalTime };
}

function toCaseResult({ run, report, status, checkerOutput }: FinishedRun, plan: ExecutionPlan): CaseResult {
  const encoding = plan.outputEncoding;
  return {
    ...nameOf(run),
    status,
    passed: isJudged(plan, run) ? status === 'succeeded' : null,
    ...(checkerOutput !== undefined && { checkerOutput }),
    stdout: report.stdout.bytes.toString(encoding),
    stderr: report.stderr.bytes.toString(encoding),
    exitCode: report.exitCode,
    signal: report.signal,
    timedOut: report.timedOut || report.isOutOfCpu,
    oomKilled: Boolean(report.oomKills),
    stdoutBytes: report.stdout.totalBytes,
    stdoutTruncated: report.stdout.truncated,
    stderrBytes: report.stderr.totalBytes,
    stderrTruncated: report.stderr.truncated,
    peakMemoryBytes: report.peakMemoryBytes,
    runMs: roundToTenths(report.wallMs),
    cpuMs: report.cpuMs === null ? null : roundToTenths(report.cpuMs),
  };
}

function toCompileReport({ report }: BuildResult): ExecutionOutput['compile'] {
  return {
    exitCode: report.exitCode,
    output: report.stdout.bytes.toString(),
    durationMs: roundToTenths(report.wallMs),
  };
}

function skippedCases(plan: ExecutionPlan, firstSkipped: number): CaseResult[] {
  return plan.runs.slice(firstSkipped).map((run) => ({ ...nameOf(run), ...SKIPPED_CASE }));
}

function nameOf({ name }: PlannedRun): Pick<CaseResult, 'name'> {
  return name === undefined ? {} : { name };
}

/** Returns null if the time of any case is unknown. */
function totalMs(cases: readonly CaseResult[], field: 'runMs' | 'cpuMs'): number | null {
  if (cases.some((each) => each[field] === null)) return null;
  return roundToTenths(cases.reduce((sum, each) => sum + (each[field] ?? 0), 0));
}

function roundToTenths(ms: number): number {
  return Math.round(ms * 10) / 10;
}
