import { setTimeout as sleep } from 'node:timers/promises';
import { serviceErrorEvent, type TextEvent } from '../../../core/contract/run-event.js';
import type { ProcessHandle } from '../../guest-client/live-process.js';
import { Backlog } from './backlog.js';
import { ContextError } from './context-error.js';
import { describeKernelExit, stateLostMessage } from './kernel-exit.js';
import type { KernelProcess } from './kernel-process.js';
import { KernelRun, type RunProgress, type RunReader } from './kernel-run.js';
import { KernelStream } from './kernel-stream.js';
import type { Cell, KernelLanguage } from './languages.js';
import { CONTEXT_LIMITS, CONTEXT_TIMEOUTS_MS } from './limits.js';
import { type KernelRecord, parseRecord } from './records.js';

type StreamName = TextEvent['type'];

/** A kernel that fails to start is reported with this much of the end of its stderr. */
const MAX_STDERR_TAIL_CHARS = 2000;

/** This is saved with a sandbox's memory, for each kernel that is alive. */
export interface SavedKernel {
  process: ProcessHandle;
  marker: string;
  runCount: number;
  envChanges: Readonly<Record<string, string>>;
  /** This is set if a run was under way. */
  run?: RunProgress | undefined;
}

const NO_READER: RunReader = { put: async () => {}, abandoned: AbortSignal.abort() };

/** One interpreter process that runs cells, from its start to its exit. */
export class Kernel {
  /** Resolves when the kernel can take its first cell, or rejects with a ContextError. */
  readonly ready: Promise<void>;
  /** Why the kernel ended. This is set as soon as it can run no more cells. */
  exitCause: string | undefined;
  /** Whether the kernel lost the state of earlier runs at a time when no caller was there to be told. */
  isExitUnreported = false;
  private settleReady: (error?: ContextError) => void = () => {};
  private readonly backlogs = { stdout: new Backlog('stdout'), stderr: new Backlog('stderr') };
  private currentRun: KernelRun | undefined;
  private runCount = 0;
  /** These two are by `performance.now()`. */
  private runStartedAt = Number.NEGATIVE_INFINITY;
  private interruptedAt = Number.NEGATIVE_INFINITY;
  /** The sandbox has been restored or forked with these variables since the kernel started, so each cell gets them. */
  private envChanges: SavedKernel['envChanges'] = {};
  private isClosed = false;

  constructor(
    private readonly process: KernelProcess,
    private readonly language: KernelLanguage,
    private readonly marker: string,
  ) {
    this.ready = new Promise((resolve, reject) => {
      this.settleReady = (error) => (error ? reject(error) : resolve());
    });
    // A write to a dead kernel fails, and its exit says why.
    process.stdin.on('error', () => {});
    void this.readUntilExit(new KernelStream(process.stdout, marker), new KernelStream(process.stderr, marker));
  }

  /** Resolves when the kernel is free again, or dead. It must not be called again before then. */
  async run(cell: Cell, reader: RunReader): Promise<void> {
    const run = this.beginRun(reader);
    this.runCount++;
    void reader.put({ type: 'started', count: this.runCount });
    for (const event of [...this.backlogs.stdout.take(), ...this.backlogs.stderr.take()]) void reader.put(event);
    // Code that fakes the end of each run could otherwise pile requests up here.
    if (this.process.stdin.writableLength > CONTEXT_LIMITS.codeBytes) this.kill('it stopped reading its requests');
    this.process.stdin.write(
      this.language.encodeRequest({ ...cell, env: { ...this.envChanges, ...cell.env } }, this.runCount),
    );
    // The kernel may have died between the caller's check that it was alive and this call.
    if (this.isClosed) this.failCurrentRun();
    await this.untilFree(run);
  }

  /** A run that started after `quiescedAt` has not reached the saved memory. Returns undefined if the kernel is dead. */
  describe(quiescedAt: number): SavedKernel | undefined {
    const { process, marker, runCount, envChanges, currentRun } = this;
    if (!process.handle || this.exitCause !== undefined) return undefined;
    const isRunning = currentRun && !currentRun.isOver && this.runStartedAt < quiescedAt;
    return { process: process.handle, marker, runCount, envChanges, run: isRunning ? currentRun.progress : undefined };
  }

