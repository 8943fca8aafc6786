// Forwards the HTTP requests that a program sends on one connection, one at a time, and checks each of them anew.
import {
  Agent,
  type ClientRequest,
  request as httpRequest,
  type IncomingMessage,
  type ServerResponse,
} from 'node:http';
import type { Socket } from 'node:net';
import { type Duplex, PassThrough } from 'node:stream';
import { endToEndHeaders, keepEveryHeader, pipeAll, proxyRequest, responseHead } from '../../core/system/http.js';
import type { EgressConnections } from './connections.js';
import type { Credentials } from './credentials.js';
import { EgressRefusal, sendRawRefusal } from './refusal.js';
import { isSameOrigin, type Origin, parseRequestTarget, type RequestTarget } from './request-target.js';
import { createMaskingStream, maskHeaders, maskReply } from './secret-masking.js';
import { createFrameEndFinder } from './websocket.js';

export const MAX_HEADER_BYTES = 64 * 1024;
const MAX_PIPELINED_REQUESTS = 16;

interface ForwarderOptions {
  connections: EgressConnections;
  credentials: Credentials;
}

interface UpstreamRequest {
  upstreamRequest: ClientRequest;
  textsToMask: string[];
}

export class Forwarder {
  /** A connection that has carried a request can no longer become a tunnel. */
  hasCarriedRequest = false;

  /** The agent keeps one connection open, to the origin of the latest request. */
  private current: { origin: Origin; agent: Agent } | undefined;
  private queue: Promise<void> = Promise.resolve();
  private pendingRequests = 0;
  /** A failure closes the connection, so the requests that are queued behind it are dropped. */
  private hasFailed = false;

  /** `tunnel` is the origin that the connection's CONNECT named, if it made one. */
  constructor(
    readonly tunnel: Origin | undefined,
    private readonly options: ForwarderOptions,
    readonly clientClosed: AbortSignal,
  ) {
    clientClosed.addEventListener('abort', () => this.current?.agent.destroy());
  }

  forward(request: IncomingMessage, response: ServerResponse): void {
    this.hasCarriedRequest = true;
    this.pendingRequests++;
    if (this.pendingRequests > MAX_PIPELINED_REQUESTS) {
      request.socket.destroy();
      return;
    }
    this.queue = this.queue
      .then(() => this.forwardNow(request, response))
      .catch(() => {
        response.destroy();
      })
      .finally(() => {
        this.pendingRequests--;
      });
  }

  /** `clientHead` holds the bytes that Node has already read past the end of the request. */
  async openWebSocket(request: IncomingMessage, client: Duplex, clientHead: Buffer): Promise<void> {
    const fail = (error: unknown): void => {
      if (error instanceof EgressRefusal && client.writable) sendRawRefusal(client, error);
      else client.destroy();
    };
    try {
      const hasBody = Boolean(Number(request.headers['content-length']) || request.headers['transfer-encoding']);
      if (hasBody || this.pendingRequests > 0) {
        throw this.options.connections.recordRefusal(new EgressRefusal('bad_request', this.tunnel?.destination));
      }
      const upgradeHeaders = { connection: 'upgrade', upgrade: 'websocket' };
      const target = await this.awaitTarget(request);
      if (this.clientClosed.aborted) return;
      const { upstreamRequest, textsToMask } = this.createUpstreamRequest(request, target, upgradeHeaders);
      upstreamRequest.on('error', fail).end();
      upstreamRequest.on('upgrade', (reply, upstream, upstreamHead) => {
        client.write(responseHead(101, maskHeaders(reply.headers, textsToMask)));
        client.unshift(clientHead);
        upstream.unshift(upstreamHead);
        this.relayFrames(client, upstream, textsToMask);
      });
      // The host declined the upgrade. Only its status is passed on, since a client reports a failed handshake
      // whatever the rest of the reply says.
      upstreamRequest.on('response', ({ statusCode = 502 }) => {
        client.resume().end(responseHead(statusCode, { connection: 'close', 'content-length': '0' }));
        upstreamRequest.destroy();
      });
    } catch (error) {
      fail(error);
    }
  }

