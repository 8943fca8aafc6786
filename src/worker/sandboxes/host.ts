// The registry of a worker's sandboxes. The life of each one is in run-sandbox.ts.
// Sandboxes take memory from the worker's budget, but no share of its CPUs.
import { pausedSandboxGone, SandboxError, sandboxMoving, shortId } from '../../core/contract/sandbox.js';
import { isFinal, sandboxEnded } from '../../core/contract/sandbox-end.js';
import type { CreateCall, OperatorReply } from '../../core/contract/worker-calls.js';
import type { InstalledPackages } from '../../core/planning/other-templates.js';
import { logUnlessOutage } from '../../core/store/errors.js';
import type { SandboxRecords } from '../../core/store/sandbox-records.js';
import { withTimeout } from '../../core/system/deadline.js';
import { type RepeatingTask, repeat } from '../../core/system/repeat.js';
import { Wakeup } from '../../core/system/wakeup.js';
import type { Log } from '../../core/telemetry/log.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { ResourceBudget } from '../budget.js';
import type { Egress } from '../egress/egress.js';
import { BufferQuota, MAX_BUFFERED_BYTES } from './buffer-quota.js';
import type { HostedSandbox } from './hosted-sandbox.js';
import { MemoryBalancer, type WarmPools } from './memory/balancer.js';
import { describeNewSandbox, type NewSandbox } from './new-sandbox.js';
import { moveBeforeStopping, saveEach } from './operator-calls.js';
import { prepareTemplate, type TemplateSources } from './prepare-template.js';
import { runSandbox, type SandboxContext } from './run-sandbox.js';
import type { SavingStores } from './saving/context.js';
import { MemorySetUpError } from './saving/memory/restore-memory.js';
import type { Sealer } from './saving/sealer.js';
import { SharedLimit } from './saving/shared-limit.js';
import { SandboxSlots, WorkerFullError } from './slots.js';
import { SAMPLE_TIMEOUT_MS } from './usage.js';

const REPORT_INTERVAL_MS = 5000;
const SHORTAGE_CHECK_INTERVAL_MS = 500;
/** Each save or restore holds about 20 MiB of buffers, and a volume's also holds the lists of its files. */
const MAX_TRANSFERS = 8;
const MAX_AUTOSAVES = 4;
const MAX_MEMORY_SAVES = 4;
/** A service manager waits 5 minutes for a worker to stop, and memory must not be what makes it miss that. */
const MEMORY_SAVES_AFTER_GRACE_MS = 2 * 60_000;
/** A call waits this long for Redis to hear that a sandbox's container has ended. It is within an SDK's health probe. */
const HAND_BACK_TIMEOUT_MS = 4000;

export interface SandboxHostOptions
  extends SavingStores,
    TemplateSources,
    Pick<SandboxContext, 'approvals' | 'refusals' | 'meter'> {
  /** The worker's id. */
  worker: string;
  maxSandboxes: number;
  records: Pick<SandboxRecords, 'find' | 'endOf'>;
  sealer: Sealer;
  budget: ResourceBudget;
  pools: WarmPools;
  egress: Egress;
  metrics: Metrics;
  log: Log;
  installedPackages(): InstalledPackages;
  onEngineFailure(error: unknown): void;
}

export class SandboxHost {
  private readonly context: SandboxContext;
  /** These are the calls of runSandbox under way, so they include sandboxes that are being created or cleaned up. */
  private readonly runs = new Map<NewSandbox, Promise<void>>();
  /** This wakes `close` whenever a sandbox gets its container, or a run is over. */
  private readonly changed = new Wakeup();
  private readonly abandon = new AbortController();
  private readonly tasks: RepeatingTask[];
  private readonly pendingStores = new Map<string | undefined, Promise<boolean>>();
  private isClosing = false;

  constructor(private readonly options: SandboxHostOptions) {
    const { maxSandboxes, budget, pools, log, metrics } = options;
    const memory = new MemoryBalancer(budget, pools, log);
    const memorySavesOver = new AbortController();
    this.abandon.signal.addEventListener('abort', () => {
      const reason = new SandboxError('unavailable', 'Its worker had to stop first.');
      setTimeout(() => memorySavesOver.abort(reason), MEMORY_SAVES_AFTER_GRACE_MS).unref();
    });
    this.context = {
      ...options,
      memory,
      slots: new SandboxSlots(maxSandboxes),
      bufferQuota: new BufferQuota(MAX_BUFFERED_BYTES.worker),
      transfers: new SharedLimit(MAX_TRANSFERS),
      autosaves: new SharedLimit(MAX_AUTOSAVES),
      memorySaves: new SharedLimit(MAX_MEMORY_SAVES),
      memorySavesOver: memorySavesOver.signal,
      live: new Map(),
      ended: new Map(),
      abandon: this.abandon.signal,
    };
    const onError = logUnlessOutage(log, 'a review of sandboxes failed');
    const relieveShortage = async (): Promise<void> => {
      if (memory.isShort) await this.storeOneFrozen();
    };
    this.tasks = [
      repeat(REPORT_INTERVAL_MS, () => this.sampleAndReport(), onError),
      repeat(SHORTAGE_CHECK_INTERVAL_MS, relieveShortage, onError),
    ];
    metrics.beforeScrape(async () => this.updateGauges());
  }

