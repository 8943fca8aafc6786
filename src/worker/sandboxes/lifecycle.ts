// The state machine and timers that decide when a sandbox runs, is paused and gives up its container.
// Changes are queued and run one at a time, so a timeout cannot fire in the middle of a resume.
import { setMaxListeners } from 'node:events';
import {
  DEFAULT_SANDBOX_TIMEOUT_MS,
  type EndReason,
  type Lifetime,
  latestEndOf,
  pausedSandboxConflict,
  pausedSandboxGone,
  type Restoration,
  SandboxError,
  type SandboxSettings,
  type SandboxSpec,
  sandboxGone,
  sandboxMoving,
  withPausedMs,
} from '../../core/contract/sandbox.js';
import { sandboxEnded } from '../../core/contract/sandbox-end.js';
import { messageOf } from '../../core/system/errors.js';
import type { SaveOrigin } from './saving/limits.js';
import type { SandboxSaver } from './saving/saver.js';

/** A paused sandbox whose files could not be saved is tried again this often. */
const SAVE_RETRY_INTERVAL_MS = 10_000;
/** A kill that was refused counts as repeated if the next comes within this time. */
const KILL_REPEAT_MS = 5 * 60_000;

export interface SandboxLifecycleOptions
  extends Pick<SandboxSpec, 'onTimeout' | 'autoResume' | 'pausesWithoutMemory'>,
    Pick<SandboxSettings, 'maxLifetimeMs' | 'maxFrozenMs'> {
  timeoutMs: number;
  /** The sandbox begins with this lifetime, apart from its state and its end. */
  lifetime: Omit<Lifetime, 'state' | 'endAt'>;
  saver: Pick<SandboxSaver, 'suspend' | 'addMemory' | 'resume' | 'save' | 'hasVolumes'>;
  setFrozen(isFrozen: boolean): Promise<void>;
  /** Resolves when the calls that are on their way have ended, or have had a moment to. */
  letCallsEnd(): Promise<void>;
  /** Stores the lifetime in Redis. If that fails, the host's next periodic report does. */
  record(): Promise<void>;
  onSaveFailure(error: unknown): void;
  onEnd(reason: EndReason): void;
}

/** This describes the pause of a sandbox that still has its container. */
interface Freeze {
  until: number;
  /** Once the files are saved, the container ends for this reason. Without one, it stays frozen. */
  endsWhenSaved: EndReason | undefined;
}

/** Every call under way listens to the signal, so Node's warning about too many listeners is turned off. */
function createRunningController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

export class SandboxLifecycle {
  lifetime: Lifetime;
  /** This aborts when the sandbox pauses or ends, and is replaced when it resumes. */
  private running = createRunningController();
  private freeze: Freeze | undefined;
  private timer: NodeJS.Timeout | undefined;
  private lastChange: Promise<unknown> = Promise.resolve();
  private hasEnded = false;
  private killRefusedAt = -Infinity;

  constructor(private readonly options: SandboxLifecycleOptions) {
    this.lifetime = { ...options.lifetime, state: 'running', endAt: Date.now() + options.timeoutMs };
  }

  /** Starts the timeout. Call it only when the sandbox has all of its files, or a pause could save a part of them. */
  begin(): void {
    if (!this.hasEnded) this.runFor(this.options.timeoutMs);
  }

  get isRunning(): boolean {
    return !this.running.signal.aborted;
  }

  /** If the sandbox is frozen and its files are saved, this is the time at which it would be stored anyway. */
  get frozenUntil(): number | undefined {
    return this.lifetime.isUnsaved ? undefined : this.freeze?.until;
  }

  /** Notes that the caller is being told of the latest restoration. Returns it if it had lost files unbeknown to them. */
  takeUntoldLoss(): Restoration | undefined {
    const { restored } = this.lifetime;
    if (!restored?.isUntold) return undefined;
    this.lifetime = { ...this.lifetime, restored: { ...restored, isUntold: undefined } };
    return restored;
  }

  /** Resumes the sandbox if it may, and throws if it is not running then. The signal aborts when it pauses or ends. */
  async ensureRunning(mayResume: boolean): Promise<AbortSignal> {
    if (!this.isRunning && mayResume && this.options.autoResume) {
      await this.wake(Math.max(this.options.timeoutMs, DEFAULT_SANDBOX_TIMEOUT_MS));
    }
    if (this.isRunning) return this.running.signal;
    if (this.hasEnded) throw sandboxGone();
    throw this.lifetime.isMoving ? sandboxMoving() : pausedSandboxGone();
  }

  /** Sets the timeout to `ms` from now, even if that shortens the time that is left. */
  setTimeout(ms: number): Promise<boolean> {
    return this.change(async () => {
      if (!this.isRunning) throw pausedSandboxConflict();
      this.runFor(ms);
    });
  }

  setPausedMs(pausedMs: number): Promise<boolean> {
    return this.change(async () => {
      this.lifetime = withPausedMs(this.lifetime, pausedMs);
      if (this.freeze) this.waitWhileFrozen(this.freeze);
    });
  }

