// The audit log says who changed what, who decided what, and who was refused. This is also a storage format.
import { z } from 'zod';

export const CATEGORY_BY_ACTION = {
  'key.create': 'administration',
  'key.rotate': 'administration',
  'key.expire': 'administration',
  'key.revoke': 'administration',
  'execution.cancel': 'administration',
  'batch.cancel': 'administration',
  'sandbox.connect': 'administration',
  'sandbox.pause': 'administration',
  'sandbox.snapshot': 'administration',
  'sandbox.kill': 'administration',
  'approval.request': 'approval',
  'approval.approve': 'approval',
  'approval.deny': 'approval',
  'approval.expire': 'approval',
  'approval.withdraw': 'approval',
  'refusal.key': 'refusal',
  'refusal.admin': 'refusal',
  'refusal.policy': 'refusal',
  'refusal.quota': 'refusal',
} as const;
export type AuditAction = keyof typeof CATEGORY_BY_ACTION;

export const auditCategorySchema = z.enum(['administration', 'approval', 'refusal']);
export type AuditCategory = z.infer<typeof auditCategorySchema>;

export const auditSettingsSchema = z.strictObject({
  entries: z.int().min(100).max(1_000_000),
  retentionMs: z.int().min(1000),
});
export type AuditSettings = z.infer<typeof auditSettingsSchema>;

export const DEFAULT_AUDIT_SETTINGS: AuditSettings = { entries: 10_000, retentionMs: 90 * 24 * 60 * 60_000 };

export const auditEntrySchema = z
  .object({
    id: z.string(),
    at: z.iso.datetime(),
    category: auditCategorySchema,
    action: z.enum(Object.keys(CATEGORY_BY_ACTION) as AuditAction[]),
    actor: z
      .string()
      .nullable()
      .describe('The name of the key that acted. Null for the command line, a timeout, or no valid key.'),
    keyName: z.string().nullable().describe('The name of the key that it concerns.'),
    subject: z
      .string()
      .nullable()
      .describe("The id of an execution, a batch or an approval, or the start of a sandbox's."),
    detail: z.string().describe("It can quote a caller's text."),
    count: z.int().describe('Above 1 for refusals in quick succession.'),
    address: z.string().nullable().describe("The peer of the request's connection, which may be a proxy."),
    requestId: z.string().nullable(),
  })
  .meta({ id: 'AuditEntry' });
export type AuditEntry = z.infer<typeof auditEntrySchema>;

/** This says who does something. All of it is absent for the operator's command line. */
export interface Actor {
  /** This is the name of the key. */
  actor?: string;
  address?: string;
  requestId?: string;
}

export interface AuditEvent extends Actor {
  action: AuditAction;
  keyName?: string;
  subject?: string;
  detail?: string;
  count?: number;
}
