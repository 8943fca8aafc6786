// Reads the standard OTEL_* variables that say whether traces are sent, and how. The SDK itself reads those for the
// resource, headers, compression, timeout and certificates.
//
// They are not in ../settings.ts, which every command checks: a shell's OTEL_* variables may be meant for other programs.
import { quoteForMessage } from '../../core/contract/problems.js';
import { OperatorError } from '../../core/system/errors.js';

const EXPORTERS = ['otlp', 'none'] as const;
const PROTOCOLS = ['http/protobuf', 'http/json'] as const;
const SAMPLERS = [
  'parentbased_always_on',
  'parentbased_always_off',
  'parentbased_traceidratio',
  'always_on',
  'always_off',
  'traceidratio',
] as const;

const DEFAULT_ENDPOINT = 'http://localhost:4318';
const SCHEDULE_DELAY_MS = { min: 0, max: 3_600_000, standard: 5000 };
const MAX_QUEUED_SPANS = { min: 1, max: 100_000, standard: 2048 };
const SAMPLED_RATIO = { min: 0, max: 1, standard: 1 };

type ReadVariable = (name: string) => string | undefined;

export interface TracingSettings {
  url: string;
  protocol: (typeof PROTOCOLS)[number];
  sampler: (typeof SAMPLERS)[number];
  /** Only the two samplers with a ratio use this. */
  sampledRatio: number;
  scheduleDelayMs: number;
  maxQueuedSpans: number;
}

/** Returns undefined if traces are off. `read` must give undefined for an empty variable. */
export function readTracingSettings(read: ReadVariable): TracingSettings | undefined {
  if (read('OTEL_SDK_DISABLED')?.toLowerCase() === 'true') return undefined;
  const exporter = readChoice(read, 'OTEL_TRACES_EXPORTER', EXPORTERS);
  const hasEndpoint = Boolean(read('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') ?? read('OTEL_EXPORTER_OTLP_ENDPOINT'));
  if (exporter === 'none' || !(exporter || hasEndpoint)) return undefined;

  const sampler = readChoice(read, 'OTEL_TRACES_SAMPLER', SAMPLERS) ?? 'parentbased_always_on';
  return {
    url: readUrl(read, 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') ?? readGeneralUrl(read),
    protocol:
      readChoice(read, 'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', PROTOCOLS) ??
      readChoice(read, 'OTEL_EXPORTER_OTLP_PROTOCOL', PROTOCOLS) ??
      'http/protobuf',
    sampler,
    sampledRatio: sampler.endsWith('ratio') ? readNumber(read, 'OTEL_TRACES_SAMPLER_ARG', SAMPLED_RATIO) : 1,
    scheduleDelayMs: readNumber(read, 'OTEL_BSP_SCHEDULE_DELAY', SCHEDULE_DELAY_MS),
    maxQueuedSpans: Math.floor(readNumber(read, 'OTEL_BSP_MAX_QUEUE_SIZE', MAX_QUEUED_SPANS)),
  };
}

function readChoice<Choice extends string>(
  read: ReadVariable,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  const value = read(name);
  if (value === undefined) return undefined;
  const choice = choices.find((each) => each === value.toLowerCase());
  if (choice) return choice;
  throw new OperatorError(
    `${name} is ${quoteForMessage(value)}, which Fumehood does not support. It must be one of: ${choices.join(', ')}.`,
  );
}

function readNumber(read: ReadVariable, name: string, range: { min: number; max: number; standard: number }): number {
  const value = Number(read(name) ?? range.standard);
  if (value >= range.min && value <= range.max) return value;
  throw new OperatorError(`${name} must be a number from ${range.min} to ${range.max}.`);
}

/** The SDK would replace a URL that it can't parse with its default. The message leaves it out, as it may hold a password. */
function readUrl(read: ReadVariable, name: string): string | undefined {
  const url = read(name);
  if (url === undefined || (/^https?:\/\//i.test(url) && URL.canParse(url))) return url;
  throw new OperatorError(`${name} must be a URL that starts with http:// or https://.`);
}

/** The general endpoint is for all kinds of telemetry, so the path for traces is added to it. */
function readGeneralUrl(read: ReadVariable): string {
  const url = new URL(readUrl(read, 'OTEL_EXPORTER_OTLP_ENDPOINT') ?? DEFAULT_ENDPOINT);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/v1/traces`;
  return url.href;
}
