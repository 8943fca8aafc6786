// Shows an execution as one of Judge0's submissions.
import { isUtf8 } from 'node:buffer';
import { constants } from 'node:os';
import type { Execution, ExecutionSummary } from '../../../core/contract/execution.js';
import { Problem, quoteForMessage } from '../../../core/contract/problems.js';
import type { Judge0Language } from './languages.js';
import { NOTES_NAME, notesSchema, type SubmissionNotes } from './request.js';
import { verdictOf } from './verdict.js';

const DEFAULT_FIELDS = ['token', 'time', 'memory', 'stdout', 'stderr', 'compile_output', 'message', 'status'];
const OUTPUT_FIELDS = ['stdout', 'stderr', 'compile_output'];
const FIELDS_OF_RUNS = ['status', 'status_id', 'time', 'wall_time'];
/** An execution does not keep its request after its end. */
const UNKEPT_FIELDS = ['source_code', 'stdin', 'expected_output', 'additional_files'];

/** Clients take a token for a UUID of version 4, so it is the digits of the execution's id around those that say so. */
export function tokenOf(executionId: string): string {
  return executionId.replace(/^ex_(.{8})(.{4})/, '$1-$2-4000-8000-');
}

export function executionIdOf(token: string): string | undefined {
  const parts = /^([0-9a-f]{8})-([0-9a-f]{4})-4000-8000-([0-9a-f]{12})$/.exec(token.trim().toLowerCase());
  return parts ? `ex_${parts.slice(1).join('')}` : undefined;
}

/** Returns undefined for an execution that did not come as a submission. */
export function notesOf({ metadata, outputEncoding }: ExecutionSummary): SubmissionNotes | undefined {
  try {
    return outputEncoding === 'base64' ? notesSchema.parse(JSON.parse(metadata[NOTES_NAME] ?? '')) : undefined;
  } catch {
    return undefined;
  }
}

interface Submission {
  execution: Execution;
  notes: SubmissionNotes;
  languages: readonly Judge0Language[];
}

function seconds(ms: number | null | undefined): string | null {
  return ms == null ? null : (ms / 1000).toFixed(3);
}

/** Several runs are averaged. */
function secondsPerRun({ cases }: Execution, totalMs: number | null | undefined): string | null {
  const runs = cases?.filter(({ status }) => status !== 'skipped').length ?? 1;
  return totalMs == null || runs === 0 ? null : seconds(totalMs / runs);
}

/** If all runs went well, the first is shown, because it is the one whose output is sure to be kept whole. */
function shownRunOf(execution: Execution): Pick<Execution, 'stdout' | 'stderr'> {
  return (execution.status === 'succeeded' && execution.cases?.[0]) || execution;
}

function messageOf({ error, exitCode, hints }: Execution): string {
  const exit = exitCode ? [`Exited with error status ${exitCode}`] : [];
  return error?.message ?? [...exit, ...(hints ?? []).map(({ message }) => message)].join('\n');
}

const SIGNAL_NUMBERS: Record<string, number | undefined> = { ...constants.signals };

/** A field that is a Buffer is text, which the reply encodes as the caller has asked. */
const FIELDS = new Map<string, (submission: Submission) => unknown>([
  ['token', ({ execution }) => tokenOf(execution.id)],
  ['status', ({ execution, notes }) => verdictOf(execution, notes.cpuLimitMs)],
  ['status_id', ({ execution, notes }) => verdictOf(execution, notes.cpuLimitMs).id],
  ['stdout', ({ execution }) => Buffer.from(shownRunOf(execution).stdout ?? '', 'base64')],
  ['stderr', ({ execution }) => Buffer.from(shownRunOf(execution).stderr ?? '', 'base64')],
  ['compile_output', ({ execution }) => Buffer.from(execution.compile?.output ?? '')],
  ['message', ({ execution }) => Buffer.from(messageOf(execution))],
  ['exit_code', ({ execution }) => execution.exitCode],
  ['exit_signal', ({ execution }) => SIGNAL_NUMBERS[execution.signal ?? ''] ?? null],
  ['time', ({ execution }) => secondsPerRun(execution, execution.timing?.cpuMs)],
  ['wall_time', ({ execution }) => secondsPerRun(execution, execution.timing?.runMs)],
  ['memory', ({ execution: { peakMemoryBytes } }) => peakMemoryBytes && Math.round(peakMemoryBytes / 1024)],
  ['created_at', ({ execution }) => execution.createdAt],
  ['finished_at', ({ execution }) => execution.finishedAt],
  ['language_id', ({ notes }) => notes.languageId],
  [
    'language',
    ({ notes: { languageId: id }, languages }) => ({ id, name: languages.find((each) => each.id === id)?.name ?? '' }),
  ],
  ['command_line_arguments', ({ notes }) => notes.arguments],
  ['number_of_runs', ({ notes }) => notes.runs],
  ['cpu_time_limit', ({ notes }) => seconds(notes.cpuLimitMs)],
  ['cpu_extra_time', ({ execution, notes }) => seconds((execution.limits.cpuMs ?? 0) - notes.cpuLimitMs)],
  ['wall_time_limit', ({ execution }) => seconds(execution.limits.timeoutMs)],
  ['memory_limit', ({ execution }) => execution.limits.memoryMb * 1024],
  ['stack_limit', ({ execution }) => (execution.limits.stackMb ?? 0) * 1024],
  ['max_processes_and_or_threads', ({ execution }) => execution.limits.pids],
  ['max_file_size', ({ execution }) => Math.floor(execution.limits.outputBytes / 1024)],
  ['compiler_options', () => null],
  ['callback_url', () => null],
  ['enable_network', () => false],
  ['redirect_stderr_to_stdout', () => false],
  ['enable_per_process_and_thread_time_limit', () => false],
  ['enable_per_process_and_thread_memory_limit', () => false],
]);

/** Takes the query's `fields`. */
export function parseFields(text: string | undefined): string[] {
  const names = text?.split(',').flatMap((name) => name.trim() || []) ?? [];
  if (names.length === 0) return DEFAULT_FIELDS;
  if (names.includes('*')) return [...FIELDS.keys()];
  const unknown = names.find((name) => !FIELDS.has(name));
  if (unknown === undefined) return [...new Set(names)];
  const reason = UNKEPT_FIELDS.includes(unknown) ? 'is not kept here' : 'is no field';
  throw new Problem(
    'invalid_request',
    `fields: ${quoteForMessage(unknown)} ${reason}. Use: ${[...FIELDS.keys()].join(', ')}.`,
  );
}

/** An output can be large, so it is read only for the fields that show it, or that need each of several runs. */
export function needsOutput(fields: readonly string[], { runs }: SubmissionNotes): boolean {
  return fields.some((name) => OUTPUT_FIELDS.includes(name) || (runs > 1 && FIELDS_OF_RUNS.includes(name)));
}

export function renderSubmission(submission: Submission, fields: readonly string[], isBase64: boolean): object {
  const encode = (value: unknown): unknown => {
    if (!Buffer.isBuffer(value)) return value;
    if (isBase64 || isUtf8(value)) return value.toString(isBase64 ? 'base64' : 'utf8') || null;
    throw new Problem('invalid_request', "The submission's output is not UTF-8. Ask for it with base64_encoded=true.");
  };
  return Object.fromEntries(fields.map((name) => [name, encode(FIELDS.get(name)?.(submission))]));
}
