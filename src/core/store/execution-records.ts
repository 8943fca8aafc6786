// Reads executions for an api: their records, their events and their output files.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import {
  type Execution,
  type ExecutionOutcome,
  type ExecutionSpec,
  type ExecutionStatus,
  type ExecutionSummary,
  hasEnded,
  NO_OUTCOME_YET,
  NO_OUTPUT_YET,
} from '../contract/execution.js';
import type { ObjectStore } from '../storage/object-store.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import type { Migration } from './migration.js';
import type { IdentifiedEvent } from './output-file/format.js';
import { OutputFileReader } from './output-file/reader.js';
import { withStoreErrors } from './redis.js';

/** An output file that expires while it is being sent is kept this long after each renewal. */
const READER_HOLD_MS = 2 * 60_000;
const READER_RENEWAL_INTERVAL_MS = READER_HOLD_MS / 4;

const SUMMARY_FIELDS = [
  'owner',
  'status',
  'attempts',
  'header',
  'outcome',
  'createdAt',
  'startedAt',
  'finishedAt',
  'expiresAt',
] as const;
const EXECUTION_FIELDS = [...SUMMARY_FIELDS, 'output', 'outputFile', 'expiration'] as const;

/** The named fields of a record. One that the record lacks is null. */
type RecordFields<Names extends readonly string[]> = Record<Names[number], string | null>;

/** The data is JSON. For the event "file", it is the key of a file with all events up to this id. */
export type StoredEvent = IdentifiedEvent<string>;

/** If `outputFile` is set, that file has the output, and the output's fields are null here. */
export type StoredExecution = Execution & { outputFile?: string };

interface ListQuery {
  status?: ExecutionStatus;
  limit: number;
  cursor?: string;
}

const scripts = {
  list: loadScript<ListQuery & { owner: string; fields: readonly string[] }>('executions/list'),
  countReader: loadScript<{ id: string; change: number; holdMs: number }>('executions/count-reader'),
};

const pageSchema = z.tuple([z.string().nullable(), z.array(z.tuple([z.string(), z.array(z.string().nullable())]))]);

/** A method that takes an owner treats another owner's execution as absent. */
export class ExecutionRecords {
  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
    private readonly migration: Migration,
    private readonly onError: (error: unknown) => void,
  ) {}

  async get(owner: string, id: string): Promise<StoredExecution | undefined> {
    let record = await this.readRecord(id);
    // Only the earlier release ends an execution with no expiration, and the migration may not have reached it yet.
    if (record.owner === owner && hasEnded(record.status as ExecutionStatus) && !record.expiration) {
      await this.migration.migrateOne(id);
      record = await this.readRecord(id);
    }
    return record.owner === owner ? toExecution(id, record) : undefined;
  }

  openFile(key: string): Promise<OutputFileReader> {
    return OutputFileReader.open(this.objects, key);
  }

  /**
   * Keeps an execution's output file past its expiry, for a caller that is still reading it. Returns a function that
   * ends the hold. Redis hears of the reader only once the expiry is near, so most reads cost no call.
   */
  holdOutputFile({ id, expiresAt }: StoredExecution): () => void {
    let isHeld = false;
    const countReader = (change: number): void => {
      scripts.countReader(this.redis, { id, change, holdMs: READER_HOLD_MS }).catch(this.onError);
    };
    const renew = (): void => {
      if (Date.parse(expiresAt ?? '') - Date.now() > READER_HOLD_MS) return;
      countReader(isHeld ? 0 : 1);
      isHeld = true;
    };
    const timer = setInterval(renew, READER_RENEWAL_INTERVAL_MS).unref();
    renew();
    return () => {
      clearInterval(timer);
      if (isHeld) countReader(-1);
    };
  }

  async status(owner: string, id: string): Promise<ExecutionStatus | undefined> {
    const [recordOwner, status] = await withStoreErrors(this.redis.hmget(redisKeys.execution(id), 'owner', 'status'));
    return recordOwner === owner ? (status as ExecutionStatus) : undefined;
  }

  /** This does not check who owns the execution, so the caller must have done that. */
  async eventsAfter(id: string, lastEventId: string, count: number): Promise<StoredEvent[]> {
    const entries = await withStoreErrors(
      this.redis.xrange(redisKeys.executionEvents(id), `(${lastEventId}`, '+', 'COUNT', count),
    );
    return entries.map(toStoredEvent);
  }

  /** Returns one page of the owner's executions, newest first. */
  async list(
    owner: string,
    { status, limit, cursor }: ListQuery,
  ): Promise<{ executions: ExecutionSummary[]; nextCursor: string | null }> {
    const reply = await scripts.list(this.redis, { owner, status, limit, cursor, fields: SUMMARY_FIELDS });
    const [nextCursor, rows] = pageSchema.parse(reply);
    return { executions: rows.map(([id, values]) => toSummary(id, nameFields(SUMMARY_FIELDS, values))), nextCursor };
  }

  private async readRecord(id: string): Promise<RecordFields<typeof EXECUTION_FIELDS>> {
    const values = await withStoreErrors(this.redis.hmget(redisKeys.execution(id), ...EXECUTION_FIELDS));
    return nameFields(EXECUTION_FIELDS, values);
  }
}

/** Reads the payload of a message on the channel `results`. */
export function parseResultMessage(id: string, payload: string): StoredExecution {
  const record: Partial<Record<string, string>> = JSON.parse(payload);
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

function nameFields<Names extends readonly string[]>(
  names: Names,
  values: readonly (string | null)[],
): RecordFields<Names> {
  return Object.fromEntries(names.map((name, index) => [name, values[index] ?? null])) as RecordFields<Names>;
}

function toExecution(id: string, record: RecordFields<typeof EXECUTION_FIELDS>): StoredExecution {
  return { ...NO_OUTPUT_YET, ...outputOf(record), ...toSummary(id, record) };
}

function outputOf({ output, outputFile }: RecordFields<typeof EXECUTION_FIELDS>): Partial<StoredExecution> {
  if (outputFile) return { outputFile };
  return output ? JSON.parse(output) : {};
}

function toSummary(id: string, record: RecordFields<typeof SUMMARY_FIELDS>): ExecutionSummary {
  const outcome: ExecutionOutcome | undefined = record.outcome ? JSON.parse(record.outcome) : undefined;
  const spec: ExecutionSpec = JSON.parse(record.header ?? '');
  const msSinceCreation = (time: string | null): number => Math.max(0, Number(time) - Number(record.createdAt));
  const queueMs = msSinceCreation(record.startedAt ?? record.finishedAt);
  const totalMs = msSinceCreation(record.finishedAt);
  return {
    id,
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

function toStoredEvent([id, fields]: [id: string, fields: string[]]): StoredEvent {
  const [, event = '', , data = ''] = fields;
  return { id, event, data };
}

function toIsoTime(ms: string | null): string | null {
  return ms ? new Date(Number(ms)).toISOString() : null;
}
