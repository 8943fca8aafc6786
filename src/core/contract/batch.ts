// A batch is many executions that are accepted together. The client's types come from this file too.
import { z } from 'zod';
import { statusSchema } from './execution.js';
import { metadataSchema, requestSchema, retentionSchema } from './request.js';
import { webhookSchema } from './webhook.js';

export const MAX_BATCH_EXECUTIONS = 100_000;
export const DEFAULT_BATCH_RETENTION_MS = 24 * 60 * 60_000;
export const JSON_LINES_TYPE = 'application/x-ndjson';

/** The id of one of a batch's executions has the batch's digits and then its index, so it needs no entry in any index. */
export const BATCH_ID_DIGITS = 18;
const INDEX_DIGITS = 6;
const BATCH_PREFIX = 'batch_';
const EXECUTION_PREFIX = 'ex_';

export const batchIdSchema = z.string().regex(/^batch_[0-9a-f]{18}$/, 'must be the id of a batch.');

export function batchIdFrom(digits: string): string {
  return BATCH_PREFIX + digits;
}

export function itemIdOf(batchId: string, index: number): string {
  return EXECUTION_PREFIX + batchId.slice(BATCH_PREFIX.length) + index.toString(16).padStart(INDEX_DIGITS, '0');
}

/** Says which item the id would stand for. The id of a single execution gives a batch that does not exist. */
export function itemIn(executionId: string): { batchId: string; index: number } {
  return {
    batchId: batchIdFrom(executionId.slice(EXECUTION_PREFIX.length, -INDEX_DIGITS)),
    index: Number.parseInt(executionId.slice(-INDEX_DIGITS), 16),
  };
}

export const batchOptionsSchema = z.strictObject({
  defaults: requestSchema
    .nullish()
    .describe("Fields for each execution that lacks them. limits, env and metadata are merged with the execution's."),
  metadata: metadataSchema.nullish().describe('Up to 64 string pairs, handed back with the batch.'),
  webhook: webhookSchema.nullish().describe('Gets the batch when its last execution has ended.'),
  retentionMs: retentionSchema
    .nullish()
    .describe("How long the results are kept after the batch's end. Default: 24 hours."),
});
export type BatchOptions = z.infer<typeof batchOptionsSchema>;

export const batchRequestSchema = batchOptionsSchema
  .extend({ executions: z.array(requestSchema).min(1).max(MAX_BATCH_EXECUTIONS) })
  .meta({ id: 'BatchRequest' });

export const batchStatusSchema = z.enum(['running', 'ended', 'cancelled']);

export const batchSchema = z
  .object({
    id: z.string(),
    status: batchStatusSchema.describe('It is running until every execution has a result.'),
    total: z.int(),
    counts: z.partialRecord(statusSchema, z.int()).describe('How many have each status. They add up to total.'),
    metadata: z.record(z.string(), z.string()),
    createdAt: z.iso.datetime(),
    finishedAt: z.iso.datetime().nullable(),
    expiresAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'Batch' });
export type Batch = z.infer<typeof batchSchema>;
