// A sandbox's commands. This has a command checked against the key's policy, and keeps the list of those that run. The
// next hop is `GuestClient.startLiveProcess` (guest-client/guest.ts), which asks the guest to start the process.
import { Readable } from 'node:stream';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import type { ImportRules } from '../../../core/policy/imports/rules.js';
import { withTimeout } from '../../../core/system/deadline.js';
import type { GuestClient } from '../../guest-client/guest.js';
import type { LiveCommand, LiveProcess } from '../../guest-client/live-process.js';
import { withImportCheck } from '../../import-check.js';
import type { CommandGate } from '../asking/command-gate.js';
import type { BufferQuota } from '../buffer-quota.js';
import { isSyscallError, toPathError } from '../errors.js';
import type { SandboxFiles } from '../files/files.js';
import { type CommandContext, type CommandRequest, SandboxCommand, type SavedCommand } from './command.js';
import { TRANSCRIPT_BYTES } from './transcript.js';

/** An ended command is kept for a while, so that a caller who connects just too late still learns how it ended. */
const ENDED_RETENTION_MS = 30_000;
const MAX_ENDED_COMMANDS = 256;
/** A sandbox is running out of processes when it has over this share of its limit. */
const LOW_ON_PIDS_SHARE = 0.5;
/** A listing of /proc allows for this many entries that are not processes. */
const MAX_OTHER_PROC_ENTRIES = 1024;
/** A command's end waits no longer than this for its transcript to be written. */
const SAVE_TRANSCRIPT_TIMEOUT_MS = 5000;

export type CommandSelector = { pid: number } | { tag: string };

export interface StartChecks {
  /** The key's rules for imports bind the caller's processes, and not the operator's. */
  checksImports?: boolean;
}

export interface SandboxCommandsOptions extends Pick<CommandContext, 'hints' | 'timeouts'> {
  /** Returns the variables that every process gets. */
  env(): Readonly<Record<string, string>>;
  gate: Pick<CommandGate, 'admit'>;
  /** Returns the key's current rules for imports, if it has any. */
  importRules(): ImportRules | undefined;
  /** The sandbox's limit on processes. */
  pids: number;
  bufferQuota: BufferQuota;
  /** Resolves once the connections that have been denied so far are in the egress log. It never rejects. */
  flushEgressLog(): Promise<void>;
}

/** Starts commands in a sandbox, and finds them again by pid or by tag. */
export class SandboxCommands {
  private readonly byPid = new Map<number, SandboxCommand>();
  /** These are the transcripts' files of the commands that are starting or running. */
  private readonly transcriptPaths = new Set<string>();

  constructor(
    private readonly guest: GuestClient,
    private readonly files: SandboxFiles,
    private readonly options: SandboxCommandsOptions,
  ) {}

  /** A command that names no folder runs in this one. */
  get workdir(): string {
    return this.files.baseFolders.workdir;
  }

  get running(): SandboxCommand[] {
    return [...this.byPid.values()].filter(({ hasEnded }) => !hasEnded);
  }

  /** Calls `onStart` before any output can be missed. `signal` ends a wait for a person's approval. */
  async start<T>(request: CommandRequest, signal: AbortSignal, onStart: (command: SandboxCommand) => T): Promise<T> {
    await this.options.gate.admit(request, signal);
    return this.startUnchecked(request, onStart, { checksImports: true });
  }

  /** Starts a command without checking the key's rules, which do not bind the operator's own commands. */
  async startUnchecked<T>(
    request: CommandRequest,
    onStart: (command: SandboxCommand) => T,
    checks: StartChecks = {},
  ): Promise<T> {
    const { argv, env, terminal } = request;
    const cwd = request.cwd ? await this.existingFolder(request.cwd) : this.workdir;
    const reservation = this.reserveFor(request);
    const process = await this.startUnlisted({ argv, env, cwd, terminal }, checks).catch((error: unknown) => {
      if (request.transcriptPath) this.transcriptPaths.delete(request.transcriptPath);
      reservation.release();
      throw error;
    });
    return onStart(this.list({ request, timeLeftMs: request.timeoutMs }, process, reservation));
  }

  /** Lists a command that was running when the sandbox's memory was saved. */
  adopt(saved: SavedCommand, process: LiveProcess): void {
    this.list(saved, process, this.reserveFor(saved.request));
  }

