// A sandbox's commands. This has a command checked against the key's policy, and keeps the list of those that run. The
// next hop is `GuestClient.startLiveProcess` (guest-client/guest.ts), which asks the guest to start the process.
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import type { ImportRules } from '../../../core/policy/imports/rules.js';
import type { GuestClient } from '../../guest-client/guest.js';
import type { LiveCommand, LiveProcess } from '../../guest-client/live-process.js';
import { withImportCheck } from '../../import-check.js';
import type { CommandGate } from '../asking/command-gate.js';
import type { BufferQuota } from '../buffer-quota.js';
import { isSyscallError, toPathError } from '../errors.js';
import type { SandboxFiles } from '../files/files.js';
import { type CommandContext, type CommandRequest, SandboxCommand, type SavedCommand } from './command.js';

/** An ended command is kept for a while, so that a caller who connects just too late still learns how it ended. */
const ENDED_RETENTION_MS = 30_000;
const MAX_ENDED_COMMANDS = 256;
/** A sandbox is running out of processes when it has over this share of its limit. */
const LOW_ON_PIDS_SHARE = 0.5;
/** A listing of /proc allows for this many entries that are not processes. */
const MAX_OTHER_PROC_ENTRIES = 1024;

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
}

/** Starts commands in a sandbox, and finds them again by pid or by tag. */
export class SandboxCommands {
  private readonly byPid = new Map<number, SandboxCommand>();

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

  /** The request counts against the quota, because it is kept for listings while the command runs. */
  private reserveFor(request: CommandRequest): BufferQuota {
    const reservation = this.options.bufferQuota.createChild();
    reservation.reserve(JSON.stringify(request).length);
    return reservation;
  }

  private list(
    { request, timeLeftMs }: Omit<SavedCommand, 'process'>,
    process: LiveProcess,
    reservation: BufferQuota,
  ): SandboxCommand {
    const { hints, timeouts } = this.options;
    const context = { hints, timeouts, isLowOnPids: (): Promise<boolean> => this.isLowOnPids() };
    const command = new SandboxCommand(request, process, context, timeLeftMs);
    this.byPid.set(command.pid, command);
    void command.whenEnded.then(() => {
      reservation.release();
      this.forgetLater(command);
    });
    return command;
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