  /** Takes up a restored kernel's state, and resolves when it is free. A run has lost its caller, so it is interrupted. */
  async resume({ runCount, envChanges, run }: SavedKernel): Promise<void> {
    this.runCount = runCount;
    this.envChanges = envChanges;
    this.settleReady();
    if (run) await this.untilFree(this.beginRun(NO_READER, run));
  }

  /** Adds text that the next run's stderr will begin with. */
  addStderrNotice(text: string): void {
    this.backlogs.stderr.add(text);
  }

  /** Ends the kernel and its run at once, without waiting for the process to exit or for a slow reader. */
  kill(cause: string): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.recordExit(cause);
    for (const stream of [this.process.stdin, this.process.stdout, this.process.stderr]) stream.destroy();
    const stderrTail = this.backlogs.stderr.take()[0]?.text.slice(-MAX_STDERR_TAIL_CHARS) ?? '';
    const message = `The ${this.language.name} context could not start: ${this.exitCause}. ${stderrTail}`;
    this.settleReady(new ContextError('kernel_unavailable', message.trim()));
    this.failCurrentRun();
  }

  private beginRun(reader: RunReader, progress?: RunProgress): KernelRun {
    const controls = {
      interrupt: (): void => {
        this.interruptedAt = performance.now();
        this.process.signal('SIGINT');
      },
      wasFrozenWithin: (ms: number): boolean => this.process.wasFrozenWithin?.(ms) ?? false,
      kill: (): void => this.kill(`it ignored an interrupt for ${CONTEXT_TIMEOUTS_MS.interrupt / 1000} s`),
    };
    this.runStartedAt = performance.now();
    this.currentRun = new KernelRun(reader, controls, progress);
    return this.currentRun;
  }

  private async untilFree(run: KernelRun): Promise<void> {
    await run.ended;
    const settleMs = this.interruptedAt + CONTEXT_TIMEOUTS_MS.afterInterrupt - performance.now();
    if (settleMs > 0) await sleep(settleMs);
  }

  private recordExit(cause: string): void {
    if (this.exitCause !== undefined) return;
    this.exitCause = cause;
    this.isExitUnreported = this.currentRun !== undefined && (this.currentRun.isOver || this.currentRun.isAbandoned);
    this.process.signal('SIGKILL');
  }

  private failCurrentRun(): void {
    if (this.exitCause === undefined) return;
    this.currentRun?.finish(
      serviceErrorEvent('ContextDied', `${stateLostMessage(this.exitCause)} The next run starts afresh.`),
    );
  }

  private async readUntilExit(stdout: KernelStream, stderr: KernelStream): Promise<void> {
    const reading = Promise.all([this.read('stdout', stdout), this.read('stderr', stderr)]);
    const cause = await this.process.exited.then(describeKernelExit, () => 'the sandbox is gone');
    this.recordExit(cause);
    stdout.kernelExited();
    stderr.kernelExited();
    await reading;
    this.kill(cause);
  }

  private async read(name: StreamName, stream: KernelStream): Promise<void> {
    let idleBytes = 0;
    for await (const { pieces, bytes } of stream.batches()) {
      idleBytes = this.currentRun?.listensTo(name) ? 0 : idleBytes + bytes;
      for (const piece of pieces) {
        const item = typeof piece === 'string' ? { type: name, text: piece } : parseRecord(piece);
        if (this.currentRun?.listensTo(name)) await this.currentRun.handle(name, item);
        else this.handleBetweenRuns(item);
      }
      if (idleBytes < CONTEXT_LIMITS.backlogChars) continue;
      // Output between runs is read slowly, so that a flood from a background process costs the worker little.
      await sleep((CONTEXT_TIMEOUTS_MS.idlePace * idleBytes) / CONTEXT_LIMITS.backlogChars);
      idleBytes = 0;
    }
  }

  private handleBetweenRuns(item: KernelRecord | TextEvent): void {
    if ('text' in item) {
      this.backlogs[item.type].add(item.text);
    } else if (item.type === 'ready') {
      this.settleReady();
    } else if (item.type === 'unavailable') {
      this.settleReady(new ContextError('kernel_unavailable', item.reason));
    } else if (item.type === 'unsupported') {
      this.settleReady(new ContextError('unsupported_language', item.reason));
    } else if (item.type === 'bad_cwd') {
      this.settleReady(new ContextError('bad_cwd', "The context's cwd is not a folder that can be entered."));
    }
  }
}
