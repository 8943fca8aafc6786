// An execution as callers see it, and the three parts that it is made of: its spec, its outcome and its output.
// The client's types come from this file, so it must not name a type that only Node has, such as Buffer.

import { z } from 'zod';
import { DEFAULT_LIMITS, limitsSchema } from './limits.js';
import { encodingSchema } from './request.js';
import { EXECUTION_ID_PATTERN } from './shared-rules.js';

const PROGRAM_STATUSES = ['succeeded', 'wrong_output', 'failed', 'timed_out', 'out_of_memory', 'cancelled'] as const;

export const statusSchema = z.enum(['queued', 'running', ...PROGRAM_STATUSES, 'compile_error', 'error']);
export type ExecutionStatus = z.infer<typeof statusSchema>;
export type EndStatus = Exclude<ExecutionStatus, 'queued' | 'running'>;

export function hasEnded(status: ExecutionStatus): status is EndStatus {
  return status !== 'queued' && status !== 'running';
}

export const executionIdSchema = z.string().regex(EXECUTION_ID_PATTERN);

export const hintSchema = z.object({
  code: z.enum([
    'network_disabled',
    'egress_denied',
    'import_denied',
    'read_only_filesystem',
    'disk_full',
    'pids_limit',
    'memory_limit',
    'time_limit',
    'cpu_time_limit',
    'starved',
    'stack_overflow',
    'output_truncated',
    'missing_package',
    'no_stdin',
    'cannot_start',
    'vm_failed',
  ]),
  message: z.string(),
});
export type Hint = z.infer<typeof hintSchema>;

/** Maps each failure that is not the program's to whether the same request may succeed later. */
export const SERVICE_ERROR_IS_RETRYABLE = {
  queue_timeout: true,
  worker_lost: true,
  engine_failed: true,
  storage_failed: true,
  worker_refused: false,
  checker_failed: false,
  not_approved: false,
  internal_error: false,
} as const;
export type ServiceErrorCode = keyof typeof SERVICE_ERROR_IS_RETRYABLE;

const millisecondsSchema = z.number().nullable();

const exitFields = {
  exitCode: z.int().nullable().describe('Null after a signal.'),
  signal: z.string().nullable().describe('Such as SIGSEGV.'),
  timedOut: z.boolean(),
  oomKilled: z.boolean().describe('The kernel killed one of its processes for memory.'),
  stdoutBytes: z.int().describe('All that was written, kept or not.'),
  stdoutTruncated: z.boolean(),
  stderrBytes: z.int(),
  stderrTruncated: z.boolean(),
  peakMemoryBytes: z.int().nullable().describe("The largest resident set among the program's processes."),
};

const caseResultSchema = z.object({
  name: z.string().optional().describe('Present if the request gave one.'),
  status: z.enum([...PROGRAM_STATUSES, 'skipped']),
  passed: z.boolean().nullable().describe('Null with nothing expected and no checker, or when skipped.'),
  checkerOutput: z.string().optional().describe('What the checker printed on both streams, if it ran.'),
  stdout: z.string(),
  stderr: z.string(),
  ...exitFields,
  runMs: millisecondsSchema,
  cpuMs: millisecondsSchema,
});
export type CaseResult = z.infer<typeof caseResultSchema>;

const artifactSchema = z.object({
  path: z.string(),
  sizeBytes: z.int(),
  mimeType: z.string(),
  encoding: z.literal('base64'),
  content: z.string(),
});
export type Artifact = z.infer<typeof artifactSchema>;

const skippedArtifactSchema = z.object({
  path: z.string(),
  reason: z.enum(['too_large', 'too_many', 'too_deep', 'not_a_file', 'unreadable', 'bad_name']),
});
export type SkippedArtifact = z.infer<typeof skippedArtifactSchema>;

/** The spec is what is known about an execution when it is accepted. */
const specSchema = z.object({
  language: z.string().nullable(),
  template: z.string(),
  limits: z
    .object(limitsSchema.shape)
    .partial({ stackMb: true })
    .describe('As applied. An execution that version 0.1.0 accepted has no stackMb.'),
  outputEncoding: encodingSchema,
  metadata: z.record(z.string(), z.string()),
});
export type ExecutionSpec = z.infer<typeof specSchema>;

