// A worker's internal HTTP server, through which apis reach its sandboxes (api/sandboxes/worker-client.ts). Every
// request must carry the secret that the worker publishes with its status in Redis. There are three kinds:
//
// - A call into a sandbox, such as a command, goes on to its handler, which envd/routes.ts lists.
// - A control call creates, pauses or otherwise changes a sandbox, through control-calls.ts. Some are about the worker.
// - A tunnel joins the api to a port inside a sandbox, for previews.
import { randomBytes } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import fastify, { type FastifyInstance, type FastifyReply } from 'fastify';
import { errorReplyFor } from '../../core/contract/e2b/error-reply.js';
import { SandboxError, shortId } from '../../core/contract/sandbox.js';
import {
  type BuildCall,
  CONTROL_PATH,
  INTERNAL_HEADERS,
  type InstallReply,
  MISDIRECTED_STATUS,
  type OperatorReply,
  TUNNEL_PATH,
  type WorkerCall,
  type WorkerReply,
  workerCallSchema,
} from '../../core/contract/worker-calls.js';
import { isSameSecret, keepEveryHeader, resetConnection, responseHead, spliceStreams } from '../../core/system/http.js';
import { leaveBodiesUnread } from '../../core/system/raw-requests.js';
import type { Log } from '../../core/telemetry/log.js';
import { BufferQuota } from './buffer-quota.js';
import { applyControlCall } from './control-calls.js';
import type { BoundRoute } from './envd/bind-handlers.js';
import { discardBody, readMessage } from './envd/request-body.js';
import { BOUND_ROUTES } from './envd/routes.js';
import { toSandboxError } from './errors.js';
import type { SandboxHost } from './host.js';
import type { Sandbox } from './sandbox.js';

const MAX_CALLS_PER_SANDBOX = 2048;
/** This is above the api's own limit, because the api adds headers to each request that it forwards. */
const MAX_HEADER_BYTES = 64 * 1024;

export interface WorkerControls {
  /** Begins to build a template and returns its progress, or throws the reason why it cannot. */
  install(template: string): string;
  /** Resolves when the worker has taken the build over. */
  build(call: BuildCall): Promise<void>;
  /** A worker that is cordoned takes no new executions and no new sandboxes. */
  setCordoned(isCordoned: boolean): Promise<void>;
}

export class WorkerServer {
  readonly secret = randomBytes(32).toString('hex');
  readonly app: FastifyInstance;
  private readonly openCallCounts = new WeakMap<Sandbox, number>();

  constructor(
    private readonly host: SandboxHost,
    private readonly controls: WorkerControls,
    private readonly log: Log,
  ) {
    this.app = fastify({
      // The api decides how long a connection lasts.
      keepAliveTimeout: 0,
      forceCloseConnections: true,
      http: { maxHeaderSize: MAX_HEADER_BYTES },
      routerOptions: { ignoreTrailingSlash: true },
    });
    keepEveryHeader(this.app.server);
    leaveBodiesUnread(this.app);
    this.app.addHook('onRequest', async (request, reply) => {
      if (this.hasSecret(request.raw)) return;
      // An api gets this when a new worker has the port of one that died, or when two workers give the same address.
      await reply.status(MISDIRECTED_STATUS).send({ code: 'unavailable', message: 'The call is for another worker.' });
    });
    this.app.post(CONTROL_PATH, (request, reply) => this.serveControlCall(request.raw, reply));
    for (const route of BOUND_ROUTES) {
      this.app.route<{ Params: Record<string, string> }>({
        method: route.method,
        url: route.url,
        handler: (request, reply) => {
          reply.hijack();
          void this.serveSandboxCall(route, request.raw, reply.raw, request.params);
        },
      });
    }
    this.app.server.on('upgrade', (request, socket) => this.serveTunnel(request, socket));
  }

  private hasSecret({ headers }: IncomingMessage): boolean {
    return isSameSecret(headers[INTERNAL_HEADERS.secret], this.secret);
  }

  private async serveSandboxCall(
    route: BoundRoute,
    request: IncomingMessage,
    response: ServerResponse,
    params: Record<string, string>,
  ): Promise<void> {
    const closed = new AbortController();
    response.once('close', () => closed.abort());
    let buffers: BufferQuota | undefined;
    try {
      const sandbox = await this.admitCall(request, response, { mayResume: !route.isProbe });
      buffers = sandbox.bufferQuota.createChild();
      await route.serve({ sandbox, request, response, params, signal: closed.signal, buffers });
    } catch (error) {
      if (response.destroyed) return;
      const failure = await this.explain(error, sandboxIdOf(request), this.logFieldsOfRequest(request));
      if (response.destroyed) return;
      const { status, contentType, body } = errorReplyFor(route, failure);
      if (response.headersSent) response.destroy();
      else response.writeHead(status, { 'content-type': contentType }).end(body);
    } finally {
      discardBody(request);
      // The quota is held until the response closes, because a reply that is still unread is in memory too.
      if (closed.signal.aborted) buffers?.release();
      else response.once('close', () => buffers?.release());
    }
  }

