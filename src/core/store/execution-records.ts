// Reads executions for an api: their records, their events and their output files.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { itemIn } from '../contract/batch.js';
import { type ExecutionStatus, type ExecutionSummary, hasEnded } from '../contract/execution.js';
import type { ObjectStore } from '../storage/object-store.js';
import type { BatchItems } from './batch-items.js';
import {
  EXECUTION_FIELDS,
  nameFields,
  type RecordFields,
  type StoredExecution,
  SUMMARY_FIELDS,
  toExecution,
  toSummary,
} from './execution-rows.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import type { Migration } from './migration.js';
import type { IdentifiedEvent } from './output-file/format.js';
import { OutputFileReader } from './output-file/reader.js';
import { type PageQuery, readPage, type ScoreRange, type TimeRange, toScoreRange } from './pages.js';
import { requestOfRecord, type StoredRequest } from './planned-execution.js';
import { withStoreErrors } from './redis.js';

/** An output file that expires while it is being sent is kept this long after each renewal. */
const READER_HOLD_MS = 2 * 60_000;
const READER_RENEWAL_INTERVAL_MS = READER_HOLD_MS / 4;

/** The data is JSON. For the event "file", it is the key of a file with all events up to this id. */
export type StoredEvent = IdentifiedEvent<string>;

export interface ListQuery extends PageQuery, TimeRange {
  status?: ExecutionStatus;
  language?: string;
  /** An execution must have all of these pairs. */
  metadata?: [name: string, value: string][];
}

export interface ExecutionPage {
  executions: (ExecutionSummary & { keyName: string })[];
  nextCursor: string | null;
}

type ListArguments = Omit<ListQuery, keyof TimeRange> &
  ScoreRange & { owners: readonly string[]; fields: readonly string[] };

const scripts = {
  list: loadScript<ListArguments>('executions/list'),
  countReader: loadScript<{ id: string; change: number; holdMs: number }>('executions/count-reader'),
};

const rowSchema = z.tuple([z.string(), z.array(z.string().nullable())]);

/** A method that takes an owner treats another owner's execution as absent. */
export class ExecutionRecords {
  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
    private readonly migration: Migration,
    private readonly batchItems: BatchItems,
    private readonly onError: (error: unknown) => void,
  ) {}

  async get(owner: string, id: string): Promise<StoredExecution | undefined> {
    let record = await this.readRecord(id);
    if (!record.owner) return this.batchItems.get(owner, id);
    // Only the earlier release ends a single execution with no expiration, and the migration may not have reached it yet.
    if (record.owner === owner && hasEnded(record.status as ExecutionStatus) && !record.expiration && !record.batch) {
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
    if (!recordOwner) return (await this.batchItems.get(owner, id))?.status;
    return recordOwner === owner ? (status as ExecutionStatus) : undefined;
  }

  /** This does not check who owns the execution, so the caller must have done that. */
  async eventsAfter(id: string, lastEventId: string, count: number): Promise<StoredEvent[]> {
    const entries = await withStoreErrors(
      this.redis.xrange(redisKeys.executionEvents(id), `(${lastEventId}`, '+', 'COUNT', count),
    );
    return entries.map(toStoredEvent);
  }

  /** Returns one page of these owners' single executions, newest first. */
  async list(owners: readonly string[], { status, language, metadata, ...query }: ListQuery): Promise<ExecutionPage> {
    const filter = { owners, status, language, metadata, ...toScoreRange(query), fields: SUMMARY_FIELDS };
    const { rows, nextCursor } = await readPage(rowSchema, query, (page) =>
      scripts.list(this.redis, { ...filter, ...page }),
    );
    const executions = rows.map(([id, values]) => {
      const record = nameFields(SUMMARY_FIELDS, values);
      return { ...toSummary(id, record), keyName: record.keyName ?? '' };
    });
    return { executions, nextCursor };
  }

  /** Returns the id of the key that has this execution, alone or in a batch. */
  async ownerOf(id: string): Promise<string | undefined> {
    const keys = [redisKeys.execution(id), redisKeys.batch(itemIn(id).batchId)];
    const owners = await withStoreErrors(Promise.all(keys.map((key) => this.redis.hget(key, 'owner'))));
    return owners.find((owner) => owner !== null) ?? undefined;
  }

  /** Returns where the request is. An open execution has its request even if that is not to be kept. */
  async findRequest(owner: string, id: string): Promise<StoredRequest | undefined> {
    const record = await withStoreErrors(this.redis.hgetall(redisKeys.execution(id)));
    if (!record.owner) return this.batchItems.findRequest(owner, id);
    return record.owner === owner ? requestOfRecord(record) : undefined;
  }

  private async readRecord(id: string): Promise<RecordFields<typeof EXECUTION_FIELDS>> {
    const values = await withStoreErrors(this.redis.hmget(redisKeys.execution(id), ...EXECUTION_FIELDS));
    return nameFields(EXECUTION_FIELDS, values);
  }
}

function toStoredEvent([id, fields]: [id: string, fields: string[]]): StoredEvent {
  const [, event = '', , data = ''] = fields;
  return { id, event, data };
}
