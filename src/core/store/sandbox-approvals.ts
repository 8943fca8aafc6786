// How a worker waits for a person to answer for one of its sandboxes.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { type Approval, approvalStatusSchema, type Question } from '../contract/approval.js';
import type { Caller } from './api-keys.js';
import { newApproval } from './approvals.js';
import { isOutage, RedisFullError } from './errors.js';
import { loadScript } from './lua-script.js';

const POLL_INTERVAL_MS = 250;

export interface SandboxQuestion {
  caller: Caller;
  sandboxId: string;
  question: Question;
  timeoutMs: number;
  /** If this aborts, the question is withdrawn. */
  signal: AbortSignal;
}

/** With 'no room', nobody was asked. */
export type AskOutcome = Pick<Approval, 'status' | 'reason'> | 'no room';

const scripts = {
  open: loadScript<Caller & { sandbox: string; approval: string }>('approvals/open'),
  poll: loadScript<{ id: string; closeAs?: 'expired' | 'withdrawn' }>('approvals/poll'),
};

const pollReplySchema = z.tuple([approvalStatusSchema, z.string().nullable()]).nullable();

export class SandboxApprovals {
  constructor(private readonly redis: Redis) {}

  /** The wait goes on through an outage of Redis. With no answer in time, the status is 'expired'. */
  async ask({ caller, sandboxId, question, timeoutMs, signal }: SandboxQuestion): Promise<AskOutcome> {
    const approval = newApproval(question, timeoutMs);
    const opening = {
      owner: caller.owner,
      keyName: caller.keyName,
      sandbox: sandboxId,
      approval: JSON.stringify(approval),
    };
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const ifOverdue = performance.now() >= deadline ? 'expired' : undefined;
      const closeAs = signal.aborted ? 'withdrawn' : ifOverdue;
      try {
        const reply = pollReplySchema.parse(await scripts.poll(this.redis, { id: approval.id, closeAs }));
        if (reply && reply[0] !== 'pending') return { status: reply[0], reason: reply[1] };
        if (!reply && !closeAs && (await scripts.open(this.redis, opening)) !== 1) return 'no room';
      } catch (error) {
        if (error instanceof RedisFullError) return 'no room';
        if (!isOutage(error)) throw error;
      }
      if (closeAs) return { status: closeAs, reason: null };
      await sleep(POLL_INTERVAL_MS);
    }
  }
}
