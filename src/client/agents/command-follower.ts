// Follows an agent's command to its end, whatever happens to the connection or to the sandbox's container. The worker
// keeps a transcript of the output, so a new connection goes on from the last byte that the old one got.
import type { SandboxInfo } from '../../core/contract/e2b/control-replies.js';
import { describeRestoration } from '../../core/contract/sandbox-end.js';
import { messageOf } from '../../core/system/errors.js';
import {
  type RemoteCommandEvent,
  type SandboxConnection,
  SandboxStoppedError,
  TERMINAL_ENV,
} from '../sandboxes/sandbox-connection.js';
import { type CommandRecord, readTranscript, transcriptPathOf, writeRecord } from './command-record.js';
import { StartRefusedError } from './errors.js';
import { hasStreamCode, isSandboxGone, Outage } from './outage.js';
import type { AttachOptions, Command, CommandOutcome } from './types.js';

/** A command that keeps losing its container, as by running out of memory, is not resumed for ever. */
const MAX_RESUMES = 5;
const REFUSALS = ['permission_denied', 'invalid_argument'];
const DEFAULT_TERMINAL_SIZE = { cols: 80, rows: 24 };

export interface FollowedCommand {
  sandbox: SandboxConnection;
  record: CommandRecord;
  cwd: string;
  /** This throws if the sandbox has ended, with the reason. */
  readInfo(): Promise<SandboxInfo>;
  /** This is called at each connection. `hasGap` says that the caller has missed some of the output. */
  onAttached(hasGap: boolean): void;
}

interface PendingStart {
  argv: Command;
  /** The request has been sent, so the command may have started. */
  isSent: boolean;
}

function lost(description: string): CommandOutcome {
  return { status: 'lost', exitCode: null, description };
}

export class CommandFollower {
  private readonly outage: Outage;
  private offset = 0;
  private resumes = 0;
  /** This is false from when we have started a command until the sandbox has its record. */
  private isRecorded = true;
  /** This is set from when we mean to start a command until we have seen it. */
  private pending: PendingStart | undefined;

  constructor(
    private readonly command: FollowedCommand,
    private readonly options: AttachOptions,
  ) {
    this.outage = new Outage(options);
  }

  /** With `argv`, this starts the command first. */
  async follow(argv?: Command): Promise<CommandOutcome> {
    this.pending = argv && { argv, isSent: false };
    for (;;) {
      try {
        const outcome = this.pending?.isSent === false ? await this.start(this.pending) : await this.findAgain();
        if (outcome) return outcome;
      } catch (error) {
        if (await this.recoverFrom(error)) continue;
        return { status: 'paused', exitCode: null, description: 'Its sandbox was paused.' };
      }
    }
  }

  /** Resolves to true when it is time to try again, or to false if the sandbox is paused. */
  private async recoverFrom(error: unknown): Promise<boolean> {
    const isRefusal = REFUSALS.some((code) => hasStreamCode(error, code));
    if (isRefusal && this.pending && this.resumes === 0)
      throw new StartRefusedError(messageOf(error), { cause: error });
    if (error instanceof SandboxStoppedError || isSandboxGone(error)) {
      const { state } = await new Outage(this.options).rideOut(this.command.readInfo);
      if (state === 'paused') return false;
      await this.outage.waitAnyway(error);
    } else if (hasStreamCode(error, 'already_exists')) {
      // Another caller has resumed the command first.
      await this.outage.waitAnyway(error);
    } else {
      await this.outage.wait(error);
    }
    return true;
  }

  private async start(pending: PendingStart): Promise<CommandOutcome | undefined> {
    const { sandbox, record, cwd } = this.command;
    const { signal } = this.outage;
    const { input, terminalSize } = this.options;
    const { argv } = pending;
    record.restoredAt = (await this.command.readInfo()).restored?.at;
    pending.isSent = true;
    this.offset = 0;
    const terminal = record.hasTerminal ? (terminalSize?.() ?? DEFAULT_TERMINAL_SIZE) : undefined;
    const env = terminal && TERMINAL_ENV;
    const request = { argv, cwd, env, terminal, stdin: input !== undefined, transcript: transcriptPathOf(record) };
    return this.deliver(sandbox.startCommand(request, record.tag, signal));
  }

  /** The command is still running, or has ended and left its transcript, or was lost with its container. */
  private async findAgain(): Promise<CommandOutcome | undefined> {
    const { sandbox, record } = this.command;
    const { signal } = this.outage;
    try {
      return await this.deliver(sandbox.followCommand(record.tag, this.offset, signal));
    } catch (error) {
      if (!hasStreamCode(error, 'not_found')) throw error;
    }
    const outcome = await this.deliver(readTranscript(sandbox, record, signal));
    if (outcome) return outcome;

    const { restored } = await this.command.readInfo();
    const isReplaced = restored !== undefined && restored.at !== record.restoredAt;
    // Only the container that was asked can show that a start whose reply was lost did not happen.
    if (this.pending && !isReplaced) return this.start(this.pending);
    await this.outage.end();
    if (!isReplaced) return lost('The command is no longer running, and how it ended was not recorded.');
    return this.resume(describeRestoration({ cause: restored.cause, filesSavedAt: Date.parse(restored.filesSavedAt) }));
  }

  private async resume(whyLost: string): Promise<CommandOutcome | undefined> {
    const { resumeCommand } = this.command.record;
    if (!resumeCommand || this.resumes++ >= MAX_RESUMES) return lost(whyLost);
    await this.options.onEvent?.({ type: 'notice', message: `${whyLost} The agent is being resumed.` });
    this.pending = { argv: resumeCommand, isSent: false };
    return undefined;
  }

  /** Passes on the output that the caller has not had yet. Returns undefined if the events stop before the end. */
  private async deliver(events: AsyncIterable<RemoteCommandEvent>): Promise<CommandOutcome | undefined> {
    const { onEvent } = this.options;
    let position = 0;
    let replayEnd = 0;
    for await (const event of events) {
      if (event.type === 'end') return { status: 'ended', exitCode: event.exitCode, description: event.description };
      if (event.type === 'start') {
        position = event.offset;
        replayEnd = event.offset + event.replayBytes;
        await this.announce(event.offset - this.offset);
        // An offset past the replay is from before another caller resumed the command.
        this.offset = Math.min(Math.max(this.offset, position), replayEnd);
        continue;
      }
      const bytes = event.bytes.subarray(Math.max(0, this.offset - position));
      const isReplay = position < replayEnd;
      position += event.bytes.length;
      this.offset = Math.max(this.offset, position);
      if (bytes.length > 0) await onEvent?.({ type: event.type, bytes, isReplay });
    }
    return undefined;
  }

  private async announce(missedBytes: number): Promise<void> {
    const { onEvent } = this.options;
    const { sandbox, record } = this.command;
    if (this.pending) this.isRecorded = false;
    this.pending = undefined;
    if (!this.isRecorded) await writeRecord(sandbox, record, this.outage.signal);
    this.isRecorded = true;
    await this.outage.end();
    if (missedBytes > 0) {
      await onEvent?.({ type: 'notice', message: `${missedBytes} bytes of earlier output are no longer kept.` });
    }
    await onEvent?.({ type: 'attached', hasTerminal: record.hasTerminal });
    this.command.onAttached(missedBytes > 0);
  }
}
