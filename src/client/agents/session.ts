import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { Wakeup } from '../../core/system/wakeup.js';
import { FumehoodError } from '../errors.js';
import type { SandboxConnection } from '../sandboxes/sandbox-connection.js';
import type { SandboxClient } from '../sandboxes/sandboxes.js';
import type { CallOptions, Template } from '../types.js';
import { attachTo } from './attachment.js';
import { checkCommand, defaultResumeCommand } from './command.js';
import { type CommandRecord, findRunning, newTag, readRecord, writeRecord } from './command-record.js';
import { findCheckoutRoot } from './git/checkout.js';
import type { AgentSettings } from './metadata.js';
import { NetworkWatch } from './network-watch.js';
import { hasStatus, Outage } from './outage.js';
import { parsePatch } from './patch/parse.js';
import { reviewChanges } from './patch/review.js';
import { postponePause } from './pause-timer.js';
import type {
  AgentDiff,
  AgentOptions,
  AttachOptions,
  Command,
  CommandOutcome,
  DeniedHost,
  StartOptions,
  TerminalSize,
} from './types.js';
import { fetchPatch } from './workspace.js';
import { WORKSPACE } from './workspace-scripts.js';

/** A command has this long after SIGTERM to put its files in order. */
const STOP_GRACE_MS = 3000;
const STOP_POLL_INTERVAL_MS = 100;

/** A sandbox with a copy of a checkout. It holds nothing open between calls, and lasts until it is deleted. */
export class AgentSession {
  readonly id: string;
  /** The root of the checkout that was copied, on the machine that copied it. */
  readonly checkout: string;
  readonly #sandboxes: SandboxClient;
  readonly #sandbox: SandboxConnection;
  readonly #settings: AgentSettings;
  readonly #network: NetworkWatch;
  #tag: string | undefined;

  /** @internal Use `Agents.create` or `Agents.connect`. */
  constructor(sandboxes: SandboxClient, sandbox: SandboxConnection, settings: AgentSettings) {
    this.id = sandbox.id;
    this.checkout = settings.checkout;
    this.#sandboxes = sandboxes;
    this.#sandbox = sandbox;
    this.#settings = settings;
    this.#network = new NetworkWatch(sandboxes.connection, sandbox.id);
  }

  /** Starts a command in the copy, and follows it to its end. If `signal` aborts, the command runs on. */
  async start(command: Command, options: StartOptions = {}): Promise<CommandOutcome> {
    checkCommand(command);
    if (await this.isRunning(options)) {
      throw new FumehoodError("The agent's command is still running. Attach to it, or stop it first.");
    }
    const { input, terminalSize, resumeCommand = defaultResumeCommand(command) } = options;
    const record = { tag: newTag(), hasTerminal: terminalSize !== undefined, resumeCommand };
    const mayNeedInputAgain = input && resumeCommand && !record.hasTerminal && !options.resumeCommand;
    const watchedInput = mayNeedInputAgain ? this.#dropResumeAtInput(record, input, options) : input;
    return this.#follow(record, { ...options, input: watchedInput }, command);
  }