  get freeSlots(): number {
    return this.isClosing ? 0 : this.context.slots.free;
  }

  /** Resolves when the sandbox is ready for calls. */
  async create(call: CreateCall): Promise<HostedSandbox> {
    const { template, containers, templateFolders, releaseImage } = await prepareTemplate(
      call,
      this.options,
      this.abandon.signal,
    );
    let request: NewSandbox | undefined;
    try {
      // A worker that stalled can be given a sandbox again before it has noticed that it lost it.
      const earlier = this.context.live.get(call.id);
      if (earlier && earlier.lease.epoch < call.epoch) earlier.sandbox.lifecycle.end('lost');
      request = await describeNewSandbox({ call, template, containers, templateFolders }, this.context);
      try {
        await this.startOrMakeRoom(request);
      } catch (error) {
        if (!(error instanceof MemorySetUpError)) throw error;
        this.options.log.warn({ sandbox: shortId(call.id) }, 'a sandbox could not be set up with its saved memory');
        await this.runs.get(request);
        request = { ...request, hasFailedWithMemory: true };
        await this.startOrMakeRoom(request);
      }
      return await this.get(call.id);
    } finally {
      const run = (request && this.runs.get(request)) ?? Promise.resolve();
      void run.then(() => containers.whenRemoved()).then(releaseImage, releaseImage);
    }
  }

  /** If the sandbox has no container here, this throws an error that says what became of it. */
  async get(id: string): Promise<HostedSandbox> {
    const hosted = this.context.live.get(id);
    if (hosted && !hosted.isRecorded) await hosted.whenReady.catch(() => {});
    if (hosted && !hosted.ended.aborted) return hosted;
    throw await this.explainAbsence(id);
  }

  /** Tells whether the sandbox has a container here that still answers. */
  has(id: string): boolean {
    return this.context.live.get(id)?.container.guest.lost === false;
  }

  /** A caller that hears "not found" throws its sandbox away, so that is said only if it is known. */
  async explainAbsence(id: string): Promise<SandboxError> {
    const { records } = this.options;
    const reason = await this.context.ended.get(id)?.findEndReason();
    if (reason && isFinal(reason)) return sandboxEnded(reason);
    await this.whenHandedBack(id);
    try {
      const found = await records.find(id);
      if (!found || found === 'placing') return sandboxEnded(reason ?? (await records.endOf(id))?.reason);
      if (found.worker === this.options.worker) await this.handBackIfForgotten(id, found.epoch);
      return found.lifetime.state === 'paused' && !found.description.autoResume ? pausedSandboxGone() : sandboxMoving();
    } catch {
      return sandboxMoving();
    }
  }

  async whenHandedBack(id: string): Promise<void> {
    const hosted = this.context.ended.get(id);
    if (hosted) await withTimeout(HAND_BACK_TIMEOUT_MS, hosted.whenHandedBack);
  }

  /** Raises the sandbox's memory limit for a call. Returns a function to be called when the call has ended. */
  beginCall({ grant }: HostedSandbox): Promise<() => void> {
    return this.context.memory.beginCall(grant);
  }

  /**
   * Frees the slot and the memory of the sandbox that has been frozen longest, whose files are saved already. Returns
   * false if none is frozen, or none of `owner`'s. Callers that come meanwhile share the result.
   */
  storeOneFrozen(owner?: string): Promise<boolean> {
    const { pendingStores } = this;
    const storing =
      pendingStores.get(owner) ?? this.storeOldestFrozen(owner).finally(() => pendingStores.delete(owner));
    pendingStores.set(owner, storing);
    return storing;
  }

  saveAll(action: 'saveAll' | 'drain'): Promise<OperatorReply> {
    return saveEach(this.hosted, action);
  }

  /** Returns the id of the API key that created the sandbox. */
  ownerOf(id: string): string | undefined {
    return this.context.slots.ownerOf(id);
  }

