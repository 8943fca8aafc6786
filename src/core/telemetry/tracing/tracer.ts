// What the api and the worker know of tracing. A process that sends no traces has no `Tracer`, and so no spans.
// Like the log, a span may hold ids, sizes and outcomes, but never code, input, output, a key or an error's message.

/** These are the two headers of W3C Trace Context. They may hold any text, and a tracer ignores what is malformed. */
export interface TraceHeaders {
  traceparent: string;
  tracestate?: string | undefined;
}

/** An attribute that is undefined is left out. */
export type SpanAttributes = Record<string, string | number | boolean | undefined>;

export interface SpanOptions {
  /** A span is internal by default. */
  kind?: 'server' | 'consumer';
  attributes?: SpanAttributes;
  /** The work began this long ago. It is a duration because the clock that measured it may be another machine's. */
  elapsedMs?: number;
}

/** Says where a span belongs among those of other processes. With no parent, it begins a trace. */
export interface SpanOrigin {
  parent?: TraceHeaders | undefined;
  link?: TraceHeaders | undefined;
}

export interface Span {
  readonly traceId: string;
  /** Returns the headers that make this span the parent of another process's. */
  headers(): TraceHeaders;
  startChild(name: string, options?: SpanOptions): Span;
  setAttributes(attributes: SpanAttributes): void;
  /** Marks a fault of the service. `errorType` must come from a fixed set, such as the codes of errors. */
  fail(errorType: string): void;
  end(): void;
}

export interface Tracer {
  startSpan(name: string, origin: SpanOrigin, options?: SpanOptions): Span;
}
