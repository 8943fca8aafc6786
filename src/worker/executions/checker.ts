// Runs the caller's checker. It has a container of its own, and gets nothing of the program's but a copy of its stdout,
// after the program's last process has ended.
import type { CompileLimits } from '../../core/config/file-schema.js';
import { CHECKER_FILES } from '../../core/planning/judging.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import type { PlannedRun } from '../../core/planning/runs.js';
import { placeFiles } from '../files/place-files.js';
import { withImportCheck } from '../import-check.js';
import type { AcquireContainer, AcquiredContainer } from './acquired-container.js';
import { runBuild } from './build.js';
import { enforcedLimits, environmentFor } from './environment.js';
import { filesToPlace } from './starting-files.js';
import { type ProcessLaunch, type ProcessReport, supervise } from './supervise.js';
import { useOrStopWaitingInterpreter } from './waiting-interpreter.js';

const CHECKER_OUTPUT_BYTES = 1024;

/** The checker gave no verdict. The message may quote its output, so it must not be logged. */
export class CheckerError extends Error {
  override name = 'CheckerError';
}

export interface CheckerVerdict {
  passes: boolean;
  output: string;
}

export class Checker {
  private usedMs = 0;

  private constructor(
    private readonly plan: ExecutionPlan,
    private readonly container: AcquiredContainer,
    private waiting: ProcessLaunch['waiting'],
    private readonly cancel: AbortSignal,
  ) {}

  /** This and `check` throw the signal's reason if the execution is cancelled meanwhile. */
  static async start(
    plan: ExecutionPlan,
    compileBudget: CompileLimits,
    acquire: AcquireContainer,
    cancel: AbortSignal,
  ): Promise<Checker> {
    const build =
      plan.buildArgv &&
      (await runBuild(await acquire(compileBudget, 'build'), plan, plan.buildArgv, compileBudget, cancel));
    cancel.throwIfAborted();
    if (build && !build.products) {
      const messages = build.report.stdout.bytes.subarray(0, CHECKER_OUTPUT_BYTES).toString();
      throw new CheckerError(`The checker could not be built. ${messages}`.trim());
    }
    const container = await acquire(plan.limits, 'run');
    const waiting = await useOrStopWaitingInterpreter(container, plan);
    await placeFiles(container.guest, filesToPlace(plan, build));
    return new Checker(plan, container, waiting, cancel);
  }

  async check({ stdin, expectedStdout }: PlannedRun, stdout: Buffer): Promise<CheckerVerdict> {
    const { plan, container, waiting } = this;
    this.waiting = undefined;
    await placeFiles(container.guest, [
      { path: CHECKER_FILES.input, content: stdin, mode: 0o644 },
      { path: CHECKER_FILES.output, content: stdout, mode: 0o644 },
      { path: CHECKER_FILES.expected, content: Buffer.from(expectedStdout ?? ''), mode: 0o644 },
    ]);
    const env = environmentFor(plan.template, enforcedLimits(plan.limits, container.runtime));
    const launch: ProcessLaunch = {
      argv: [...plan.runArgv, ...Object.values(CHECKER_FILES)],
      env: withImportCheck(env, plan.importRules),
      stdin: Buffer.alloc(0),
      timeoutMs: Math.max(1, Math.min(plan.limits.timeoutMs, Math.round(plan.limits.totalTimeoutMs - this.usedMs))),
      cpuMs: plan.limits.cpuMs,
      stackMb: plan.limits.stackMb,
      outputBytes: CHECKER_OUTPUT_BYTES,
      waiting,
    };
    const report = await supervise(container, launch, this.cancel);
    this.cancel.throwIfAborted();
    this.usedMs += report.wallMs;
    const failure = this.whyNoVerdict(report);
    if (failure) throw new CheckerError(`The checker gave no verdict, because ${failure}.`);
    return { passes: report.exitCode === 0, output: `${report.stdout.bytes}${report.stderr.bytes}` };
  }

  /** A checker that crashes has rejected the output, since that is how most of them answer one that they can't parse. */
  private whyNoVerdict({ exitCode, timedOut, isOutOfCpu, oomKills, startError }: ProcessReport): string | undefined {
    const { timeoutMs, totalTimeoutMs, cpuMs, memoryMb } = this.plan.limits;
    if (isOutOfCpu) return `it needed more than ${cpuMs} ms of CPU time`;
    if (exitCode === 0) return undefined;
    if (oomKills) return `it needed more than ${memoryMb} MiB of memory`;
    if (timedOut) return `it needed more than ${timeoutMs} ms for a case, or ${totalTimeoutMs} ms for all`;
    if (startError) return `it could not be started (${startError})`;
    return this.container.guest.lost ? 'its container ended' : undefined;
  }
}
