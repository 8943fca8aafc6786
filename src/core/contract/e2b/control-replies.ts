// The replies of E2B's control plane. The Python SDK fails on a missing field, so some are here only to satisfy it.
import { z } from 'zod';
import { endReasonSchema } from '../sandbox.js';
import { restErrorSchema } from './errors.js';

const egressInfoSchema = z.object({
  allowOut: z.array(z.string()).optional(),
  denyOut: z.array(z.string()).optional(),
  rules: z
    .record(z.string(), z.array(z.object({ transform: z.object({ headers: z.record(z.string(), z.string()) }) })))
    .optional(),
});
export type EgressInfo = z.infer<typeof egressInfoSchema>;

const identitySchema = z.object({
  sandboxID: z.string(),
  templateID: z.string(),
  alias: z.string(),
  clientID: z.string(),
  envdVersion: z.string(),
  domain: z.string().describe('A preview is at PORT-SANDBOXID.DOMAIN.'),
  cpuCount: z.int(),
  memoryMB: z.int(),
  restored: z
    .object({
      at: z.iso.datetime(),
      filesSavedAt: z.iso.datetime().describe('The time that the restored files date from.'),
      cause: endReasonSchema.describe('Why the container before had ended.'),
      keptAllFiles: z.boolean().describe('If false, changes after filesSavedAt are lost.'),
      keptProcesses: z.boolean().describe('If true, its memory was restored too, as it can be in a microVM.'),
    })
    .optional()
    .describe('The last time that it got a new container. E2B has no such field.'),
});
export type SandboxIdentity = z.infer<typeof identitySchema>;

export const sandboxHandleSchema = z
  .object({
    ...identitySchema.shape,
    envdAccessToken: z.string().describe('Opens the sandbox, as X-Access-Token.'),
    trafficAccessToken: z.string().describe('Opens its previews and /contexts, as E2B-Traffic-Access-Token.'),
  })
  .meta({ id: 'SandboxHandle' });
export type SandboxHandle = z.infer<typeof sandboxHandleSchema>;

export const sandboxInfoSchema = z
  .object({
    ...identitySchema.shape,
    state: z.enum(['running', 'paused']),
    startedAt: z.iso.datetime(),
    endAt: z.iso.datetime().describe('When its timeout passes or, if it is paused, when it expires.'),
    expiresAt: z.iso.datetime().nullable().describe('Only while it is paused.'),
    pausedRetentionSeconds: z.int(),
    diskSizeMB: z.int().describe('/home/user and /tmp together.'),
    metadata: z.record(z.string(), z.string()),
    allowInternetAccess: z.boolean().optional().describe('Whether it may reach any host. Not in a list.'),
    network: egressInfoSchema
      .extend({ allowPublicTraffic: z.boolean(), maskRequestHost: z.string().optional() })
      .describe('A list leaves out the rules for egress.'),
    lifecycle: z.object({ onTimeout: z.enum(['kill', 'pause']), autoResume: z.boolean() }),
    volumeMounts: z.array(z.object({ name: z.string(), path: z.string() })),
    stored: z.boolean().describe('It has no container now, and so no processes. E2B has no such field.'),
    filesSavedAt: z.iso.datetime().nullable().describe('What a crash now would go back to. E2B has no such field.'),
  })
  .meta({ id: 'SandboxInfo' });
export type SandboxInfo = z.infer<typeof sandboxInfoSchema>;

export const snapshotInfoSchema = z
  .object({
    snapshotID: z.string().describe("Serves as a new sandbox's templateID, and as an execution's snapshot."),
    names: z.array(z.string()).describe('Empty if it was given no name.'),
  })
  .meta({ id: 'SnapshotInfo' });
export type SnapshotInfo = z.infer<typeof snapshotInfoSchema>;

export const forkResultSchema = z.object({
  sandbox: sandboxHandleSchema.optional(),
  error: restErrorSchema.optional(),
});

export const sandboxMetricSchema = z.object({
  timestamp: z.iso.datetime(),
  timestampUnix: z.int(),
  cpuCount: z.int(),
  cpuUsedPct: z.number(),
  memUsed: z.int(),
  memTotal: z.int(),
  memCache: z.int(),
  diskUsed: z.int(),
  diskTotal: z.int(),
});
export type SandboxMetric = z.infer<typeof sandboxMetricSchema>;
