import { randomUUID } from 'node:crypto';
import { type RunEvent, serviceErrorEvent } from '../../../core/contract/run-event.js';
import { messageOf } from '../../../core/system/errors.js';
import { ContextError } from './context-error.js';
import { Kernel, type SavedKernel } from './kernel.js';
import { stateLostMessage } from './kernel-exit.js';
import type { KernelProcess, StartKernel } from './kernel-process.js';
import type { Cell, KernelLanguage } from './languages.js';
import { launchKernel } from './launch.js';
import { CONTEXT_LIMITS } from './limits.js';
import type { UnbufferedChannel } from './unbuffered-channel.js';

interface QueuedRun {
  cell: Cell;
  events: UnbufferedChannel<RunEvent>;
}

/** A queue of runs, and the kernel that serves it. A kernel that has died is replaced at the next run. */
export class CodeContext {
  private kernel: Kernel | undefined;
  private launching: Promise<Kernel> | undefined;
  private readonly queue = new Set<QueuedRun>();
  private isBusy = false;
  /** This says why the kernel had ended when the sandbox's memory was saved, if no caller had been told. */
  savedLoss: string | undefined;
  private closedError: ContextError | undefined;

  constructor(
    private readonly startKernel: StartKernel,
    readonly language: KernelLanguage,
    readonly cwd: string,
    readonly id: string = randomUUID(),
  ) {}

  get hasIdleKernel(): boolean {
    return this.kernel !== undefined && this.kernel.exitCause === undefined && !this.isBusy;
  }

  /** Returns the context's kernel, and starts one if none is alive. */
  async start(): Promise<Kernel> {
    if (this.closedError) throw this.closedError;
    if (this.kernel && this.kernel.exitCause === undefined) return this.kernel;
    this.launching ??= this.replaceKernel().finally(() => {
      this.launching = undefined;
    });
    return this.launching;
  }

  /** This says why the kernel has ended, unless a caller has been told. */
  get untoldLoss(): string | undefined {
    if (!this.kernel) return this.savedLoss;
    return this.kernel.isExitUnreported ? this.kernel.exitCause : undefined;
  }

  describeKernel(quiescedAt: number): SavedKernel | undefined {
    return this.kernel?.describe(quiescedAt);
  }

  /** Takes over a kernel that was restored with the sandbox's memory. */
  adoptKernel(saved: SavedKernel, process: KernelProcess): void {
    this.kernel = new Kernel(process, this.language, saved.marker);
    this.isBusy = true;
    void this.kernel.resume(saved).then(() => this.drainQueue());
  }

  enqueue(cell: Cell, events: UnbufferedChannel<RunEvent>): void {
    if (this.queue.size >= CONTEXT_LIMITS.waitingRuns) {
      events.end(
        serviceErrorEvent('ContextBusy', `${CONTEXT_LIMITS.waitingRuns} runs are already waiting in this context.`),
      );
      return;
    }
    const run = { cell, events };
    this.queue.add(run);
    events.abandoned.addEventListener('abort', () => this.queue.delete(run));
    if (!this.isBusy) void this.drainQueue();
  }

  async restart(): Promise<void> {
    this.kernel?.kill('the context was restarted');
    this.kernel = undefined;
    this.savedLoss = undefined;
    await this.start();
  }

  close(cause: string): void {
    this.closedError = new ContextError('closed', `Nothing was run, because ${cause}.`);
    this.kernel?.kill(cause);
  }

  private async replaceKernel(): Promise<Kernel> {
    const kernel = await launchKernel(this.startKernel, this.language, this.cwd);
    if (this.closedError) {
      kernel.kill(this.closedError.message);
      throw this.closedError;
    }
    const { untoldLoss } = this;
    if (untoldLoss !== undefined) kernel.addStderrNotice(`${stateLostMessage(untoldLoss)}\n`);
    this.kernel = kernel;
    return kernel;
  }

  private async drainQueue(): Promise<void> {
    this.isBusy = true;
    // A Set's iterator also visits the runs that are added while this loop is under way.
    for (const run of this.queue) {
      this.queue.delete(run);
      try {
        const kernel = await this.start();
        if (!run.events.abandoned.aborted) await kernel.run(run.cell, run.events);
      } catch (error) {
        const isUnsupported = error instanceof ContextError && error.code === 'unsupported_language';
        void run.events.put(
          serviceErrorEvent(isUnsupported ? 'UnsupportedLanguage' : 'ContextUnavailable', messageOf(error)),
        );
      }
      run.events.end();
    }
    this.isBusy = false;
  }
}
