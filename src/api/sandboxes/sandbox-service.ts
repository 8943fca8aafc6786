// Finds, reaches and changes sandboxes. Any api can serve any sandbox, because its record in Redis names the worker that
// holds it, or says that none does. The calls to that worker go through worker-client.ts.
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { CurrentConfig } from '../../core/config/live-config.js';
import {
  DEFAULT_SANDBOX_TIMEOUT_MS,
  pausedSandboxGone,
  SANDBOX_ID_PATTERN,
  SandboxError,
  sandboxGone,
} from '../../core/contract/sandbox.js';
import { keepsAllFiles, sandboxEnded } from '../../core/contract/sandbox-end.js';
import { type SandboxChange, type WorkerReply, workerReplySchema } from '../../core/contract/worker-calls.js';
import type { FoundSandbox, LocatedSandbox, SandboxRecords } from '../../core/store/sandbox-records.js';
import type { SandboxRecord } from '../../core/store/sandbox-rows.js';
import type { VolumeRecords } from '../../core/store/volume-records.js';
import { withTimeout } from '../../core/system/deadline.js';
import type { SandboxRestorer } from './restorer.js';
import { checkPausedRetention, checkTimeout } from './sandbox-limits.js';
import { givesUpMemory, lifetimeAfter } from './stored-changes.js';
import { TokenIndex } from './token-index.js';
import type { WorkerClient } from './worker-client.js';
import { explainWorkerFailure } from './worker-failure.js';

/** A call waits this long for its sandbox to move, or for a worker that can take it. The SDKs give up after 60 s. */
const MAX_WAIT_MS = 50_000;
const POLL_INTERVAL_MS = { inTransit: 25, noWorker: 500 };
const VOLUME_SYNC_TIMEOUT_MS = 20_000;
const MAX_CONCURRENT_SYNCS = 16;

export type ChangedSandbox = SandboxRecord & Omit<WorkerReply, 'network'> & Partial<Pick<WorkerReply, 'network'>>;

export interface SandboxServiceOptions {
  records: SandboxRecords;
  volumes: VolumeRecords;
  restorer: SandboxRestorer;
  workerClient: WorkerClient;
  config: CurrentConfig;
  /** This aborts when the api begins to shut down, and calls then stop waiting for a worker. */
  draining: AbortSignal;
}

/** Bounds how long one call waits, over all the times that it looks at its sandbox. */
class CallWait {
  private readonly deadline = performance.now() + MAX_WAIT_MS;

  constructor(
    private readonly draining: AbortSignal,
    readonly requestId?: string,
  ) {}

  readonly isOver = (): boolean => this.draining.aborted || performance.now() > this.deadline;

  async pause(ms: number, why: string): Promise<void> {
    if (this.isOver()) throw new SandboxError('unavailable', `${why} Its files are kept. Try again.`);
    await sleep(ms);
  }
}

/** To a caller, a sandbox of another owner looks the same as one that is gone. */
export class SandboxService {
  readonly workerClient: WorkerClient;
  private readonly records: SandboxRecords;
  private readonly tokenIndex: TokenIndex;

  constructor(private readonly options: SandboxServiceOptions) {
    this.workerClient = options.workerClient;
    this.records = options.records;
    this.tokenIndex = new TokenIndex(options.records.tokens);
  }

  list(owner: string): Promise<SandboxRecord[]> {
    return this.records.list(owner);
  }

  /** Without `owner` this finds anyone's sandbox, so the caller's token must be checked next. */
  async locate(id: string, owner?: string): Promise<FoundSandbox> {
    if (!SANDBOX_ID_PATTERN.test(id)) throw sandboxGone();
    const found = await this.records.find(id);
    if (found === 'placing') throw sandboxGone();
    // A sandbox that has ended leaves a note of its owner and the reason.
    const recordOrEnd = found ?? (await this.records.endOf(id));
    if (!recordOrEnd || (owner !== undefined && recordOrEnd.owner !== owner)) throw sandboxGone();
    if ('reason' in recordOrEnd) throw sandboxEnded(recordOrEnd.reason);
    return recordOrEnd;
  }

