// The registry of a worker's builds. It claims each one's record, keeps that alive, and ends it once, whatever happens.
// The work itself is in run-build.ts.
import { type Config, policyOf, storedMbOf } from '../../core/config/config.js';
import type { Policy } from '../../core/config/policy.js';
import { describeMissingTemplate } from '../../core/config/template.js';
import type { BuildFailure } from '../../core/contract/builds.js';
import { Problem, quoteForMessage } from '../../core/contract/problems.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { fitFoldersToMemory, SandboxError, type SandboxSize } from '../../core/contract/sandbox.js';
import type { BuildCall } from '../../core/contract/worker-calls.js';
import { InvalidStepError, titleOf } from '../../core/planning/build-plan.js';
import { checkBuildAllowed, requireAllowedBase } from '../../core/policy/builds.js';
import { capToPolicy } from '../../core/policy/templates.js';
import type { BuildResult } from '../../core/store/build-leases.js';
import { isOutage, logUnlessOutage } from '../../core/store/errors.js';
import { messageOf } from '../../core/system/errors.js';
import { repeat } from '../../core/system/repeat.js';
import type { Log } from '../../core/telemetry/log.js';
import { DamagedTreeError, StaleTreeError } from '../../core/trees/errors.js';
import type { ResourceBudget } from '../budget.js';
import { EngineError } from '../engines/engine.js';
import { vmOverheadMb } from '../engines/hardening.js';
import { retryDuringOutage } from '../executions/retry-during-outage.js';
import { GuestLostError, GuestSyscallError } from '../guest-client/connection.js';
import { BuildLog } from './build-log.js';
import { type Build, type BuildServices, buildEnded } from './context.js';
import { runBuild } from './run-build.js';
import { BuildTurns, MAX_SHARE_OF_MEMORY } from './turns.js';

const REPORT_INTERVAL_MS = 500;
const MAX_BUILDS = 1000;
/** The messages of these errors are meant for a caller, or at least say nothing that it must not know. */
const EXPLAINED_ERRORS = [
  SandboxError,
  Problem,
  EngineError,
  DamagedTreeError,
  StaleTreeError,
  GuestSyscallError,
  GuestLostError,
];

export interface BuildHostOptions extends BuildServices {
  /** This is the worker's id. */
  worker: string;
  budget: ResourceBudget;
  log: Log;
  /** This aborts when the worker is shutting down, and its grace period is over. */
  abandon: AbortSignal;
  whyNotReady(): string | undefined;
  onBudgetFreed(): void;
}

export class BuildHost {
  private readonly runs = new Set<Promise<void>>();
  private readonly turns: BuildTurns;

  constructor(private readonly options: BuildHostOptions) {
    this.turns = new BuildTurns(options.budget, options.onBudgetFreed);
  }

  get count(): number {
    return this.runs.size;
  }

  /** Resolves when the build is this worker's, and leaves it running in the background. */
  async accept(call: BuildCall): Promise<void> {
    const { config, leases, worker } = this.options;
    const policy = policyOf(config(), call.caller.keyName);
    this.checkCanBuild(call, config(), policy);
    const maxBuilds = config().quotas.eachKey.builds;
    const storedMb = storedMbOf(config(), call.caller.keyName);
    const outcome = await leases.claim({ id: call.buildId, worker }, call.caller.owner, maxBuilds);
    if (outcome === 'gone') throw new SandboxError('not_found', 'There is no such build.');
    if (outcome === 'started') throw new SandboxError('exists', 'The build has been started already.');
    if (outcome === 'full') {
      throw new SandboxError('exhausted', `This key may have ${maxBuilds} builds under way (quotas.eachKey.builds).`);
    }
    if (outcome !== 'claimed') throw new SandboxError('exhausted', storedLimitReached(outcome, storedMb).message);
    const run: Promise<void> = this.run(call, policy).finally(() => this.runs.delete(run));
    this.runs.add(run);
  }

  /** Builds go on until the worker's grace period is over. */
  async close(): Promise<void> {
    while (this.runs.size > 0) await Promise.all(this.runs);
  }

  private checkCanBuild({ spec }: BuildCall, config: Config, policy: Policy): void {
    const { whyNotReady, requireLauncher, digestOf, backgroundBuilds } = this.options;
    checkBuildAllowed(spec, config, policy);
    const reason = whyNotReady() ?? (this.count >= MAX_BUILDS ? 'It has all the builds that it can queue.' : undefined);
    if (reason) throw new SandboxError('unavailable', reason);
    requireLauncher(policy.runtime, true);
    if (spec.base.kind !== 'template' || digestOf(spec.base.name)) return;
    try {
      backgroundBuilds.request(spec.base.name);
    } catch (error) {
      const template = requireAllowedBase(spec.base.name, config, policy);
      const fault = error instanceof SandboxError && error.code === 'conflict' ? error.message : undefined;
      throw new SandboxError('conflict', `fromTemplate: the ${describeMissingTemplate(template, fault)}`);
    }
  }

