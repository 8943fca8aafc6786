// Wires a worker's parts together, runs its background tasks, and shuts it all down in order.
// To follow one execution from start to finish, read executions/run-execution.ts.
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import type { Redis } from 'ioredis';
import { BUILT_TEMPLATES } from '../core/config/template.js';
import { SandboxError } from '../core/contract/sandbox.js';
import type { ObjectStore } from '../core/storage/object-store.js';
import { AttemptStore } from '../core/store/attempts.js';
import { BuildLeases } from '../core/store/build-leases.js';
import { EgressLog } from '../core/store/egress-log.js';
import { logUnlessOutage } from '../core/store/errors.js';
import type { StoreHealth } from '../core/store/health.js';
import type { PubSub } from '../core/store/pub-sub.js';
import { SandboxLeases } from '../core/store/sandbox-leases.js';
import { SandboxRecords } from '../core/store/sandbox-records.js';
import { VolumeRecords } from '../core/store/volume-records.js';
import { WorkerRegistry } from '../core/store/worker-registry.js';
import { type RepeatingTask, repeat } from '../core/system/repeat.js';
import type { Metrics } from '../core/telemetry/metrics.js';
import { zeroWorkerCounters } from '../core/telemetry/zero-counters.js';
import { TreeStore } from '../core/trees/tree-store.js';
import { costOf, ResourceBudget, type ResourceCost } from './budget.js';
import { BuildHost } from './builds/build-host.js';
import { Dispatcher } from './dispatcher.js';
import { Egress } from './egress/egress.js';
import { SYSTEM_NETWORK_ACCESS } from './egress/network-access.js';
import { EngineError } from './engines/engine.js';
import type { ImageImporter } from './engines/image-store.js';
import { Job, type JobContext } from './executions/job.js';
import { handleJob } from './executions/run-execution.js';
import { BackgroundBuilds } from './images/background-builds.js';
import { BuiltImages, installedAs } from './images/stored/built-images.js';
import { FetchedImages } from './images/stored/fetched-images.js';
import { type DesiredPool, desiredPools } from './pool/desired-pools.js';
import { JobContainers } from './pool/job-containers.js';
import { Pools } from './pool/pools.js';
import { RemovalQueue } from './pool/removal-queue.js';
import { startContainer } from './pool/start-container.js';
import { Readiness, type ReadinessOptions } from './readiness.js';
import { Reaper } from './reaper.js';
import { SandboxHost } from './sandboxes/host.js';
import { Sealer } from './sandboxes/saving/sealer.js';
import { type WorkerControls, WorkerServer } from './sandboxes/worker-server.js';
import { updateWorkerMetrics } from './worker-metrics.js';

const READINESS_INTERVAL_MS = 1000;
const STATUS_INTERVAL_MS = 2000;
const REAP_INTERVAL_MS = 5000;
const IMAGE_REVIEW_INTERVAL_MS = 5000;
/** The queues are polled every second, so if Redis has refused no claim for this long, it has room again. */
const STORE_FULL_FOR_MS = 3000;
const STORE_FULL_MESSAGE = 'Redis is over its maxmemory, so no job can be taken. Erase results, or raise it.';
const CORDONED_MESSAGE =
  'The worker is cordoned. It takes work again after a restart, or after: fumehood drain --uncordon';

export interface WorkerOptions extends Omit<ReadinessOptions, 'onChange'> {
  id: string;
  engineName: string;
  redis: Redis;
  objects: ObjectStore;
  health: StoreHealth;
  pubSub: PubSub;
  metrics: Metrics;
  /** The cores and memory that the worker may use. Whichever is left undefined is derived from the host. */
  capacity: Partial<ResourceCost>;
  maxSandboxes: number;
  importer: ImageImporter;
  /** Built images may take this much of the host's disk. */
  imageCacheMb: number;
  /** The templates to build once the worker is ready, so that their first sandboxes need not wait. */
  prebuildTemplates: readonly string[];
  /** The operator's secrets that encrypt sandboxes' settings. With none, a key in storage does. */
  encryptionKeys: readonly string[];
  /** Reads an environment variable that holds a secret. */
  readVariable(name: string): string | undefined;
}

export class Worker {
  /** Apis reach this worker's sandboxes through this server. Whoever creates the worker makes it listen. */
  readonly server: WorkerServer;
  /** Returns the URL at which apis reach `server`. Until this is set, no sandbox is placed on the worker. */
  serverUrl: (() => string) | undefined;