  /** Makes the sandbox run for at least `ms` more. Returns true if it was paused. */
  wake(ms: number): Promise<boolean> {
    return this.change(async () => {
      const remainingMs = this.isRunning ? this.lifetime.endAt - Date.now() : 0;
      if (!this.isRunning) {
        await this.recordThatFilesMayChange();
        await this.setFrozen(false);
        await this.goOn();
        this.lifetime = { ...this.lifetime, resumedAt: Date.now() };
      }
      this.runFor(Math.max(ms, remainingMs));
    });
  }

  /** Resolves once the files and the pause are stored. Returns false if it was paused already. */
  pause({ keepsMemory }: { keepsMemory: boolean }): Promise<boolean> {
    return this.change(async () => {
      if (this.freeze) {
        await this.saveAllWhileFrozen(this.freeze);
      } else {
        await this.suspendOrGoOn('caller');
        if (keepsMemory) await this.options.saver.addMemory();
      }
      const freeze = this.freeze ?? (await this.enterPause(keepsMemory ? undefined : 'rebooted'));
      // Until Redis has the pause, a crash would leave the sandbox to end at its old timeout.
      await this.options.record().finally(() => this.waitWhileFrozen(freeze));
    });
  }

  /** Saves the files now. A paused sandbox's are saved already, unless that has failed so far. */
  save(origin: SaveOrigin): Promise<boolean> {
    return this.change(() => (this.freeze ? this.saveAllWhileFrozen(this.freeze) : this.options.saver.save(origin)));
  }

  /** Ends the freeze of a paused sandbox, which is then stored. A running one is left alone. */
  dropMemory(reason: 'paused' | 'rebooted'): Promise<boolean> {
    return this.change(async () => {
      if (!this.freeze) return;
      await this.saveWhileFrozen(this.freeze);
      this.end(this.freeze.endsWhenSaved ?? reason);
    });
  }

  /** Saves the sandbox and gives up its container, so that the next call restores it. If the save fails, it runs on. */
  move(): Promise<boolean> {
    return this.change(async () => {
      if (this.freeze) {
        await this.saveWhileFrozen(this.freeze);
      } else {
        this.lifetime = { ...this.lifetime, isMoving: true };
        await this.options.record().catch(() => {});
        await this.options.letCallsEnd();
        await this.suspendOrGoOn('worker');
        await this.options.saver.addMemory();
      }
      this.end(this.freeze?.endsWhenSaved ?? 'moved');
    });
  }

  /** What was written to volumes is saved first. If that fails, the caller must ask twice. */
  async kill(): Promise<void> {
    if (this.options.saver.hasVolumes) {
      await this.change(async () => {
        await (this.freeze ? this.saveWhileFrozen(this.freeze) : this.suspendOrGoOn('worker', 'volumes'));
        this.end('killed');
      }).catch((error: unknown) => {
        if (this.hasEnded) throw error;
        if (Date.now() - this.killRefusedAt < KILL_REPEAT_MS) return;
        this.killRefusedAt = Date.now();
        throw new SandboxError(
          'conflict',
          `${messageOf(error)} The sandbox lives on. Kill it again to discard its changes.`,
        );
      });
    }
    this.end('killed');
  }

