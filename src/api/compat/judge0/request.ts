// Turns one of Judge0's submissions into an execution's request.
import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { textSchema } from '../../../core/contract/fields.js';
import { Problem } from '../../../core/contract/problems.js';
import { type ExecutionRequest, requestSchema } from '../../../core/contract/request.js';
import { parseOrThrowProblem } from '../../../core/contract/validation.js';
import { decodeContent } from '../../../core/planning/bytes.js';
import { splitSimpleCommands } from '../../../core/policy/shell.js';
import { unpackAdditionalFiles } from './additional-files.js';
import { languageWithId } from './languages.js';

export const MAX_RUNS = 20;
export const DEFAULT_FILE_KB = 1024;
/** These are Judge0's defaults. Memory, stack and processes have the template's, which its runtime is known to fit in. */
export const DEFAULT_LIMITS = { cpuMs: 5000, outputBytes: DEFAULT_FILE_KB * 1024 };

/** An execution that is a submission has its `SubmissionNotes` under this name in its metadata, as JSON. */
export const NOTES_NAME = 'judge0';

/** These are what a reply needs to know of the submission, and the execution does not say. */
export const notesSchema = z.object({
  languageId: z.number(),
  cpuLimitMs: z.number(),
  runs: z.number(),
  arguments: z.string().nullable(),
});
export type SubmissionNotes = z.infer<typeof notesSchema>;

/** Judge0 takes a number or a boolean as text too, and an empty text as absent. */
function fromText<T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | null | undefined> {
  return z.preprocess((value) => {
    if (typeof value !== 'string') return value;
    if (value.trim() === '') return null;
    if (value === 'true' || value === 'false') return value === 'true';
    return Number.isNaN(Number(value)) ? value : Number(value);
  }, schema.nullish());
}

function notServed(remedy: string): z.ZodType<unknown> {
  return fromText(z.unknown().refine((value) => !value, `is not served here. ${remedy}`));
}

const positiveSchema = fromText(z.number().positive());
const SHARED_LIMITS = 'Every limit is for all processes and threads together.';

/** Judge0 passes over a key that it does not have, and so does this. */
const submissionSchema = z.object({
  source_code: textSchema,
  language_id: fromText(z.int()),
  stdin: textSchema.nullish(),
  expected_output: textSchema.nullish(),
  command_line_arguments: textSchema
    .max(512)
    .regex(/^[^$&;<>`|()\n]*$/, 'must have none of $ & ; < > ` | ( ) and no line break, because no shell reads it.')
    .nullish(),
  additional_files: z.string().nullish(),
  cpu_time_limit: positiveSchema,
  cpu_extra_time: fromText(z.number().min(0)),
  wall_time_limit: positiveSchema,
  memory_limit: positiveSchema,
  stack_limit: positiveSchema,
  max_processes_and_or_threads: fromText(z.int()),
  max_file_size: fromText(
    z.int().min(DEFAULT_FILE_KB, `must be at least ${DEFAULT_FILE_KB}, because it bounds only stdout and stderr here.`),
  ),
  number_of_runs: fromText(z.int().min(1).max(MAX_RUNS)),
  compiler_options: notServed('The operator can add a language with other flags, for /v1/executions.'),
  callback_url: notServed('Poll, or use the webhook of /v1/executions.'),
  enable_network: notServed('Use the network field of /v1/executions.'),
  redirect_stderr_to_stdout: notServed('Read both fields.'),
  enable_per_process_and_thread_time_limit: notServed(SHARED_LIMITS),
  enable_per_process_and_thread_memory_limit: notServed(SHARED_LIMITS),
});

/** Maps the start of one of our fields' paths to the field of Judge0's that it comes from. */
const THEIR_FIELDS: [ours: RegExp, theirs: string][] = [
  [/^code/, 'source_code'],
  [/^(language|template)$/, 'language_id'],
  [/^cases/, 'expected_output'],
  [/^args/, 'command_line_arguments'],
  [/^(files|limits\.diskMb)/, 'additional_files'],
  [/^limits\.cpuMs/, 'cpu_time_limit'],
  [/^limits\.timeoutMs/, 'wall_time_limit'],
  [/^limits\.memoryMb/, 'memory_limit'],
  [/^limits\.stackMb/, 'stack_limit'],
  [/^limits\.pids/, 'max_processes_and_or_threads'],
  [/^limits\.outputBytes/, 'max_file_size'],
];

/** Returns a refusal in Judge0's form. A limit keeps our name in the text, because that says which unit its numbers have. */
export function toFieldErrors({ message }: Problem): Record<string, string[]> {
  const [, path = '', reason = message] = /^([\w.[\]]+): (.*)$/s.exec(message) ?? [];
  const theirs = THEIR_FIELDS.find(([ours]) => ours.test(path) && !(path in submissionSchema.shape))?.[1];
  return { [theirs ?? (path || 'base')]: [path.startsWith('limits.') ? message : reason] };
}

function decodeText(text: string, isBase64: boolean, field: string): string {
  if (!isBase64) return text;
  const bytes = decodeContent(text, 'base64', field);
  if (!isUtf8(bytes)) throw new Problem('invalid_request', `${field}: must be text in UTF-8, once it is decoded.`);
  return bytes.toString();
}

function scale(value: number | null | undefined, factor: number): number | undefined {
  return value == null ? undefined : Math.ceil(value * factor);
}

export async function toExecutionRequest(
  body: unknown,
  isBase64: boolean,
  defaults: typeof DEFAULT_LIMITS,
): Promise<ExecutionRequest> {
  const submission = parseOrThrowProblem(submissionSchema, body, 'base');
  const { language_id: languageId, expected_output: expected, additional_files: archive } = submission;
  const language = languageId == null ? undefined : languageWithId(languageId);
  if (languageId == null || !language) {
    throw new Problem('unknown_language', 'language_id: must be one of the ids that GET /languages lists.');
  }
  const notes: SubmissionNotes = {
    languageId,
    cpuLimitMs: scale(submission.cpu_time_limit, 1000) ?? defaults.cpuMs,
    runs: submission.number_of_runs ?? 1,
    arguments: submission.command_line_arguments ?? null,
  };
  const expectedStdout = expected == null ? null : decodeText(expected, isBase64, 'expected_output');
  const hasCases = expectedStdout !== null || notes.runs > 1;
  const request: ExecutionRequest = {
    language,
    code: decodeText(submission.source_code, isBase64, 'source_code'),
    stdin: submission.stdin,
    stdinEncoding: isBase64 ? 'base64' : 'utf8',
    args: splitSimpleCommands(notes.arguments ?? '').flat(),
    files: archive ? await unpackAdditionalFiles(decodeContent(archive, 'base64', 'additional_files')) : null,
    cases: hasCases ? Array.from({ length: notes.runs }, () => ({ expectedStdout })) : null,
    stopOnFailure: hasCases,
    outputEncoding: 'base64',
    limits: {
      cpuMs: notes.cpuLimitMs + (scale(submission.cpu_extra_time, 1000) ?? 0),
      timeoutMs: scale(submission.wall_time_limit, 1000),
      memoryMb: scale(submission.memory_limit, 1 / 1024),
      stackMb: scale(submission.stack_limit, 1 / 1024),
      pids: submission.max_processes_and_or_threads,
      outputBytes: scale(submission.max_file_size, 1024) ?? defaults.outputBytes,
    },
    metadata: { [NOTES_NAME]: JSON.stringify(notes) },
  };
  return parseOrThrowProblem(requestSchema, request, 'base');
}