  /**
   * Saves every sandbox and hands it back, including those that are still being created. Calls that are under way may go
   * on until `graceOver` aborts.
   */
  async close(graceOver: AbortSignal): Promise<void> {
    this.isClosing = true;
    if (graceOver.aborted) this.abandon.abort();
    graceOver.addEventListener('abort', () => this.abandon.abort());
    const moving = new Map<HostedSandbox, Promise<void>>();
    while (this.runs.size > 0) {
      for (const hosted of this.hosted) moving.set(hosted, moving.get(hosted) ?? moveBeforeStopping(hosted, graceOver));
      await this.changed.sleep(REPORT_INTERVAL_MS);
    }
    await Promise.all([...this.tasks.map((task) => task.stop()), this.context.memory.stop()]);
  }

  private get hosted(): HostedSandbox[] {
    return [...this.context.live.values()];
  }

  private async startOrMakeRoom(request: NewSandbox): Promise<void> {
    for (;;) {
      try {
        return await this.start(request);
      } catch (error) {
        if (!(error instanceof WorkerFullError && (await this.storeOneFrozen(error.owner)))) throw error;
      }
    }
  }

  /** Resolves when the sandbox is ready, and leaves the rest of its life running in the background. */
  private start(request: NewSandbox): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.isClosing) throw new SandboxError('unavailable', 'The worker is shutting down.');
      let hasStarted = false;
      const onStarted = (hosted: HostedSandbox): void => {
        hasStarted = true;
        hosted.whenReady.then(resolve, reject);
        this.changed.notify();
      };
      const finish = (): void => {
        this.runs.delete(request);
        this.changed.notify();
      };
      const run = runSandbox(request, this.context, onStarted).then(finish, (err: unknown) => {
        finish();
        if (hasStarted) this.options.log.error({ err }, 'a sandbox could not be cleaned up');
        else reject(err);
      });
      this.runs.set(request, run);
    });
  }

  /** A record still names this worker if the sandbox's container ended during a very long outage of Redis. */
  private async handBackIfForgotten(id: string, epoch: number): Promise<void> {
    const { leases, worker } = this.context;
    const isKnown = [...this.runs.keys()].some(({ call }) => call.id === id);
    if (!isKnown) await leases.release({ id, worker, epoch }, 'lost', undefined);
  }

  private async storeOldestFrozen(owner: string | undefined): Promise<boolean> {
    const untilOf = ({ sandbox }: HostedSandbox): number => sandbox.lifecycle.frozenUntil ?? Infinity;
    const candidates = this.hosted.filter(({ id }) => owner === undefined || this.ownerOf(id) === owner);
    const [oldest] = candidates.filter((each) => untilOf(each) < Infinity).sort((a, b) => untilOf(a) - untilOf(b));
    if (!oldest) return false;
    await oldest.sandbox.lifecycle.dropMemory('paused').catch(() => {});
    // Its memory is free only when the engine has removed its container.
    if (oldest.ended.aborted)
      await withTimeout(HAND_BACK_TIMEOUT_MS, this.runs.get(oldest.request) ?? Promise.resolve());
    return true;
  }

  /** Stores the sandboxes' lifetimes in Redis, and ends each one whose record is gone or is of another epoch. */
  private async sampleAndReport(): Promise<void> {
    const { leases, worker } = this.context;
    const running = this.hosted.filter(({ sandbox }) => sandbox.lifecycle.isRunning);
    await withTimeout(SAMPLE_TIMEOUT_MS, Promise.allSettled(running.map(({ sandbox }) => sandbox.usage.sample())));
    for (const hosted of running) hosted.countUsage();
    const recorded = this.hosted.filter(({ isRecorded }) => isRecorded);
    if (recorded.length === 0) return;
    const disowned = await leases.report(
      worker,
      recorded.map(({ status }) => status),
    );
    for (const { id, sandbox } of recorded) {
      if (disowned.includes(id)) sandbox.lifecycle.end('lost');
    }
  }

  private updateGauges(): void {
    const { metrics } = this.options;
    const sandboxes = this.hosted.map(({ sandbox }) => sandbox);
    const running = sandboxes.filter(({ lifecycle }) => lifecycle.isRunning).length;
    metrics.sandboxes.set({ state: 'running' }, running);
    metrics.sandboxes.set({ state: 'paused' }, sandboxes.length - running);
    metrics.sandboxMemory.set(sandboxes.reduce((sum, { usage }) => sum + usage.memoryBytes, 0));
  }
}
