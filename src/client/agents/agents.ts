import { Readable } from 'node:stream';
import pLimit from 'p-limit';
import { findReadyAgent } from '../../core/config/ready-agents.js';
import type { SandboxInfo } from '../../core/contract/e2b/control-replies.js';
import { formatArgv } from '../../core/system/visible-text.js';
import { FumehoodError } from '../errors.js';
import { SandboxClient } from '../sandboxes/sandboxes.js';
import type { CallOptions, FumehoodOptions } from '../types.js';
import { checkCommand } from './command.js';
import { findRunning } from './command-record.js';
import { CLEAN_UP_TIMEOUT_MS } from './create-sandbox.js';
import { createSession } from './create-session.js';
import { AgentError, StartRefusedError } from './errors.js';
import { fromMetadata } from './metadata.js';
import { hasStatus, Outage } from './outage.js';
import { AgentSession } from './session.js';
import type { AgentEvent, AgentInfo, AgentOptions, AgentRequest, AgentResult, WorkspaceRequest } from './types.js';

const MAX_KEPT_OUTPUT_BYTES = 4 * 2 ** 20;
const MAX_LOOKUPS_AT_ONCE = 8;

/** Keeps the end of a stream. */
class OutputTail {
  private chunks: Uint8Array[] = [];
  private size = 0;

  add(bytes: Uint8Array): void {
    this.chunks.push(bytes);
    this.size += bytes.length;
    if (this.size < 2 * MAX_KEPT_OUTPUT_BYTES) return;
    this.chunks = [this.bytes()];
    this.size = MAX_KEPT_OUTPUT_BYTES;
  }

  bytes(): Buffer {
    return Buffer.concat(this.chunks).subarray(-MAX_KEPT_OUTPUT_BYTES);
  }
}

/** Fills in what follows from the command: a ready agent's template, and the label. */
export function workspaceFor(request: AgentRequest): WorkspaceRequest {
  const { command, template = findReadyAgent(command[0])?.name } = request;
  return { ...request, template, label: formatArgv(command) };
}

/**
 * Runs coding agents in sandboxes, each on its own copy of a git checkout. The checkout is only read.
 *
 * @example
 * const agents = new Agents({ apiKey: process.env.FUMEHOOD_API_KEY });
 * const { patch } = await agents.run({ folder: '.', command: ['pi', '-p', 'Make the tests pass'] });
 * await applyPatch('.', patch);
 */
export class Agents {
  readonly #sandboxes: SandboxClient;

  /** @throws {TypeError} If `apiKey` is missing or an option is invalid. */
  constructor(options: FumehoodOptions) {
    this.#sandboxes = new SandboxClient(options);
  }

  /**
   * Copies the checkout, runs the command to its end, and resolves to its patch, whatever its exit code. The sandbox is
   * then deleted, unless the result says `isKept`. Aborting `options.signal` deletes it too.
   *
   * @throws {AgentError} If something fails once the copy is made. The sandbox is kept.
   */
  async run(request: AgentRequest, options: AgentOptions = {}): Promise<AgentResult> {
    const { command, resumeCommand, stdin } = request;
    checkCommand(command);
    const session = await this.create(workspaceFor(request), options);
    const output = { stdout: new OutputTail(), stderr: new OutputTail() };
    const onEvent = (event: AgentEvent): void | Promise<void> => {
      if (event.type === 'stdout' || event.type === 'stderr') output[event.type].add(event.bytes);
      return options.onEvent?.(event);
    };
    try {
      const input = stdin === undefined ? undefined : Readable.from([Buffer.from(stdin)]);
      const outcome = await session.start(command, { ...options, onEvent, input, resumeCommand });
      if (outcome.status === 'paused') throw new FumehoodError('The sandbox was paused before its command had ended.');
      const diff = await session.diff(options);
      const deniedHosts = await new Outage(options).rideOut(() => session.deniedHosts(options));
      const isKept = outcome.status === 'lost' || diff.omissions.length > 0;
      const isInUse = await session.isRunning({ signal: AbortSignal.timeout(CLEAN_UP_TIMEOUT_MS) }).catch(() => true);
      // A sandbox that is left behind pauses by itself, and the patch matters more.
      if (!isInUse) await (isKept ? session.pause() : session.delete()).catch(() => {});
      const stdout = output.stdout.bytes().toString();
      const stderr = output.stderr.bytes().toString();
      return { id: session.id, ...outcome, stdout, stderr, ...diff, deniedHosts, isKept: isKept || isInUse };
    } catch (error) {
      const mayHoldWork = !options.signal?.aborted && !(error instanceof StartRefusedError);
      if (mayHoldWork) throw error instanceof Error ? new AgentError(session.id, error) : error;
      await session.delete({ signal: AbortSignal.timeout(CLEAN_UP_TIMEOUT_MS) }).catch(() => {});
      throw error;
    }
  }

  /** Makes a sandbox with a copy of the checkout, and starts nothing in it. */
  create(request: WorkspaceRequest, options: AgentOptions = {}): Promise<AgentSession> {
    return createSession(this.#sandboxes, request, options);
  }

  /** Resumes the agent's sandbox if it is paused. */
  async connect(id: string, { signal }: CallOptions = {}): Promise<AgentSession> {
    const settings = fromMetadata((await this.#sandboxes.info(id, signal)).metadata);
    if (!settings) throw new FumehoodError(`The sandbox ${id} is not an agent's.`);
    return new AgentSession(this.#sandboxes, await this.#sandboxes.connect(id, undefined, signal), settings);
  }

  /** Lists this key's agents, newest first. It resumes none. */
  async list(options: CallOptions = {}): Promise<AgentInfo[]> {
    const limit = pLimit(MAX_LOOKUPS_AT_ONCE);
    const infos = await limit.map(await this.#sandboxes.list(), async (sandbox): Promise<AgentInfo[]> => {
      const settings = fromMetadata(sandbox.metadata);
      const state = settings && (await this.#stateOf(sandbox, new Outage(options).signal));
      if (!settings || !state) return [];
      const { sandboxID: id, templateID: template, startedAt } = sandbox;
      return [{ id, state, template, checkout: settings.checkout, label: settings.label, startedAt }];
    });
    return infos.flat();
  }

  /** Ends an agent's sandbox, without resuming it first. */
  delete(id: string, { signal }: CallOptions = {}): Promise<void> {
    return this.#sandboxes.kill(id, signal);
  }

  /** Returns undefined if the sandbox has ended meanwhile. */
  async #stateOf(
    { sandboxID, state, stored }: SandboxInfo,
    signal: AbortSignal,
  ): Promise<AgentInfo['state'] | undefined> {
    if (state === 'paused') return 'paused';
    if (stored) return 'idle';
    try {
      // With a timeout of 0, this does not put off the sandbox's pause.
      const sandbox = await this.#sandboxes.connect(sandboxID, 0, signal);
      return (await findRunning(sandbox, signal)) ? 'running' : 'idle';
    } catch (error) {
      signal.throwIfAborted();
      return hasStatus(error, 404) ? undefined : 'unknown';
    }
  }
}