  private readonly egress: Egress;
  private readonly sandboxes: SandboxHost;
  private readonly readiness: Readiness;
  private readonly backgroundBuilds: BackgroundBuilds;
  private readonly builds: BuildHost;
  private readonly images: BuiltImages;
  private readonly registry: WorkerRegistry;
  private readonly budget: ResourceBudget;
  private readonly removals: RemovalQueue;
  private readonly pools: Pools;
  private readonly dispatcher: Dispatcher;
  private readonly readinessTask: RepeatingTask;
  private readonly statusTask: RepeatingTask;
  private readonly reaperTask: RepeatingTask;
  private readonly imageTask: RepeatingTask;
  /** Aborts when shutdown begins. */
  private readonly stopping = new AbortController();
  /** Aborts when the grace period for running jobs is over. */
  private readonly abandon = new AbortController();
  private storeFullAt = -Infinity;
  private isCordoned = false;

  constructor(private readonly options: WorkerOptions) {
    const { id, engine, redis, metrics, log } = options;
    // Egress comes first, because a missing secret must stop the start before anything is under way.
    this.egress = new Egress({ ...options, store: new EgressLog(redis), networkAccess: SYSTEM_NETWORK_ACCESS });
    // Every running job listens to this signal.
    setMaxListeners(0, this.abandon.signal);
    this.readiness = new Readiness({ ...options, onChange: () => this.onReadinessChange() });
    this.registry = new WorkerRegistry(redis);
    this.budget = new ResourceBudget(options.capacity);
    this.removals = new RemovalQueue(metrics, log, () => this.dispatcher.wake());
    this.pools = this.createPools();
    const trees = new TreeStore(redis, options.objects);
    const sealer = new Sealer(options.objects, options.encryptionKeys);
    const fetched = new FetchedImages(
      { ...options, isStored: (tree) => trees.records.exists(tree) },
      this.abandon.signal,
    );
    this.images = new BuiltImages(fetched, trees, sealer);
    this.dispatcher = this.createDispatcher(trees);
    this.sandboxes = this.createSandboxHost(trees, sealer);
    this.backgroundBuilds = new BackgroundBuilds(options, this.stopping.signal);
    this.builds = this.createBuildHost(trees);
    const controls: WorkerControls = {
      install: (template) => this.backgroundBuilds.request(template),
      build: (call) => this.builds.accept(call).then(this.statusTask.runNow),
      setCordoned: (value) => this.setCordoned(value),
    };
    this.server = new WorkerServer(this.sandboxes, controls, log);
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
    this.imageTask = this.startTask('review its built images', IMAGE_REVIEW_INTERVAL_MS, () => fetched.review());
    options.health.onChange = () => this.onReadinessChange();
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
      this.pools.close(),
      this.sandboxes.close(sandboxesOver),
      this.builds.close(),
    ]);
    await this.server.app.close();
    await Promise.all([this.removals.drained(), this.readiness.proofs.settled()]);
    // A fetch that nobody waits for any more ends here, and a last review gives up the worker's hold on its images.
    this.abandon.abort();
    await this.imageTask.stop();
    await this.images.fetched.review().catch(() => {});
    // The status is withdrawn last, or another worker's reaper could take the containers of jobs that are finishing.
    await this.statusTask.stop();
    await this.registry.remove(this.options.id).catch(() => {});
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

  private createDispatcher(trees: TreeStore): Dispatcher {
    const { readiness, budget, pools, removals, egress } = this;
    const { redis, objects, health, pubSub, config, metrics, log } = this.options;
    const context: JobContext = {
      pubSub,
      config,
      metrics,
      log,
      pools,
      removals,
      egress,
      attempts: new AttemptStore(redis, objects),
      trees,
      images: this.images,
      abandon: this.abandon.signal,
      installedPackages: () => readiness.inventory.packages,
      onEngineFailure: (reason) => this.invalidateProofs(reason),
    };
    return new Dispatcher({
      redis,
      pubSub,
      budget,
      queueKeys: () => (removals.isBackedUp || health.storageFault || this.isCordoned ? [] : readiness.queueKeys),
      onBlockedBySandboxes: () => void this.sandboxes.storeOneFrozen(),
      onStoreFull: () => {
        if (this.whyNotReady !== STORE_FULL_MESSAGE) log.error(STORE_FULL_MESSAGE);
        this.storeFullAt = performance.now();
      },
      onError: logUnlessOutage(log, 'a call to the queue failed'),
      defaultCost: () => config().limits.default,
      costOf: async ({ id }) => {
        const size = await context.attempts.sizeOf(id);
        return size ? costOf(size.spec, size.compiles, config()) : undefined;
      },
      handle: (claimed, { template, runtime }, releaseBudget) => {
        const isBuilt = template === BUILT_TEMPLATES;
        const launcher = isBuilt
          ? readiness.builtLauncherFor(runtime, false)
          : readiness.launcherFor(template, runtime);
        // Only the execution's record says which built image it needs.
        const installed = isBuilt ? installedAs({ digest: '' }) : readiness.inventory.installed.get(template);
        const maxSize = budget.maxExecutionSize;
        if (!launcher || !installed || !maxSize) return claimed.requeue();
        return handleJob(new Job(claimed, { launcher, installed, maxSize }, context, releaseBudget));
      },
    });
  }

  private createSandboxHost(trees: TreeStore, sealer: Sealer): SandboxHost {
    const { readiness, budget, pools, removals, egress } = this;
    const { id, redis, config, metrics, log, maxSandboxes } = this.options;
    return new SandboxHost({
      worker: id,
      maxSandboxes,
      budget,
      config,
      metrics,
      log,
      egress,
      records: new SandboxRecords(redis),
      leases: new SandboxLeases(redis),
      volumes: new VolumeRecords(redis),
      trees,
      sealer,
      images: this.images,
      pools: {
        desiredMb: () => pools.all.reduce((sum, { target, containerMb }) => sum + target * containerMb, 0),
        makeRoom: () => pools.makeRoom(),
      },
      launcherFor: (template, runtime) => {
        if (this.whyNotReady || removals.isBackedUp) return undefined;
        if (template.tree) return readiness.builtLauncherFor(runtime, template.root);
        return readiness.sandboxLauncherFor(template.name, runtime);
      },
      installedFor: (template) => readiness.inventory.installed.get(template),
      containersOf: (launcher, installed) => new JobContainers(launcher, installed, { pools, removals, metrics }),
      foldersFor: (template) => readiness.inventory.sandboxFolders.get(template) ?? [],
      installedPackages: () => readiness.inventory.packages,
      onEngineFailure: (error) => {
        log.error({ err: error }, 'a sandbox could not be started');
        if (error instanceof EngineError) this.invalidateProofs(error.message);
      },
    });
  }

  private createBuildHost(trees: TreeStore): BuildHost {
    const { readiness, budget, pools, removals, egress, images, backgroundBuilds } = this;
    const { id, redis, config, dataDir, installer, metrics, log } = this.options;
    return new BuildHost({
      worker: id,
      config,
      dataDir,
      installer,
      metrics,
      log,
      budget,
      pools,
      removals,
      egress,
      images,
      trees,
      backgroundBuilds,
      leases: new BuildLeases(redis),
      abandon: this.abandon.signal,
      whyNotReady: () => this.whyNotReady,
      onBudgetFreed: this.dispatcher.wake,
      digestOf: (template) => readiness.inventory.installed.get(template)?.image,
      requireLauncher: (runtime, hasRoot) => {
        const launcher = readiness.builtLauncherFor(runtime, hasRoot);
        if (launcher) return launcher;
        const reason = readiness.whyNotReady ?? readiness.whyNoRoot(runtime);
        throw new SandboxError(
          'unavailable',
          `A build needs a container with root, and this worker has none. ${reason}`,
        );
      },
    });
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
    if (this.readiness.launcher) this.budget.fitTo(this.readiness.launcher.profile);
    this.statusTask.runNow();
    this.dispatcher.wake();
    this.pools.wake();
    const { maxSandboxes, prebuildTemplates } = this.options;
    if (!this.readiness.whyNotReady && maxSandboxes > 0) this.backgroundBuilds.prebuild(prebuildTemplates);
  }

  private publishStatus(): Promise<void> {
    const { inventory } = this.readiness;
    return this.registry.publish({
      v: 1,
      id: this.options.id,
      host: hostname(),
      whyNotReady: this.whyNotReady ?? null,
      isStarting: this.readiness.isStarting && !this.stopping.signal.aborted,
      largest: this.budget.maxExecutionSize ?? null,
      offers: [...inventory.installed.values()],
      faults: inventory.faults,
      runtimes: this.readiness.provedRuntimes,
      builds: this.builds.count,
      sandboxes: this.serverUrl
        ? { url: this.serverUrl(), secret: this.server.secret, room: this.sandboxes.freeSlots }
        : undefined,
    });
  }
}
