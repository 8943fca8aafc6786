// The server span of a request, with the names that OpenTelemetry's conventions for HTTP give.
import type { FastifyRequest } from 'fastify';
import type { Span, TraceHeaders, Tracer } from '../../core/telemetry/tracing/tracer.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** This is undefined if traces are off, and for a probe. */
    span: Span | undefined;
  }
}

/** These are the fields of the request's log line that its span has too. */
interface RequestOutcome {
  status: number;
  keyId: string | undefined;
  executionId: string | undefined;
  sandbox: string | undefined;
}

function traceHeadersOf({ headers: { traceparent, tracestate } }: FastifyRequest): TraceHeaders | undefined {
  if (typeof traceparent !== 'string') return undefined;
  return { traceparent, tracestate: typeof tracestate === 'string' ? tracestate : undefined };
}

/** Also has every later log line of the request name its trace. `method` is undefined if it is not a usual one. */
export function startRequestSpan(request: FastifyRequest, method: string | undefined, tracer: Tracer): void {
  const route = request.routeOptions.url;
  const name = [method ?? 'HTTP', route].filter(Boolean).join(' ');
  const attributes = {
    'http.request.method': method ?? '_OTHER',
    'http.route': route,
    'fumehood.request.id': request.id,
  };
  request.span = tracer.startSpan(name, { parent: traceHeadersOf(request) }, { kind: 'server', attributes });
  request.log = request.log.child({ traceId: request.span.traceId });
}

export function endRequestSpan(span: Span, { status, keyId, executionId, sandbox }: RequestOutcome): void {
  span.setAttributes({
    'http.response.status_code': status,
    'fumehood.key.id': keyId,
    'fumehood.execution.id': executionId,
    'fumehood.sandbox.short_id': sandbox,
  });
  if (status >= 500) span.fail(String(status));
  span.end();
}
