// The /mcp endpoint. Its tools call this api's own public routes with the caller's key, so quotas and policy apply to
// them without being checked a second time here.

import type { AddressInfo } from 'node:net';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { FumehoodOptions } from '../../client/index.js';
import { Problem } from '../../core/contract/problems.js';
import { apiKeyOf } from '../http/auth.js';

/** This limit is per key on each api. Every message in flight holds a connection, and may hold a whole result. */
const MAX_MESSAGES_IN_FLIGHT = 128;
/** Retries are few, because the model is better served by hearing of a refusal that lasts than by waiting. */
const MAX_RETRIES = 2;

/** Takes this api's address from the socket. The caller chooses the Host header, so that could point anywhere. */
function ownUrl({ socket }: FastifyRequest): string {
  const { address, port } = socket.address() as AddressInfo;
  return `http://${address.includes(':') ? `[${address}]` : address}:${port}`;
}

/** Makes the tools' calls children of this request's span. Returns undefined if traces are off. */
function fetchInTrace({ span }: FastifyRequest): FumehoodOptions['fetch'] {
  if (!span) return undefined;
  const { traceparent, tracestate } = span.headers();
  return (url, init) => {
    const headers = new Headers(init.headers);
    headers.set('traceparent', traceparent);
    if (tracestate) headers.set('tracestate', tracestate);
    return fetch(url, { ...init, headers });
  };
}

/**
 * `scope` must require a key, and take no session of the console's. A browser never sends a key by itself, so the Origin
 * header needs no check.
 */
export function registerMcpRoutes(scope: FastifyInstance): void {
  const inFlightByOwner = new Map<string, number>();
  const inFlight = (owner: string): number => inFlightByOwner.get(owner) ?? 0;
  const addInFlight = (owner: string, change: number): void => {
    const count = inFlight(owner) + change;
    if (count > 0) inFlightByOwner.set(owner, count);
    else inFlightByOwner.delete(owner);
  };

  scope.post('/mcp', { schema: { hide: true } }, async (request, reply) => {
    // The MCP SDK is loaded at the first call, so that an api that gets none starts sooner and uses less memory.
    const { serveOverHttp } = await import('./http.js');
    const { owner, body, raw } = request;
    if (raw.socket.destroyed) return reply.hijack();
    if (body === undefined) throw new Problem('invalid_request', 'The body must be a JSON-RPC message of MCP.');
    const messageCount = Array.isArray(body) ? body.length : 1;
    if (inFlight(owner) + messageCount > MAX_MESSAGES_IN_FLIGHT) {
      throw new Problem(
        'rate_limited',
        `This key may have ${MAX_MESSAGES_IN_FLIGHT} MCP calls under way. Wait for some to end.`,
      );
    }
    addInFlight(owner, messageCount);
    reply.raw.once('close', () => addInFlight(owner, -messageCount));
    reply.raw.setHeader('x-request-id', request.id);
    await serveOverHttp(
      { request: raw, response: reply.raw, body },
      { url: ownUrl(request), apiKey: apiKeyOf(request), maxRetries: MAX_RETRIES, fetch: fetchInTrace(request) },
      (err) => request.log.error({ err }, 'an MCP tool failed'),
    );
    return reply.hijack();
  });

  scope.route({
    method: ['GET', 'DELETE'],
    url: '/mcp',
    schema: { hide: true },
    // A 405 is how a client learns that there is no stream to open and no session to end.
    handler: (_request, reply) =>
      reply
        .status(405)
        .header('allow', 'POST')
        .send({ jsonrpc: '2.0', id: null, error: { code: -32000, message: 'There are no sessions here. Use POST.' } }),
  });
}
