// An OTLP/HTTP collector on loopback, which keeps what it is sent and reads the spans of exports in JSON.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { until } from './deployment.js';

const SPAN_KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];
const ERROR_STATUS = 2;

type Attributes = Record<string, unknown>;
type WireAttributes = { key: string; value: Record<string, unknown> }[];

interface WireSpan {
  name: string;
  kind: number;
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  traceState?: string;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  attributes: WireAttributes;
  links: { traceId: string; spanId: string }[];
  status: { code: number };
}

interface WireExport {
  resourceSpans: { resource: { attributes: WireAttributes }; scopeSpans: { spans: WireSpan[] }[] }[];
}

export interface ReceivedSpan
  extends Pick<WireSpan, 'name' | 'traceId' | 'spanId' | 'parentSpanId' | 'traceState' | 'links'> {
  kind: string;
  startMs: number;
  endMs: number;
  isError: boolean;
  attributes: Attributes;
  resource: Attributes;
}

export class Collector {
  readonly exports: { path: string | undefined; headers: IncomingHttpHeaders; body: Buffer }[] = [];
  readonly spans: ReceivedSpan[] = [];
  /** Each export gets this status, or no answer at all. */
  answer: number | 'silence' | 'hang up' = 200;
  url = '';

  /** These variables make a process send its spans here, in JSON and without delay. */
  get env(): Record<string, string> {
    return {
      OTEL_EXPORTER_OTLP_ENDPOINT: this.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_BSP_SCHEDULE_DELAY: '10',
    };
  }

  /** Starts a collector that lasts for one test. Start it before the processes that send to it, so that it outlives them. */
  static async start(): Promise<Collector> {
    const collector = new Collector();
    const server = createServer((request, response) => void collector.receive(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    collector.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return collector;
  }

  /** Waits for the first span that has this name, and is in this trace if one is given. */
  span(name: string, traceId?: string): Promise<ReceivedSpan> {
    return until(
      `the span "${name}"`,
      () => this.spans.find((span) => span.name === name && (!traceId || span.traceId === traceId)),
      () => `These arrived: ${this.spans.map((span) => span.name).join(', ')}`,
    );
  }

  /** Returns the spans that have arrived with this parent, in the order in which they began. */
  childrenOf({ spanId }: { spanId: string }): ReceivedSpan[] {
    return this.spans.filter(({ parentSpanId }) => parentSpanId === spanId).sort((a, b) => a.startMs - b.startMs);
  }

  /** Returns all that was sent, for a search for what must not be there. */
  everything(): string {
    return this.exports.map(({ body }) => body.toString()).join('\n');
  }

  private async receive(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    this.exports.push({ path: request.url, headers: request.headers, body });
    if (request.headers['content-type'] === 'application/json') this.spans.push(...spansOf(JSON.parse(String(body))));
    if (this.answer === 'hang up') response.destroy();
    else if (this.answer !== 'silence') response.writeHead(this.answer).end();
  }
}

/** Makes up the span of a caller, with the header that names it. */
export function callersSpan({ isSampled = true } = {}) {
  const traceId = randomBytes(16).toString('hex');
  const spanId = randomBytes(8).toString('hex');
  return { traceId, spanId, headers: { traceparent: `00-${traceId}-${spanId}-${isSampled ? '01' : '00'}` } };
}

function spansOf({ resourceSpans }: WireExport): ReceivedSpan[] {
  return resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans.flatMap(({ spans }) => spans.map((span) => toReceivedSpan(span, resource.attributes))),
  );
}

function toReceivedSpan(span: WireSpan, resource: WireAttributes): ReceivedSpan {
  return {
    name: span.name,
    kind: SPAN_KINDS[span.kind],
    traceId: span.traceId,
    spanId: span.spanId,
    parentSpanId: span.parentSpanId,
    traceState: span.traceState,
    links: span.links,
    startMs: Number(span.startTimeUnixNano) / 1e6,
    endMs: Number(span.endTimeUnixNano) / 1e6,
    isError: span.status.code === ERROR_STATUS,
    attributes: toAttributes(span.attributes),
    resource: toAttributes(resource),
  };
}

function toAttributes(attributes: WireAttributes): Attributes {
  return Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
}
