// What a key has used on one day, and what is happening now.

import { z } from 'zod';
import { statusSchema } from '../execution.js';

export const DAY_MS = 24 * 60 * 60_000;

export const usageRowSchema = z
  .object({
    day: z.iso.date().describe('In UTC.'),
    keyName: z.string(),
    keyId: z.string().describe('A new key with an old name has a new id.'),
    executions: z.int().describe('How many a worker started.'),
    cpuSeconds: z.number().describe('Of programs, compilers, checkers and sandboxes.'),
    sandboxMemoryGbHours: z.number().describe("Each running sandbox's memory limit in GiB, times its hours."),
    storedBytes: z.int().describe("The day's peak."),
    egressBytes: z.int().describe('Sent and received, counted when each connection closes.'),
  })
  .meta({ id: 'Usage' });
export type UsageRow = z.infer<typeof usageRowSchema>;

const latencySchema = z.number().nullable();

export const activityPointSchema = z.object({
  at: z.iso.datetime().describe('The start of its interval.'),
  counts: z.partialRecord(statusSchema, z.int()).describe('How many executions ended with each status.'),
  p50Ms: latencySchema.describe('From being queued to the result, to within about 10%. Null if none ended.'),
  p95Ms: latencySchema,
  p99Ms: latencySchema,
  queued: z.int().describe("The most that were seen waiting, batches' included."),
  readyWorkers: z.int().nullable().describe('Null if no api was looking.'),
});
export type ActivityPoint = z.infer<typeof activityPointSchema>;

export const activitySchema = z
  .object({
    intervalMs: z.int(),
    points: z.array(activityPointSchema).describe('Oldest first. The last interval is still under way.'),
  })
  .meta({ id: 'Activity' });
export type Activity = z.infer<typeof activitySchema>;
