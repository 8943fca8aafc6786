// The requests of E2B's control plane, which creates, lists and changes sandboxes. The SDKs gain fields with each
// release, so unknown fields are ignored. Those that we recognize but cannot honour are refused.
import { z } from 'zod';
import { boundedRecord, environmentSchema, textSchema } from '../fields.js';
import { hostRuleSchema, hostRulesSchema } from '../host-rules.js';
import { headerNameSchema, headerValueSchema, secretNamesSchema } from '../network.js';
import { unsupportedFieldSchema } from './errors.js';
import { volumeMountsSchema } from './volumes.js';

const rulesByHostSchema = z.record(
  hostRuleSchema,
  z.array(
    z.object({ transform: z.object({ headers: z.record(headerNameSchema, headerValueSchema).nullish() }).nullish() }),
  ),
);

const networkOptionsSchema = z.object({
  allowOut: hostRulesSchema
    .nullish()
    .describe("Hosts that it may reach, within the key's policy. Default: the template's."),
  denyOut: hostRulesSchema.nullish().describe('Hosts and addresses that it may not reach, unless allowOut has them.'),
  rules: rulesByHostSchema.nullish().describe('Headers to set on HTTPS requests, by host. They allow nothing.'),
  secrets: secretNamesSchema.nullish().describe("Names of the operator's secrets. E2B has no such field."),
  egressProxy: unsupportedFieldSchema,
  dnsServers: unsupportedFieldSchema,
});
export type NetworkOptions = z.infer<typeof networkOptionsSchema>;

export const networkUpdateSchema = networkOptionsSchema.extend({
  allow_internet_access: z
    .boolean()
    .nullish()
    .describe('With no allowOut, true asks for every host, and false for none.'),
});

export const secondsSchema = z.int().min(0);
const optionalBooleanSchema = z.boolean().nullish();

export const newSandboxSchema = z
  .object({
    templateID: z.string().min(1).max(512).default('base').describe('A template, or a snapshot.'),
    timeout: secondsSchema.nullish().describe('Seconds until it ends or pauses. Default: 300.'),
    metadata: boundedRecord(textSchema.min(1).max(256), textSchema.max(4096), 64).nullish(),
    envVars: environmentSchema.nullish(),
    cpuCount: z.int().min(1).nullish(),
    memoryMB: z.int().min(128).nullish(),
    autoPause: optionalBooleanSchema.describe('At its timeout it pauses, and does not end.'),
    autoPauseMemory: optionalBooleanSchema.describe('If false, that pause keeps only its files.'),
    autoResume: z
      .object({ enabled: optionalBooleanSchema })
      .nullish()
      .describe('A call to it while it is paused resumes it.'),
    pausedRetentionSeconds: secondsSchema.min(1).nullish(),
    allow_internet_access: optionalBooleanSchema.describe(
      "True opens nothing, since older SDKs send it unasked. False drops the template's rules.",
    ),
    network: networkOptionsSchema
      .extend({
        allowPublicTraffic: optionalBooleanSchema.describe('If false, previews need the traffic token.'),
        maskRequestHost: z
          .string()
          .regex(/^(?:[\w.:[\]-]|\$\{PORT\}){1,255}$/, 'must be a host name, with or without a port.')
          .nullish()
          .describe('The Host header that servers inside get.'),
        exposeLocalhostPorts: optionalBooleanSchema,
        httpsPorts: unsupportedFieldSchema,
      })
      .nullish(),
    mcp: unsupportedFieldSchema,
    iam: unsupportedFieldSchema,
    volumeMounts: volumeMountsSchema.nullish().describe('Volumes, by name, and where to put each.'),
  })
  .meta({ id: 'NewSandbox', examples: [{ templateID: 'base', timeout: 600 }] });
export type NewSandboxBody = z.infer<typeof newSandboxSchema>;

export const connectSchema = z.object({
  timeout: secondsSchema.nullish().describe('It will run for at least this many seconds. Default: 300.'),
  memory: optionalBooleanSchema.describe('If false, only its files are kept across the pause, and not its processes.'),
  cpuCount: unsupportedFieldSchema,
  memoryMB: unsupportedFieldSchema,
});

export const newSnapshotSchema = z.object({
  name: z.string().max(512).nullish().describe('NAME or NAME:TAG. A snapshot that has it already is replaced.'),
  memory: optionalBooleanSchema.describe('Has no effect: a snapshot has files and variables, and no processes.'),
});

export const forkSchema = z.object({
  timeout: secondsSchema.min(1).nullish().describe('Seconds until each fork ends or pauses. Default: 300.'),
  count: z.int().min(1).max(100).nullish().describe('Default: 1.'),
});

const pageSizeSchema = z.coerce.number({ error: 'must be a whole number.' }).int().min(1).max(1000).default(100);

export const snapshotQuerySchema = z.object({
  sandboxID: z.string().optional().describe('Only those that were made of this sandbox.'),
  name: z.string().optional().describe('A name or an id, with or without its tag.'),
  limit: pageSizeSchema,
  nextToken: z
    .string()
    .regex(/^\d{16}$/, 'must be the X-Next-Token of the page before.')
    .optional(),
});

export const listQuerySchema = z.object({
  state: z
    .string()
    .regex(/^(running|paused)(,(running|paused))*$/, 'must be running, paused, or both with a comma.')
    .optional(),
  metadata: z.string().optional().describe('A query string of pairs that must all match, such as user=ada&app=x.'),
  template: z.string().optional(),
  startedAfter: z.iso.datetime({ offset: true, local: true }).optional(),
  order: z.enum(['asc', 'desc']).default('desc').describe('By the time of the start.'),
  limit: pageSizeSchema,
  nextToken: z
    .string()
    .regex(/^\d{16}[a-z0-9]{24}$/, 'must be the X-Next-Token of the page before.')
    .optional(),
});
export type ListQuery = z.infer<typeof listQuerySchema>;
