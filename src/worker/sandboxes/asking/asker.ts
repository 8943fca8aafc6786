// Puts one sandbox's questions to a person.
import type { Policy } from '../../../core/config/policy.js';
import type { Question } from '../../../core/contract/approval.js';
import type { Caller } from '../../../core/store/api-keys.js';
import type { AskOutcome, SandboxApprovals } from '../../../core/store/sandbox-approvals.js';

export interface AskerOptions {
  approvals: Pick<SandboxApprovals, 'ask'>;
  caller: Caller;
  sandboxId: string;
  template: string;
  policy(): Policy;
  /** This aborts when the sandbox's container ends. */
  ended: AbortSignal;
}

export interface CallerWait {
  /** This aborts when the caller has stopped waiting. */
  signal: AbortSignal;
  /** The caller gives up after this long. */
  timeoutMs: number;
}

/** A question is closed this long before its caller would give up, so that the caller still learns why. */
const REPLY_MARGIN_MS = 2000;

export type Ask = (parts: Partial<Question> & Pick<Question, 'rules'>, wait?: CallerWait) => Promise<AskOutcome>;

export function askerFor({ approvals, caller, sandboxId, template, policy, ended }: AskerOptions): Ask {
  return (parts, wait) => {
    const callerMs = wait?.timeoutMs ?? Infinity;
    return approvals.ask({
      caller,
      sandboxId,
      question: { template, commands: [], cwd: null, env: {}, hosts: [], otherInputs: [], ...parts },
      timeoutMs: Math.min(policy().askTimeoutMs, Math.ceil(Math.max(callerMs - REPLY_MARGIN_MS, callerMs / 2))),
      signal: wait?.signal ?? ended,
    });
  };
}