  /** Returns the live sandbox whose access token matches. */
  async locateByToken(matches: (token: string) => boolean): Promise<FoundSandbox | undefined> {
    const id = await this.tokenIndex.find(matches);
    const found = id === undefined ? undefined : await this.records.find(id);
    return found === 'placing' ? undefined : found;
  }

  /**
   * Opens a call into the sandbox, which is first restored if no worker holds it. `open` must have sent nothing that
   * takes effect if it fails, because it is called again if the sandbox has left that worker.
   */
  async reach<T>(sandbox: FoundSandbox, open: (located: LocatedSandbox) => Promise<T>, requestId?: string): Promise<T> {
    const wait = new CallWait(this.options.draining, requestId);
    for (let found = sandbox; ; found = await this.locate(found.id)) {
      const isPaused = found.lifetime.state === 'paused';
      if (found.isInTransit) {
        await wait.pause(POLL_INTERVAL_MS.inTransit, 'The sandbox is still being moved.');
      } else if (found.worker === undefined) {
        if (isPaused && (!found.description.autoResume || found.storedFor === 'rebooted')) throw pausedSandboxGone();
        await this.restore(found, isPaused ? DEFAULT_SANDBOX_TIMEOUT_MS : 0, wait);
      } else {
        try {
          return await open(found);
        } catch (error) {
          await this.throwUnlessMoved(error, found, wait);
        }
      }
    }
  }

  /** If a worker holds the sandbox, even a `look` goes to it, so that a dead worker is noticed soon. */
  async change(owner: string, id: string, change: SandboxChange, requestId?: string): Promise<ChangedSandbox> {
    const wait = new CallWait(this.options.draining, requestId);
    let hasResumed = false;
    for (;;) {
      const found = await this.locate(id, owner);
      if (change.action === 'setPausedMs') checkPausedRetention(this.options.config(), change.ms);
      else if ('ms' in change) checkTimeout(this.options.config(), change.ms);
      if (found.isInTransit) {
        await wait.pause(POLL_INTERVAL_MS.inTransit, 'The sandbox is still being moved.');
      } else if (found.worker !== undefined) {
        const reply = await this.workerClient
          .call(found, { ...change, id, requestId })
          .then(workerReplySchema.parse, (error: unknown) => this.throwUnlessMoved(error, found, wait));
        if (reply) return { ...found, ...reply, stateChanged: reply.stateChanged || hasResumed };
      } else {
        const lifetime = lifetimeAfter(change, found, this.options.config());
        const storedFor = givesUpMemory(change, found) ? 'rebooted' : undefined;
        const isUnchanged = lifetime === found.lifetime && !storedFor;
        if (lifetime === 'restore') {
          const isRestored = await this.restore(found, change.action === 'wake' ? change.ms : 0, wait);
          hasResumed ||= isRestored && found.lifetime.state === 'paused';
        } else if (isUnchanged || (await this.records.changeStored(found, lifetime, storedFor))) {
          return { ...found, lifetime, stateChanged: lifetime.state !== found.lifetime.state, usage: [] };
        }
      }
    }
  }

  /**
   * A worker ends any sandbox that has no record, so this succeeds even if the worker can't be reached. A sandbox with
   * volumes is the exception, because its worker must first save what it wrote to them.
   */
  async kill(owner: string, id: string): Promise<void> {
    const sandbox = await this.locate(id, owner);
    if (sandbox.description.volumeMounts?.length) {
      const { storedFor, lifetime } = await this.change(owner, id, { action: 'kill' });
      await this.records.erase(id, 'killed');
      const hasUntoldLoss = lifetime.restored?.isUntold || (storedFor && !keepsAllFiles(storedFor));
      if (!hasUntoldLoss) return;
      throw new SandboxError(
        'rolled_back',
        'The sandbox has ended. It had lost its container before, so its last writes to volumes may be missing.',
      );
    }
    if (sandbox.worker !== undefined) {
      const failure = await this.workerClient.call(sandbox, { action: 'kill', id }).catch((error: unknown) => error);
      const isGone = failure instanceof SandboxError && failure.code === 'gone';
      if (isGone && !(await this.records.find(id))) throw failure;
    }
    await this.records.erase(id, 'killed');
  }

