// Converts E2B's requests for a new sandbox into our own, and refuses the options that we cannot honour.
import type { Config } from '../../../core/config/config.js';
import type { NewSandboxBody } from '../../../core/contract/e2b/control-requests.js';
import { rejectIfGiven, unsupportedError } from '../../../core/contract/e2b/errors.js';
import { checkEnvironmentSize, SandboxError } from '../../../core/contract/sandbox.js';
import type { Caller } from '../../../core/store/api-keys.js';
import { redisKeys } from '../../../core/store/keyspace.js';
import type { SandboxRecord } from '../../../core/store/sandbox-rows.js';
import type { CreateRequest } from '../../sandboxes/sandbox-creator.js';
import { type FoundSnapshot, snapshotIdOf } from '../../sandboxes/snapshots.js';

type AskedSandbox = Omit<CreateRequest, 'network'>;

function rejectUnsupportedOptions(body: NewSandboxBody): void {
  const { network } = body;
  if (body.mcp != null) throw unsupportedError("E2B's MCP gateway");
  rejectIfGiven(body.iam, 'workload identity (iam)');
  rejectIfGiven(network?.httpsPorts, 'network.httpsPorts', 'Serve plain HTTP inside the sandbox.');
  if (network?.exposeLocalhostPorts === false) {
    throw unsupportedError('hiding localhost ports', 'A sandbox has no other interface.');
  }
}

export function toCreateRequest(body: NewSandboxBody, idempotencyKey: string | undefined): AskedSandbox {
  const { templateID, network, envVars, timeout, pausedRetentionSeconds } = body;
  rejectUnsupportedOptions(body);
  checkEnvironmentSize(envVars ?? {});
  const pausesWithoutMemory = body.autoPause && body.autoPauseMemory === false ? true : undefined;
  if (pausesWithoutMemory && body.autoResume?.enabled) {
    throw new SandboxError(
      'invalid',
      'autoResume: a sandbox that pauses without its memory must be resumed by connecting.',
    );
  }
  return {
    template: templateID,
    size: { cpus: body.cpuCount ?? undefined, memoryMb: body.memoryMB ?? undefined },
    metadata: body.metadata ?? {},
    env: (id) => ({ E2B_SANDBOX: 'true', E2B_SANDBOX_ID: id, E2B_TEMPLATE_ID: templateID, ...envVars }),
    timeoutMs: timeout == null ? undefined : timeout * 1000,
    pausedMs: pausedRetentionSeconds == null ? undefined : pausedRetentionSeconds * 1000,
    onTimeout: body.autoPause ? 'pause' : 'kill',
    pausesWithoutMemory,
    autoResume: body.autoResume?.enabled ?? false,
    previews: { isPublic: network?.allowPublicTraffic ?? true, host: network?.maskRequestHost ?? null },
    idempotency: idempotencyKey ? { key: idempotencyKey, request: JSON.stringify(body) } : undefined,
  };
}

/** The sandbox has the size of the one that the snapshot was made of, unless the request asks for another. */
export function fromSnapshot(asked: AskedSandbox, snapshot: FoundSnapshot, { owner, keyName }: Caller): AskedSandbox {
  return {
    ...asked,
    template: snapshot.template,
    image: snapshot.image,
    snapshot: snapshotIdOf(snapshot, keyName),
    size: { cpus: asked.size.cpus ?? snapshot.size.cpus, memoryMb: asked.size.memoryMb ?? snapshot.size.memoryMb },
    source: { key: redisKeys.snapshot(owner, snapshot.reference), tree: snapshot.tree },
  };
}

/** A fork is like its source in everything but its id, its tokens and its timeout. */
export function toFork(
  { id, description, lifetime }: SandboxRecord,
  timeoutMs: number | undefined,
  config: Config,
): CreateRequest {
  const { cpus, memoryMb } = description.size;
  return {
    ...description,
    size: { cpus, memoryMb },
    source: { key: redisKeys.sandbox(id) },
    env: (forkId) => ({ E2B_SANDBOX_ID: forkId }),
    network: undefined,
    timeoutMs,
    pausedMs: Math.min(lifetime.pausedMs, config.sandboxes.maxPausedMs),
    idempotency: undefined,
  };
}
