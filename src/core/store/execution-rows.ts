// Turns the fields of an execution's record into what callers see.
import {
  type Execution,
  type ExecutionOutcome,
  type ExecutionSpec,
  type ExecutionStatus,
  type ExecutionSummary,
  NO_OUTCOME_YET,
  NO_OUTPUT_YET,
} from '../contract/execution.js';

export const SUMMARY_FIELDS = [
  'owner',
  'keyName',
  'approval',
  'batch',
  'index',
  'status',
  'attempts',
  'header',
  'outcome',
  'createdAt',
  'startedAt',
  'finishedAt',
  'expiresAt',
] as const;
export const EXECUTION_FIELDS = [...SUMMARY_FIELDS, 'output', 'outputFile', 'expiration'] as const;

/** The named fields of a record. One that the record lacks is null. */
export type RecordFields<Names extends readonly string[]> = Record<Names[number], string | null>;

/** If `outputFile` is set, that file has the output, and the output's fields are null here. */
export type StoredExecution = Execution & { outputFile?: string };

/** Takes a record as Lua's `recordAsJson` gives it, once that is parsed. */
export function executionFromRecord(id: string, record: Partial<Record<string, string>>): StoredExecution {
  const values = EXECUTION_FIELDS.map((name) => record[name] ?? null);
  return toExecution(id, nameFields(EXECUTION_FIELDS, values));
}

export function queuedExecution(id: string, spec: ExecutionSpec, createdAtMs: number): Execution {
  return {
    id,
    status: 'queued',
    ...NO_OUTPUT_YET,
    ...NO_OUTCOME_YET,
    ...spec,
    attempts: 0,
    createdAt: new Date(createdAtMs).toISOString(),
    finishedAt: null,
    expiresAt: null,
  };
}

export function nameFields<Names extends readonly string[]>(
  names: Names,
  values: readonly (string | null)[],
): RecordFields<Names> {
  return Object.fromEntries(names.map((name, index) => [name, values[index] ?? null])) as RecordFields<Names>;
}

export function toExecution(id: string, record: RecordFields<typeof EXECUTION_FIELDS>): StoredExecution {
  return { ...NO_OUTPUT_YET, ...outputOf(record), ...toSummary(id, record) };
}

function outputOf({ output, outputFile }: RecordFields<typeof EXECUTION_FIELDS>): Partial<StoredExecution> {
  if (outputFile) return { outputFile };
  return output ? JSON.parse(output) : {};
}

export function toSummary(id: string, record: RecordFields<typeof SUMMARY_FIELDS>): ExecutionSummary {
  const outcome: ExecutionOutcome | undefined = record.outcome ? JSON.parse(record.outcome) : undefined;
  const spec: ExecutionSpec = JSON.parse(record.header ?? '');
  const msSinceCreation = (time: string | null): number => Math.max(0, Number(time) - Number(record.createdAt));
  const queueMs = msSinceCreation(record.startedAt ?? record.finishedAt);
  const totalMs = msSinceCreation(record.finishedAt);
  return {
    id,
    ...(record.batch && { batchId: record.batch, index: Number(record.index) }),
    approvalId: record.approval ?? undefined,
    status: record.status as ExecutionStatus,
    ...NO_OUTCOME_YET,
    ...outcome,
    timing: outcome ? { queueMs, ...outcome.timing, totalMs } : null,
    ...spec,
    attempts: Number(record.attempts),
    createdAt: toIsoTime(record.createdAt) ?? '',
    finishedAt: toIsoTime(record.finishedAt),
    expiresAt: toIsoTime(record.expiresAt),
  };
}

export function toIsoTime(ms: string | null | undefined): string | null {
  return ms ? new Date(Number(ms)).toISOString() : null;
}