  /** This never rejects. */
  private async run(call: BuildCall, policy: Policy): Promise<void> {
    const { leases, abandon, metrics } = this.options;
    const log = this.options.log.child({ buildId: call.buildId, keyId: call.caller.owner, requestId: call.requestId });
    const ending = new AbortController();
    const onAbandon = (): void => {
      const message = 'The worker was stopped. Build it again: the steps that had finished are cached.';
      ending.abort(new SandboxError('unavailable', message));
    };
    if (abandon.aborted) onAbandon();
    abandon.addEventListener('abort', onAbandon);
    const { build, release } = this.createBuild(call, policy, ending);
    const report = async (): Promise<void> => {
      const entries = [...build.log.pending];
      if (!(await leases.report(build.lease, build.log.offset, entries))) ending.abort(buildEnded());
      build.log.markReported(entries.length);
    };
    const onError = logUnlessOutage(log, "a build's record was not written");
    const reporting = repeat(REPORT_INTERVAL_MS, report, onError);
    log.info('build started');

    let result: BuildResult;
    try {
      const { id, image } = await runBuild(build);
      const { bytes, versions, limits, workdir } = image;
      result = { image: { id, bytes, versions, limits, workdir } };
    } catch (error) {
      result = { failure: describeFailure(build, ending.signal.aborted ? ending.signal.reason : error, log) };
    }
    release();
    abandon.removeEventListener('abort', onAbandon);
    await reporting.stop();
    const finish = (): Promise<void> => report().then(() => leases.finish(build.lease, result));
    await retryDuringOutage(finish, abandon).catch(onError);
    const status = 'image' in result ? 'ready' : 'error';
    metrics.builds.inc({ status });
    log.info({ status, step: build.log.step }, 'build ended');
  }

  /** The wait for its turn and the work after it may each take the build's time. */
  private createBuild(
    { buildId, caller, spec, sandboxSize }: BuildCall,
    policy: Policy,
    ending: AbortController,
  ): { build: Build; release(): void } {
    const { config, worker } = this.options;
    const settings = config().builds;
    const { pids, homeMb, diskMb } = config().sandboxes;
    const size = this.sizeFor(policy);
    const log = new BuildLog();
    const timer = setTimeout(() => {
      ending.abort(
        new SandboxError('timed_out', `The build took over ${settings.timeoutMs / 1000} s (builds.timeoutMs).`),
      );
    }, settings.timeoutMs);
    let endTurn: (() => void) | undefined;
    const waitForTurn = async (): Promise<void> => {
      if (endTurn) return;
      const { profile } = this.options.requireLauncher(policy.runtime, true);
      const turn = {
        owner: caller.owner,
        base: spec.base.name,
        memoryMb: size.memoryMb + vmOverheadMb(profile, size.memoryMb),
        isAtBase: () => log.step === 'base',
      };
      endTurn = await this.turns.take(turn, ending.signal, () => log.add('info', 'Waiting for room on the worker'));
      timer.refresh();
    };
    const build: Build = {
      ...this.options,
      lease: { id: buildId, worker },
      policy: () => policyOf(config(), caller.keyName),
      signal: ending.signal,
      caller,
      spec,
      settings,
      size,
      sandboxSize: fitFoldersToMemory(capToPolicy({ pids, homeMb, diskMb, ...sandboxSize }, policy)),
      log,
      waitForTurn,
    };
    const release = (): void => {
      clearTimeout(timer);
      endTurn?.();
    };
    return { build, release };
  }

  private sizeFor(policy: Policy): SandboxSize {
    const { config, budget } = this.options;
    const { memoryMb, cpus, pids, systemMb, diskMb } = config().builds;
    const size = {
      pids,
      diskMb,
      homeMb: systemMb,
      memoryMb: Math.min(memoryMb, Math.floor(budget.totalMemoryMb * MAX_SHARE_OF_MEMORY)),
      cpus: Math.min(cpus, budget.maxExecutionSize?.cpus ?? cpus),
    };
    return fitFoldersToMemory(capToPolicy(size, policy));
  }
}

function describeFailure({ log: buildLog, spec }: Build, error: unknown, log: Log): BuildFailure {
  const step = error instanceof InvalidStepError ? String(error.step) : buildLog.step;
  const isExplained = EXPLAINED_ERRORS.some((kind) => error instanceof kind) || isOutage(error);
  if (!isExplained) log.error({ err: error }, 'a build failed through a fault of ours');
  const cause = isExplained ? messageOf(error) : "The worker failed. Its log has the cause, under this build's id.";
  const failed = spec.steps[Number(step) - 1];
  let subject = step === 'base' ? `The base ${quoteForMessage(spec.base.name)}` : 'Making the image';
  if (failed) subject = `Step ${step} (${titleOf(failed)})`;
  return { step, message: `${subject} failed. ${cause}`.toWellFormed() };
}
