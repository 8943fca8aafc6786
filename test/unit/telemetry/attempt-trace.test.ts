// Only a fault of the service makes a span an error.
import { SpanStatusCode } from '@opentelemetry/api';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { expect, it } from 'vitest';
import { type ExecutionResult, emptyResult, serviceErrorResult } from '../../../src/core/contract/results.js';
import type { Attempt } from '../../../src/core/store/attempts.js';
import { SdkTracer } from '../../../src/core/telemetry/tracing/sdk-tracer.js';
import { AttemptTrace } from '../../../src/worker/executions/attempt-trace.js';
import { CheckerError } from '../../../src/worker/executions/checker.js';

const ATTEMPT = { id: 'ex_1', number: 1, queueMs: 0, spec: { language: 'bash' } } as Attempt;
const CANCELLATION = new Error('It was cancelled.');

function startTrace() {
  const exporter = new InMemorySpanExporter();
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  const tracer = new SdkTracer(provider.getTracer('test'));
  const trace = new AttemptTrace(tracer, ATTEMPT, 'bash', (error) => error === CANCELLATION);
  const statusOf = (name: string) => exporter.getFinishedSpans().find((span) => span.name === name)?.status.code;
  return { trace, statusOf };
}

it.each<[string, ExecutionResult | undefined, SpanStatusCode]>([
  ['a program that fails', emptyResult('failed'), SpanStatusCode.UNSET],
  ['a program that runs out of memory', emptyResult('out_of_memory'), SpanStatusCode.UNSET],
  ["the caller's broken checker", serviceErrorResult('checker_failed', 'No.'), SpanStatusCode.UNSET],
  ['a failure of storage', serviceErrorResult('storage_failed', 'No.'), SpanStatusCode.ERROR],
  ['no stored result', undefined, SpanStatusCode.ERROR],
])('gives an attempt the right status for %s', (_case, result, status) => {
  const { trace, statusOf } = startTrace();
  if (result) trace.noteStored(result);
  trace.end();
  expect(statusOf('attempt')).toBe(status);
});

it.each([
  [CANCELLATION, SpanStatusCode.UNSET],
  [new CheckerError('No verdict.'), SpanStatusCode.UNSET],
  [new TypeError('A bug.'), SpanStatusCode.ERROR],
])('passes on %s from a step, and gives the step the right status', async (error, status) => {
  const { trace, statusOf } = startTrace();
  await expect(trace.step('run', () => Promise.reject(error))).rejects.toBe(error);
  expect(statusOf('run')).toBe(status);
});
