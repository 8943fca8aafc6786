// The spans that an attempt leaves: the wait in the queue before it, the attempt itself, and one for each of its steps.
import type { ExecutionResult } from '../../core/contract/results.js';
import type { Attempt } from '../../core/store/attempts.js';
import { executionAttributes, setEndStatus } from '../../core/telemetry/tracing/execution-spans.js';
import { originOf } from '../../core/telemetry/tracing/stored-trace.js';
import type { Span, SpanAttributes, SpanOptions, Tracer } from '../../core/telemetry/tracing/tracer.js';
import { CheckerError } from './checker.js';

/** Runs `work` in a span of its own. `describe` gives that span's attributes if the work succeeds. */
export type TraceStep = <T>(
  name: 'container' | 'build' | 'run' | 'store result',
  work: () => Promise<T>,
  describe?: (value: T) => SpanAttributes,
) => Promise<T>;

/** An attempt is interrupted if an error, such as an outage of Redis, sends its job back to the queue. */
type Ending = 'stored' | 'handed_back' | 'superseded' | 'interrupted';

/** With no tracer, this only runs the steps. */
export class AttemptTrace {
  private readonly span: Span | undefined;
  /** If no request is the parent, as for an item of a batch, this span keeps the wait and the attempt in one trace. */
  private readonly root: Span | undefined;
  private ending: Ending = 'interrupted';

  constructor(
    tracer: Tracer | undefined,
    attempt: Attempt,
    template: string,
    private readonly isCancellation: (error: unknown) => boolean,
  ) {
    if (!tracer) return;
    const origin = originOf(attempt.trace, attempt.isBatchItem);
    const attributes = {
      ...executionAttributes(attempt.id, attempt.spec.language, attempt.isBatchItem),
      'fumehood.template': template,
    };
    // For a later attempt, `queueMs` includes the attempts before it.
    const isFirst = attempt.number === 1;
    const waited = { attributes, elapsedMs: isFirst ? attempt.queueMs : 0 };
    if (!origin.parent) this.root = tracer.startSpan('execution', origin, waited);
    const start = (name: string, options: SpanOptions): Span =>
      this.root?.startChild(name, options) ?? tracer.startSpan(name, origin, options);

    if (isFirst) start('queue', waited).end();
    this.span = start('attempt', {
      kind: 'consumer',
      attributes: { ...attributes, 'fumehood.attempt.number': attempt.number },
    });
  }

  get traceId(): string | undefined {
    return this.span?.traceId;
  }

  readonly step: TraceStep = (name, work, describe) =>
    this.span ? this.runInSpan(this.span.startChild(name), work, describe) : work();

  noteStored({ status, outcome }: ExecutionResult): void {
    this.ending = 'stored';
    if (!this.span) return;
    setEndStatus(this.span, status, outcome.error?.code);
    this.span.setAttributes({
      'fumehood.exit_code': outcome.exitCode ?? undefined,
      'fumehood.signal': outcome.signal ?? undefined,
      'fumehood.oom_killed': outcome.oomKilled,
      'fumehood.cpu_ms': outcome.timing.cpuMs ?? undefined,
      'fumehood.peak_memory_bytes': outcome.peakMemoryBytes ?? undefined,
    });
  }

  noteNotStored(ending: 'handed_back' | 'superseded'): void {
    this.ending = ending;
  }

  end(): void {
    if (!this.span) return;
    this.span.setAttributes({ 'fumehood.attempt.ending': this.ending });
    if (this.ending === 'interrupted') this.span.fail('interrupted');
    this.span.end();
    this.root?.end();
  }

  private async runInSpan<T>(span: Span, work: () => Promise<T>, describe?: (value: T) => SpanAttributes): Promise<T> {
    try {
      const value = await work();
      if (describe) span.setAttributes(describe(value));
      return value;
    } catch (error) {
      const isCallersDoing = error instanceof CheckerError || this.isCancellation(error);
      // Only the error's class is named, because its message may quote a caller's paths or a program's output.
      if (!isCallersDoing) span.fail(error instanceof Error ? error.name : '_OTHER');
      throw error;
    } finally {
      span.end();
    }
  }
}