  /** Starts a process that is not listed as a command. `env` overrides the sandbox's variables. */
  async startUnlisted({ env, ...command }: LiveCommand, { checksImports }: StartChecks = {}): Promise<LiveProcess> {
    const importRules = checksImports ? this.options.importRules() : undefined;
    try {
      return await this.guest.startLiveProcess({
        ...command,
        env: withImportCheck({ ...this.options.env(), PWD: command.cwd, ...env }, importRules),
      });
    } catch (error) {
      if (error instanceof RangeError) {
        throw new SandboxError('invalid', 'The arguments and variables are over 1 MiB in all.');
      }
      if (isSyscallError(error, 'EAGAIN', 'EMFILE', 'ENOSPC')) {
        throw new SandboxError(
          'exhausted',
          'The sandbox has all the processes that it may have. Kill a command first.',
        );
      }
      return toPathError(command.argv[0] ?? '')(error);
    }
  }

  /** A command that has just ended is found only with `includeEnded`. */
  find(selector: CommandSelector, includeEnded: boolean = false): SandboxCommand {
    const command =
      'pid' in selector
        ? this.byPid.get(selector.pid)
        : [...this.byPid.values()].findLast(({ request }) => request.tag === selector.tag);
    if (command && (includeEnded || !command.hasEnded)) return command;
    const name = 'pid' in selector ? `the pid ${selector.pid}` : `the tag ${quoteForMessage(selector.tag)}`;
    const pid = 'pid' in selector ? selector.pid : command?.pid;
    const why = pid === undefined ? undefined : this.options.timeouts.explainEnd(pid);
    throw new SandboxError('not_found', `No running command has ${name}. ${why ?? ''}`.trim());
  }

  /** Counts all of the sandbox's processes, including the guest. Returns undefined if they cannot be listed. */
  async countProcesses(): Promise<number | undefined> {
    const listing = await this.guest
      .list('/proc', 2 * this.options.pids + MAX_OTHER_PROC_ENTRIES)
      .catch(() => undefined);
    return listing?.entries.filter(({ name }) => /^\d+$/.test(name.toString())).length;
  }

  /** Takes the command's transcript file, and room in the quota for its transcript and its request, which listings need. */
  private reserveFor(request: CommandRequest): BufferQuota {
    const { transcriptPath } = request;
    if (transcriptPath && this.transcriptPaths.has(transcriptPath)) {
      throw new SandboxError('exists', 'transcript: a running command has that file. Connect to it, or name another.');
    }
    const reservation = this.options.bufferQuota.createChild();
    reservation.reserve(JSON.stringify(request).length + (transcriptPath ? TRANSCRIPT_BYTES : 0));
    if (transcriptPath) this.transcriptPaths.add(transcriptPath);
    return reservation;
  }

  private list(saved: Omit<SavedCommand, 'process'>, process: LiveProcess, reservation: BufferQuota): SandboxCommand {
    const { hints, timeouts } = this.options;
    const { transcriptPath } = saved.request;
    const command = new SandboxCommand(saved, process, {
      hints,
      timeouts,
      isLowOnPids: () => this.isLowOnPids(),
      saveTranscript: (path, content) => this.saveTranscript(path, content),
    });
    this.byPid.set(command.pid, command);
    void command.whenEnded.then(() => {
      if (transcriptPath) this.transcriptPaths.delete(transcriptPath);
      // A transcript stays in memory for as long as the ended command does.
      if (transcriptPath) setTimeout(() => reservation.release(), ENDED_RETENTION_MS).unref();
      else reservation.release();
      this.forgetLater(command);
    });
    return command;
  }

  /** The egress log is part of the command's record too, which its caller reads as soon as it has heard of the end. */
  private async saveTranscript(path: string, content: Buffer): Promise<void> {
    const saved = Promise.allSettled([
      this.files.write(path, Readable.from([content]), {}),
      this.options.flushEgressLog(),
    ]);
    await withTimeout(SAVE_TRANSCRIPT_TIMEOUT_MS, saved);
  }

  /** This never rejects. */
  private async isLowOnPids(): Promise<boolean> {
    const processes = (await this.countProcesses()) ?? 0;
    return processes > LOW_ON_PIDS_SHARE * this.options.pids;
  }

  private async existingFolder(path: string): Promise<string> {
    const entry = await this.files.find(path);
    if (entry?.kind !== 'folder') {
      throw new SandboxError('invalid', `cwd: ${quoteForMessage(path)} does not exist, or is not a folder.`);
    }
    return entry.path;
  }

  private forgetLater(command: SandboxCommand): void {
    const ended = [...this.byPid.values()].filter(({ hasEnded }) => hasEnded);
    for (const { pid } of ended.slice(0, -MAX_ENDED_COMMANDS)) this.byPid.delete(pid);
    // The timer holds the pid and not the command, so that a command that is dropped early can be freed.
    const { pid } = command;
    const { byPid } = this;
    setTimeout(() => {
      if (byPid.get(pid)?.hasEnded) byPid.delete(pid);
    }, ENDED_RETENTION_MS).unref();
  }
}
