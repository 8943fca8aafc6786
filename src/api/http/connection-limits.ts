// Limits on the number of connections and on slow callers. Since large replies are sent in slices, these limits also
// bound the memory that callers can tie up in an api.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { allowHalfClose } from '../../core/system/half-close.js';
import { keepEveryHeader } from '../../core/system/http.js';

/** A request must arrive whole within this time. The wait for its reply does not count. */
const RECEIVE_TIMEOUT_MS = 120_000;
const HEADERS_TIMEOUT_MS = 60_000;
/** E2B's Python SDK reuses a connection that has been idle for up to five minutes, so this must be longer. */
const KEEP_ALIVE_MS = 620_000;

declare module 'fastify' {
  interface FastifyContextConfig {
    /** The route streams its body into a sandbox or into storage, so the body may take as long as it needs. */
    streamsBody?: boolean;
  }
}

export interface ConnectionLimits {
  maxConnections: number;
  /** A caller that leaves a reply unread for this long is disconnected. */
  stallTimeoutMs: number;
}

export function limitConnections(app: FastifyInstance, { maxConnections, stallTimeoutMs }: ConnectionLimits): void {
  allowHalfClose(app.server);
  keepEveryHeader(app.server);
  app.server.maxConnections = maxConnections;
  app.server.headersTimeout = HEADERS_TIMEOUT_MS;
  app.server.keepAliveTimeout = KEEP_ALIVE_MS;
  app.addHook('onRequest', async (request, reply) => {
    disconnectIfReplyStalls(request, reply, stallTimeoutMs);
    disconnectIfBodyIsLate(request, reply);
  });
}

function disconnectIfReplyStalls({ raw }: FastifyRequest, reply: FastifyReply, stallTimeoutMs: number): void {
  const { socket } = raw;
  reply.raw.on('timeout', () => {
    // The connection of a caller that waits for its execution is idle too, but it has nothing unsent.
    if (socket.writableLength > 0) socket.destroy();
  });
  socket.setTimeout(stallTimeoutMs);
}

function disconnectIfBodyIsLate({ raw, routeOptions }: FastifyRequest, reply: FastifyReply): void {
  const { socket } = raw;
  const timer = setTimeout(() => {
    if (raw.complete) return;
    // Once the reply is over, the rest of a body is only thrown away, so even a streaming route gets no more time.
    if (routeOptions.config.streamsBody && !reply.raw.closed) timer.refresh();
    else socket.destroy();
  }, RECEIVE_TIMEOUT_MS).unref();
  reply.raw.once('close', () => {
    if (raw.complete || socket.destroyed) clearTimeout(timer);
  });
}
