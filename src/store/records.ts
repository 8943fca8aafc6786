// Reading executions.
import type { Redis } from 'ioredis';
import {
  type Execution,
  type Header,
  NO_OUTCOME_YET,
  NO_OUTPUT_YET,
  type Outcome,
  type Status,
  type Summary,
} from '../contract/execution.js';
import { SLICE_BYTES } from './execution-scripts.js';
import { defineScript, PREFIX, type Script, StoreUnavailable, stored } from './redis.js';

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
];
/** With a rare status, a page can be short, or empty, and still have a next one. */
const MOST_SCANNED = 1000;
const SCAN_BATCH = 100;
/** An output that expires while it is being sent is kept this long after each slice. */
const HOLD_MS = 2 * 60_000;

// The first write is one that a full Redis allows.
const HOLD = `
local output, change, expiry = unpack(ARGV)
redis.call('PEXPIRE', output, ${HOLD_MS})
if redis.call('INCRBY', output .. ':readers', change) > 0 then return redis.call('PEXPIRE', output .. ':readers', ${HOLD_MS}) end
redis.call('DEL', output .. ':readers')
return redis.call('PEXPIREAT', output, expiry)`;

export interface StoredEvent {
  id: string;
  event: string;
  /** JSON. */
  data: string;
}

/** With `outputApart`, the fields of its output are null here, and that many bytes of JSON hold them. */
export type StoredExecution = Execution & { outputApart?: number };

export function recordKey(id: string): string {
  return `${PREFIX}execution:${id}`;
}

function isoTime(ms: string | number | null | undefined): string | null {
  return ms ? new Date(Number(ms)).toISOString() : null;
}

export function queuedExecution(id: string, header: Header, createdAtMs: number): Execution {
  const times = { createdAt: new Date(createdAtMs).toISOString(), finishedAt: null, expiresAt: null };
  return { id, status: 'queued', ...NO_OUTPUT_YET, ...NO_OUTCOME_YET, ...header, attempts: 0, ...times };
}

function toSummary(id: string, fields: readonly (string | null)[]): Summary {
  const [, status, attempts, header, outcomeJson, createdAt, startedAt, finishedAt, expiresAt] = fields;
  const outcome: Outcome | undefined = outcomeJson ? JSON.parse(outcomeJson) : undefined;
  const since = (time: string | null | undefined): number => Math.max(0, Number(time) - Number(createdAt));
  return {
    id,
    status: status as Status,
    ...NO_OUTCOME_YET,
    ...outcome,
    timing: outcome ? { queueMs: since(startedAt ?? finishedAt), ...outcome.timing, totalMs: since(finishedAt) } : null,
    ...(JSON.parse(header ?? '') as Header),
    attempts: Number(attempts),
    createdAt: isoTime(createdAt) ?? '',
    finishedAt: isoTime(finishedAt),
    expiresAt: isoTime(expiresAt),
  };
}

/** Another owner's execution reads as absent. */
export class Records {
  private readonly hold: Script;

  constructor(private readonly redis: Redis) {
    this.hold = defineScript(redis, 'holdOutput', HOLD);
  }

  async get(owner: string, id: string): Promise<StoredExecution | undefined> {
    const fields = await stored(this.redis.hmget(recordKey(id), ...SUMMARY_FIELDS, 'output', 'outputApart'));
    if (fields[0] !== owner) return undefined;
    const [output, apart] = fields.slice(-2);
    const rest = apart ? { outputApart: Number(apart) } : output && JSON.parse(output);
    return { ...NO_OUTPUT_YET, ...rest, ...toSummary(id, fields) };
  }

  /** The output's JSON, from its second byte. Throws if the execution is erased meanwhile. */
  async *outputSlices({ id, outputApart = 0, expiresAt }: StoredExecution): AsyncGenerator<Buffer> {
    const key = `${recordKey(id)}:output`;
    const expiry = Date.parse(expiresAt ?? '');
    let isHeld = false;
    try {
      for (let at = 1; at < outputApart; at += SLICE_BYTES) {
        const reading = stored(this.redis.getrangeBuffer(key, at, at + SLICE_BYTES - 1));
        const holding: Promise<unknown> | false =
          expiry - Date.now() < HOLD_MS && this.hold(key, Number(!isHeld), expiry);
        isHeld ||= holding !== false;
        const [slice] = await Promise.all([reading, holding]);
        if (slice.length === 0) throw new StoreUnavailable('The result was erased while it was being read.');
        yield slice;
      }
    } finally {
      // If this fails, the hold runs out by itself.
      if (isHeld) this.hold(key, -1, expiry).catch(() => {});
    }
  }

  async status(owner: string, id: string): Promise<Status | undefined> {
    const [itsOwner, status] = await stored(this.redis.hmget(recordKey(id), 'owner', 'status'));
    return itsOwner === owner ? (status as Status) : undefined;
  }

  /** Check the owner first. */
  async eventsAfter(id: string, lastEventId: string, count: number): Promise<StoredEvent[]> {
    const entries = await stored(this.redis.xrange(`${recordKey(id)}:events`, `(${lastEventId}`, '+', 'COUNT', count));
    return entries.map(([eventId, [, event = '', , data = '']]) => ({ id: eventId, event, data }));
  }

  /** Newest first. */
  async list(
    owner: string,
    { status, limit, cursor }: { status?: Status; limit: number; cursor?: string },
  ): Promise<{ executions: Summary[]; nextCursor: string | null }> {
    const index = `${PREFIX}owner:${owner}:executions`;
    const executions: Summary[] = [];
    let last = cursor;
    for (let scanned = 0; scanned < MOST_SCANNED; scanned += SCAN_BATCH) {
      const flat = await stored(
        this.redis.zrevrangebyscore(index, last ? `(${last}` : '+inf', 0, 'WITHSCORES', 'LIMIT', 0, SCAN_BATCH),
      );
      const ids = flat.filter((_, at) => at % 2 === 0);
      const records = await stored(Promise.all(ids.map((id) => this.redis.hmget(recordKey(id), ...SUMMARY_FIELDS))));
      for (const [at, fields] of records.entries()) {
        if (fields[0] === owner && (!status || fields[1] === status)) {
          if (executions.length === limit) return { executions, nextCursor: last ?? null };
          executions.push(toSummary(ids[at] ?? '', fields));
        }
        last = String(Number(flat[2 * at + 1]));
      }
      if (ids.length < SCAN_BATCH) return { executions, nextCursor: null };
    }
    return { executions, nextCursor: last ?? null };
  }
}
