// The `trace` field of a record in Redis, which carries a trace from the api that accepts work to whoever ends it.
// It holds a traceparent, and then a space and a tracestate if there is one.
import type { Span, SpanOrigin } from './tracer.js';

export function storedTraceOf(span: Span | undefined): string | undefined {
  if (!span) return undefined;
  const { traceparent, tracestate } = span.headers();
  return tracestate ? `${traceparent} ${tracestate}` : traceparent;
}

/** A batch can have 100,000 items, which no viewer shows as one trace. So each item begins its own, with a link. */
export function originOf(storedTrace: string | undefined, isBatchItem: boolean): SpanOrigin {
  if (!storedTrace) return {};
  const [traceparent = '', ...stateParts] = storedTrace.split(' ');
  const headers = { traceparent, tracestate: stateParts.join(' ') };
  return isBatchItem ? { link: headers } : { parent: headers };
}
