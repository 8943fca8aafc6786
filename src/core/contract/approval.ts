// An approval holds a command or a connection until a person has answered. Its question is also a storage format.
import { z } from 'zod';
import { textSchema } from './fields.js';

export const DEFAULT_ASK_TIMEOUT_MS = 10 * 60_000;
export const MAX_ASK_TIMEOUT_MS = 7 * 24 * 60 * 60_000;
export const MAX_PENDING_APPROVALS = 100;
export const NO_ROOM_FOR_APPROVAL = `It needs approval, and this key already has ${MAX_PENDING_APPROVALS} requests waiting for a person, or has used its share of Redis. Try again when some are answered.`;
/** A person must be able to read all of a question, so one with longer JSON is refused and never cut. */
export const MAX_QUESTION_BYTES = 64 * 1024;

export const approvalIdSchema = z.string().regex(/^apr_[0-9a-f]{16}$/);

export const approvalStatusSchema = z.enum(['pending', 'approved', 'denied', 'expired', 'withdrawn']);
export type ApprovalStatus = z.infer<typeof approvalStatusSchema>;

export const questionSchema = z.object({
  rules: z.array(z.string()).describe('The ask rules that matched.'),
  template: z.string(),
  commands: z.array(z.array(z.string())).describe('Each is an argv array, exactly as it will be started.'),
  cwd: z.string().nullable().describe('Null for the usual working directory.'),
  env: z
    .record(z.string(), z.string())
    .describe(
      'The variables that the caller set, for the command or for its sandbox. They are dropped once it is answered.',
    ),
  hosts: z
    .array(z.string())
    .describe('The hosts that an execution asked for, or the one that a sandbox is connecting to.'),
  otherInputs: z
    .array(z.enum(['code', 'args', 'checker', 'files', 'stdin', 'snapshot', 'secrets', 'terminal']))
    .describe("What else the program gets. For an execution, this approval's /request has all of it."),
});
export type Question = z.infer<typeof questionSchema>;

export const approvalSchema = z
  .object({
    id: z.string(),
    status: approvalStatusSchema.describe('It is withdrawn if the caller stops waiting. Expired counts as denied.'),
    keyName: z.string().describe('The key that asks.'),
    executionId: z.string().nullable(),
    sandboxId: z.string().nullable(),
    ...questionSchema.shape,
    createdAt: z.iso.datetime(),
    expiresAt: z.iso.datetime().describe('With no answer by then, it is denied.'),
    closedAt: z.iso.datetime().nullable(),
    answeredBy: z.string().nullable().describe('The admin key that answered. Null for the command line.'),
    reason: z.string().nullable(),
  })
  .meta({ id: 'Approval' });
export type Approval = z.infer<typeof approvalSchema>;

export const denialSchema = z.strictObject({
  reason: textSchema.trim().max(500).nullish().describe('The caller, and so the model, is told this.'),
});

/** This is what a model reads when a person has not approved. */
export function describeNonApproval({ status, reason }: Pick<Approval, 'status' | 'reason'>): string {
  if (status !== 'denied') {
    return 'It needs approval by a person, and nobody answered in time, which counts as a denial. Tell the user that it needs approval, or do without it.';
  }
  const why = reason ? ` The reason: ${JSON.stringify(reason)}.` : '';
  return `A person was asked, and denied it.${why} Do not try it again, or look for a way round.`;
}