  /**
   * Follows the latest command to its end, starting with the last MiB of its output. This also works once it has ended.
   * `input` reaches only a command that has a terminal. A pipe's input is ended, because its writer is taken to be gone.
   */
  async attach(options: AttachOptions = {}): Promise<CommandOutcome> {
    const outage = new Outage(options);
    const running = await outage.rideOut(() => findRunning(this.#sandbox, outage.signal));
    const saved = await outage.rideOut(() => readRecord(this.#sandbox, outage.signal));
    // The saved record is of an earlier command if the disk was full when this one started.
    const record = running && running.tag !== saved?.tag ? running : saved;
    if (!record) return { status: 'lost', exitCode: null, description: 'The sandbox has no record of a command.' };
    return this.#follow(record, { ...options, input: record.hasTerminal ? options.input : Readable.from([]) });
  }

  /** Tells whether a command is running, whoever started it. */
  async isRunning(options: AgentOptions = {}): Promise<boolean> {
    const outage = new Outage(options);
    return (await outage.rideOut(() => findRunning(this.#sandbox, outage.signal))) !== undefined;
  }

  /** Call this when the terminal that is attached has a new size. */
  async resize(size: TerminalSize, options: CallOptions = {}): Promise<void> {
    if (this.#tag) await this.#sandbox.resize({ tag: this.#tag }, size, new Outage(options).signal);
  }

  /** Ends the command, if one is running: first with SIGTERM, and after 3 s with SIGKILL. */
  async stop(options: CallOptions = {}): Promise<void> {
    const { signal } = new Outage(options);
    const { tag } = (await findRunning(this.#sandbox, signal)) ?? {};
    if (!tag) return;
    try {
      await this.#sandbox.sendSignal({ tag }, 'SIGTERM', signal);
      const deadline = performance.now() + STOP_GRACE_MS;
      while (performance.now() < deadline && (await findRunning(this.#sandbox, signal))) {
        await new Wakeup().sleep(STOP_POLL_INTERVAL_MS, signal);
      }
      await this.#sandbox.sendSignal({ tag }, 'SIGKILL', signal);
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }

  /**
   * Returns all that has changed since the copy was made, whether or not a command is running. A paused sandbox is resumed.
   *
   * @throws {PatchError} If the sandbox sent what no honest git would.
   */
  async diff(options: AgentOptions = {}): Promise<AgentDiff> {
    const outage = new Outage(options);
    // This keeps the sandbox from pausing in the middle.
    await outage.rideOut(() => this.#sandboxes.connect(this.id, undefined, outage.signal));
    const { patch, omissions } = await outage.rideOut(() => fetchPatch(this.#sandbox, outage.signal));
    const root = await findCheckoutRoot(this.checkout).catch(() => undefined);
    const changes = await reviewChanges(parsePatch(patch), root === this.checkout ? root : undefined);
    return { patch, changes, omissions };
  }

  /** Returns the hosts that it has been denied, as far as the egress log still has them. */
  async deniedHosts({ signal }: CallOptions = {}): Promise<DeniedHost[]> {
    await this.#network.readDenials(signal);
    return this.#network.deniedHosts;
  }

  /** Lets it reach these hosts too, at once and within the key's policy. */
  async allowHosts(hosts: readonly string[], { signal }: CallOptions = {}): Promise<void> {
    const [{ network }, { templates }] = await Promise.all([
      this.#sandboxes.info(this.id, signal),
      this.#sandboxes.connection.json<{ templates: Template[] }>({ method: 'GET', path: '/v1/templates', signal }),
    ]);
    const defaults = templates.find(({ name }) => name === this.#sandbox.template)?.network;
    const allowOut = [...new Set([...(network.allowOut ?? defaults?.allow ?? []), ...hosts])];
    const secrets = [...new Set([...(defaults?.secrets ?? []), ...this.#settings.secrets])];
    await this.#sandboxes.setNetwork(this.id, { allowOut, secrets }, signal);
  }

  /** Saves its files and freezes it. `Agents.connect` resumes it. */
  async pause({ signal }: CallOptions = {}): Promise<void> {
    await this.#sandboxes.pause(this.id, signal).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }

  /** Ends the sandbox, with all of its files. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#sandboxes.kill(this.id, signal).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  /** An agent whose task came through a pipe would be resumed without it, and might then seem to have finished. */
  async *#dropResumeAtInput(
    record: CommandRecord,
    input: AsyncIterable<Uint8Array>,
    options: CallOptions,
  ): AsyncGenerator<Uint8Array> {
    for await (const bytes of input) {
      if (record.resumeCommand && bytes.length > 0) {
        record.resumeCommand = undefined;
        await writeRecord(this.#sandbox, record, new Outage(options).signal);
      }
      yield bytes;
    }
  }

  #follow(record: CommandRecord, options: StartOptions, argv?: Command): Promise<CommandOutcome> {
    const { subfolder, pauseAfterMs } = this.#settings;
    this.#tag = record.tag;
    const command = {
      sandbox: this.#sandbox,
      record,
      cwd: posix.join(WORKSPACE, subfolder),
      network: this.#network,
      pauseAfterMs,
      readInfo: () => this.#sandboxes.info(this.id, options.signal),
      postponePause: (ms: number, signal: AbortSignal) => postponePause(this.#sandboxes, this.id, ms, signal),
    };
    return attachTo(command, options, argv);
  }
}
