import type { Attempt } from '../../core/store/attempts.js';
import { logUnlessOutage } from '../../core/store/errors.js';
import type { EgressGateway } from '../egress/gateway.js';
import { AttemptTrace } from './attempt-trace.js';
import { recordStart } from './execution-metrics.js';
import type { Job } from './job.js';
import { OutputPublisher } from './output-publisher.js';

/**
 * An attempt that this worker has claimed and not yet ended. Until it is closed, it sends heartbeats and live output,
 * and stops its program if the caller cancels or the worker's grace period at shutdown runs out.
 */
export class ActiveAttempt {
  readonly publisher: OutputPublisher;
  readonly trace: AttemptTrace;
  readonly gateways: EgressGateway[] = [];
  /** True if earlier attempts were lost with their workers, and this one only closes the record. */
  isUncounted = false;

  constructor(
    readonly job: Job,
    readonly attempt: Attempt,
  ) {
    const { attempts, pubSub, tracer, abandon } = job.context;
    this.trace = new AttemptTrace(tracer, attempt, job.template, (error) => this.isCancellation(error));
    job.log = job.log.child({ requestId: attempt.requestId, traceId: this.trace.traceId });
    recordStart(job, attempt);

    const onError = logUnlessOutage(job.log, 'progress could not be reported');
    this.publisher = new OutputPublisher(attempts, attempt, pubSub, onError);
    if (abandon.aborted) this.publisher.stopProgram();
    abandon.addEventListener('abort', this.publisher.stopProgram);
  }

  close(): void {
    this.job.context.abandon.removeEventListener('abort', this.publisher.stopProgram);
    this.job.context.meter.add(this.attempt.caller, 'cpuMs', this.job.containers.usedCpuMs);
    this.publisher.close();
    this.trace.end();
  }

  private isCancellation(error: unknown): boolean {
    const { cancel } = this.publisher;
    return cancel.aborted && error === cancel.reason;
  }
}
