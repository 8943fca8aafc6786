// Decides whether a request to run code can be accepted, and if so stores it and queues it for a worker.
import { storedMbOf } from '../../core/config/config.js';
import { idempotencyConflict } from '../../core/contract/problems.js';
import { DEFAULT_QUEUE_TIMEOUT_MS, DEFAULT_RETENTION_MS, type ExecutionRequest } from '../../core/contract/request.js';
import { checkWebhookAllowed } from '../../core/policy/webhooks.js';
import type { Caller, DeferredKeyCheck } from '../../core/store/api-keys.js';
import { newApproval } from '../../core/store/approvals.js';
import type { SubmitResult } from '../../core/store/submissions.js';
import { sha256 } from '../../core/system/sha256.js';
import { storedTraceOf } from '../../core/telemetry/tracing/stored-trace.js';
import type { Span } from '../../core/telemetry/tracing/tracer.js';
import type { Services } from '../services.js';
import { RequestPlanner } from './request-planner.js';

export interface AdmissionContext extends Caller {
  keyCheck?: DeferredKeyCheck | undefined;
  requestId: string;
  /** The execution's spans become children of this one. */
  span: Span | undefined;
  idempotencyKey?: string | undefined;
  isAsync: boolean;
  /** The caller will wait for the whole result, with `waitForEnd`. */
  waitsForResult: boolean;
}

/** This JSON replacer sorts the fields of each object, and drops those that are null. */
function canonicalize(_name: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(fields.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Bodies that differ only in the order of fields, in white space, or in nulls have the same fingerprint. */
function fingerprintOf(request: ExecutionRequest): string {
  return sha256(JSON.stringify(request, canonicalize));
}

export async function admitExecution(
  request: ExecutionRequest,
  caller: AdmissionContext,
  services: Services,
): Promise<SubmitResult> {
  const { fleet, health, submissions, pubSub } = services;
  const planner = new RequestPlanner(caller, await fleet.recent(), services);
  const { config, policy } = planner;
  checkWebhookAllowed(request.webhook, policy);
  const defaultQueueTimeoutMs = DEFAULT_QUEUE_TIMEOUT_MS[caller.isAsync ? 'async' : 'waiting'];
  const { planned, resolvedRequest, question } = await planner.plan(request, defaultQueueTimeoutMs);
  // No execution is accepted while storage is failing, because any program may produce a result that needs it.
  if (health.storageFault) throw health.storageFault;
  const accepted = await submissions.submit({
    ...planned,
    owner: caller.owner,
    keyName: caller.keyName,
    policy,
    keyCheck: caller.keyCheck,
    requestId: caller.requestId,
    trace: storedTraceOf(caller.span),
    waitingApi: caller.waitsForResult ? pubSub.id : undefined,
    request: resolvedRequest,
    webhook: request.webhook ?? undefined,
    approval:
      question && newApproval(question, Math.min(policy.askTimeoutMs, request.askTimeoutMs ?? planned.queueTimeoutMs)),
    retentionMs: request.retentionMs ?? DEFAULT_RETENTION_MS,
    quotas: config.quotas,
    storedMb: storedMbOf(config, caller.keyName),
    capacityBytes: health.capacityBytes,
    idempotency: caller.idempotencyKey
      ? { key: sha256(caller.idempotencyKey), fingerprint: fingerprintOf(request) }
      : undefined,
  });
  if (accepted.outcome === 'conflict') throw idempotencyConflict(accepted.id);
  return accepted;
}
