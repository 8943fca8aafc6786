// Reads the body of a batch as it arrives, and gives each execution with the batch's defaults applied.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { type BatchOptions, batchOptionsSchema, MAX_BATCH_EXECUTIONS } from '../../core/contract/batch.js';
import { parseJsonBody } from '../../core/contract/json.js';
import { Problem } from '../../core/contract/problems.js';
import type { ExecutionRequest } from '../../core/contract/request.js';
import { parseOrThrowProblem } from '../../core/contract/validation.js';
import type { LineWriter } from '../../core/store/batch-files.js';
import { type BodyPart, BodySplitter } from './body-splitter.js';

/** An execution's value for one of these is merged with the default, and does not replace it. */
const MERGED_FIELDS: readonly string[] = ['limits', 'env', 'metadata'];
/** A file that PowerShell has saved as UTF-16 begins with one of these bytes, and no UTF-8 does. */
const UTF16_FIRST_BYTES = [0xfe, 0xff];

const envelopeSchema = batchOptionsSchema.extend({ executions: z.array(z.unknown()).length(0, 'is given twice.') });
const firstLineSchema = z.strictObject({ batch: batchOptionsSchema });

export interface BatchItem {
  /** This names the item at the start of a message. */
  label: string;
  /** Nothing about this has been checked, except that it is JSON. */
  value: unknown;
}

export interface BodyLimits {
  maxItemBytes: number;
  maxBytes: number;
}

export function batchTooLarge(maxBytes: number): Problem {
  return new Problem(
    'body_too_large',
    `The batch is over ${maxBytes} bytes, with its defaults counted for each execution. Split it, or have the operator raise quotas.eachKey.batchBytes.`,
  );
}

export class BatchBody {
  /** These are all of the batch's options only once `items` has ended. */
  options: BatchOptions = {};
  private count = 0;
  private bodyBytes = 0;
  private defaultsBytes = 0;
  private hasEnvelope = false;
  /** This is true while `defaults` could still follow the list of executions, which then has to wait in `spool`. */
  private awaitsDefaults = false;
  private readonly itemsHash = createHash('sha256');

  constructor(
    private readonly limits: BodyLimits,
    private readonly spool: LineWriter,
  ) {}

  async *items(chunks: AsyncIterable<Buffer>): AsyncGenerator<BatchItem> {
    for await (const item of this.ownItems(chunks)) {
      if (this.awaitsDefaults) await this.spool.add(JSON.stringify(item));
      else yield this.withDefaults(item);
    }
    for await (const line of this.spool.readBack()) yield this.withDefaults(JSON.parse(line));
  }

  /** Reads the body only for its options and its fingerprint, and stores none of it. */
  async skim(chunks: AsyncIterable<Buffer>): Promise<void> {
    for await (const _item of this.ownItems(chunks));
  }

  /** Call this once, after the body has been read. Its layout makes no difference. */
  fingerprint(): string {
    const { defaults, metadata, webhook, retentionMs } = this.options;
    return this.itemsHash.update(JSON.stringify([defaults, metadata, webhook, retentionMs])).digest('hex');
  }

  private async *ownItems(chunks: AsyncIterable<Buffer>): AsyncGenerator<BatchItem> {
    for await (const part of this.partsOf(chunks)) {
      const item =
        part.kind === 'item' ? this.readItem(part.json, part.line) : this.readEnvelope(part.json, part.isWhole);
      if (this.bodyBytes + this.count * this.defaultsBytes > this.limits.maxBytes)
        throw batchTooLarge(this.limits.maxBytes);
      if (!item) continue;
      this.itemsHash.update(jsonOf(item));
      yield item;
    }
    if (this.count === 0) {
      throw new Problem(
        'invalid_request',
        'executions: there are none. Send {"executions": [...]}, or one execution on each line.',
      );
    }
  }

  private async *partsOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<BodyPart> {
    const splitter = new BodySplitter(this.limits.maxItemBytes);
    for await (const chunk of chunks) {
      if (this.bodyBytes === 0 && UTF16_FIRST_BYTES.includes(chunk[0] ?? 0)) {
        throw new Problem('invalid_json', 'The body is in UTF-16. Save it as UTF-8.');
      }
      this.bodyBytes += chunk.length;
      if (this.bodyBytes > this.limits.maxBytes) throw batchTooLarge(this.limits.maxBytes);
      yield* splitter.push(chunk);
    }
    yield* splitter.end();
  }

  private readEnvelope(json: Buffer, isWhole: boolean): undefined {
    const { executions: _executions, ...options } = parseOrThrowProblem(
      envelopeSchema,
      parseJsonBody(json),
      'the body',
    );
    const earlierDefaults = JSON.stringify(this.options.defaults);
    if (isWhole && !this.awaitsDefaults && JSON.stringify(options.defaults) !== earlierDefaults) {
      throw new Problem('invalid_request', 'defaults: is given twice.');
    }
    this.setOptions(options);
    this.hasEnvelope = true;
    this.awaitsDefaults = !isWhole && options.defaults === undefined;
  }

  /** Returns undefined for a first line that has the batch's options. */
  private readItem(json: Buffer, line: number): BatchItem | undefined {
    const label = `Line ${line} (executions[${this.count}])`;
    const value = parseJsonBody(json, label);
    if (this.count === 0 && !this.hasEnvelope && isObject(value) && ('batch' in value || 'executions' in value)) {
      if ('executions' in value) throw new Problem('invalid_request', 'executions: must be an array.');
      this.setOptions(parseOrThrowProblem(firstLineSchema, value, `line ${line}`).batch);
      this.hasEnvelope = true;
      return undefined;
    }
    if (++this.count > MAX_BATCH_EXECUTIONS) {
      throw new Problem('body_too_large', `${label}: a batch may have ${MAX_BATCH_EXECUTIONS} executions. Split it.`);
    }
    return { label, value };
  }

  private setOptions(options: BatchOptions): void {
    this.options = options;
    this.defaultsBytes = options.defaults ? Buffer.byteLength(JSON.stringify(options.defaults)) : 0;
  }

  private withDefaults({ label, value }: BatchItem): BatchItem {
    const defaults: ExecutionRequest | null | undefined = this.options.defaults;
    return { label, value: defaults ? overlay(defaults, value, MERGED_FIELDS) : value };
  }
}

/** JSON.parse takes a value that is nested too deeply for JSON.stringify. The arrays leave room for the spool's own level. */
function jsonOf(item: BatchItem): string {
  try {
    return JSON.stringify([[item.value]]);
  } catch {
    throw new Problem('invalid_request', `${item.label}: it is nested too deeply.`);
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A null counts as absent, here as in every field. A value of the wrong type is kept, for the schema to report. */
function overlay(base: unknown, own: unknown, mergedFields: readonly string[] = []): unknown {
  if (!isObject(base) || !isObject(own)) return own;
  const given = Object.entries(own).filter(([, value]) => value !== null);
  const merged = given.map(([name, value]) => [name, mergedFields.includes(name) ? overlay(base[name], value) : value]);
  return { ...base, ...Object.fromEntries(merged) };
}
