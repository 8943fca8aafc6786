// The steps by which an api moves a batch's items from storage to the queues, and their results back to storage. Each is
// a compare-and-set, so an item is fed once and archived once, even if two apis run the batch.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { maxRunningOf, type Policy } from '../config/policy.js';
import { itemIdOf } from '../contract/batch.js';
import { MB } from '../contract/disk.js';
import type { ObjectStore } from '../storage/object-store.js';
import { type BatchFile, batchFileSchema, parseInputLine, readLines, writeLines } from './batch-files.js';
import { STOCK_OUTCOMES } from './ended-executions.js';
import { RECORD_VERSION, redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { newBatchKey } from './object-keys.js';
import { queueOf, type StoredInput, storeInput } from './planned-execution.js';
import { withStoreErrors } from './redis.js';

const progressSchema = z.object({
  keyName: z.string(),
  isCancelled: z.boolean(),
  isAtStoredLimit: z.boolean(),
  createdAt: z.number(),
  now: z.number(),
  total: z.number(),
  fed: z.number(),
  queued: z.number(),
  queuedBytes: z.number(),
  ended: z.number(),
  archived: z.number(),
  tailBytes: z.number(),
  /** This file has the next item to feed, if there is one. */
  nextInput: batchFileSchema,
});
/** keyspace.ts says what the counts are. */
export type BatchProgress = z.infer<typeof progressSchema>;

/** These are the `fields` and `parts` of lua/includes/new-record.lua. Lua can't tell a null, so none may be one. */
interface FedItem {
  id: string;
  fields: Record<string, string | number | undefined>;
  parts: Pick<StoredInput, 'inputFile'> & { tree?: string; image?: string };
}

export interface Lease {
  runner: string;
  /** Only the api that has accepted a batch may run it at once. Another could not tell it from one that is being retracted. */
  isCreator: boolean;
  leaseMs: number;
}

interface FeedArguments {
  id: string;
  first: number;
  items: FedItem[];
  recordVersion: number;
  maxRunning: number | undefined;
  storedQuotaBytes: number;
}

interface ResultsFileArguments {
  id: string;
  first: number;
  count: number;
  file: string;
  fileBytes: number;
}

const scripts = {
  inspect: loadScript<Lease & { id: string }>('batches/inspect'),
  feed: loadScript<FeedArguments>('batches/feed'),
  readTail: loadScript<{ id: string }>('batches/read-tail'),
  archive: loadScript<ResultsFileArguments>('batches/archive'),
  skip: loadScript<ResultsFileArguments>('batches/skip'),
};

const tailSchema = z.tuple([z.number(), z.array(z.string())]);

export class BatchSteps {
  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
  ) {}

  listRunning(): Promise<string[]> {
    return withStoreErrors(this.redis.smembers(redisKeys.runningBatches));
  }

  /** Returns undefined if the batch has ended, or another api is running it. */
  async inspect(id: string, lease: Lease): Promise<BatchProgress | undefined> {
    const reply = await scripts.inspect(this.redis, { id, ...lease });
    return reply === null ? undefined : progressSchema.parse(JSON.parse(String(reply)));
  }

  readInputs(file: BatchFile): Promise<string[]> {
    return readLines(this.objects, file);
  }

  /** `lines` are those of the items from the index `first` on. Returns how many of them were fed. */
  async feed(id: string, first: number, lines: readonly string[], policy: Policy, storedMb: number): Promise<number> {
    const items: FedItem[] = [];
    for (const line of lines) items.push(await this.toFedItem(itemIdOf(id, first + items.length), line, policy));
    const reply = await scripts.feed(this.redis, {
      id,
      first,
      items,
      recordVersion: RECORD_VERSION,
      maxRunning: maxRunningOf(policy),
      storedQuotaBytes: storedMb * MB,
    });
    const count = z.number().parse(reply);
    for (const { parts } of items.slice(count)) if (parts.inputFile) await this.objects.delete(parts.inputFile);
    return count;
  }

  /** Moves the oldest results that are in Redis to storage. */
  async archive(id: string): Promise<void> {
    const [first, records] = tailSchema.parse(await scripts.readTail(this.redis, { id }));
    if (records.length > 0) await scripts.archive(this.redis, await this.writeResults(id, first, records));
  }

  /** Ends the next items of a cancelled batch, whose earlier items must all be archived. */
  async skip(id: string, { fed, createdAt, now }: BatchProgress, lines: readonly string[]): Promise<void> {
    const records = lines.map(parseInputLine).map(({ planned, input }, offset) =>
      JSON.stringify({
        v: String(RECORD_VERSION),
        batch: id,
        index: String(fed + offset),
        status: 'cancelled',
        attempts: '0',
        header: JSON.stringify(planned.spec),
        keepRequest: planned.keepRequest ? '1' : undefined,
        input: planned.keepRequest ? input : undefined,
        outcome: STOCK_OUTCOMES.cancelledOutcome,
        output: STOCK_OUTCOMES.emptyOutput,
        createdAt: String(createdAt),
        finishedAt: String(now),
      }),
    );
    await scripts.skip(this.redis, await this.writeResults(id, fed, records));
  }

  private async writeResults(id: string, first: number, records: readonly string[]): Promise<ResultsFileArguments> {
    const file = newBatchKey(id, 'results');
    return { id, first, count: records.length, file, fileBytes: await writeLines(this.objects, file, records) };
  }

  private async toFedItem(id: string, line: string, { runtime }: Policy): Promise<FedItem> {
    const { planned, input } = parseInputLine(line);
    const { spec, compiles, checker, tree, image, queueTimeoutMs } = planned;
    const { inputFile, ...inline } = await storeInput(this.objects, id, input);
    const fields = {
      ...inline,
      queue: queueOf(planned, runtime),
      header: JSON.stringify(spec),
      language: spec.language ?? undefined,
      compiles: Number(compiles),
      checker: checker && JSON.stringify(checker),
      queueTimeoutMs,
      keepRequest: planned.keepRequest ? 1 : undefined,
    };
    return { id, fields, parts: { inputFile, tree, image } };
  }
}
