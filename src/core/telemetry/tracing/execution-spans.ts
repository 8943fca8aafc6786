// What the spans of an execution say, whether a worker or an api makes them.
import { itemIn } from '../../contract/batch.js';
import type { EndStatus, ServiceErrorCode } from '../../contract/execution.js';
import type { PriorState } from '../../store/ended-executions.js';
import { originOf } from './stored-trace.js';
import type { Span, SpanAttributes, Tracer } from './tracer.js';

export function executionAttributes(id: string, language: string | null, isBatchItem: boolean): SpanAttributes {
  return {
    'fumehood.execution.id': id,
    'fumehood.batch.id': isBatchItem ? itemIn(id).batchId : undefined,
    'fumehood.language': language ?? undefined,
  };
}

export function setEndStatus(span: Span, status: EndStatus, fault: ServiceErrorCode | undefined): void {
  span.setAttributes({ 'fumehood.execution.status': status, 'fumehood.execution.fault': fault });
  // A checker is the caller's own program, so its failure is no fault of the service.
  if (fault && fault !== 'checker_failed' && fault !== 'not_approved') span.fail(fault);
}

/** Makes the span that no worker will: the wait of an execution that ended in the queue, or a lost worker's attempt. */
export function traceEndWithoutWorker(
  tracer: Tracer,
  { id, language, status: priorStatus, trace }: PriorState,
  status: EndStatus,
  fault: ServiceErrorCode | undefined,
): void {
  const wasRunning = priorStatus === 'running';
  // The worker of an execution that is erased as it runs is still alive, and makes the span itself.
  if (!trace || (wasRunning && fault !== 'worker_lost')) return;
  const span = tracer.startSpan(wasRunning ? 'attempt' : 'queue', originOf(trace.stored, trace.isBatchItem), {
    attributes: executionAttributes(id, language, trace.isBatchItem),
    elapsedMs: trace.elapsedMs,
  });
  setEndStatus(span, status, fault);
  span.end();
}