  private async serveControlCall(
    request: IncomingMessage,
    reply: FastifyReply,
  ): Promise<WorkerReply | InstallReply | OperatorReply | FastifyReply> {
    let call: WorkerCall | undefined;
    try {
      call = await readMessage(workerCallSchema, { request, buffers: new BufferQuota(Infinity) });
      return await this.applyControlCall(call);
    } catch (error) {
      const id = call && 'id' in call && !('description' in call) ? call.id : undefined;
      const { code, message } = await this.explain(error, id, call ? this.logFieldsOfControlCall(call) : {});
      return reply.status(400).send({ code, message });
    }
  }

  private async applyControlCall(call: WorkerCall): Promise<WorkerReply | InstallReply | OperatorReply> {
    if ('id' in call) return applyControlCall(this.host, call);
    if (call.action === 'install') return { progress: this.controls.install(call.template) };
    if (call.action === 'build') return this.controls.build(call).then(() => ({}));
    if (call.action === 'saveAll' || call.action === 'drain') return this.host.saveAll(call.action);
    await this.controls.setCordoned(call.action === 'cordon');
    return { saved: 0, failures: [] };
  }

  private async serveTunnel(request: IncomingMessage, socket: Duplex): Promise<void> {
    socket.on('error', () => {});
    if (request.url !== TUNNEL_PATH || !this.hasSecret(request)) {
      socket.end(responseHead(MISDIRECTED_STATUS, { connection: 'close' }), () => socket.destroy());
      return;
    }
    try {
      const sandbox = await this.admitCall(request, socket, { mayResume: true });
      const sandboxSocket = await sandbox.connect(Number(request.headers[INTERNAL_HEADERS.port]));
      if (socket.destroyed) {
        sandboxSocket.on('error', () => {}).destroy();
        return;
      }
      socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: tcp\r\n\r\n');
      spliceStreams(socket, sandboxSocket);
    } catch (error) {
      const { code, message } = await this.explain(error, sandboxIdOf(request), this.logFieldsOfRequest(request));
      const body = JSON.stringify({ code, message });
      socket.end(`HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n${body}`, () => socket.destroy());
    }
  }

  /**
   * Returns the running sandbox that the request names, and counts the call against that sandbox's limit. From then on,
   * `connection` is reset if the sandbox pauses or ends.
   */
  private async admitCall(
    request: IncomingMessage,
    connection: ServerResponse | Duplex,
    { mayResume }: { mayResume: boolean },
  ): Promise<Sandbox> {
    const hosted = await this.host.get(sandboxIdOf(request));
    const { sandbox } = hosted;
    // A health check has no `mayResume`: it neither wakes a sandbox nor reserves memory for it.
    if (mayResume) {
      // This check comes first, so that a call which will be refused takes no memory from other sandboxes.
      await sandbox.lifecycle.ensureRunning(true);
      const endCall = await this.host.beginCall(hosted);
      if (connection.destroyed) endCall();
      else connection.once('close', endCall);
    }
    const runningSignal = await sandbox.lifecycle.ensureRunning(mayResume);
    if (this.openCallsOf(sandbox) >= MAX_CALLS_PER_SANDBOX || connection.destroyed) {
      throw new SandboxError('exhausted', `A sandbox may have ${MAX_CALLS_PER_SANDBOX} calls under way.`);
    }
    const reset = (): void => resetConnection(connection);
    this.openCallCounts.set(sandbox, this.openCallsOf(sandbox) + 1);
    runningSignal.addEventListener('abort', reset);
    connection.once('close', () => {
      this.openCallCounts.set(sandbox, this.openCallsOf(sandbox) - 1);
      runningSignal.removeEventListener('abort', reset);
    });
    return sandbox;
  }

  private openCallsOf(sandbox: Sandbox): number {
    return this.openCallCounts.get(sandbox) ?? 0;
  }

  private logFieldsOfControlCall(call: WorkerCall): object {
    // A build's spec can hold passwords.
    if (call.action === 'build') return { buildId: call.buildId, keyId: call.caller.owner, requestId: call.requestId };
    if (!('id' in call)) return call;
    const keyId = 'caller' in call ? call.caller.owner : this.host.ownerOf(call.id);
    return { sandbox: shortId(call.id), keyId, requestId: call.requestId };
  }

  private logFieldsOfRequest(request: IncomingMessage): object {
    const { headers } = request;
    const id = sandboxIdOf(request);
    return { sandbox: shortId(id), keyId: this.host.ownerOf(id), requestId: headers[INTERNAL_HEADERS.requestId] };
  }

  /** A container that has ended is not yet a sandbox that has, so the host is asked which it is. */
  private async explain(error: unknown, id: string | undefined, logFields: object): Promise<SandboxError> {
    const failure = this.toCallerError(error, logFields);
    return failure.code === 'gone' && id !== undefined && !this.host.has(id) ? this.host.explainAbsence(id) : failure;
  }

  /** An unexpected error is logged, and the caller is told only that the worker failed. */
  private toCallerError(error: unknown, logFields: object): SandboxError {
    try {
      return toSandboxError(error);
    } catch (err) {
      this.log.error({ err, ...logFields }, 'a call to a sandbox failed');
      return new SandboxError('unavailable', 'The worker failed. Its log has the cause.');
    }
  }
}

function sandboxIdOf({ headers }: IncomingMessage): string {
  return String(headers[INTERNAL_HEADERS.sandbox]);
}
