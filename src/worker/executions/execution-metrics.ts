// The metrics and the log line that an execution leaves.
import type { ExecutionResult } from '../../core/contract/results.js';
import type { Attempt } from '../../core/store/attempts.js';
import type { Job } from './job.js';

export function recordStart(job: Job, attempt: Attempt): void {
  if (attempt.number !== 1) return;
  const { template } = job;
  job.context.metrics.queueSeconds.observe({ template }, attempt.queueMs / 1000);
}

export function recordEnd(job: Job, attempt: Attempt, { status, outcome, output }: ExecutionResult): void {
  const { metrics } = job.context;
  const { template } = job;
  const language = attempt.spec.language ?? 'none';
  const fault = outcome.error?.code;
  metrics.countEndedExecution(attempt.spec.language, status, fault);
  if (outcome.timing.runMs !== null) metrics.runSeconds.observe({ language }, outcome.timing.runMs / 1000);
  const { usedInterpreter } = job.containers;
  if (usedInterpreter) metrics.waitingUsed.inc({ template });
  if (usedInterpreter?.isFork) metrics.forksUsed.inc({ template });
  if (output.compile) metrics.compileSeconds.observe({ language }, output.compile.durationMs / 1000);
  job.log.info({ status, fault, language, template, attempt: attempt.number, ...outcome.timing }, 'execution ended');
}
