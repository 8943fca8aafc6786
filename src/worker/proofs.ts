// Keeps a proof of isolation for each runtime that this worker needs. A proof starts a trial container and checks that
// the hardening holds in it. Proofs are repeated, and a runtime whose proof fails loses its launcher.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../core/system/errors.js';
import type { Log } from '../core/telemetry/log.js';
import type { Metrics } from '../core/telemetry/metrics.js';
import { zeroRuntimeCounters } from '../core/telemetry/zero-counters.js';
import { backoffMs } from './backoff.js';
import { type Engine, EngineError, type Launcher } from './engines/engine.js';
import { firstProvedLauncher, proveIsolation, proveRoot, sharesAllowances } from './engines/proof/proof.js';

const FIRST_BACKOFF_MS = 1000;
/** A runtime's containers with root have a proof of their own, under the runtime's name with this after it. */
const ROOT_SUFFIX = '+root';

/** A runtime's name, or undefined for the worker's own runtime. */
type Runtime = string | undefined;

/** A proved launcher, or why there is none. */
export type ProofResult = { launcher: Launcher; failure?: never } | { launcher?: never; failure: string };

interface ProofState {
  result?: ProofResult;
  /** The guest image that the runtime's launcher mounts. */
  guestImage: string;
  dueAt: number;
  failures: number;
  isUnderWay: boolean;
}

export interface IsolationProofsOptions {
  engine: Engine;
  proofIntervalMs: number;
  metrics: Metrics;
  log: Log;
  /** Called when a proof fails, or gives a runtime a new launcher. */
  onResult(): void;
}

export class IsolationProofs {
  private readonly states = new Map<Runtime, ProofState>();
  private readonly underWay = new Set<Promise<void>>();
  private needed: Runtime[] = [];
  /** The name of the worker's own runtime, once the engine has reported it. */
  private ownRuntimeName: string | undefined;

  constructor(private readonly options: IsolationProofsOptions) {}

  resultFor(runtime: Runtime): ProofResult | undefined {
    return this.states.get(this.keyOf(runtime))?.result;
  }

  /** Returns the name by which the other methods take the runtime's containers with root. Prove the runtime first. */
  rootProofOf(runtime: Runtime): string {
    return this.nameOf(this.keyOf(runtime)) + ROOT_SUFFIX;
  }

  /**
   * Starts a proof if one is due, and waits only for a runtime's first result, so that a slow repeat holds nothing up.
   */
  async ensureProved(runtime: Runtime, guestImage: string): Promise<void> {
    const key = this.keyOf(runtime);
    const state = this.states.get(key) ?? { guestImage, dueAt: 0, failures: 0, isUnderWay: false };
    this.states.set(key, state);
    if (!this.needed.includes(key)) this.needed.push(key);
    if (state.isUnderWay || performance.now() < state.dueAt) return;
    const proof = this.renew(key, state).finally(() => this.underWay.delete(proof));
    this.underWay.add(proof);
    if (!state.result) await proof;
  }

  /** Forgets the runtimes that no template or key names any more. */
  keepOnly(runtimes: readonly Runtime[]): void {
    this.needed = [...new Set([undefined, ...runtimes.map((runtime) => this.keyOf(runtime))])];
    for (const key of this.states.keys()) {
      if (!this.needed.includes(key)) this.states.delete(key);
    }
  }

  /** Proofs that are under way are discarded too, because they began before the failure that led to this call. */
  invalidateAll(): void {
    this.states.clear();
  }

  updateMetrics(): void {
    const { metrics } = this.options;
    metrics.runtimeProved.reset();
    for (const key of this.needed) {
      const isProved = this.resultFor(key)?.launcher !== undefined;
      metrics.runtimeProved.set({ runtime: this.nameOf(key) }, isProved ? 1 : 0);
      if (isProved) zeroRuntimeCounters(metrics, this.nameOf(key));
    }
  }

  /** Resolves when no trial container is left. */
  async settled(): Promise<void> {
    await Promise.all(this.underWay);
  }

  /** The worker's own runtime has one proof, whether it is asked for by its name or as undefined. */
  private keyOf(runtime: Runtime): Runtime {
    return runtime === this.ownRuntimeName ? undefined : runtime;
  }

  private nameOf(key: Runtime): string {
    return key ?? this.ownRuntimeName ?? 'default';
  }

  private async renew(key: Runtime, state: ProofState): Promise<void> {
    const { proofIntervalMs, metrics, onResult } = this.options;
    const previous = state.result;
    state.isUnderWay = true;
    const result = await this.prove(key, state).then(
      (launcher): ProofResult => ({ launcher }),
      (error: unknown): ProofResult => ({ failure: messageOf(error) }),
    );
    const { launcher } = result;
    state.isUnderWay = false;
    state.dueAt = performance.now() + (launcher ? proofIntervalMs : backoffMs(FIRST_BACKOFF_MS, state.failures));
    state.failures = launcher ? 0 : state.failures + 1;
    metrics.proofs.inc({ runtime: this.nameOf(key), outcome: launcher ? 'passed' : 'failed' });

    // Pools belong to a launcher, so keeping the old launcher keeps them warm.
    if (launcher && isDeepStrictEqual(launcher.profile, previous?.launcher?.profile)) return;
    state.result = result;
    this.logResult(key, result, previous);
    onResult();
  }

  private async prove(key: Runtime, { result, guestImage }: ProofState): Promise<Launcher> {
    // A repeat must test the very launcher that is in use, and not a new one like it.
    if (result?.launcher) return proveIsolation(result.launcher, guestImage);
    if (key?.endsWith(ROOT_SUFFIX)) {
      const { launcher, failure = 'Its runtime is not proved.' } =
        this.resultFor(key.slice(0, -ROOT_SUFFIX.length)) ?? {};
      if (!launcher) throw new EngineError(failure);
      return proveRoot(launcher, guestImage);
    }
    const launchers = await this.options.engine.prepare(guestImage, key);
    if (key === undefined) this.ownRuntimeName = launchers[0]?.profile.runtime;
    return firstProvedLauncher(launchers, guestImage);
  }

  private logResult(key: Runtime, { launcher, failure }: ProofResult, previous: ProofResult | undefined): void {
    const { log } = this.options;
    if (!launcher) {
      // A failure of the worker's own runtime is reported elsewhere, as the reason why the worker is not ready.
      if (key && failure !== previous?.failure) log.error({ runtime: key, reason: failure }, 'a runtime is not proved');
      return;
    }
    log.info(launcher.profile, 'isolation proved');
    if (sharesAllowances(launcher)) {
      log.warn({ reason: launcher.whyNoAllowances }, 'containers share one user on this host: see docs/allowances.md');
    }
    if (launcher.profile.vm?.accelerator === 'tcg')
      log.warn('VMs are emulated, which is only for tests: see docs/microvm.md');
    if (!launcher.profile.sharesFolders)
      log.warn("a sandbox's folders can't share space on this host: see docs/e2b.md");
  }
}
