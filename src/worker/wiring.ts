// Connects the larger parts of a worker to each other. worker.ts starts and stops them.

import type { Redis } from 'ioredis';
import { BUILT_TEMPLATES } from '../core/config/template.js';
import { SandboxError } from '../core/contract/sandbox.js';
import type { ObjectStore } from '../core/storage/object-store.js';
import { AttemptStore } from '../core/store/attempts.js';
import { BuildLeases } from '../core/store/build-leases.js';
import { logUnlessOutage } from '../core/store/errors.js';
import type { StoreHealth } from '../core/store/health.js';
import type { PubSub } from '../core/store/pub-sub.js';
import type { RefusalLog } from '../core/store/refusal-log.js';
import { SandboxApprovals } from '../core/store/sandbox-approvals.js';
import { SandboxLeases } from '../core/store/sandbox-leases.js';
import { SandboxRecords } from '../core/store/sandbox-records.js';
import { VolumeRecords } from '../core/store/volume-records.js';
import type { Metrics } from '../core/telemetry/metrics.js';
import type { Tracer } from '../core/telemetry/tracing/tracer.js';
import type { TreeStore } from '../core/trees/tree-store.js';
import { costOf, type ResourceBudget, type ResourceCost } from './budget.js';
import { BuildHost } from './builds/build-host.js';
import { Dispatcher, type DispatcherOptions } from './dispatcher.js';
import type { Egress } from './egress/egress.js';
import { EngineError } from './engines/engine.js';
import type { ImageImporter } from './engines/image-store.js';
import { Job, type JobContext, type JobTarget } from './executions/job.js';
import { handleJob } from './executions/run-execution.js';
import type { ImageInstaller } from './images/installer.js';
import type { RegistrySettings } from './images/operator/registry-copier.js';
import type { WorkerImages } from './images/worker-images.js';
import { JobContainers } from './pool/job-containers.js';
import type { Pools } from './pool/pools.js';
import type { RemovalQueue } from './pool/removal-queue.js';
import type { Readiness, ReadinessOptions } from './readiness.js';
import { SandboxHost } from './sandboxes/host.js';
import type { Sealer } from './sandboxes/saving/sealer.js';
import type { UsageMeter } from './usage-meter.js';

export interface WorkerOptions extends Omit<ReadinessOptions, 'onChange' | 'supplier'> {
  id: string;
  engineName: string;
  redis: Redis;
  objects: ObjectStore;
  health: StoreHealth;
  pubSub: PubSub;
  metrics: Metrics;
  tracer: Tracer | undefined;
  /** The cores and memory that the worker may use. Whichever is left undefined is derived from the host. */
  capacity: Partial<ResourceCost>;
  maxSandboxes: number;
  installer: ImageInstaller;
  importer: ImageImporter;
  /** Whether the worker stores the operator's images that its host has built, and fetches those that others have. */
  sharesImages: boolean;
  /** This is set if the worker pulls templates' images by itself, and not through Docker. */
  registries: RegistrySettings | undefined;
  /** Fetched images may take this much of the host's disk. */
  imageCacheMb: number;
  /** The templates to build once the worker is ready, so that their first sandboxes need not wait. */
  prebuildTemplates: readonly string[];
  /** The operator's secrets that encrypt sandboxes' settings. With none, a key in storage does. */
  encryptionKeys: readonly string[];
  /** Reads an environment variable that holds a secret. */
  readVariable(name: string): string | undefined;
}

/** Executions, sandboxes and builds all work with these. */
export interface WorkerParts {
  options: WorkerOptions;
  readiness: Readiness;
  budget: ResourceBudget;
  pools: Pools;
  removals: RemovalQueue;
  egress: Egress;
  trees: TreeStore;
  sealer: Sealer;
  images: WorkerImages;
  meter: UsageMeter;
  refusals: RefusalLog;
  /** Aborts when the grace period for running jobs is over. */
  abandon: AbortSignal;
  whyNotReady(): string | undefined;
  onEngineFailure(reason: string): void;
}

