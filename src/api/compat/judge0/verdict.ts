// Gives an execution one of Judge0's statuses.
import type { Execution } from '../../../core/contract/execution.js';

/** A status's id is its place in this list, from 1. */
const DESCRIPTIONS = [
  'In Queue',
  'Processing',
  'Accepted',
  'Wrong Answer',
  'Time Limit Exceeded',
  'Compilation Error',
  'Runtime Error (SIGSEGV)',
  'Runtime Error (SIGXFSZ)',
  'Runtime Error (SIGFPE)',
  'Runtime Error (SIGABRT)',
  'Runtime Error (NZEC)',
  'Runtime Error (Other)',
  'Internal Error',
  'Exec Format Error',
] as const;
type Description = (typeof DESCRIPTIONS)[number];

export interface Judge0Status {
  id: number;
  description: Description;
}

function statusOf(description: Description): Judge0Status {
  return { id: DESCRIPTIONS.indexOf(description) + 1, description };
}

export const STATUSES: readonly Judge0Status[] = DESCRIPTIONS.map(statusOf);

/** `cpuLimitMs` is the submission's own limit. The execution's has the extra time added. */
export function verdictOf(execution: Execution, cpuLimitMs: number): Judge0Status {
  return statusOf(describe(execution, cpuLimitMs));
}

function describe(execution: Execution, cpuLimitMs: number): Description {
  const { status, signal, cases, timing, limits } = execution;
  if (status === 'queued') return 'In Queue';
  if (status === 'running') return 'Processing';
  if (status === 'compile_error') return 'Compilation Error';
  if (status === 'error' || status === 'cancelled') return 'Internal Error';
  const runs = cases ?? [timing];
  if (status === 'timed_out' || runs.some((run) => (run?.cpuMs ?? 0) > cpuLimitMs)) return 'Time Limit Exceeded';
  // Judge0 writes the streams to files, and so ends a program that prints too much with this signal.
  const bytes = (cases ?? [execution]).flatMap(({ stdoutBytes, stderrBytes }) => [stdoutBytes ?? 0, stderrBytes ?? 0]);
  if (Math.max(...bytes) > limits.outputBytes) return 'Runtime Error (SIGXFSZ)';
  if (status === 'succeeded') return 'Accepted';
  if (status === 'wrong_output') return 'Wrong Answer';
  if (signal === null) return 'Runtime Error (NZEC)';
  return DESCRIPTIONS.find((description) => description.endsWith(`(${signal})`)) ?? 'Runtime Error (Other)';
}