  private relayFrames(client: Duplex, upstream: Duplex, textsToMask: readonly string[]): void {
    pipeAll([client, upstream]);
    const mask = textsToMask.length > 0 ? createMaskingStream(textsToMask, createFrameEndFinder()) : new PassThrough();
    pipeAll([upstream, mask, client], () => client.destroy());
    this.clientClosed.addEventListener('abort', () => upstream.destroy());
  }

  private async forwardNow(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (this.hasFailed || this.clientClosed.aborted) return;
    let sent: UpstreamRequest | undefined;
    try {
      const target = await this.awaitTarget(request);
      if (this.clientClosed.aborted) return;
      sent = this.createUpstreamRequest(request, target);
      const { upstreamRequest, textsToMask } = sent;
      const rewriteReply =
        textsToMask.length > 0 ? (reply: IncomingMessage) => maskReply(reply, request.method, textsToMask) : undefined;
      await proxyRequest(request, response, upstreamRequest, rewriteReply);
    } catch (error) {
      this.hasFailed = true;
      // The host may have closed a kept-alive connection just as it was reused. The program's connection is then closed
      // too, with no error response, because HTTP clients already know how to handle that race.
      const isKeepAliveRace = sent?.upstreamRequest.reusedSocket && !(error instanceof EgressRefusal);
      if (response.headersSent || isKeepAliveRace) request.socket.destroy();
      else this.sendErrorResponse(request, response, error);
    }
  }

  private sendErrorResponse(request: IncomingMessage, response: ServerResponse, error: unknown): void {
    const refusal =
      error instanceof EgressRefusal ? error : new EgressRefusal('unreachable', this.current?.origin.destination);
    const { status, phrase, headers, body } = refusal.response;
    request.resume();
    response.writeHead(status, phrase, headers).end(body);
  }

  /** Returns where the request is for, once a person has answered for that host if its key's rules ask for that. */
  private async awaitTarget(request: IncomingMessage): Promise<RequestTarget> {
    const target = this.withRefusalRecorded(() => parseRequestTarget(request, this.tunnel));
    await this.options.connections.awaitApproval(target.destination);
    return target;
  }

  /** Checks the request and adds its credentials. An EgressRefusal that it throws has already been recorded. */
  private createUpstreamRequest(
    request: IncomingMessage,
    target: RequestTarget,
    extraHeaders: Record<string, string> = {},
  ): UpstreamRequest {
    const { connections, credentials } = this.options;
    connections.authorize(target.destination);

    const requestHeaders = endToEndHeaders(request.headers);
    // This header is addressed to the proxy, so the host must not see it.
    delete requestHeaders['proxy-authorization'];
    const { headers, secretNames, textsToMask } = this.withRefusalRecorded(() =>
      credentials.inject(requestHeaders, target.destination, target.isSecure),
    );

    const upstreamRequest = httpRequest({
      agent: this.agentFor(target),
      method: request.method,
      path: target.path,
      maxHeaderSize: MAX_HEADER_BYTES,
      headers: { ...headers, ...extraHeaders, host: target.authority },
    });
    keepEveryHeader(upstreamRequest);
    upstreamRequest.once('socket', (socket) => connections.recordSecrets(socket, secretNames));
    return { upstreamRequest, textsToMask };
  }

  private withRefusalRecorded<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      if (error instanceof EgressRefusal) this.options.connections.recordRefusal(error);
      throw error;
    }
  }

  /** The agent never dials by itself. It gets each socket, with any TLS already set up, from EgressConnections. */
  private agentFor(origin: Origin): Agent {
    if (this.current && isSameOrigin(this.current.origin, origin)) return this.current.agent;
    this.current?.agent.destroy();

    const createConnection = (_options: unknown, done: (error: Error | null, socket?: Socket) => void): void => {
      this.options.connections.open(origin.destination, origin.isSecure, this.clientClosed).then((socket) => {
        socket.allowHalfOpen = false;
        done(null, socket);
        if (this.clientClosed.aborted) socket.destroy();
      }, done);
    };
    const agent = Object.assign(new Agent({ keepAlive: true, maxFreeSockets: 1 }), { createConnection });
    this.current = { origin, agent };
    return agent;
  }
}
