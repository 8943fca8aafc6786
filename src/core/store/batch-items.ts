// Reads a batch's executions, wherever each is: not yet fed, in Redis, or archived.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { batchStatusSchema, itemIdOf, itemIn } from '../contract/batch.js';
import type { ObjectStore } from '../storage/object-store.js';
import { ObjectNotFoundError } from '../storage/storage.js';
import { KeyedLimit } from '../system/keyed-limit.js';
import { parseBatchFile, parseInputLine, readLines } from './batch-files.js';
import { executionFromRecord, queuedExecution, type StoredExecution } from './execution-rows.js';
import { loadScript } from './lua-script.js';
import { requestOfRecord, type StoredRequest } from './planned-execution.js';

const scripts = {
  locate: loadScript<{ id: string; owner: string; items: [number, string][] }>('batches/locate'),
  readResults: loadScript<{ id: string; owner: string; position: number }>('batches/read-results'),
};

const placeSchema = z.tuple([z.enum(['record', 'results', 'inputs']), z.string(), z.number()]);
const placesSchema = z.tuple([z.coerce.number(), z.string().nullable(), z.array(placeSchema)]).nullable();
const resultsSchema = z
  .tuple([batchStatusSchema, z.string().nullable(), z.string().nullable(), z.array(z.string())])
  .nullable();

/** Each may have a large request in memory. */
const MAX_READS_PER_KEY = 2;
/** A read of several items ends after the one that takes their lines past this size. */
const MAX_PAGE_CHARACTERS = 1024 * 1024;

export interface ResultsPage {
  /** This is empty if there is no further result yet. */
  results: StoredExecution[];
  isBatchRunning: boolean;
}

/** A method treats another owner's batch as absent. */
export class BatchItems {
  private readonly reads = new KeyedLimit(MAX_READS_PER_KEY, () => undefined);

  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
  ) {}

  /** Returns undefined for the id of a single execution. */
  async get(owner: string, executionId: string): Promise<StoredExecution | undefined> {
    const { batchId, index } = itemIn(executionId);
    return (await this.read(owner, batchId, [index]))?.[0];
  }

  /** Returns undefined for the id of a single execution. */
  findRequest(owner: string, executionId: string): Promise<StoredRequest | undefined> {
    const { batchId, index } = itemIn(executionId);
    return againIfFileIsGone(async () => {
      const reply = await scripts.locate(this.redis, { id: batchId, owner, items: [[index, executionId]] });
      const place = placesSchema.parse(reply)?.[2][0];
      if (!place) return undefined;
      const [kind, json, number] = place;
      const line = kind === 'record' ? json : await this.reads.run(owner, () => this.lineReader()(json, number));
      if (kind !== 'inputs') return requestOfRecord(JSON.parse(line));
      const { planned, input } = parseInputLine(line);
      return { isKept: planned.keepRequest === true, content: input };
    });
  }

  /** Returns the items with these indexes, or only the first of them if they are large. */
  read(owner: string, batchId: string, indexes: readonly number[]): Promise<StoredExecution[] | undefined> {
    return againIfFileIsGone(async () => {
      const items = indexes.map((index): [number, string] => [index, itemIdOf(batchId, index)]);
      const reply = placesSchema.parse(await scripts.locate(this.redis, { id: batchId, owner, items }));
      if (!reply) return undefined;
      return this.reads.run(owner, () => this.readPlaces(batchId, reply));
    });
  }

  /** Returns some results, in the order in which they ended, after the first `position` of them. */
  resultsAfter(owner: string, batchId: string, position: number): Promise<ResultsPage | undefined> {
    return againIfFileIsGone(async () => {
      const reply = resultsSchema.parse(await scripts.readResults(this.redis, { id: batchId, owner, position }));
      if (!reply) return undefined;
      const [status, expiresAt, fileJson, records] = reply;
      const file = fileJson === null ? undefined : parseBatchFile(fileJson);
      const lines = file ? (await readLines(this.objects, file)).slice(position - file.first) : records;
      return { results: lines.map((line) => toItem(line, expiresAt)), isBatchRunning: status === 'running' };
    });
  }

  private async readPlaces(
    batchId: string,
    reply: NonNullable<z.infer<typeof placesSchema>>,
  ): Promise<StoredExecution[]> {
    const [createdAt, expiresAt, places] = reply;
    const lineOf = this.lineReader();
    const executions: StoredExecution[] = [];
    let characters = 0;
    for (const [kind, json, number] of places) {
      if (characters > MAX_PAGE_CHARACTERS) break;
      const line = kind === 'record' ? json : await lineOf(json, number);
      characters += line.length;
      executions.push(kind === 'inputs' ? unfedItem(batchId, number, line, createdAt) : toItem(line, expiresAt));
    }
    return executions;
  }

  /** Neighbouring items are mostly in one file or two, so the reader keeps the last two that it has read. */
  private lineReader(): (fileJson: string, number: number) => Promise<string> {
    let recent: { key: string; lines: string[] }[] = [];
    return async (fileJson, number) => {
      const file = parseBatchFile(fileJson);
      const known = recent.find(({ key }) => key === file.key);
      const lines = known?.lines ?? (await readLines(this.objects, file));
      if (!known) recent = [...recent.slice(-1), { key: file.key, lines }];
      return lines[number - file.first] ?? '';
    };
  }
}

/** A batch can end, or be erased, between the look at Redis and the read from storage. */
function againIfFileIsGone<T>(read: () => Promise<T>): Promise<T> {
  return read().catch((error: unknown) => {
    if (!(error instanceof ObjectNotFoundError)) throw error;
    return read();
  });
}

function toItem(recordJson: string, expiresAt: string | null): StoredExecution {
  const record = { ...JSON.parse(recordJson), expiresAt };
  return executionFromRecord(itemIdOf(record.batch, Number(record.index)), record);
}

function unfedItem(batchId: string, index: number, inputLine: string, createdAt: number): StoredExecution {
  const { spec } = parseInputLine(inputLine).planned;
  return { ...queuedExecution(itemIdOf(batchId, index), spec, createdAt), batchId, index };
}
