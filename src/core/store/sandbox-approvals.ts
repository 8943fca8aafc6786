// How a worker waits for a person to answer for one of its sandboxes.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { type Approval, approvalStatusSchema, type Question } from '../contract/approval.js';
import type { Caller } from './api-keys.js';
import { newApproval } from './approvals.js';
import { isOutage } from './errors.js';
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

export type Verdict = Pick<Approval, 'status' | 'reason'>;

const awaitScript = loadScript<Caller & { sandbox: string; approval: string; closeAs?: 'expired' | 'withdrawn' }>(
  'approvals/await',
);

const replySchema = z.tuple([approvalStatusSchema, z.string().nullable()]).nullable();

export class SandboxApprovals {
  constructor(private readonly redis: Redis) {}

  /** The wait goes on through an outage of Redis. With no answer in time, the status is 'expired'. */
  async ask({ caller, sandboxId, question, timeoutMs, signal }: SandboxQuestion): Promise<Verdict | 'too many'> {
    const approval = JSON.stringify(newApproval(question, timeoutMs));
    const args = { owner: caller.owner, keyName: caller.keyName, sandbox: sandboxId, approval };
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const ifOverdue = performance.now() >= deadline ? 'expired' : undefined;
      const closeAs = signal.aborted ? 'withdrawn' : ifOverdue;
      try {
        const reply = replySchema.parse(await awaitScript(this.redis, { ...args, closeAs }));
        if (!reply) return 'too many';
        const [status, reason] = reply;
        if (status !== 'pending') return { status, reason };
      } catch (error) {
        if (!isOutage(error)) throw error;
        if (closeAs) return { status: closeAs, reason: null };
      }
      await sleep(POLL_INTERVAL_MS);
    }
  }
}