export function createDispatcher(
  parts: WorkerParts,
  hooks: Pick<DispatcherOptions, 'queueKeys' | 'onBlockedBySandboxes' | 'onStoreFull'>,
): Dispatcher {
  const { readiness, budget, pools, removals, egress, trees, images, abandon, onEngineFailure } = parts;
  const { redis, objects, pubSub, config, metrics, log, tracer } = parts.options;
  const context: JobContext = {
    pubSub,
    config,
    metrics,
    log,
    tracer,
    pools,
    removals,
    egress,
    trees,
    abandon,
    onEngineFailure,
    meter: parts.meter,
    isBusy: () => budget.hasReservedCpus,
    attempts: new AttemptStore(redis, objects),
    images: images.built,
    installedPackages: () => readiness.inventory.packages,
  };
  return new Dispatcher({
    ...hooks,
    redis,
    pubSub,
    budget,
    onError: logUnlessOutage(log, 'a call to the queue failed'),
    defaultCost: () => costOf({ ...config().limits.default, compiles: false }, config(), readiness.launcher?.profile),
    costOf: async (job) => {
      const size = job.size ?? (await context.attempts.sizeOf(job.id));
      return size ? costOf(size, config(), readiness.launcher?.profile) : undefined;
    },
    handle: (claimed, { template, runtime }, reservation) => {
      const isBuilt = template === BUILT_TEMPLATES;
      const maxSize = budget.maxExecutionSize;
      const checkerTemplate = claimed.size?.checker?.template;
      let refusal = images.firstUse.whyHopeless({ template, runtime });
      if (checkerTemplate) refusal ??= images.firstUse.whyHopeless({ template: checkerTemplate, runtime });
      if (refusal && readiness.launcher && maxSize) {
        const target = { launcher: readiness.launcher, template, maxSize, image: undefined, refusal };
        return handleJob(new Job(claimed, target, context, reservation));
      }
      const launcher = isBuilt ? readiness.builtLauncherFor(runtime, false) : readiness.launcherFor(template, runtime);
      if (!launcher || !maxSize) return claimed.requeue();
      const checker = checkerTemplate ? holdChecker(checkerTemplate, runtime, parts) : undefined;
      // Another worker may have the checker's image, or this one may have it soon.
      if (checkerTemplate && !checker) return claimed.postpone();
      const target = { launcher, template, maxSize, checker, image: images.holdInstalled(template) };
      return handleJob(new Job(claimed, target, context, reservation));
    },
  });
}

/** If the worker lacks the template's image, this returns undefined, and has it fetched or built where that is possible. */
function holdChecker(
  template: string,
  runtime: string | undefined,
  { readiness, images }: WorkerParts,
): JobTarget['checker'] {
  const launcher = readiness.launcherFor(template, runtime);
  const image = launcher && images.holdInstalled(template);
  if (launcher && image) return { launcher, template, image };
  try {
    if (!readiness.inventory.installed.has(template)) images.backgroundBuilds.request(template);
  } catch (error) {
    if (!(error instanceof SandboxError)) throw error;
  }
  return undefined;
}

export function createSandboxHost(parts: WorkerParts): SandboxHost {
  const { readiness, budget, pools, removals, egress, trees, sealer, images } = parts;
  const { id, redis, config, metrics, log, maxSandboxes } = parts.options;
  return new SandboxHost({
    worker: id,
    maxSandboxes,
    budget,
    config,
    metrics,
    log,
    egress,
    trees,
    sealer,
    meter: parts.meter,
    refusals: parts.refusals,
    approvals: new SandboxApprovals(redis),
    records: new SandboxRecords(redis),
    leases: new SandboxLeases(redis),
    volumes: new VolumeRecords(redis),
    images: images.built,
    pools: {
      desiredMb: () => pools.all.reduce((sum, { target, containerMb }) => sum + target * containerMb, 0),
      makeRoom: () => pools.makeRoom(),
    },
    launcherFor: (template, runtime) => {
      if (parts.whyNotReady() || removals.isBackedUp) return undefined;
      if (template.tree) return readiness.builtLauncherFor(runtime, template.root);
      return readiness.sandboxLauncherFor(template.name, runtime);
    },
    holdInstalled: (template) => images.holdInstalled(template),
    containersOf: (launcher, subject) => new JobContainers(launcher, subject, { pools, removals, metrics }),
    foldersFor: (template) => readiness.inventory.sandboxFolders.get(template) ?? [],
    installedPackages: () => readiness.inventory.packages,
    onEngineFailure: (error) => {
      log.error({ err: error }, 'a sandbox could not be started');
      if (error instanceof EngineError) parts.onEngineFailure(error.message);
    },
  });
}

export function createBuildHost(parts: WorkerParts, onBudgetFreed: () => void): BuildHost {
  const { readiness, budget, pools, removals, egress, trees, images, abandon, whyNotReady } = parts;
  const { id, redis, config, dataDir, installer, metrics, log } = parts.options;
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
    trees,
    abandon,
    whyNotReady,
    onBudgetFreed,
    images: images.built,
    imageRecords: images.records,
    supplier: images.supplier,
    backgroundBuilds: images.backgroundBuilds,
    leases: new BuildLeases(redis),
    digestOf: (template) => readiness.inventory.installed.get(template)?.image,
    requireLauncher: (runtime, hasRoot) => {
      const launcher = readiness.builtLauncherFor(runtime, hasRoot);
      if (launcher) return launcher;
      const reason = readiness.whyNotReady ?? readiness.whyNoRoot(runtime);
      throw new SandboxError('unavailable', `A build needs a container with root, and this worker has none. ${reason}`);
    },
  });
}
