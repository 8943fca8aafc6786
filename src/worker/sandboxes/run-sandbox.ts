// A sandbox's life in one container. Start at runSandbox: the functions below it are its steps, in order.
import { servedNameOf } from '../../core/config/template.js';
import { type EndReason, SandboxError } from '../../core/contract/sandbox.js';
import { keepsAllFiles } from '../../core/contract/sandbox-end.js';
import { isOutage } from '../../core/store/errors.js';
import { messageOf } from '../../core/system/errors.js';
import type { ContainerSize } from '../engines/engine.js';
import { retryDuringOutage } from '../executions/retry-during-outage.js';
import type { HeldContainer, JobContainers } from '../pool/job-containers.js';
import { overheadMbOf } from '../pool/warm-container.js';
import { HostedSandbox, type HostedSandboxContext, type SandboxContainer } from './hosted-sandbox.js';
import type { MemoryGrant } from './memory/grant.js';
import { checkVolumeFolders, type NewSandbox } from './new-sandbox.js';
import { startBackgroundSaving } from './saving/background.js';
import { type MemoryOutcome, MemorySetUpError, restoreMemory } from './saving/memory/restore-memory.js';
import type { SharedLimit } from './saving/shared-limit.js';
import { setUpSandbox } from './set-up.js';
import { type SandboxSlots, SHARE_FOR_OTHER_KEYS } from './slots.js';

/** The metric has fewer reasons than callers are told. Its `memory` alerts the operator that the worker ran out. */
const METRIC_REASONS: Partial<Record<EndReason, string>> = {
  worker_memory: 'memory',
  out_of_memory: 'lost',
  save_failed: 'lost',
  vm_failed: 'lost',
};

/** The parts of the worker that all of its sandboxes share. */
export interface SandboxContext extends HostedSandboxContext {
  slots: SandboxSlots;
  /** The sandboxes that have a container, by id. */
  live: Map<string, HostedSandbox>;
  /** A sandbox stays here from the end of its container until that is cleaned up, by when Redis knows of it. */
  ended: Map<string, HostedSandbox>;
  autosaves: SharedLimit;
  /** This aborts when the worker is shutting down, and its grace period is over. */
  abandon: AbortSignal;
  onEngineFailure(error: unknown): void;
}

/**
 * Runs a sandbox, and resolves when its container has ended and all that it held is released. It rejects if the sandbox
 * gets no container. Otherwise it calls `onStarted`.
 */
export async function runSandbox(
  request: NewSandbox,
  context: SandboxContext,
  onStarted: (hosted: HostedSandbox) => void,
): Promise<void> {
  const { slots, memory } = context;
  slots.take(request.call);
  let grant: MemoryGrant | undefined;
  let hosted: HostedSandbox;
  try {
    grant = await grantMemory(request, context);
    hosted = register(request, grant, await restoreOrAcquire(request, context), context);
  } catch (error) {
    await request.containers.destroyAll();
    if (grant) memory.release(grant);
    slots.release(request.call.id);
    throw error;
  }

  // The set-up is not awaited, because a sandbox that ends in the middle of it must be released at once.
  hosted.whenReady = setUpSandbox(hosted, request, context)
    .then(() => recordInRedis(hosted, request, context))
    .catch((error: unknown) => abandonSetUp(hosted, error));
  onStarted(hosted);

  // Meanwhile worker-server.ts serves calls to the sandbox, and lifecycle.ts pauses, resumes and finally ends it.
  await hosted.whenEnded;

  const reason = await hosted.findEndReason();
  await releaseEverything(hosted, request, reason, context);
}

function grantMemory({ call, containers, filesMb }: NewSandbox, { memory }: SandboxContext): Promise<MemoryGrant> {
  const { profile } = containers;
  const options = {
    owner: call.caller.owner,
    fullMb: call.description.size.memoryMb,
    overheadMb: overheadMbOf(profile, call.description.size.memoryMb),
    canResize: profile.canResize,
    filesMb,
  };
  return memory.admit(options, call.leavesRoom ? SHARE_FOR_OTHER_KEYS : 0);
}

async function restoreOrAcquire(request: NewSandbox, context: SandboxContext): Promise<SandboxContainer> {
  const restore = (): Promise<MemoryOutcome> => restoreMemory(request, context);
  const outcome = await (request.saved?.tree.memory
    ? context.transfers.for(request.call.caller.owner)(restore)
    : restore());
  if ('loss' in outcome) return { ...(await acquireContainer(request, context)), memoryLoss: outcome.loss };
  return { ...outcome, folders: outcome.restored.handover.folders };
}

