// One command, from its start until its output has ended. Any number of callers can follow it, or none.
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { withTimeout } from '../../../core/system/deadline.js';
import { Wakeup } from '../../../core/system/wakeup.js';
import type { ProcessExit } from '../../guest-client/exit.js';
import { SIGKILL, SIGTERM } from '../../guest-client/linux.js';
import type { LiveProcess, ProcessHandle, TerminalSize } from '../../guest-client/live-process.js';
import type { StreamName } from '../../guest-client/process.js';
import { HintCollector } from '../hints/collector.js';
import type { HintContext } from '../hints/messages.js';
import { type CommandTimeouts, describeTimeout } from './timeouts.js';
import { type OutputChunk, type Replay, Transcript } from './transcript.js';
import { type CommandEvent, toProcessEvent } from './wire-events.js';

/** `kill` waits no longer than this, because a follower that reads nothing can delay the command's end indefinitely. */
const KILL_TIMEOUT_MS = 1000;
/** Output that nobody follows is dropped, at a rate that costs the worker little. */
const UNFOLLOWED_BYTES_PER_MS = 8192;
const FOLLOWER_BUFFER_EVENTS = 2;
const FOLLOWER_RECHECK_INTERVAL_MS = 1000;

export interface CommandRequest {
  argv: readonly [string, ...string[]];
  env: Readonly<Record<string, string>>;
  cwd: string | undefined;
  /** The caller's own name for the command. */
  tag: string | undefined;
  /** If this is false and there is no terminal, the command reads end-of-file at once. */
  stdin: boolean;
  terminal: TerminalSize | undefined;
  timeoutMs: number | undefined;
  /** With this, the command has a transcript, which is written to this file of the sandbox when it ends. */
  transcriptPath?: string | undefined;
}

/** This is saved with a sandbox's memory, for each command that is running. */
export interface SavedCommand {
  request: CommandRequest;
  process: ProcessHandle;
  timeLeftMs: number | undefined;
  /** A transcript's offsets go on from here, though its content is not saved. */
  transcriptOffset?: number | undefined;
}

/** The parts of the sandbox that a command needs. */
export interface CommandContext {
  hints: HintContext;
  timeouts: CommandTimeouts;
  /** This never rejects. */
  isLowOnPids(): Promise<boolean>;
  /** This never rejects. */
  saveTranscript(path: string, content: Buffer): Promise<void>;
}

interface Follower {
  events: Readable;
  /** This is notified when the follower has room for more events, or has left. */
  drained: Wakeup;
}

export class SandboxCommand {
  /** Resolves when the command has exited and every process has closed its output. It never rejects. */
  readonly whenEnded: Promise<void>;
  /** The arguments and variables, which can be large, are dropped from this when the command has ended. */
  request: CommandRequest;
  private readonly followers = new Set<Follower>();
  private exit: ProcessExit | undefined;
  /** These are the command's hints, if it has any, and then its end. */
  private lastEvents: CommandEvent[] | undefined;
  private timedOut = false;
  /** This is by `performance.now()`. */
  private readonly deadline: number | undefined;
  private readonly transcript: Transcript | undefined;

  constructor(
    { request, timeLeftMs, transcriptOffset }: Omit<SavedCommand, 'process'>,
    private readonly process: LiveProcess,
    private readonly context: CommandContext,
  ) {
    this.request = request;
    this.transcript = request.transcriptPath ? new Transcript(transcriptOffset) : undefined;
    if (!request.stdin && !request.terminal) process.stdin.end();
    const { timeoutMs } = request;
    const timer = timeoutMs ? setTimeout(() => this.handleTimeout(timeoutMs), timeLeftMs) : undefined;
    this.deadline = timeoutMs ? performance.now() + (timeLeftMs ?? 0) : undefined;
    this.whenEnded = this.forwardUntilEnd().finally(() => clearTimeout(timer));
  }

  get pid(): number {
    return this.process.pid;
  }

  get hasEnded(): boolean {
    return this.lastEvents !== undefined;
  }

  describe(): SavedCommand {
    const timeLeftMs = this.deadline && Math.max(0, this.deadline - performance.now());
    return {
      request: this.request,
      process: this.process.handle,
      timeLeftMs,
      transcriptOffset: this.transcript?.endOffset,
    };
  }

  replayFrom(offset: number): Replay {
    if (this.transcript) return this.transcript.replayFrom(offset);
    throw new SandboxError(
      'invalid',
      'offset: the command was started with no transcript, so nothing can be replayed.',
    );
  }

  /** Yields the replay, which must be of this very moment, then new output, and the end. The slowest follower sets the pace. */
  follow(signal: AbortSignal, replay?: Replay): AsyncIterable<CommandEvent> {
    // A replay has the hints already, so it lacks only the end.
    if (this.lastEvents) return Readable.from(replay ? [...replay.chunks, this.lastEvents.at(-1)] : this.lastEvents);
    const drained = new Wakeup();
    const events = new Readable({
      objectMode: true,
      highWaterMark: FOLLOWER_BUFFER_EVENTS,
      read: drained.notify,
      signal,
    });
    for (const chunk of replay?.chunks ?? []) events.push(chunk);
    const follower = { events, drained };
    this.followers.add(follower);
    return events
      .on('error', () => {})
      .on('close', () => {
        this.followers.delete(follower);
        drained.notify();
      });
  }

