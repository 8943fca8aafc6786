// Implements `Tracer` with OpenTelemetry's SDK. Parents are passed by hand, so no context follows each promise.
import * as otel from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import type { Span, SpanAttributes, SpanOptions, SpanOrigin, TraceHeaders, Tracer } from './tracer.js';

const SPAN_KINDS = {
  internal: otel.SpanKind.INTERNAL,
  server: otel.SpanKind.SERVER,
  consumer: otel.SpanKind.CONSUMER,
};

/** The clock is set again once it is this far from the time of day, as after the host has slept. */
const MAX_CLOCK_DRIFT_MS = 10;

/** This drops a malformed traceparent, and keeps at most 32 entries and 512 characters of a tracestate. */
const propagator = new W3CTraceContextPropagator();

function contextOf(headers: TraceHeaders | undefined): otel.Context {
  return propagator.extract(otel.ROOT_CONTEXT, headers, otel.defaultTextMapGetter);
}

interface SpanPlace {
  tracer: otel.Tracer;
  parent: otel.Context;
  links?: otel.Link[];
  /**
   * Adding `performance.now()` to this gives the time of day. Spans are timed this way because the SDK would
   * round each one's start to a millisecond, and steps that are shorter than that would change places.
   */
  clockOffsetMs: number;
}

class SdkSpan implements Span {
  private readonly span: otel.Span;

  constructor(
    name: string,
    private readonly place: SpanPlace,
    { kind, attributes, elapsedMs = 0 }: SpanOptions = {},
  ) {
    const { tracer, parent, links } = place;
    const startTime = this.now() - Math.max(elapsedMs, 0);
    this.span = tracer.startSpan(name, { kind: SPAN_KINDS[kind ?? 'internal'], attributes, links, startTime }, parent);
  }

  get traceId(): string {
    return this.span.spanContext().traceId;
  }

  headers(): TraceHeaders {
    const headers: TraceHeaders = { traceparent: '' };
    propagator.inject(this.context(), headers, otel.defaultTextMapSetter);
    return headers;
  }

  startChild(name: string, options?: SpanOptions): Span {
    const { tracer, clockOffsetMs } = this.place;
    return new SdkSpan(name, { tracer, parent: this.context(), clockOffsetMs }, options);
  }

  setAttributes(attributes: SpanAttributes): void {
    this.span.setAttributes(attributes);
  }

  fail(errorType: string): void {
    this.span.setAttribute('error.type', errorType).setStatus({ code: otel.SpanStatusCode.ERROR });
  }

  end(): void {
    this.span.end(this.now());
  }

  private context(): otel.Context {
    return otel.trace.setSpan(otel.ROOT_CONTEXT, this.span);
  }

  private now(): number {
    return this.place.clockOffsetMs + performance.now();
  }
}

export class SdkTracer implements Tracer {
  private clockOffsetMs = performance.timeOrigin;

  constructor(private readonly tracer: otel.Tracer) {}

  startSpan(name: string, { parent, link }: SpanOrigin, options?: SpanOptions): Span {
    const presentOffsetMs = Date.now() - performance.now();
    if (Math.abs(presentOffsetMs - this.clockOffsetMs) > MAX_CLOCK_DRIFT_MS) this.clockOffsetMs = presentOffsetMs;
    const linked = otel.trace.getSpanContext(contextOf(link));
    const place: SpanPlace = {
      tracer: this.tracer,
      parent: contextOf(parent),
      links: linked && [{ context: linked }],
      clockOffsetMs: this.clockOffsetMs,
    };
    return new SdkSpan(name, place, options);
  }
}
