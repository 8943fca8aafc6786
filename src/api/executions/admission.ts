// Decides whether a request to run code can be accepted, and if so stores it and queues it for a worker.
import { policyOf, storedMbOf } from '../../core/config/config.js';
import type { Policy } from '../../core/config/policy.js';
import type { BuiltTemplate, Template } from '../../core/config/template.js';
import { Problem, quoteForMessage } from '../../core/contract/problems.js';
import { DEFAULT_QUEUE_TIMEOUT_MS, DEFAULT_RETENTION_MS, type ExecutionRequest } from '../../core/contract/request.js';
import { planExecution } from '../../core/planning/plan.js';
import { ruleTexts } from '../../core/policy/network.js';
import type { Caller, DeferredKeyCheck } from '../../core/store/api-keys.js';
import type { SubmitResult } from '../../core/store/submissions.js';
import { whyNoRuntime } from '../../core/store/worker-registry.js';
import { sha256 } from '../../core/system/sha256.js';
import type { Tree } from '../../core/trees/tree.js';
import type { FleetSnapshot } from '../fleet.js';
import type { Services } from '../services.js';

export interface AdmissionContext extends Caller {
  keyCheck: DeferredKeyCheck | undefined;
  requestId: string;
  idempotencyKey: string | undefined;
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

/** `field` is the part of the request that chose the template, which the error names. */
function checkTemplateInstalled(fleet: FleetSnapshot, template: Template, { runtime }: Policy, field: string): void {
  if (fleet.lacksTemplate(template)) throw fleet.notInstalledProblem(template, field);
  if (runtime && fleet.lacksTemplate(template, runtime)) throw new Problem('not_ready', whyNoRuntime(runtime));
}

interface StartingPoint {
  /** This is the name of the template, if the request names one or its snapshot does. */
  template: string | null | undefined;
  built?: BuiltTemplate | undefined;
  /** This has the files of the request's snapshot. */
  tree?: Tree;
}

async function findStartingPoint(
  { snapshot: name, template }: ExecutionRequest,
  caller: Caller,
  { snapshots, trees, catalogue }: Services,
): Promise<StartingPoint> {
  const templateName = template?.trim().toLowerCase();
  if (name == null)
    return { template, built: builtOf(templateName ? await catalogue.find(caller, templateName) : undefined) };
  const found = await snapshots.find(caller, name);
  if (!found)
    throw new Problem('invalid_request', `snapshot: there is no ${quoteForMessage(name)}. GET /snapshots lists them.`);
  if (templateName !== undefined && templateName !== found.template) {
    throw new Problem(
      'invalid_request',
      `template: the snapshot's template is "${found.template}". Leave this field out.`,
    );
  }
  const built = builtOf(await catalogue.findPinned(found));
  return { template: found.template, built, tree: await trees.records.get(found.tree) };
}

/** An execution never has root. */
function builtOf(template: Template | undefined): BuiltTemplate | undefined {
  return template?.tree && { ...template, root: false };
}

export async function admitExecution(
  request: ExecutionRequest,
  caller: AdmissionContext,
  services: Services,
): Promise<SubmitResult> {
  const { config, fleet, health, submissions, pubSub } = services;
  const recentFleet = await fleet.recent();
  const policy = policyOf(config(), caller.keyName);
  const start = await findStartingPoint(request, caller, services);
  const { language, template, limits, network, outputEncoding, buildArgv, checker } = planExecution(
    { ...request, template: start.template },
    config(),
    policy,
    recentFleet.hostSizeFor,
    start,
  );
  if (recentFleet.lacksTemplate(template, policy.runtime)) {
    // A worker may have installed the template since the fleet was last read.
    checkTemplateInstalled(await fleet.current(), template, policy, request.template ? 'template' : 'language');
  }
  if (checker && recentFleet.lacksTemplate(checker.template, policy.runtime)) {
    checkTemplateInstalled(await fleet.current(), checker.template, policy, 'checker.language');
  }
  // No execution is accepted while storage is failing, because any program may produce a result that needs it.
  if (health.storageFault) throw health.storageFault;
  const resolved = { language: language?.name ?? null, template: template.name, limits };
  const accepted = await submissions.submit({
    owner: caller.owner,
    keyName: caller.keyName,
    policy,
    keyCheck: caller.keyCheck,
    requestId: caller.requestId,
    waitingApi: caller.waitsForResult ? pubSub.id : undefined,
    spec: { ...resolved, outputEncoding, metadata: request.metadata ?? {} },
    // The request is stored with every default filled in, so that the worker runs what the caller was told.
    request: {
      ...request,
      ...resolved,
      network: network ? { allow: ruleTexts(network.allow), secrets: [...network.secrets] } : undefined,
    },
    compiles: buildArgv !== undefined,
    checker: checker && {
      template: checker.template.name,
      memoryMb: checker.limits.memoryMb,
      compiles: checker.buildArgv !== undefined,
    },
    tree: start.tree?.id,
    image: start.built?.tree.id,
    queueTimeoutMs: request.queueTimeoutMs ?? DEFAULT_QUEUE_TIMEOUT_MS[caller.isAsync ? 'async' : 'waiting'],
    retentionMs: request.retentionMs ?? DEFAULT_RETENTION_MS,
    quotas: config().quotas,
    storedMb: storedMbOf(config(), caller.keyName),
    capacityBytes: health.capacityBytes,
    idempotency: caller.idempotencyKey
      ? { key: sha256(caller.idempotencyKey), fingerprint: fingerprintOf(request) }
      : undefined,
  });
  if (accepted.outcome !== 'conflict') return accepted;
  throw new Problem(
    'idempotency_conflict',
    `Idempotency-Key: it was used with another body, for ${accepted.id}. Use a new key for a new request.`,
  );
}