async function acquireContainer(request: NewSandbox, context: SandboxContext): Promise<SandboxContainer> {
  const { call, containers, templateFolders } = request;
  const acquire = async (): Promise<SandboxContainer> => {
    const folders = [...request.folders, ...(await checkVolumeFolders(request))];
    const hasCallerFolders = folders.length > templateFolders.length;
    const container = await acquireAndProbe(containers, { ...call.description.size, folders, hasCallerFolders });
    return { container, folders };
  };
  try {
    return await acquire().catch((error: unknown) => {
      if (error instanceof SandboxError || !containers.shouldRetryWithoutPool()) throw error;
      return acquire();
    });
  } catch (error) {
    if (error instanceof SandboxError) throw error;
    // A caller made a built image, so its failure says nothing of the engine, and must not stop other keys' work.
    if (request.template.tree) context.log.error({ err: error }, 'a sandbox of a built image could not be started');
    else context.onEngineFailure(error);
    throw new SandboxError('unavailable', 'The worker could not start a container. Its log has the cause.');
  }
}

/** A pooled container can have died unnoticed, so its guest must answer one request before it is used. */
async function acquireAndProbe(containers: JobContainers, size: ContainerSize): Promise<HeldContainer> {
  const container = await containers.acquire(size, 'sandbox');
  await container.guest.usedBytes('/tmp');
  return container;
}

function register(
  request: NewSandbox,
  grant: MemoryGrant,
  acquired: SandboxContainer,
  context: SandboxContext,
): HostedSandbox {
  const hosted = new HostedSandbox({ request, grant, ...acquired, onEnd: () => unregister(hosted, context) }, context);
  const { previous } = request.call;
  const template = servedNameOf(request.template);
  context.live.set(hosted.id, hosted);
  context.metrics.sandboxesStarted.inc({ template });
  hosted.log.info({ template, restoredAfter: previous?.cause }, 'sandbox started');
  return hosted;
}

class DisownedError extends SandboxError {}

/** No api can find a sandbox until its record in Redis names this worker. */
async function recordInRedis(hosted: HostedSandbox, { call }: NewSandbox, context: SandboxContext): Promise<void> {
  // Rules that the sandbox inherited are kept as they were, even if they could not be granted this time.
  const sealed = await hosted.seal({ isNetworkInherited: !call.network });
  if (hosted.ended.aborted) throw new SandboxError('unavailable', 'Its container ended as it was starting.');
  hosted.sandbox.lifecycle.begin();
  const [disowned] = await context.leases.report(hosted.lease.worker, [{ ...hosted.status, sealed }]);
  // The api has given up waiting, and has erased the record or offered it to another worker.
  if (disowned) throw new DisownedError('unavailable', 'The worker took too long to start it.');
  hosted.isRecorded = true;
  if (call.previous) context.metrics.restores.inc({ files: keepsAllFiles(call.previous.cause) ? 'all' : 'last_save' });
  startBackgroundSaving({
    saver: hosted.saver,
    saveIntervalMs: () => context.config().sandboxes.saveIntervalMs,
    limitAutosaves: context.autosaves.for(call.caller.owner),
    onFailure: (error) => hosted.tellOfSaveFailure(error),
    ended: hosted.ended,
  });
}

function abandonSetUp(hosted: HostedSandbox, error: unknown): never {
  hosted.sandbox.lifecycle.end('lost');
  const isPassing = isOutage(error) || (error instanceof Error && isOutage(error.cause));
  const mayBeMemory = hosted.options.restored && !isPassing && !(error instanceof DisownedError);
  throw mayBeMemory ? new MemorySetUpError(messageOf(error), { cause: error }) : error;
}

/**
 * This runs synchronously as the sandbox ends, and before its callers are cut off. A caller whose stream breaks
 * therefore finds the sandbox gone when it asks why.
 */
function unregister(hosted: HostedSandbox, { live, ended, slots }: SandboxContext): void {
  live.delete(hosted.id);
  ended.set(hosted.id, hosted);
  slots.release(hosted.id);
}

async function releaseEverything(
  hosted: HostedSandbox,
  { containers }: NewSandbox,
  reason: EndReason,
  context: SandboxContext,
): Promise<void> {
  const { metrics, ended } = context;
  const isStored = keepsAllFiles(reason);
  metrics.sandboxesEnded.inc({ reason: isStored ? 'stored' : (METRIC_REASONS[reason] ?? reason) });
  hosted.log.info({ reason }, isStored ? 'sandbox stored' : 'sandbox ended');
  await Promise.allSettled([
    handBack(hosted, reason, context),
    releaseContainerAndMemory(containers, hosted.grant, context),
    hosted.sandbox.network.close(),
  ]);
  if (ended.get(hosted.id) === hosted) ended.delete(hosted.id);
}

/** If this gives up, the next call for the sandbox has the host hand it back. */
async function handBack(hosted: HostedSandbox, reason: EndReason, { leases, abandon }: SandboxContext): Promise<void> {
  const lifetime = hosted.isRecorded ? hosted.status.lifetime : undefined;
  await retryDuringOutage(() => leases.release(hosted.lease, reason, lifetime), abandon).finally(hosted.markHandedBack);
}

async function releaseContainerAndMemory(
  containers: JobContainers,
  grant: MemoryGrant,
  { memory }: SandboxContext,
): Promise<void> {
  try {
    await containers.destroyAll();
    // A frozen container does not notice that its stream has closed, and keeps its memory until it is removed.
    if (grant.isFrozen) await containers.whenRemoved();
  } finally {
    memory.release(grant);
  }
}
