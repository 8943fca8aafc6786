// The egress log records what the proxy decided about each connection. Entries are stored in this form, so it is also a
// storage format.
import { z } from 'zod';

export const DECISION_BY_REASON = {
  rule_matched: 'allowed',
  unresolved: 'allowed',
  unreachable: 'allowed',
  bad_certificate: 'allowed',
  idle: 'allowed',
  no_rule: 'denied',
  not_requested: 'denied',
  deny_rule: 'denied',
  not_approved: 'denied',
  no_answer: 'denied',
  not_asked: 'denied',
  private_address: 'denied',
  name_mismatch: 'denied',
  bad_request: 'denied',
  secret_needs_tls: 'denied',
  secret_missing: 'denied',
  byte_limit: 'denied',
  connection_limit: 'denied',
} as const;
export type EgressReason = keyof typeof DECISION_BY_REASON;

export const decisionSchema = z.enum(['allowed', 'denied']);

export const egressEntrySchema = z
  .object({
    at: z.iso.datetime().describe('When the program asked. An entry is written when its connection has closed.'),
    executionId: z.string().nullable(),
    sandboxId: z.string().nullable(),
    buildId: z.string().optional().describe("Set if a step of a template's build asked."),
    host: z.string().nullable().describe('Null if it named none that is valid, or for the rest of a flood.'),
    port: z.int().nullable(),
    decision: decisionSchema,
    reason: z.enum(Object.keys(DECISION_BY_REASON) as EgressReason[]),
    rule: z.string().nullable().describe('The rule that matched.'),
    address: z.string().nullable().describe('The one that was dialled, or refused.'),
    secrets: z.array(z.string()).describe('The names of those that were sent.'),
    sentBytes: z.int(),
    receivedBytes: z.int(),
    durationMs: z.int(),
    count: z.int().describe('Above 1 for the same denial, repeated in quick succession.'),
  })
  .meta({
    id: 'EgressEntry',
    examples: [
      {
        at: '2026-12-01T09:00:00.000Z',
        executionId: 'ex_3b9f0c1d2e4a5b6c7d8e9f01',
        sandboxId: null,
        host: 'example.com',
        port: 443,
        decision: 'denied',
        reason: 'no_rule',
        rule: null,
        address: null,
        secrets: [],
        sentBytes: 0,
        receivedBytes: 0,
        durationMs: 0,
        count: 1,
      },
    ],
  });
export type EgressEntry = z.infer<typeof egressEntrySchema>;