  /** Stores the owner's sandbox that has been frozen longest, which then no longer counts. Returns false if none is. */
  async storeOneFrozen(owner: string): Promise<boolean> {
    const pausedAt = ({ lifetime }: SandboxRecord): number => lifetime.endAt - lifetime.pausedMs;
    const [oldest] = (await this.list(owner))
      .filter(({ worker, lifetime }) => worker !== undefined && lifetime.state === 'paused' && !lifetime.isUnsaved)
      .sort((a, b) => pausedAt(a) - pausedAt(b));
    if (!oldest) return false;
    return this.change(owner, oldest.id, { action: 'store' }).then(
      () => true,
      () => false,
    );
  }

  /**
   * Has each running sandbox that mounts the volume save its changes, and take in those of others. One that fails, or is
   * slow, is passed over: its worker goes on trying, and tells its caller.
   */
  async syncMountsOf(volumeId: string): Promise<void> {
    const sync = async (id: string): Promise<void> => {
      const found = await this.records.find(id);
      if (!found || found === 'placing' || found.worker === undefined || found.lifetime.state === 'paused') return;
      await this.workerClient.call(found, { action: 'syncVolumes', id });
    };
    const ids = await this.options.volumes.sandboxesOf(volumeId);
    const syncing = pLimit(MAX_CONCURRENT_SYNCS).map(ids, (id) => sync(id).catch(() => {}));
    await withTimeout(VOLUME_SYNC_TIMEOUT_MS, syncing);
  }

  /** Opens a connection to a port inside the sandbox. */
  tunnel(sandbox: FoundSandbox, port: number): Promise<Duplex> {
    return this.reach(sandbox, (located) => this.workerClient.tunnel(located, port));
  }

  /** Returns what to tell a caller whose call to this sandbox's worker failed. */
  explainFailure(error: unknown, sandbox: LocatedSandbox): Promise<SandboxError> {
    return explainWorkerFailure(error, sandbox, this.workerClient, this.records);
  }

  /** Returns if the call is worth making again, because the sandbox is no longer with the worker that failed it. */
  private async throwUnlessMoved(error: unknown, sandbox: LocatedSandbox, wait: CallWait): Promise<undefined> {
    const failure = await this.explainFailure(error, sandbox);
    if (failure.code !== 'gone' && failure.code !== 'unavailable') throw failure;
    const now = await this.records.find(sandbox.id);
    const hasMoved =
      typeof now === 'object' && (now.isInTransit || now.worker === undefined || now.epoch !== sandbox.epoch);
    if (!hasMoved || wait.isOver()) throw failure;
    return undefined;
  }

  /** During a deploy there can be a while with no worker, so the call waits for one. */
  private async restore(sandbox: SandboxRecord, timeoutMs: number, wait: CallWait): Promise<boolean> {
    const makeRoom = (): Promise<boolean> => this.storeOneFrozen(sandbox.owner);
    const request = { timeoutMs, makeRoom, requestId: wait.requestId, isAbandoned: wait.isOver };
    try {
      if (await this.options.restorer.restore(sandbox, request)) return true;
      await wait.pause(POLL_INTERVAL_MS.inTransit, 'The sandbox is still being moved.');
    } catch (error) {
      if (!(error instanceof SandboxError) || error.code !== 'unavailable') throw error;
      await wait.pause(POLL_INTERVAL_MS.noWorker, `The sandbox cannot be restored yet. ${error.message}`);
    }
    return false;
  }
}
