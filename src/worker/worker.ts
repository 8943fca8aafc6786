// A worker's life: it makes its parts (see wiring.ts), runs its background tasks, and shuts it all down in order.
// To follow one execution from start to finish, read executions/run-execution.ts.
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { AuditLog } from '../core/store/audit-log.js';
import { DailyUsage } from '../core/store/daily-usage.js';
import { Deliveries } from '../core/store/deliveries.js';
import { EgressLog } from '../core/store/egress-log.js';
import { logUnlessOutage } from '../core/store/errors.js';
import type { QueueKey } from '../core/store/queues.js';
import { RefusalLog } from '../core/store/refusal-log.js';
import { WorkerRegistry } from '../core/store/worker-registry.js';
import { type RepeatingTask, repeat } from '../core/system/repeat.js';
import { zeroWorkerCounters } from '../core/telemetry/zero-counters.js';
import { TreeStore } from '../core/trees/tree-store.js';
import { ResourceBudget } from './budget.js';
import type { BuildHost } from './builds/build-host.js';
import type { Dispatcher } from './dispatcher.js';
import { Egress } from './egress/egress.js';
import { SYSTEM_NETWORK_ACCESS } from './egress/network-access.js';
import { EngineError } from './engines/engine.js';
import { WorkerImages } from './images/worker-images.js';
import { type DesiredPool, desiredPools } from './pool/desired-pools.js';
import { Pools } from './pool/pools.js';
import { RemovalQueue } from './pool/removal-queue.js';
import { startContainer } from './pool/start-container.js';
import { Readiness } from './readiness.js';
import { Reaper } from './reaper.js';
import type { SandboxHost } from './sandboxes/host.js';
import { Sealer } from './sandboxes/saving/sealer.js';
import { type WorkerControls, WorkerServer } from './sandboxes/worker-server.js';
import { UsageMeter } from './usage-meter.js';
import { WebhookSender } from './webhooks/sender.js';
import {
  createBuildHost,
  createDispatcher,
  createSandboxHost,
  type WorkerOptions,
  type WorkerParts,
} from './wiring.js';
import { updateWorkerMetrics } from './worker-metrics.js';

const READINESS_INTERVAL_MS = 1000;
const STATUS_INTERVAL_MS = 2000;
const USAGE_INTERVAL_MS = 2000;
const REAP_INTERVAL_MS = 5000;
const IMAGE_SYNC_INTERVAL_MS = 2000;
const IMAGE_REVIEW_INTERVAL_MS = 5000;
/** The queues are polled every second, so if Redis has refused no claim for this long, it has room again. */
const STORE_FULL_FOR_MS = 3000;
const STORE_FULL_MESSAGE = 'Redis is over its maxmemory, so no job can be taken. Erase results, or raise it.';
const CORDONED_MESSAGE =
  'The worker is cordoned. It takes work again after a restart, or after: fumehood drain --uncordon';

export class Worker {
  /** Apis reach this worker's sandboxes through this server. Whoever creates the worker makes it listen. */
  readonly server: WorkerServer;
  /** Returns the URL at which apis reach `server`. Until this is set, no sandbox is placed on the worker. */
  serverUrl: (() => string) | undefined;

  private readonly sandboxes: SandboxHost;
  private readonly readiness: Readiness;
  private readonly builds: BuildHost;
  private readonly images: WorkerImages;
  private readonly registry: WorkerRegistry;
  private readonly budget: ResourceBudget;
  private readonly removals: RemovalQueue;
  private readonly pools: Pools;
  private readonly dispatcher: Dispatcher;
  private readonly webhooks: WebhookSender;
  private readonly readinessTask: RepeatingTask;
  private readonly statusTask: RepeatingTask;
  private readonly reaperTask: RepeatingTask;
  private readonly syncTask: RepeatingTask;
  private readonly pushTask: RepeatingTask;
  private readonly evictionTask: RepeatingTask;
  private readonly usageTask: RepeatingTask;
  private readonly meter: UsageMeter;
  private readonly refusals: RefusalLog;
  /** Aborts when shutdown begins. */
  private readonly stopping = new AbortController();
  /** Aborts when the grace period for running jobs is over. */
  private readonly abandon = new AbortController();
  private storeFullAt = -Infinity;
  private isCordoned = false;

