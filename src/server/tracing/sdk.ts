// Sets up OpenTelemetry's SDK. Ended spans wait in a bounded queue, and are sent in the background.
import { hostname } from 'node:os';
import {
  defaultResource,
  detectResources,
  envDetector,
  type Resource,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import {
  AlwaysOffSampler,
  AlwaysOnSampler,
  BatchSpanProcessor,
  ParentBasedSampler,
  type Sampler,
  type SpanExporter,
  TraceIdRatioBasedSampler,
  TracerProvider,
} from '@opentelemetry/sdk-trace';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import { VERSION } from '../../core/system/package-files.js';
import type { Log } from '../../core/telemetry/log.js';
import { SdkTracer } from '../../core/telemetry/tracing/sdk-tracer.js';
import type { Tracer } from '../../core/telemetry/tracing/tracer.js';
import type { Roles } from '../parts.js';
import { logSdkFaults } from './sdk-faults.js';
import type { TracingSettings } from './settings.js';

const FLUSH_TIMEOUT_MS = 3000;
const MAX_SPANS_PER_EXPORT = 512;
const MAX_ATTRIBUTE_CHARACTERS = 256;

export interface RunningSdk {
  tracer: Tracer;
  /** Sends the spans that are left, or gives up on them after a few seconds. It never throws. */
  close(): Promise<void>;
}

export async function startSdk(settings: TracingSettings, roles: Roles, log: Log): Promise<RunningSdk> {
  const reportFault = logSdkFaults(log);
  const processor = new BatchSpanProcessor({
    exporter: await createExporter(settings),
    scheduledDelayMillis: settings.scheduleDelayMs,
    maxQueueSize: settings.maxQueuedSpans,
    maxExportBatchSize: Math.min(MAX_SPANS_PER_EXPORT, settings.maxQueuedSpans),
  });
  const provider = new TracerProvider({
    resource: describeProcess(roles),
    sampler: createSampler(settings),
    spanLimits: { attributeValueLengthLimit: MAX_ATTRIBUTE_CHARACTERS },
    spanProcessors: [processor],
  });
  const close = async (): Promise<void> => {
    const outcome = await withTimeout(FLUSH_TIMEOUT_MS, provider.shutdown().catch(reportFault));
    if (outcome === TIMED_OUT) log.warn('the collector did not take the last spans in time');
  };
  return { tracer: new SdkTracer(provider.getTracer('fumehood', VERSION)), close };
}

async function createExporter({ protocol, url }: TracingSettings): Promise<SpanExporter> {
  const { OTLPTraceExporter } =
    protocol === 'http/json'
      ? await import('@opentelemetry/exporter-trace-otlp-http')
      : await import('@opentelemetry/exporter-trace-otlp-proto');
  return new OTLPTraceExporter({ url });
}

/** OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES override what this says. */
function describeProcess(roles: Roles): Resource {
  const soleRole = roles.api ? 'api' : 'worker';
  const own = resourceFromAttributes({
    'service.name': roles.api && roles.worker ? 'fumehood' : `fumehood-${soleRole}`,
    'service.version': VERSION,
    'host.name': hostname(),
    'process.pid': process.pid,
  });
  const fromVariables = detectResources({ detectors: [envDetector] });
  return defaultResource().merge(own).merge(fromVariables);
}

function createSampler(settings: TracingSettings): Sampler {
  const root = createRootSampler(settings);
  return settings.sampler.startsWith('parentbased_') ? new ParentBasedSampler({ root }) : root;
}

function createRootSampler({ sampler, sampledRatio }: TracingSettings): Sampler {
  if (sampler.endsWith('always_on')) return new AlwaysOnSampler();
  if (sampler.endsWith('always_off')) return new AlwaysOffSampler();
  return new TraceIdRatioBasedSampler(sampledRatio);
}
