// Runs code and commands in one sandbox, and moves its files. No call is retried, because a command must not run twice.
// The requests go to the api's gateway (api/compat/e2b/gateway.ts).
import type { ProcessEvent } from '../../core/contract/e2b/envd/process-routes.js';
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
}

export type RemoteCommandEvent =
  | { type: 'start'; pid: number }
  | { type: 'stdout' | 'stderr'; bytes: Buffer }
  /** `exitCode` is null after a signal. `description` gives the end in words, with its cause if that is known. */
  | { type: 'end'; exitCode: number | null; description: string };

export type CellEvent = TextEvent | ErrorEvent | ({ type: 'result' } & Formats);
type CellLine = CellEvent | { type: 'keepalive' | 'number_of_executions' | 'end_of_execution' };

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
    const { argv, env, cwd, stdin, terminal, timeoutMs } = request;
    const [cmd, ...args] = argv;
    // The tag lets us kill the command even if we stop before its pid has arrived.
    const tag = crypto.randomUUID();
    const pty = terminal ? { size: terminal } : undefined;
    const start = { process: { cmd, args, envs: env, cwd }, stdin, tag, pty };
    const headers: Record<string, string> = { 'content-type': CONNECT_STREAM_TYPE };
    if (timeoutMs) headers['connect-timeout-ms'] = String(timeoutMs);
    let hasEnded = false;
    try {
      const body = encodeEnvelope(ENVELOPE_FLAGS.message, start);
      const chunks = await this.openStream({
        method: 'POST',
        path: '/process.Process/Start',
        headers,
        body,
        signal,
        extraMs: MAX_APPROVAL_WAIT_MS,
      });
      for await (const { event } of readConnectStream<ProcessEvent>(chunks)) {
        if (event.start) yield { type: 'start', pid: event.start.pid };
        if (event.data) yield toOutputEvent(event.data);
        if (event.end) {
          hasEnded = true;
          const { exited, exitCode, error, status } = event.end;
          yield { type: 'end', exitCode: exited ? exitCode : null, description: error ?? status };
        }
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

  /** This works both for a command that has a terminal and for one that reads from a pipe. */
  sendInput(pid: number, bytes: Buffer, signal: AbortSignal): Promise<void> {
    return this.callProcessService(
      'SendInput',
      { process: { pid }, input: { stdin: bytes.toString('base64') } },
      signal,
    );
  }

  closeInput(pid: number, signal: AbortSignal): Promise<void> {
    return this.callProcessService('CloseStdin', { process: { pid } }, signal);
  }

  resize(pid: number, size: PtySize, signal: AbortSignal): Promise<void> {
    return this.callProcessService('Update', { process: { pid }, pty: { size } }, signal);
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
    const message = { process: { tag }, signal: 'SIGNAL_SIGKILL' };
    await this.callProcessService('SendSignal', message, AbortSignal.timeout(FOLLOW_UP_TIMEOUT_MS)).catch(() => {});
  }

  private async callProcessService(method: string, message: object, signal: AbortSignal): Promise<void> {
    await this.connection.text(
      this.withCredentials({
        method: 'POST',
        path: `/process.Process/${method}`,
        body: JSON.stringify(message),
        signal,
      }),
    );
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
      if (await this.hasStopped()) throw new FumehoodError('The sandbox ended, or was paused, in the middle of this.');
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

/** A terminal merges the two streams, and its output is reported as stdout. */
function toOutputEvent({ stdout, stderr, pty }: NonNullable<ProcessEvent['event']['data']>): RemoteCommandEvent {
  return { type: stderr ? 'stderr' : 'stdout', bytes: Buffer.from(stderr ?? stdout ?? pty ?? '', 'base64') };
}