  end(reason: EndReason): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    clearTimeout(this.timer);
    // `onEnd` comes before the abort, so that a caller whose stream breaks finds the sandbox gone when it asks why.
    this.options.onEnd(reason);
    this.running.abort();
  }

  /** Calls are cut off before the save, so that no write is acknowledged which the save lacks. */
  private async suspendOrGoOn(origin: SaveOrigin, what: 'all' | 'volumes' = 'all'): Promise<void> {
    this.running.abort();
    try {
      await this.options.saver.suspend(origin, what);
    } catch (error) {
      if (!this.hasEnded) await this.goOn();
      throw this.hasEnded ? sandboxGone() : error;
    }
  }

  /** While the record says that the sandbox is paused and saved, the loss of this worker passes for a harmless one. */
  private async recordThatFilesMayChange(): Promise<void> {
    const { isUnsaved } = this.lifetime;
    this.lifetime = { ...this.lifetime, isUnsaved: true };
    await this.options.record().catch((error: unknown) => {
      this.lifetime = { ...this.lifetime, isUnsaved };
      throw error;
    });
  }

  private async goOn(): Promise<void> {
    await this.options.saver.resume();
    this.freeze = undefined;
    this.lifetime = { ...this.lifetime, isMoving: undefined, isUnsaved: undefined };
    if (!this.hasEnded) this.running = createRunningController();
  }

  /** The sandbox must be suspended. */
  private async enterPause(endsWhenSaved: EndReason | undefined, isUnsaved?: true): Promise<Freeze> {
    const { maxFrozenMs } = this.options;
    const isFreezeWanted = endsWhenSaved === undefined && maxFrozenMs > 0;
    if (isFreezeWanted || isUnsaved) await this.setFrozen(true);
    // Files that are not saved yet get a while longer, whatever the operator allows for a freeze.
    const until = Date.now() + Math.max(maxFrozenMs, isUnsaved ? DEFAULT_SANDBOX_TIMEOUT_MS : 0);
    const endAt = endsWhenSaved === 'timeout' ? until : Date.now() + this.lifetime.pausedMs;
    this.lifetime = { ...this.lifetime, state: 'paused', endAt, isUnsaved };
    this.freeze = { until, endsWhenSaved: endsWhenSaved ?? (isFreezeWanted ? undefined : 'paused') };
    return this.freeze;
  }

  /** A sandbox that has timed out, and is kept only until its volumes are saved, will not have its own files saved. */
  private async saveAllWhileFrozen(freeze: Freeze): Promise<void> {
    if (freeze.endsWhenSaved === 'timeout') throw sandboxEnded('timeout');
    await this.saveWhileFrozen(freeze);
  }

  private async saveWhileFrozen({ endsWhenSaved }: Freeze): Promise<void> {
    if (!this.lifetime.isUnsaved) return;
    await this.setFrozen(false);
    const { saver } = this.options;
    try {
      await saver.suspend('worker', endsWhenSaved === 'timeout' ? 'volumes' : 'all');
      if (endsWhenSaved !== 'timeout' && endsWhenSaved !== 'rebooted') await saver.addMemory();
    } finally {
      await this.setFrozen(true);
    }
    this.lifetime = { ...this.lifetime, isUnsaved: undefined };
  }

  /** Nobody is there to hear of a save that fails, so the sandbox is frozen all the same, and the save is tried again. */
  private async timeOut(): Promise<void> {
    const { onTimeout, pausesWithoutMemory, saver, onSaveFailure } = this.options;
    if (onTimeout === 'kill' && !saver.hasVolumes) return this.end('timeout');
    this.running.abort();
    const isUnsaved = await saver.suspend('worker', onTimeout === 'kill' ? 'volumes' : 'all').then(
      () => undefined,
      (error: unknown) => {
        onSaveFailure(error);
        return true as const;
      },
    );
    if (onTimeout === 'pause' && !pausesWithoutMemory && !isUnsaved) await saver.addMemory();
    const reasonAfterPause = pausesWithoutMemory ? 'rebooted' : undefined;
    this.waitWhileFrozen(await this.enterPause(onTimeout === 'kill' ? 'timeout' : reasonAfterPause, isUnsaved));
  }

  /** Ends the container if that is due, and otherwise sets the timer for the next look. */
  private waitWhileFrozen(freeze: Freeze): void {
    const { endAt, isUnsaved } = this.lifetime;
    const now = Date.now();
    if (isUnsaved && now >= Math.min(freeze.until, endAt)) this.end('save_failed');
    else if (now >= endAt && !freeze.endsWhenSaved) this.end('timeout');
    else if (!isUnsaved && (freeze.endsWhenSaved || now >= freeze.until)) this.end(freeze.endsWhenSaved ?? 'paused');
    if (this.hasEnded) return;
    this.setTimer(Math.min(freeze.until, endAt, isUnsaved ? now + SAVE_RETRY_INTERVAL_MS : Infinity), async () => {
      await this.saveWhileFrozen(freeze).catch(this.options.onSaveFailure);
      this.waitWhileFrozen(freeze);
    });
  }

  private runFor(ms: number): void {
    const endAt = Math.min(Date.now() + ms, latestEndOf(this.lifetime, this.options.maxLifetimeMs));
    this.lifetime = { ...this.lifetime, state: 'running', endAt };
    this.setTimer(endAt, () => this.timeOut());
  }

  private setTimer(at: number, work: () => Promise<void>): void {
    const expire = async (): Promise<void> => {
      // A change that was ahead of this one in the queue may have set another timer.
      if (this.timer === timer) await work();
    };
    clearTimeout(this.timer);
    // The change fails only if the sandbox ends first, which needs no handling.
    const timer = setTimeout(() => this.change(expire).catch(() => {}), Math.max(0, at - Date.now()));
    this.timer = timer;
  }

  /** A failure ends the container, because one that may or may not be frozen is of no use. */
  private async setFrozen(isFrozen: boolean): Promise<void> {
    if (!this.hasEnded) await this.options.setFrozen(isFrozen).catch(() => this.end('lost'));
    if (this.hasEnded) throw sandboxGone(`Its container ended as it was being ${isFrozen ? 'paused' : 'resumed'}.`);
  }

  /** Runs `work` after all earlier changes. Returns true if it paused or resumed the sandbox. */
  private change(work: () => Promise<void>): Promise<boolean> {
    const changing = this.lastChange.then(async () => {
      if (this.hasEnded) throw sandboxGone();
      const before = this.lifetime;
      try {
        await work();
      } finally {
        if (!this.hasEnded && this.lifetime !== before) await this.options.record().catch(() => {});
      }
      return this.lifetime.state !== before.state;
    });
    this.lastChange = changing.catch(() => {});
    return changing;
  }
}