/** The outcome is the small part of a result, which lists of executions also show. */
const outcomeSchema = z.object({
  ...exitFields,
  timing: z.object({
    queueMs: z.number(),
    startMs: millisecondsSchema.describe('Getting the container and placing the files.'),
    runMs: millisecondsSchema,
    cpuMs: millisecondsSchema,
    totalMs: z.number().describe('From acceptance to the stored result.'),
  }),
  isolation: z
    .object({
      engine: z.string(),
      runtime: z.string(),
      image: z.string(),
      egress: z.array(z.string()).describe('The hosts that it could reach.'),
    })
    .nullable(),
  warm: z.boolean().describe('Its container was started before it was needed.'),
  hints: z.array(hintSchema).describe('For the model: which wall it hit, and what to do instead.'),
  error: z
    .object({
      code: z.enum(Object.keys(SERVICE_ERROR_IS_RETRYABLE) as ServiceErrorCode[]),
      message: z.string(),
      retryable: z.boolean(),
    })
    .nullable()
    .describe("With the status error. The cause is the service, the checker or a person's denial, never the program."),
});
type FullOutcome = z.infer<typeof outcomeSchema>;
/** The store adds `queueMs` and `totalMs`, because they span machines and must be measured on one clock. */
export type ExecutionOutcome = Omit<FullOutcome, 'timing'> & {
  timing: Omit<FullOutcome['timing'], 'queueMs' | 'totalMs'>;
};

/** The output is the part of a result that can be large. */
const outputSchema = z.object({
  stdout: z.string(),
  stderr: z.string(),
  compile: z.object({ exitCode: z.int().nullable(), output: z.string(), durationMs: z.number() }).nullable(),
  cases: z.array(caseResultSchema).nullable(),
  artifacts: z.array(artifactSchema),
  artifactsTruncated: z.boolean().describe('A cap kept out a file that may have matched.'),
  artifactsSkipped: z.array(skippedArtifactSchema).describe('The first 100 paths that were left out, and why.'),
});
export type ExecutionOutput = z.infer<typeof outputSchema>;

type NullUntilEnded<Shape extends Record<string, z.ZodType>> = { [Name in keyof Shape]: z.ZodNullable<Shape[Name]> };

function nullUntilEnded<Shape extends Record<string, z.ZodType>>({ shape }: { shape: Shape }): NullUntilEnded<Shape> {
  const entries = Object.entries(shape).map(([name, field]) => [
    name,
    field instanceof z.ZodNullable ? field : field.nullable(),
  ]);
  return Object.fromEntries(entries) as NullUntilEnded<Shape>;
}

function allNull<Shape extends object>({ shape }: { shape: Shape }): Record<keyof Shape, null> {
  return Object.fromEntries(Object.keys(shape).map((name) => [name, null])) as Record<keyof Shape, null>;
}

export const NO_OUTCOME_YET = allNull(outcomeSchema);
export const NO_OUTPUT_YET = allNull(outputSchema);

const identityFields = {
  id: z.string(),
  batchId: z.string().optional().describe('Present if it is a part of a batch.'),
  index: z.int().optional().describe('Its place in that batch, from 0.'),
  approvalId: z
    .string()
    .optional()
    .describe('Present if an ask rule held it. It stays queued until a person approves.'),
  status: statusSchema,
};
const detailFields = {
  ...nullUntilEnded(outcomeSchema),
  ...specSchema.shape,
  attempts: z.int().describe('How many times a worker has started it.'),
  createdAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
  expiresAt: z.iso.datetime().nullable(),
};

export const summarySchema = z
  .object({ ...identityFields, ...detailFields })
  .meta({ id: 'ExecutionSummary', description: 'An execution without its output.' });
export type ExecutionSummary = z.infer<typeof summarySchema>;

export const executionSchema = z.object({ ...identityFields, ...nullUntilEnded(outputSchema), ...detailFields }).meta({
  id: 'Execution',
  description: 'Until it ends, the fields of its outcome are null.',
  examples: [
    {
      id: 'ex_3b9f0c1d2e4a5b6c7d8e9f01',
      status: 'succeeded',
      stdout: '5050\n',
      stderr: '',
      compile: null,
      cases: null,
      artifacts: [],
      artifactsTruncated: false,
      artifactsSkipped: [],
      exitCode: 0,
      signal: null,
      timedOut: false,
      oomKilled: false,
      stdoutBytes: 5,
      stdoutTruncated: false,
      stderrBytes: 0,
      stderrTruncated: false,
      peakMemoryBytes: 9_400_320,
      timing: { queueMs: 1, startMs: 160, runMs: 12, cpuMs: 11, totalMs: 175 },
      isolation: { engine: 'docker', runtime: 'runc', image: 'sha256:…', egress: [] },
      warm: false,
      hints: [],
      error: null,
      language: 'python',
      template: 'python',
      limits: DEFAULT_LIMITS,
      outputEncoding: 'utf8',
      metadata: {},
      attempts: 1,
      createdAt: '2026-12-01T09:00:00.000Z',
      finishedAt: '2026-12-01T09:00:00.175Z',
      expiresAt: '2026-12-01T10:00:00.175Z',
    },
  ],
});
export type Execution = z.infer<typeof executionSchema>;