  constructor(private readonly options: WorkerOptions) {
    const { id, engine, redis, health, metrics, log } = options;
    const meter = new UsageMeter(id, new DailyUsage(redis));
    // Egress comes first, because a missing secret must stop the start before anything is under way.
    const egress = new Egress({ ...options, meter, store: new EgressLog(redis), networkAccess: SYSTEM_NETWORK_ACCESS });
    this.meter = meter;
    this.refusals = new RefusalLog(new AuditLog(redis), logUnlessOutage(log, 'refusals could not be recorded'));
    // Every running job listens to this signal.
    setMaxListeners(0, this.abandon.signal);
    const shared = {
      trees: new TreeStore(redis, options.objects),
      sealer: new Sealer(options.objects, options.encryptionKeys),
      abandon: this.abandon.signal,
    };
    const images = new WorkerImages({
      ...options,
      ...shared,
      dialler: egress.dialler,
      stopping: this.stopping.signal,
      readiness: () => this.readiness,
    });
    this.images = images;
    this.readiness = new Readiness({ ...options, supplier: images.supplier, onChange: () => this.onReadinessChange() });
    this.registry = new WorkerRegistry(redis);
    this.budget = new ResourceBudget(options.capacity);
    this.removals = new RemovalQueue(metrics, log, () => this.dispatcher.wake());
    this.pools = this.createPools();
    const { readiness, budget, pools, removals } = this;
    const parts: WorkerParts = {
      ...shared,
      options,
      readiness,
      budget,
      pools,
      removals,
      egress,
      images,
      meter,
      refusals: this.refusals,
      whyNotReady: () => this.whyNotReady,
      onEngineFailure: (reason) => this.invalidateProofs(reason),
    };
    this.dispatcher = createDispatcher(parts, {
      queueKeys: () => (removals.isBackedUp || health.storageFault || this.isCordoned ? [] : this.queueKeys()),
      onBlockedBySandboxes: () => void this.sandboxes.storeOneFrozen(),
      onStoreFull: () => this.noteStoreFull(),
    });
    this.sandboxes = createSandboxHost(parts);
    this.builds = createBuildHost(parts, this.dispatcher.wake);
    const controls: WorkerControls = {
      install: (template) => images.backgroundBuilds.request(template),
      build: (call) => this.builds.accept(call).then(this.statusTask.runNow),
      setCordoned: (value) => this.setCordoned(value),
    };
    this.server = new WorkerServer(this.sandboxes, controls, log);
    this.webhooks = new WebhookSender({ ...options, deliveries: new Deliveries(redis), dialler: egress.dialler });
    this.registerMetrics();

    const reaper = new Reaper(
      engine,
      this.registry,
      id,
      logUnlessOutage(log, 'an abandoned container was not removed'),
    );
    this.statusTask = this.startTask('publish its status', STATUS_INTERVAL_MS, () => this.publishStatus());
    this.readinessTask = this.startTask('check its engine', READINESS_INTERVAL_MS, (stopping) =>
      this.readiness.check(stopping),
    );
    this.reaperTask = this.startTask('look for abandoned containers', REAP_INTERVAL_MS, async () =>
      metrics.containersReaped.inc(await reaper.reap()),
    );
    this.syncTask = this.startTask('look for images to fetch or build', IMAGE_SYNC_INTERVAL_MS, async () => {
      await images.sync.review();
      await images.firstUse.review();
    });
    this.pushTask = this.startTask('store its images', IMAGE_REVIEW_INTERVAL_MS, (stopping) =>
      images.pusher.pushAll(stopping),
    );
    this.evictionTask = this.startTask('review its images', IMAGE_REVIEW_INTERVAL_MS, () => images.fetched.review());
    this.usageTask = this.startTask('report usage', USAGE_INTERVAL_MS, () => meter.report());
    health.onChange = () => this.onReadinessChange();
    redis.on('close', () => reaper.forgetAbsences());
    redis.on('ready', this.statusTask.runNow);
  }

  get whyNotReady(): string | undefined {
    if (performance.now() - this.storeFullAt < STORE_FULL_FOR_MS) return STORE_FULL_MESSAGE;
    if (this.stopping.signal.aborted) return 'The worker is shutting down.';
    if (this.isCordoned) return CORDONED_MESSAGE;
    return this.readiness.whyNotReady ?? this.options.health.storageFault?.message;
  }

