// The public types of `fumehood/agents`.
import type { EgressReason } from '../../core/contract/egress-log.js';
import type { CallOptions } from '../types.js';

/** A program and its arguments. No shell reads them. */
export type Command = readonly [string, ...string[]];

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface WorkspaceRequest {
  /** A folder in a git checkout. The whole checkout is copied, and commands run in the copy of this folder. */
  folder: string;
  /** @default 'base', or in `Agents.run` the template of the ready agent that the command starts */
  template?: string | undefined;
  /** Hosts that the agent may reach beside the template's, within the key's policy. */
  allowHosts?: readonly string[] | undefined;
  /** The operator's secrets that it may use beside the template's. */
  secrets?: readonly string[] | undefined;
  /** Variables for its commands. The agent can read these, so they are no place for a key. */
  env?: Record<string, string> | undefined;
  /**
   * With `false`, the copy has only the latest commit.
   *
   * @default true
   */
  history?: boolean | undefined;
  /**
   * The sandbox pauses once nobody has been attached for this long.
   *
   * @default 3600000
   */
  pauseAfterMs?: number | undefined;
  /** Text that `Agents.list` gives back, of which 200 characters are kept. */
  label?: string | undefined;
}

export interface AgentRequest extends Omit<WorkspaceRequest, 'label'> {
  command: Command;
  /** What to run if the command loses its processes, as when its worker is restarted. A ready agent with no `stdin` has a default. */
  resumeCommand?: Command | undefined;
  stdin?: string | Uint8Array | undefined;
}

/**
 * Something that happened while an agent ran. Its `type` says what:
 *
 * - `notice`: something that the user should know, in words, such as a lost connection or a submodule that is empty.
 * - `attached`: the command's output follows. This comes again after each reconnection.
 * - `stdout`, `stderr`: the command wrote `bytes`. With `isReplay`, it did so before this connection was made.
 * - `denied`: a host was denied for the first time.
 * - `approval`: a host or a command waits for a person, who can answer the approval with that `id`.
 */
export type AgentEvent =
  | { type: 'notice'; message: string }
  | { type: 'attached'; hasTerminal: boolean }
  | { type: 'stdout' | 'stderr'; bytes: Uint8Array; isReplay: boolean }
  | { type: 'denied'; denial: DeniedHost }
  | { type: 'approval'; id: string; hosts: string[]; commands: string[][] };

export interface AgentOptions extends CallOptions {
  /** If this returns a promise, the next output waits for it. */
  onEvent?: ((event: AgentEvent) => void | Promise<void>) | undefined;
}

export interface AttachOptions extends AgentOptions {
  /** The command's input, or the keys that are typed at its terminal. The call uses it up, so give each call its own. */
  input?: AsyncIterable<Uint8Array> | undefined;
  /** Returns the present size of the caller's terminal. A command that starts with this gets a terminal. */
  terminalSize?: (() => TerminalSize) | undefined;
}

export interface StartOptions extends AttachOptions {
  resumeCommand?: Command | undefined;
  /** The call returns once the command has started and has had all of its piped input. */
  detach?: boolean | undefined;
}

export interface CommandOutcome {
  /**
   * - `ended`: the command exited, or a signal killed it.
   * - `lost`: its processes were lost with their container, and it has no `resumeCommand`. Its files are kept.
   * - `paused`: somebody else paused its sandbox, or nobody was attached for too long.
   * - `detached`: it runs on.
   */
  status: 'ended' | 'lost' | 'paused' | 'detached';
  /** This is null unless the command exited by itself. */
  exitCode: number | null;
  /** The outcome in words, with its cause if that is known. */
  description: string;
}

export interface DeniedHost {
  /** The host, with its port unless that is 80 or 443. It is null if the program named none that is valid. */
  host: string | null;
  reason: EgressReason;
  count: number;
  /** The rule that would allow it. It is null if no rule would, or if the host is a private address. */
  rule: string | null;
}

/**
 * Something about a change that its reader should not miss:
 *
 * - `link`: it is a new or changed symbolic link.
 * - `executable`: it becomes executable.
 * - `auto_run`: a tool runs or obeys the file without being asked to.
 * - `ignored`: git ignores the path, so `git status` will not show it.
 * - `unsafe`: `applyPatch` refuses a patch with this change.
 */
export interface ChangeWarning {
  code: 'link' | 'executable' | 'auto_run' | 'ignored' | 'unsafe';
  message: string;
}

/** Names and messages hold text that the agent chose, so escape them before you show them. */
export interface FileChange {
  kind: 'added' | 'modified' | 'deleted' | 'renamed';
  /** The path from the root of the checkout. */
  path: string;
  /** The path before a rename, and otherwise null. */
  oldPath: string | null;
  isBinary: boolean;
  addedLines: number;
  removedLines: number;
  warnings: ChangeWarning[];
}

export interface AgentDiff {
  /** A patch for `git apply`, at the root of the checkout. It is empty if nothing has changed. */
  patch: Uint8Array;
  changes: FileChange[];
  /** What the patch may lack, in words, such as commits on another branch or a file that can't be read. */
  omissions: string[];
}

export interface AgentResult extends CommandOutcome, AgentDiff {
  id: string;
  /** The last 4 MiB of each stream. */
  stdout: string;
  stderr: string;
  deniedHosts: DeniedHost[];
  /** The sandbox was kept, because it may hold work that the patch lacks. */
  isKept: boolean;
}

export interface AgentInfo {
  /** This is also the id of its sandbox. */
  id: string;
  /** `idle` means that the sandbox runs and its command does not, and `unknown` that its worker did not answer. */
  state: 'running' | 'idle' | 'paused' | 'unknown';
  template: string;
  /** The root of the checkout that was copied. */
  checkout: string;
  label: string;
  startedAt: string;
}
