// The part of an execution that happens in containers. It knows neither Redis nor the engine.
import type { CompileLimits } from '../../core/config/file-schema.js';
import type { OutputEvent } from '../../core/contract/events.js';
import { type ExecutionResult, emptyResult } from '../../core/contract/results.js';
import type { ExecutionPlan } from '../../core/planning/plan.js';
import type { GrantedNetwork } from '../../core/policy/network.js';
import type { TreeReader } from '../../core/trees/reader.js';
import { NO_RETRY_VARIABLES } from '../egress/environment.js';
import type { EgressGateway } from '../egress/gateway.js';
import { fitInOneWindow, placeFiles } from '../files/place-files.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { AcquireContainer, AcquiredContainer } from './acquired-container.js';
import { collectArtifacts } from './artifacts.js';
import { assembleResult, failedBuildResult } from './assemble-result.js';
import type { TraceStep } from './attempt-trace.js';
import { type BuildResult, runBuild } from './build.js';
import { runCases } from './cases.js';
import { Checker } from './checker.js';
import { SnapshotFiles } from './snapshot-files.js';
import { filesToPlace } from './starting-files.js';
import { useOrStopWaitingInterpreter } from './waiting-interpreter.js';

/** Whoever supplies the context destroys the containers and closes the gateways that it hands out. */
export interface ExecutionContext {
  acquire: AcquireContainer;
  /** This gives containers of the checker's template. */
  acquireForChecker: AcquireContainer;
  /** The containers' runtime gives a main thread at most this much stack. */
  maxStackMb: number;
  treeReader: TreeReader;
  openGateway(guest: GuestClient, network: GrantedNetwork): Promise<EgressGateway>;
  cancel: AbortSignal;
  emit(event: OutputEvent): void;
  traceStep: TraceStep;
}

/** Whatever the program does is a result. This throws only for a fault of ours. */
export async function execute(
  plan: ExecutionPlan,
  compileBudget: CompileLimits,
  { acquire, acquireForChecker, maxStackMb, treeReader, openGateway, cancel, emit, traceStep }: ExecutionContext,
): Promise<ExecutionResult> {
  const startedAt = performance.now();
  const space = plan.snapshot?.space;
  const size = { ...plan.limits, ...space, hasCallerFolders: Boolean(space?.folders.length) };

  // Build, if the language compiles. The program's own container starts while the compiler works.
  let build: BuildResult | undefined;
  let acquiring: Promise<AcquiredContainer> | undefined;
  const { buildArgv } = plan;
  if (buildArgv) {
    const buildContainer = await acquire(compileBudget, 'build');
    acquiring = mayGoUnawaited(acquire(size, 'run'));
    build = await traceStep(
      'build',
      () => runBuild(buildContainer, plan, buildArgv, compileBudget, cancel),
      ({ report }) => ({ 'fumehood.exit_code': report.exitCode ?? undefined }),
    );
    if (!build.products) return failedBuildResult(build, plan, compileBudget);
  }

  // The checker is made ready first, so that its compiler takes no core from the program.
  const checker = plan.checker && (await Checker.start(plan.checker, compileBudget, acquireForChecker, cancel));

  // Get the program's container, with a gateway to the hosts that it may reach.
  const container = await (acquiring ?? acquire(size, 'run'));
  const gateway = plan.network ? await openGateway(container.guest, plan.network) : undefined;
  plan = { ...plan, env: { ...(gateway?.env ?? NO_RETRY_VARIABLES), ...plan.env } };

  // Place the files. The waiting interpreter is dealt with first: if its shim failed, it would run them too early.
  const files = [...filesToPlace(plan, build), ...(gateway?.files ?? [])];
  const waiting = await useOrStopWaitingInterpreter(container, plan);
  const snapshot = plan.snapshot && new SnapshotFiles(container.guest, treeReader, plan.snapshot, files);
  if (snapshot) await snapshot.restore();
  const placing = placeFiles(container.guest, files);
  if (!fitInOneWindow(files) || cancel.aborted) await placing;
  const startMs = performance.now() - startedAt - (build?.report.wallMs ?? 0);
  if (cancel.aborted) return emptyResult('cancelled');

  // Run the program once for each case, and judge the runs.
  const running = traceStep(
    'run',
    () => runCases(container, plan, files, { cancel, emit, waiting, snapshot, checker }),
    ({ length }) => ({ 'fumehood.run.count': length }),
  );
  const [runs] = await Promise.all([running, placing]);
  const denials = gateway?.connections.denials ?? [];
  const { warm } = container;
  const result = assembleResult(plan, {
    runs,
    build,
    denials,
    warm,
    startMs,
    maxStackMb,
    wasCancelled: cancel.aborted,
  });
  if (result.status === 'cancelled') return result;

  // Collect the files that it left.
  const artifacts = await collectArtifacts(container.guest, plan, runs);
  return { ...result, output: { ...result.output, ...artifacts } };
}

/** Keeps a rejection from counting as unhandled. Whoever awaits the promise later still gets the error. */
function mayGoUnawaited<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