  async write(bytes: Buffer): Promise<void> {
    const { stdin } = this.process;
    const closedError = (): SandboxError =>
      new SandboxError('invalid', "The command's stdin is closed. To send it input, start it with stdin enabled.");
    if (!stdin.writable) throw closedError();
    await new Promise<void>((resolve, reject) =>
      stdin.write(bytes, (error) => (error ? reject(closedError()) : resolve())),
    );
  }

  closeInput(): void {
    if (this.request.terminal) {
      throw new SandboxError('invalid', 'A terminal has no stdin to close. Send it Ctrl-D (0x04).');
    }
    this.process.stdin.end();
  }

  terminate(): void {
    this.process.signal(SIGTERM);
  }

  /** Kills the command and all that it has started. It waits for the end, so that the next call finds it gone. */
  async kill(): Promise<void> {
    this.process.signal(SIGKILL);
    await withTimeout(KILL_TIMEOUT_MS, this.whenEnded);
  }

  resize(size: TerminalSize): void {
    if (!this.request.terminal) throw new SandboxError('invalid', 'The command has no terminal.');
    this.process.resize(size);
  }

  /**
   * If the command has exited already, a server that it left in the background lives on. What it left is killed only
   * if the sandbox is running out of processes, as it is after a fork bomb.
   */
  private async handleTimeout(timeoutMs: number): Promise<void> {
    const { isLowOnPids, timeouts } = this.context;
    // The ports are read first, while they are still open. The command may end by itself meanwhile.
    const ports = await timeouts.readPorts();
    const mustKill = !this.exit || (await isLowOnPids());
    if (!mustKill || this.hasEnded) return;
    this.timedOut = true;
    this.process.signal(SIGKILL);
    timeouts.record(this.pid, timeoutMs, ports ?? []);
  }

  private async forwardUntilEnd(): Promise<void> {
    const exited = this.process.exited.then((exit) => {
      this.exit = exit;
      return exit;
    });
    // A terminal has no stderr of its own, and ends only when its shell does, so hints would have nowhere to go.
    const collector = this.request.terminal ? undefined : new HintCollector(this.context.hints);
    try {
      const [exit] = await Promise.all([exited, this.forward('stdout', collector), this.forward('stderr', collector)]);
      this.request = { ...this.request, argv: [''], env: {} };
      const hintEvents = collector ? this.hintEvents(collector, exit) : [];
      const lastEvents: CommandEvent[] = [...hintEvents, { type: 'end', exit: { ...exit, timedOut: this.timedOut } }];
      if (this.transcript) await this.saveTranscript(this.transcript, lastEvents);
      for (const chunk of hintEvents) this.transcript?.add(chunk);
      this.lastEvents = lastEvents;
      for (const { events } of this.followers) {
        for (const event of this.lastEvents) events.push(event);
        events.push(null);
      }
    } catch (error) {
      for (const { events } of this.followers) events.destroy(error as Error);
    }
  }

  /** The file is written before any follower hears of the end, so whoever finds the command gone finds the file. */
  private saveTranscript(transcript: Transcript, lastEvents: readonly CommandEvent[]): Promise<void> {
    const { transcriptPath = '', terminal } = this.request;
    const { offset, chunks, bytes } = transcript.replayFrom(0);
    const messages = [
      { event: { start: { pid: this.pid, offset, replayBytes: bytes } } },
      ...[...chunks, ...lastEvents].map((event) => toProcessEvent(event, terminal !== undefined)),
    ];
    const lines = messages.map((message) => `${JSON.stringify(message)}\n`);
    return this.context.saveTranscript(transcriptPath, Buffer.from(lines.join('')));
  }

  private hintEvents(collector: HintCollector, exit: ProcessExit): OutputChunk[] {
    const hints = collector.hints({ hasFailed: exit.exitCode !== 0, counters: exit });
    const { timeoutMs } = this.request;
    if (this.timedOut && timeoutMs) hints.push(`The command ${describeTimeout(timeoutMs)}`);
    return hints.length > 0 ? [{ type: 'stderr', bytes: Buffer.from(collector.toStderrText(hints)) }] : [];
  }

  private async forward(type: StreamName, collector: HintCollector | undefined): Promise<void> {
    for await (const bytes of this.process[type]) {
      collector?.add(type, bytes);
      if (this.followers.size === 0) await sleep(bytes.length / UNFOLLOWED_BYTES_PER_MS);
      this.transcript?.add({ type, bytes });
      const full: Follower[] = [];
      for (const follower of [...this.followers]) {
        if (!follower.events.push({ type, bytes })) full.push(follower);
      }
      for (const { events, drained } of full) {
        while (!events.destroyed && events.readableLength > events.readableHighWaterMark) {
          await drained.sleep(FOLLOWER_RECHECK_INTERVAL_MS);
        }
      }
    }
  }
}
