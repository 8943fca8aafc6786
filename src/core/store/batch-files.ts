// A batch keeps its requests and its results in storage, as small files of gzipped lines.
//
//   input     a PlannedExecution as JSON, a tab, and the request as JSON
//   results   an ended record, as Lua's `recordAsJson` gives it
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import type { ExecutionRequest } from '../contract/request.js';
import type { ObjectStore } from '../storage/object-store.js';
import type { PlannedExecution } from './planned-execution.js';

const MAX_LINES = 256;
/** A file has this many characters at most, unless it has only one line. */
const FULL_CHARACTERS = 256 * 1024;
const FASTEST_LEVEL = 1;

export const batchFileSchema = z.object({
  key: z.string(),
  bytes: z.number(),
  /** This is how many lines the batch's earlier files of this kind have. */
  first: z.number(),
  count: z.number(),
});
export type BatchFile = z.infer<typeof batchFileSchema>;

export function parseBatchFile(json: string): BatchFile {
  return batchFileSchema.parse(JSON.parse(json));
}

/** Returns the file's size. */
export async function writeLines(objects: ObjectStore, key: string, lines: readonly string[]): Promise<number> {
  const content = await promisify(gzip)(lines.join('\n'), { level: FASTEST_LEVEL });
  await objects.put(key, content);
  return content.length;
}

export async function readLines(objects: ObjectStore, { key, bytes }: BatchFile): Promise<string[]> {
  const content = await promisify(gunzip)(await objects.read(key, { offset: 0, length: bytes }));
  return content.toString().split('\n');
}

export function toInputLine(planned: PlannedExecution, request: ExecutionRequest): string {
  return `${JSON.stringify(planned)}\t${JSON.stringify(request)}`;
}

/** `input` is the request, still as JSON. */
export function parseInputLine(line: string): { planned: PlannedExecution; input: string } {
  const tab = line.indexOf('\t');
  return { planned: JSON.parse(line.slice(0, tab)), input: line.slice(tab + 1) };
}

/** Writes any number of lines to a series of files, and holds only the last file's in memory. */
export class LineWriter {
  readonly files: BatchFile[] = [];
  storedBytes = 0;
  count = 0;
  private pending: string[] = [];
  private pendingCharacters = 0;

  constructor(
    private readonly objects: ObjectStore,
    private readonly newKey: () => string,
  ) {}

  async add(line: string): Promise<void> {
    if (this.pendingCharacters + line.length > FULL_CHARACTERS) await this.flush();
    this.count++;
    this.pending.push(line);
    this.pendingCharacters += line.length;
    if (this.pending.length === MAX_LINES || this.pendingCharacters >= FULL_CHARACTERS) await this.flush();
  }

  async flush(): Promise<void> {
    const lines = this.pending.splice(0);
    this.pendingCharacters = 0;
    if (lines.length === 0) return;
    const key = this.newKey();
    const bytes = await writeLines(this.objects, key, lines);
    this.files.push({ key, bytes, first: this.count - lines.length, count: lines.length });
    this.storedBytes += bytes;
  }

  /** Yields every line that was added. */
  async *readBack(): AsyncGenerator<string> {
    for (const file of this.files) yield* await readLines(this.objects, file);
    yield* this.pending;
  }

  /** A file that can't be deleted now is left to the sweep of storage. */
  async discard(): Promise<void> {
    try {
      for (const { key } of this.files.splice(0)) await this.objects.delete(key);
    } catch {}
  }
}
