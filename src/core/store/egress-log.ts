// The egress proxy's decisions. Each API key has its own log, so that one key's traffic cannot push out another's.
import type { Redis } from 'ioredis';
import { type EgressEntry, egressEntrySchema } from '../contract/egress-log.js';
import { shortId } from '../contract/sandbox.js';
import type { Caller } from './api-keys.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { redisTimeMs, withStoreErrors } from './redis.js';

/** One page looks at this many entries at most, so with a narrow filter it can be empty and still have a next page. */
const MAX_SCANNED_ENTRIES = 10_000;
const SCAN_BATCH_SIZE = 250;

const appendScript = loadScript<Caller & { entries: string[]; maxEntries: number; retentionMs: number }>(
  'egress/append',
);

export interface EgressRetention {
  logEntries: number;
  logRetentionMs: number;
}

type EgressFilter = Partial<Pick<EgressEntry, 'decision' | 'executionId' | 'sandboxId'>>;

export interface EgressQuery extends EgressFilter {
  limit: number;
  cursor?: string;
  /** Only entries that were written after the one at this cursor are read. */
  after?: string;
}

export interface EgressPage {
  entries: EgressEntry[];
  nextCursor: string | null;
  /** This is the cursor of the newest entry that the page looked at, whether or not it matched. */
  newestCursor: string | null;
}

export class EgressLog {
  constructor(private readonly redis: Redis) {}

  async append({ owner, keyName }: Caller, entries: readonly EgressEntry[], retention: EgressRetention): Promise<void> {
    await appendScript(this.redis, {
      owner,
      keyName,
      entries: entries.map((entry) => JSON.stringify(entry)),
      maxEntries: retention.logEntries,
      retentionMs: retention.logRetentionMs,
    });
  }

  /** `append` trims a log too, but a key that makes no more connections appends nothing and would keep old entries. */
  async trim(retentionMs: number): Promise<void> {
    const oldestKeptMs = Math.max(0, (await redisTimeMs(this.redis)) - retentionMs);
    for (const { owner } of await this.callers()) {
      await withStoreErrors(this.redis.xtrim(redisKeys.ownerEgressLog(owner), 'MINID', oldestKeptMs));
    }
  }

  /** Returns every API key that has had a log, including revoked ones. */
  async callers(): Promise<Caller[]> {
    const keyNamesByOwner = await withStoreErrors(this.redis.hgetall(redisKeys.egressOwners));
    return Object.entries(keyNamesByOwner).map(([owner, keyName]) => ({ owner, keyName }));
  }

  /** Returns one page of the owner's entries, newest first. */
  async page(owner: string, { limit, cursor, after, ...filter }: EgressQuery): Promise<EgressPage> {
    const entries: EgressEntry[] = [];
    const end = after ? `(${after}` : '-';
    let lastId = cursor;
    let newestCursor: string | null = null;
    for (let scanned = 0; scanned < MAX_SCANNED_ENTRIES; scanned += SCAN_BATCH_SIZE) {
      const start = lastId ? `(${lastId}` : '+';
      const rows = await withStoreErrors(
        this.redis.xrevrange(redisKeys.ownerEgressLog(owner), start, end, 'COUNT', SCAN_BATCH_SIZE),
      );
      for (const [id, fields] of rows) {
        newestCursor ??= id;
        const entry = parseEntry(fields);
        if (entry && matchesFilter(entry, filter)) {
          if (entries.length === limit) return { entries, nextCursor: lastId ?? null, newestCursor };
          entries.push(entry);
        }
        lastId = id;
      }
      if (rows.length < SCAN_BATCH_SIZE) return { entries, nextCursor: null, newestCursor };
    }
    return { entries, nextCursor: lastId ?? null, newestCursor };
  }
}

/** The fields are ['v', version, 'entry', JSON]. Returns undefined for an entry that this release cannot read. */
function parseEntry(fields: readonly string[]): EgressEntry | undefined {
  return egressEntrySchema.safeParse(JSON.parse(fields[3] ?? 'null')).data;
}

function matchesFilter(entry: EgressEntry, { sandboxId, ...exactFields }: EgressFilter): boolean {
  if (sandboxId !== undefined && !isOfSandbox(entry, sandboxId)) return false;
  return Object.entries(exactFields).every(
    ([name, value]) => value === undefined || Reflect.get(entry, name) === value,
  );
}

/** A sandbox may be named by its full id, or by the short form that logs show. */
function isOfSandbox({ sandboxId }: EgressEntry, wantedId: string | null): boolean {
  if (sandboxId === wantedId) return true;
  return sandboxId ? shortId(sandboxId) === wantedId : false;
}
