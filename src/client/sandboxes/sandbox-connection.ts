// Runs code and commands in one sandbox, and moves its files. No call is retried, because a command must not run twice.
// The requests go to the api's gateway (api/compat/e2b/gateway.ts).
import type { ProcessEvent, ProcessInfo } from '../../core/contract/e2b/envd/process-routes.js';
import { CONNECT_STREAM_TYPE, ENVELOPE_FLAGS, encodeEnvelope } from '../../core/contract/e2b/envelopes.js';
import type { ErrorEvent, Formats, TextEvent } from '../../core/contract/run-event.js';
import type { HttpConnection, HttpRequest } from '../connection.js';
import { ApiError, ConnectionError, FumehoodError } from '../errors.js';
import { type Chunks, parseJson, readLines } from '../read-body.js';
import { readConnectStream, StreamError, streamEndedEarly } from './connect-stream.js';

/** This is above the largest result that the code interpreter can send, even with every character escaped. */
const MAX_LINE_CHARACTERS = 64 * 1024 * 1024;
/** This bounds a call that only cleans up after another, or that finds out why the other failed. */
const FOLLOW_UP_TIMEOUT_MS = 5000;
/** The server is silent for up to this long while a command waits for a person. */
const MAX_APPROVAL_WAIT_MS = 4 * 60_000;

/** The user's own TERM is not passed on, because our images may not know it. They do know this one. */
export const TERMINAL_ENV = { TERM: 'xterm-256color' };

export interface PtySize {
  cols: number;
  rows: number;
}

export interface RemoteCommandRequest {
  argv: readonly [string, ...string[]];
  env?: Record<string, string>;
  cwd?: string | undefined;
  stdin: boolean;
  terminal?: PtySize | undefined;
  /** After this time the command is killed, and the events end in a `StreamError` with the code `deadline_exceeded`. */
  timeoutMs?: number;
  /** The worker keeps the last of the output for `followCommand`, and writes it to this file when the command ends. */
  transcript?: string;
}

export type CommandSelector = { pid: number } | { tag: string };

export type RemoteCommandEvent =
  /** `offset` bytes of output came before these events, whose first `replayBytes` were written earlier. */
  | { type: 'start'; pid: number; offset: number; replayBytes: number }
  | { type: 'stdout' | 'stderr'; bytes: Buffer }
  /** `exitCode` is null after a signal. `description` gives the end in words, with its cause if that is known. */
  | { type: 'end'; exitCode: number | null; description: string };

export type CellEvent = TextEvent | ErrorEvent | ({ type: 'result' } & Formats);
type CellLine = CellEvent | { type: 'keepalive' | 'number_of_executions' | 'end_of_execution' };

export class SandboxStoppedError extends FumehoodError {
  constructor() {
    super('The sandbox ended, or was paused, in the middle of this.');
  }
}

export class SandboxConnection {
  constructor(
    private readonly connection: HttpConnection,
    readonly id: string,
    readonly template: string,
    private readonly token: string,
  ) {}

  /** If the caller stops iterating or aborts, the code is interrupted. The interpreter keeps its state. */
  async *runCode(
    request: { code: string; language?: string | undefined },
    signal: AbortSignal,
  ): AsyncGenerator<CellEvent> {
    const chunks = await this.openStream({ method: 'POST', path: '/execute', body: JSON.stringify(request), signal });
    for await (const text of readLines(chunks, MAX_LINE_CHARACTERS)) {
      const line = parseJson<CellLine>(text);
      if (line.type === 'end_of_execution') return;
      if (line.type === 'stdout' || line.type === 'stderr' || line.type === 'result' || line.type === 'error') {
        yield line;
      }
    }
    throw streamEndedEarly();
  }

  /** If the caller stops iterating or aborts, the command is killed. */
  async *runCommand(request: RemoteCommandRequest, signal: AbortSignal): AsyncGenerator<RemoteCommandEvent> {
    // The tag lets us kill the command even if we stop before its pid has arrived.
    const tag = crypto.randomUUID();
    let hasEnded = false;
    try {
      for await (const event of this.startCommand(request, tag, signal)) {
        hasEnded = event.type === 'end';
        yield event;
      }
    } catch (error) {
      // After a StreamError the worker has dealt with the command. A kill from here could also end a server that the
      // command left running on purpose, and that the worker spared.
      if (error instanceof StreamError) hasEnded = true;
      throw error;
    } finally {
      if (!hasEnded) await this.tryToKill(tag);
    }
  }

  /** The command runs on if the caller stops iterating or aborts. */
  startCommand(request: RemoteCommandRequest, tag: string, signal: AbortSignal): AsyncGenerator<RemoteCommandEvent> {
    const { argv, env, cwd, stdin, terminal, timeoutMs, transcript } = request;
    const [cmd, ...args] = argv;
    const pty = terminal ? { size: terminal } : undefined;
    const start = { process: { cmd, args, envs: env, cwd }, stdin, tag, pty, transcript };
    const headers: Record<string, string> = timeoutMs ? { 'connect-timeout-ms': String(timeoutMs) } : {};
    return this.streamProcessEvents('Start', start, { headers, signal, extraMs: MAX_APPROVAL_WAIT_MS });
  }

