// Turns an ended execution into SandboxFusion's reply.
import { constants } from 'node:os';
import type { Execution } from '../../../core/contract/execution.js';
import { normalizeWorkPath } from '../../../core/planning/input-files.js';
import { type RunCodeRequest, timeoutsOf } from './request.js';

interface Phase {
  status: 'Finished' | 'TimeLimitExceeded';
  execution_time: number;
  cpu_time: number | null;
  return_code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunCodeReply {
  status: 'Success' | 'Failed' | 'SandboxError';
  message: string;
  compile_result: Phase | null;
  run_result: Phase | null;
  executor_pod_name: null;
  files: Record<string, string>;
}

/** As in Python's subprocess module, a process that a signal ended has that signal's number, negated. */
function returnCodeOf(exitCode: number | null, signal: string | null): number {
  const signals: Record<string, number | undefined> = { ...constants.signals };
  return exitCode ?? -(signals[signal ?? ''] ?? constants.signals.SIGKILL);
}

export function toReply(execution: Execution, body: RunCodeRequest): RunCodeReply {
  const nothingRan = { compile_result: null, run_result: null, executor_pod_name: null, files: {} };
  if (execution.status === 'error' || execution.status === 'cancelled') {
    return { ...nothingRan, status: 'SandboxError', message: execution.error?.message ?? 'It was cancelled.' };
  }
  const compile = toCompilePhase(execution, timeoutsOf(body).compileMs);
  const unfetched = execution.artifactsTruncated ? ['Some of fetch_files are too large, and were left out.'] : [];
  const message = [...(execution.hints ?? []).map((hint) => hint.message), ...unfetched].join(' ');
  if (compile && compile.return_code !== 0)
    return { ...nothingRan, status: 'Failed', message, compile_result: compile };
  return {
    status: execution.status === 'succeeded' ? 'Success' : 'Failed',
    message,
    compile_result: compile,
    run_result: toRunPhase(execution),
    executor_pod_name: null,
    files: fetchedFiles(execution, body),
  };
}

/** A compiler works under the operator's limit on time, so the caller's shorter one is applied afterwards. */
function toCompilePhase({ compile, status }: Execution, timeoutMs: number): Phase | null {
  if (!compile) return null;
  const isLate = compile.durationMs > timeoutMs;
  // A build also fails if what the compiler made is too large.
  const returnCode = returnCodeOf(compile.exitCode, null) || Number(status === 'compile_error');
  return {
    status: isLate ? 'TimeLimitExceeded' : 'Finished',
    execution_time: compile.durationMs / 1000,
    cpu_time: null,
    return_code: isLate ? null : returnCode,
    stdout: '',
    stderr: compile.output,
  };
}

function toRunPhase({ status, timing, exitCode, signal, stdout, stderr }: Execution): Phase {
  const isLate = status === 'timed_out';
  const cpuMs = timing?.cpuMs ?? null;
  return {
    status: isLate ? 'TimeLimitExceeded' : 'Finished',
    execution_time: (timing?.runMs ?? 0) / 1000,
    cpu_time: cpuMs === null ? null : cpuMs / 1000,
    return_code: isLate ? null : returnCodeOf(exitCode, signal),
    stdout: stdout ?? '',
    stderr: stderr ?? '',
  };
}

/** Each file has the name by which it was asked for. An input that the program did not change is no artifact. */
function fetchedFiles({ artifacts, artifactsSkipped }: Execution, body: RunCodeRequest): Record<string, string> {
  const contents = new Map<string, string>();
  for (const [path, content] of Object.entries(body.files ?? {})) {
    if (content !== null) contents.set(normalizeWorkPath(path, 'files'), content);
  }
  for (const { path } of artifactsSkipped ?? []) contents.delete(path);
  for (const { path, content } of artifacts ?? []) contents.set(path, content);
  const found = (body.fetch_files ?? []).map((path) => [path, contents.get(normalizeWorkPath(path, 'fetch_files'))]);
  return Object.fromEntries(found.filter(([, content]) => content !== undefined));
}