  /**
   * Running jobs may finish until `graceOver` aborts. Then they are stopped, and go back to their queues.
   * Calls into sandboxes may go on until `sandboxesOver` aborts. Every sandbox is saved and handed back.
   */
  async stop(graceOver: AbortSignal, sandboxesOver: AbortSignal): Promise<void> {
    this.stopping.abort();
    this.statusTask.runNow();
    if (graceOver.aborted) this.abandon.abort();
    graceOver.addEventListener('abort', () => this.abandon.abort());
    await Promise.all([
      this.dispatcher.drain(),
      this.readinessTask.stop(),
      this.reaperTask.stop(),
      this.syncTask.stop(),
      this.pushTask.stop(),
      this.pools.close(),
      this.sandboxes.close(sandboxesOver),
      this.builds.close(),
      this.webhooks.stop(graceOver),
    ]);
    await this.server.app.close();
    await Promise.all([this.removals.drained(), this.readiness.proofs.settled()]);
    // A fetch that nobody waits for any more ends here, and a last review gives up the worker's hold on its images.
    this.abandon.abort();
    await Promise.all([this.evictionTask.stop(), this.usageTask.stop(), this.refusals.stop()]);
    await this.meter.report().catch(() => {});
    await this.images.fetched.review().catch(() => {});
    // The status is withdrawn last, or another worker's reaper could take the containers of jobs that are finishing.
    await this.statusTask.stop();
    await this.registry.remove(this.options.id).catch(() => {});
  }

  private queueKeys(): QueueKey[] {
    const { readiness, images } = this;
    return readiness.whyNotReady ? [] : [...readiness.queueKeys, ...images.firstUse.hopelessQueues];
  }

  private createPools(): Pools {
    const { metrics, log } = this.options;
    return new Pools({
      startContainer: (launcher, template, spec) => startContainer(launcher, template, spec, metrics),
      removals: this.removals,
      log,
      desired: () => this.desiredPools(),
      freeMemoryMb: () => this.budget.freeMemoryMb,
    });
  }

  private noteStoreFull(): void {
    if (this.whyNotReady !== STORE_FULL_MESSAGE) this.options.log.error(STORE_FULL_MESSAGE);
    this.storeFullAt = performance.now();
  }

  private registerMetrics(): void {
    const { readiness, pools, removals } = this;
    const { metrics, engineName } = this.options;
    metrics.containers.set({ state: 'busy' }, 0);
    metrics.beforeScrape(async () => updateWorkerMetrics(metrics, { engineName, readiness, pools, removals }));
    zeroWorkerCounters(metrics);
  }

  /**
   * A task logs no outage: the health check reports those of the store, and the readiness check those of the engine.
   */
  private startTask(action: string, intervalMs: number, task: (stopping: AbortSignal) => Promise<void>): RepeatingTask {
    const logFault = logUnlessOutage(this.options.log, `the worker could not ${action}`);
    return repeat(intervalMs, task, (error) => {
      const isAlreadyReported = error instanceof EngineError && this.readiness.whyNotReady;
      if (!isAlreadyReported) logFault(error);
    });
  }

  /** Resolves when apis can see the change. */
  private setCordoned(isCordoned: boolean): Promise<void> {
    this.isCordoned = isCordoned;
    this.options.log.info(isCordoned ? 'the worker is cordoned' : 'the worker takes work again');
    this.dispatcher.wake();
    return this.publishStatus();
  }

  private invalidateProofs(reason: string): void {
    this.readiness.invalidateProofs(reason);
    this.readinessTask.runNow();
  }

  private desiredPools(): DesiredPool[] {
    const { maxExecutionSize } = this.budget;
    if (!maxExecutionSize || this.readiness.whyNotReady) return [];
    const pools = desiredPools(this.readiness, this.options.config(), maxExecutionSize);
    return this.options.maxSandboxes > 0 ? pools : pools.filter(({ purpose }) => purpose !== 'sandbox');
  }

  private onReadinessChange(): void {
    const profile = this.readiness.launcher?.profile;
    if (profile) {
      this.budget.fitTo(profile);
      this.removals.fitTo(profile);
    }
    this.statusTask.runNow();
    this.dispatcher.wake();
    this.pools.wake();
    const { maxSandboxes, prebuildTemplates } = this.options;
    if (!this.readiness.whyNotReady && maxSandboxes > 0) this.images.backgroundBuilds.prebuild(prebuildTemplates);
  }

  private publishStatus(): Promise<void> {
    const { inventory, launcher } = this.readiness;
    const keepsMemory = launcher?.restore !== undefined;
    return this.registry.publish({
      v: 1,
      id: this.options.id,
      host: hostname(),
      whyNotReady: this.whyNotReady ?? null,
      isStarting: this.readiness.isStarting && !this.stopping.signal.aborted,
      largest: this.budget.maxExecutionSize ?? null,
      offers: [...inventory.installed.values()],
      fetchable: this.images.sync.fetchable,
      buildable: this.images.firstUse.buildable,
      faults: { ...this.images.backgroundBuilds.fetchFaults, ...this.images.firstUse.faults, ...inventory.faults },
      runtimes: this.readiness.provedRuntimes,
      builds: this.builds.count,
      sandboxes: this.serverUrl
        ? { url: this.serverUrl(), secret: this.server.secret, room: this.sandboxes.freeSlots, keepsMemory }
        : undefined,
    });
  }
}