  /** Follows a command that has a transcript, after `offset` bytes of its output. */
  followCommand(tag: string, offset: number, signal: AbortSignal): AsyncGenerator<RemoteCommandEvent> {
    return this.streamProcessEvents('Connect', { process: { tag }, offset }, { signal });
  }

  async listCommands(signal: AbortSignal): Promise<ProcessInfo[]> {
    return parseJson<{ processes: ProcessInfo[] }>(await this.callProcessService('List', {}, signal)).processes;
  }

  /** This works both for a command that has a terminal and for one that reads from a pipe. */
  async sendInput(process: CommandSelector, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    const input = { stdin: Buffer.from(bytes).toString('base64') };
    await this.callProcessService('SendInput', { process, input }, signal);
  }

  async closeInput(process: CommandSelector, signal: AbortSignal): Promise<void> {
    await this.callProcessService('CloseStdin', { process }, signal);
  }

  async resize(process: CommandSelector, size: PtySize, signal: AbortSignal): Promise<void> {
    await this.callProcessService('Update', { process, pty: { size } }, signal);
  }

  async sendSignal(process: CommandSelector, name: 'SIGTERM' | 'SIGKILL', signal: AbortSignal): Promise<void> {
    await this.callProcessService('SendSignal', { process, signal: `SIGNAL_${name}` }, signal);
  }

  readFile(path: string, signal: AbortSignal): Promise<Chunks> {
    return this.openStream({ method: 'GET', path: `/files?${new URLSearchParams({ path })}`, signal });
  }

  /** Resolves to the absolute path of the file. */
  async writeFile(path: string, body: Buffer, signal: AbortSignal): Promise<string> {
    const headers = { 'content-type': 'application/octet-stream' };
    const url = `/files?${new URLSearchParams({ path })}`;
    const request = this.withCredentials({ method: 'POST', path: url, headers, body, signal });
    const [written] = parseJson<[{ path: string }]>(await this.connection.text(request));
    return written.path;
  }

  /** A failure is ignored, because the command may never have started, or the sandbox may be gone. */
  private async tryToKill(tag: string): Promise<void> {
    // A pause breaks a command's stream, and a kill would then wake a sandbox that has autoResume.
    if (await this.hasStopped()) return;
    await this.sendSignal({ tag }, 'SIGKILL', AbortSignal.timeout(FOLLOW_UP_TIMEOUT_MS)).catch(() => {});
  }

  private callProcessService(method: string, message: object, signal: AbortSignal): Promise<string> {
    const path = `/process.Process/${method}`;
    return this.connection.text(this.withCredentials({ method: 'POST', path, body: JSON.stringify(message), signal }));
  }

  private async *streamProcessEvents(
    method: string,
    message: object,
    request: Pick<HttpRequest, 'headers' | 'signal' | 'extraMs'>,
  ): AsyncGenerator<RemoteCommandEvent> {
    const chunks = await this.openStream({
      ...request,
      method: 'POST',
      path: `/process.Process/${method}`,
      headers: { 'content-type': CONNECT_STREAM_TYPE, ...request.headers },
      body: encodeEnvelope(ENVELOPE_FLAGS.message, message),
    });
    for await (const reply of readConnectStream<ProcessEvent>(chunks)) yield* toCommandEvents(reply);
  }

  private async openStream(request: HttpRequest): Promise<Chunks> {
    const { chunks } = await this.connection.open(this.withCredentials(request));
    return this.explainIfBroken(chunks);
  }

  /** When a sandbox ends or pauses, its streams just break, as in a network fault. A probe tells the two apart. */
  private async *explainIfBroken(chunks: Chunks): Chunks {
    try {
      yield* chunks;
    } catch (error) {
      if (!(error instanceof ConnectionError)) throw error;
      if (await this.hasStopped()) throw new SandboxStoppedError();
      throw error;
    }
  }

  /** Says whether the sandbox is known to have ended or paused. The probe resumes nothing. */
  private async hasStopped(): Promise<boolean> {
    const probe = this.withCredentials({
      method: 'GET',
      path: '/health',
      signal: AbortSignal.timeout(FOLLOW_UP_TIMEOUT_MS),
    });
    const outcome = await this.connection.text(probe).catch((error: unknown) => error);
    return outcome instanceof ApiError && outcome.status === 502;
  }

  private withCredentials(request: HttpRequest): HttpRequest {
    return { ...request, headers: { 'e2b-sandbox-id': this.id, 'x-access-token': this.token, ...request.headers } };
  }
}

export function* toCommandEvents({ event: { start, data, end } }: ProcessEvent): Generator<RemoteCommandEvent> {
  if (start) yield { type: 'start', pid: start.pid, offset: start.offset ?? 0, replayBytes: start.replayBytes ?? 0 };
  if (data) yield toOutputEvent(data);
  if (end) yield { type: 'end', exitCode: end.exited ? end.exitCode : null, description: end.error ?? end.status };
}

/** A terminal merges the two streams, and its output is reported as stdout. */
function toOutputEvent({ stdout, stderr, pty }: NonNullable<ProcessEvent['event']['data']>): RemoteCommandEvent {
  return { type: stderr ? 'stderr' : 'stdout', bytes: Buffer.from(stderr ?? stdout ?? pty ?? '', 'base64') };
}
