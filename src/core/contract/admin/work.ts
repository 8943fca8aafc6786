// Executions, batches, sandboxes and workers, as an admin sees them across all keys.
import { z } from 'zod';
import { batchSchema } from '../batch.js';
import { summarySchema } from '../execution.js';

export const adminExecutionSchema = z
  .object({ keyName: z.string(), ...summarySchema.shape })
  .meta({ id: 'AdminExecution' });
export type AdminExecution = z.infer<typeof adminExecutionSchema>;

export const adminBatchSchema = z.object({ keyName: z.string(), ...batchSchema.shape }).meta({ id: 'AdminBatch' });
export type AdminBatch = z.infer<typeof adminBatchSchema>;

export const adminSandboxSchema = z
  .object({
    id: z.string(),
    keyName: z.string(),
    template: z.string(),
    state: z.enum(['running', 'paused']),
    worker: z.string().nullable().describe('Null while it is stored, with no container.'),
    cpus: z.number(),
    memoryMb: z.int(),
    metadata: z.record(z.string(), z.string()),
    startedAt: z.iso.datetime(),
    endAt: z.iso.datetime().describe('When it will time out, or expire if it is paused.'),
  })
  .meta({ id: 'AdminSandbox' });
export type AdminSandbox = z.infer<typeof adminSandboxSchema>;

export const adminWorkerSchema = z
  .object({
    id: z.string(),
    host: z.string().nullable(),
    ready: z.boolean(),
    whyNotReady: z.string().nullable(),
    cpus: z.number().nullable().describe('The most that it can give one execution.'),
    memoryMb: z.number().nullable(),
    templates: z.array(z.string()),
    faults: z.record(z.string(), z.string()).describe('Why it cannot serve a template, by the name of that.'),
    runtimes: z.array(z.string()).describe('Those that a key requires, and that it has proved.'),
    sandboxRoom: z.int().describe('How many more sandboxes it may hold.'),
    builds: z.int(),
  })
  .meta({ id: 'AdminWorker' });
export type AdminWorker = z.infer<typeof adminWorkerSchema>;
