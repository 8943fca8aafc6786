// Approvals, as an api and the operator's command line see them. sandbox-approvals.ts is the workers' side.
// An approval closes once, in the script that also lets its execution go on or ends it.
import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import type { Actor } from '../contract/admin/audit.js';
import {
  type Approval,
  type ApprovalStatus,
  approvalIdSchema,
  approvalStatusSchema,
  describeNonApproval,
  MAX_PENDING_APPROVALS,
  type Question,
} from '../contract/approval.js';
import { Problem } from '../contract/problems.js';
import { serviceErrorResult } from '../contract/results.js';
import { shortenDetail } from './audit-log.js';
import { type EndedExecutions, priorStateSchema, STOCK_OUTCOMES } from './ended-executions.js';
import { toIsoTime } from './execution-rows.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { type PageQuery, readPage } from './pages.js';
import { withStoreErrors } from './redis.js';

/** This is what `openApproval` in lua/includes/approval.lua takes. */
export interface NewApproval {
  id: string;
  question: string;
  env: string;
  summary: string;
  timeoutMs: number;
  maxPending: number;
}

export interface Answer {
  status: 'approved' | 'denied';
  reason?: string;
  by: Actor;
  /** This is the id of the admin key that answers. It is absent for the command line. */
  actorId?: string;
}

interface RefusalArguments {
  refusedOutcome: string;
  emptyOutput: string;
}

const scripts = {
  answer: loadScript<Omit<Answer, 'by'> & RefusalArguments & { id: string; actor: string }>('approvals/answer'),
  closeOverdue: loadScript<RefusalArguments>('approvals/close-overdue'),
  list: loadScript<PageQuery & { owners: readonly string[]; status?: ApprovalStatus }>('approvals/list'),
};

const answerReplySchema = z
  .tuple([z.enum(['answered', 'closed', 'own']), z.string(), priorStateSchema.nullable()])
  .nullable();

export function newApproval({ env, ...question }: Question, timeoutMs: number): NewApproval {
  const subjects = [...question.hosts, ...question.commands];
  return {
    id: `apr_${randomBytes(8).toString('hex')}`,
    question: JSON.stringify(question),
    env: JSON.stringify(env),
    summary: shortenDetail(subjects.map((subject) => JSON.stringify(subject)).join(', ')),
    timeoutMs,
    maxPending: MAX_PENDING_APPROVALS,
  };
}

export function approvalNotFound(): Problem {
  return new Problem('not_found', 'There is no approval with that id. One that has closed is kept for a day at most.');
}

export class Approvals {
  constructor(
    private readonly redis: Redis,
    private readonly endedExecutions: Pick<EndedExecutions, 'report'>,
  ) {}

  /** Returns the approval with the id of the key that asked. `id` may be any text. */
  async get(id: string): Promise<{ approval: Approval; owner: string }> {
    const isId = approvalIdSchema.safeParse(id).success;
    const record = isId ? await withStoreErrors(this.redis.hgetall(redisKeys.approval(id))) : {};
    if (!record.owner) throw approvalNotFound();
    return { approval: toApproval(id, record), owner: record.owner };
  }

  async list(
    owners: readonly string[],
    { status, ...query }: PageQuery & { status?: ApprovalStatus },
  ): Promise<{ approvals: Approval[]; nextCursor: string | null }> {
    const { rows, nextCursor } = await readPage(z.tuple([z.string(), z.string()]), query, (page) =>
      scripts.list(this.redis, { owners, status, ...page }),
    );
    return { approvals: rows.map(([id, json]) => toApproval(id, JSON.parse(json))), nextCursor };
  }

  /** Throws a `Problem` if the answer does not count. Repeating one's own answer is harmless. */
  async answer(id: string, { by, ...answer }: Answer): Promise<Approval> {
    if (!approvalIdSchema.safeParse(id).success) throw approvalNotFound();
    const args = { id, ...answer, actor: JSON.stringify(by), ...refusalArguments('denied', answer.reason) };
    const reply = answerReplySchema.parse(await scripts.answer(this.redis, args));
    if (!reply) throw approvalNotFound();
    const [outcome, json, prior] = reply;
    if (prior) await this.endedExecutions.report(prior, 'error', 'not_approved');
    if (outcome === 'own')
      throw new Problem('forbidden', 'A key cannot approve its own request. Use another admin key.');
    const approval = toApproval(id, JSON.parse(json));
    const isRepeat = approval.status === answer.status && approval.answeredBy === (by.actor ?? null);
    if (isRepeat) return approval;
    const status = approval.status === 'pending' ? 'expired' : approval.status;
    throw new Problem('conflict', `It is too late to answer: the approval is already ${status}.`);
  }

  async closeOverdue(): Promise<void> {
    const ended = z.array(priorStateSchema).parse(await scripts.closeOverdue(this.redis, refusalArguments('expired')));
    for (const prior of ended) await this.endedExecutions.report(prior, 'error', 'not_approved');
  }

  async countPending(owners: readonly string[]): Promise<number> {
    const counting = owners.map((owner) => this.redis.zcard(redisKeys.ownerPendingApprovals(owner)));
    return (await withStoreErrors(Promise.all(counting))).reduce((sum, count) => sum + count, 0);
  }
}

function refusalArguments(status: ApprovalStatus, reason?: string): RefusalArguments {
  const { outcome } = serviceErrorResult('not_approved', describeNonApproval({ status, reason: reason ?? null }));
  return { refusedOutcome: JSON.stringify(outcome), emptyOutput: STOCK_OUTCOMES.emptyOutput };
}

function toApproval(id: string, record: Partial<Record<string, string>>): Approval {
  return {
    id,
    status: approvalStatusSchema.parse(record.status),
    keyName: record.keyName ?? '',
    executionId: record.execution ?? null,
    sandboxId: record.sandbox ?? null,
    ...JSON.parse(record.question ?? ''),
    env: JSON.parse(record.env ?? '{}'),
    createdAt: toIsoTime(record.createdAt) ?? '',
    expiresAt: toIsoTime(record.expiresAt) ?? '',
    closedAt: toIsoTime(record.closedAt),
    answeredBy: record.answeredBy ?? null,
    reason: record.reason ?? null,
  };
}
