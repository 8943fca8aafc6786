// Finds a worker for a sandbox that is new or stored. The api asks workers directly, and not through a queue: the caller
// is waiting, a full fleet should say so at once, and the answer proves that the worker can be reached.
import { policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { servedNameOf, type Template } from '../../core/config/template.js';
import { SandboxError, type SandboxErrorCode } from '../../core/contract/sandbox.js';
import { keepsSavedMemory } from '../../core/contract/sandbox-end.js';
import { type CreateCall, type WorkerReply, workerReplySchema } from '../../core/contract/worker-calls.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { SandboxLeases } from '../../core/store/sandbox-leases.js';
import type { SandboxRecords } from '../../core/store/sandbox-records.js';
import { whyNoRuntime, workersServing } from '../../core/store/worker-registry.js';
import type { ServedTemplate, TemplateWait } from '../templates/template-wait.js';
import { requireSandboxQuota } from './sandbox-limits.js';
import { readySandboxWorkers, type WorkerClient, type WorkerTarget } from './worker-client.js';

/**
 * These codes blame the request, but the cause may be one worker's own config file or image, so others are still tried.
 */
const REQUEST_ERROR_CODES: readonly SandboxErrorCode[] = ['invalid', 'denied', 'conflict', 'no_space', 'timed_out'];
/**
 * Once a worker has blamed the request, no other is tried after this long from the start of the placement. A template's
 * start command can be slow to fail on each of them.
 */
const RETRY_WINDOW_MS = 10_000;
/** A worker that last reported no room is still asked, most likely last, since its status may be out of date. */
const MIN_WEIGHT = 0.01;
/** A worker that has just saved a sandbox's memory may be restarting. This is within the time for which a call waits. */
const MEMORY_WAIT_MS = 40_000;

/**
 * A worker with more room is more likely to come first. The order is random because the workers' statuses are seconds
 * old, so a strict order would send a whole burst of sandboxes to the one that was emptiest.
 */
function* shuffleByRoom(targets: readonly WorkerTarget[]): Generator<WorkerTarget> {
  const weightOf = ({ endpoint }: WorkerTarget): number => Math.max(endpoint.room, MIN_WEIGHT);
  const untried = [...targets];
  // The first worker nearly always takes the sandbox, so each is drawn only when it is needed.
  while (untried.length > 0) {
    let point = Math.random() * untried.reduce((sum, target) => sum + weightOf(target), 0);
    const index = untried.findIndex((target) => {
      point -= weightOf(target);
      return point < 0;
    });
    yield* untried.splice(index, 1);
  }
}

type PlacedCall = Omit<CreateCall, 'epoch' | 'leavesRoom' | 'needsMemory'>;

interface Offer extends Pick<CreateCall, 'needsMemory'> {
  target: WorkerTarget;
}

function* offersTo(targets: readonly WorkerTarget[], needsMemory?: true): Generator<Offer> {
  for (const target of shuffleByRoom(targets)) yield { target, needsMemory };
}

function describeFailure(error: unknown): string {
  if (!(error instanceof SandboxError)) {
    return 'The api cannot reach a worker. If it is running, check FUMEHOOD_WORKER_URL.';
  }
  return error.code === 'gone' ? 'It ended while it was starting.' : error.message;
}

/** `workers` are those that have the template and the key's runtime. */
export interface Candidates extends ServedTemplate, Pick<CreateCall, 'leavesRoom'> {}

export class Placement {
  constructor(
    private readonly records: SandboxRecords,
    private readonly templateWait: TemplateWait,
    private readonly workerClient: WorkerClient,
    private readonly config: CurrentConfig,
    private readonly leases: Pick<SandboxLeases, 'readSaved'>,
  ) {}

  /** This waits if the template is still being built. */
  async findWorkers(template: Template, { owner, keyName }: Caller, isAbandoned: () => boolean): Promise<Candidates> {
    const policy = policyOf(this.config(), keyName);
    const maxWaiting = requireSandboxQuota(this.config(), keyName).maxSandboxes;
    const [served, hasSeveralKeys] = await Promise.all([
      this.templateWait.untilServed(template, { owner, isAbandoned, maxWaiting }),
      this.records.hasSeveralKeys(),
    ]);
    const workers = workersServing(served.workers, servedNameOf(template), policy.runtime);
    if (policy.runtime && workers.length === 0) throw new SandboxError('unavailable', whyNoRuntime(policy.runtime));
    // If the key's own policy gives a number of sandboxes, the operator has already decided the key's share.
    return { ...served, workers, leavesRoom: hasSeveralKeys && policy.sandboxes === undefined };
  }

  /** For a stored sandbox, `placer` is the token of this api's claim on it. */
  async place(
    { workers, leavesRoom }: Candidates,
    call: PlacedCall,
    placer?: string,
  ): Promise<WorkerReply & { worker: string; epoch: number }> {
    const startedAt = performance.now();
    let requestError: SandboxError | undefined;
    let lastFailure = '';
    for (const { target, needsMemory } of await this.planOffers(readySandboxWorkers(workers), call)) {
      if (requestError && performance.now() - startedAt > RETRY_WINDOW_MS) break;
      // From now on only this worker may take the sandbox, so one that was asked earlier and answers late cannot.
      const epoch = await this.records.assignTo(call.id, target.worker, placer);
      if (epoch === undefined) {
        throw new SandboxError('unavailable', 'The sandbox was removed before a worker had taken it. Try again.');
      }
      try {
        const reply = workerReplySchema.parse(
          await this.workerClient.call(target, { ...call, epoch, leavesRoom, needsMemory }),
        );
        return { ...reply, worker: target.worker, epoch };
      } catch (error) {
        if (error instanceof SandboxError && REQUEST_ERROR_CODES.includes(error.code)) requestError = error;
        else lastFailure = describeFailure(error);
      }
    }
    throw requestError ?? new SandboxError('unavailable', `No worker could take the sandbox. ${lastFailure}`);
  }

  /** A sandbox with saved memory goes to a worker that can restore that, and only failing that to any other. */
  private async planOffers(targets: WorkerTarget[], { id, action, previous }: PlacedCall): Promise<Iterable<Offer>> {
    const able = targets.filter(({ endpoint }) => endpoint.keepsMemory);
    const mayHaveMemory = previous ? keepsSavedMemory(previous.cause) : action === 'restore' && able.length > 0;
    const saved = mayHaveMemory ? await this.leases.readSaved(id) : undefined;
    if (!saved?.tree.memory) return offersTo(targets);
    // The caller of a stored sandbox tries again, so a worker that is restarting or full gets some time.
    const mayWait = previous !== undefined && Date.now() - saved.savedAt < MEMORY_WAIT_MS;
    if (mayWait && able.length === 0) {
      throw new SandboxError('unavailable', 'No worker that can restore its memory is ready.');
    }
    const others = mayWait ? [] : targets.filter((target) => !able.includes(target));
    return [...offersTo(able, true), ...offersTo(able), ...offersTo(others)];
  }
}
