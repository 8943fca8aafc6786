import type { FastifyInstance } from 'fastify';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { Tracer } from '../../core/telemetry/tracing/tracer.js';
import { endRequestSpan, startRequestSpan } from './request-span.js';

/** This is the status that nginx logs for a caller that hung up before the reply. */
const CLIENT_CLOSED_STATUS = 499;
const KNOWN_METHODS = new Set(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS']);
const PROBE_ROUTES = new Set(['/healthz', '/readyz']);

declare module 'fastify' {
  interface FastifyRequest {
    /** A route sets this so that the request's log line names the execution. */
    executionId: string | undefined;
  }
}

/** Logs, counts and traces each request once. All name the route and not the URL, because that is the caller's text. */
export function logAndCountRequests(app: FastifyInstance, metrics: Metrics, tracer: Tracer | undefined): void {
  app.decorateRequest('executionId', undefined);
  app.decorateRequest('sandbox', undefined);
  app.decorateRequest('failureStatus', undefined);
  app.decorateRequest('span', undefined);
  app.addHook('onRequest', async (request, reply) => {
    const startedAt = performance.now();
    const knownMethod = KNOWN_METHODS.has(request.method) ? request.method : undefined;
    const route = request.routeOptions.url ?? 'unknown';
    if (tracer && !PROBE_ROUTES.has(route)) startRequestSpan(request, knownMethod, tracer);
    reply.header('x-request-id', request.id);
    reply.raw.once('close', () => {
      const durationMs = performance.now() - startedAt;
      const method = knownMethod ?? 'other';
      const status = reply.raw.headersSent ? (request.failureStatus ?? reply.statusCode) : CLIENT_CLOSED_STATUS;
      metrics.httpRequests.inc({ method, route, status });
      metrics.httpSeconds.observe({ method, route }, durationMs / 1000);
      const fields = {
        method,
        route,
        status,
        durationMs: Math.round(durationMs),
        keyId: request.owner || request.sandbox?.keyId,
        executionId: request.executionId,
        sandbox: request.sandbox?.shortId,
      };
      const level = PROBE_ROUTES.has(route) ? 'debug' : 'info';
      request.log[level](fields, 'request');
      if (request.span) endRequestSpan(request.span, fields);
    });
  });
}
