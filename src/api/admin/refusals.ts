// Adds to the audit log each request that is refused for who sent it, or for what its key may do.
import type { FastifyInstance } from 'fastify';
import type { AuditAction } from '../../core/contract/admin/audit.js';
import { Problem, type ProblemCode } from '../../core/contract/problems.js';
import { SandboxError, type SandboxErrorCode } from '../../core/contract/sandbox.js';
import type { RefusalLog } from '../../core/store/refusal-log.js';
import { actorOf } from './access.js';

const ACTION_BY_CODE: Partial<Record<ProblemCode | SandboxErrorCode, AuditAction>> = {
  unauthorized: 'refusal.key',
  unauthenticated: 'refusal.key',
  forbidden: 'refusal.admin',
  policy_denied: 'refusal.policy',
  denied: 'refusal.policy',
  rate_limited: 'refusal.quota',
  queue_full: 'refusal.quota',
  concurrency_limit: 'refusal.quota',
  storage_quota: 'refusal.quota',
  exhausted: 'refusal.quota',
};

export function auditRefusals(app: FastifyInstance, refusals: RefusalLog): void {
  app.addHook('onError', async (request, _reply, error) => {
    if (!(error instanceof Problem || error instanceof SandboxError)) return;
    const action = ACTION_BY_CODE[error.code];
    if (!action) return;
    const by = actorOf(request);
    const detail = `${request.method} ${request.routeOptions.url}: ${error.message}`;
    refusals.add({ ...by, action, keyName: by.actor, detail });
  });
}
