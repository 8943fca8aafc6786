// Brings a stored sandbox back on a worker. One api at a time may try, and the others wait for the record to change.
import { randomBytes } from 'node:crypto';
import { policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import { SandboxError, type SandboxSize } from '../../core/contract/sandbox.js';
import { checkTemplateAllowed } from '../../core/policy/templates.js';
import type { ApiKeyStore } from '../../core/store/api-keys.js';
import type { SandboxRecords } from '../../core/store/sandbox-records.js';
import type { SandboxRecord } from '../../core/store/sandbox-rows.js';
import type { Catalogue } from '../templates/catalogue.js';
import type { Placement } from './placement.js';
import { capSizeToPolicy, requireSandboxQuota, sandboxQuotaReached } from './sandbox-limits.js';

/** If an api dies while it restores a sandbox, another can take over after this long. */
const CLAIM_TTL_MS = 10_000;
const CLAIM_RENEW_INTERVAL_MS = 2000;

export interface RestoreRequest {
  /** The sandbox will run for at least this long. */
  timeoutMs: number;
  requestId: string | undefined;
  isAbandoned(): boolean;
  /** Stores one of the owner's frozen sandboxes, so that it no longer counts. Returns false if there is none. */
  makeRoom(): Promise<boolean>;
}

export class SandboxRestorer {
  constructor(
    private readonly records: SandboxRecords,
    private readonly keys: ApiKeyStore,
    private readonly placement: Placement,
    private readonly catalogue: Catalogue,
    private readonly config: CurrentConfig,
  ) {}

  /** Returns false if the sandbox is no longer as it was found, so that the caller must look again. */
  async restore(sandbox: SandboxRecord, request: RestoreRequest): Promise<boolean> {
    const { id, owner, epoch, description, lifetime, storedFor } = sandbox;
    const keyName = await this.keys.nameOf(owner);
    if (keyName === undefined) return false;
    const caller = { owner, keyName };
    const config = this.config();
    const template = await this.catalogue.findPinned(description);
    if (!template) {
      throw new SandboxError(
        'conflict',
        `The sandbox's files are kept, but its template "${description.template}" is no longer in the config file. The operator can put it back.`,
      );
    }
    // The key's policy may have tightened since the sandbox was created.
    const policy = policyOf(config, keyName);
    checkTemplateAllowed(template, policy);
    const size = capSizeToPolicy(description.size, policy);
    const quota = requireSandboxQuota(config, keyName);
    const candidates = await this.placement
      .findWorkers(template, caller, request.isAbandoned)
      .catch(rethrowAsStillStored);

    const claim = { id, placer: randomBytes(12).toString('hex'), ttlMs: CLAIM_TTL_MS };
    const outcome = await this.records.claimRestore({ ...claim, epoch, maxSandboxes: quota.maxSandboxes });
    if (outcome === 'full' && !(await request.makeRoom())) throw sandboxQuotaReached(quota);
    if (outcome !== 'placing') return false;

    const renewal = setInterval(() => this.records.claimRestore(claim).catch(() => {}), CLAIM_RENEW_INTERVAL_MS);
    const remainingMs = lifetime.state === 'running' ? lifetime.endAt - Date.now() : 0;
    try {
      const call = {
        action: 'restore' as const,
        id,
        caller,
        description: { ...description, size },
        env: {},
        previous: { lifetime, cause: storedFor ?? 'worker_lost' },
        timeoutMs: Math.max(request.timeoutMs, remainingMs),
        pausedMs: lifetime.pausedMs,
        requestId: request.requestId,
      };
      await this.placement.place(candidates, call, claim.placer);
      return true;
    } catch (error) {
      clearInterval(renewal);
      const wasStillClaimed = (await this.records.claimRestore({ ...claim, ttlMs: 0 })) === 'placing';
      if (wasStillClaimed) throw blamePolicy(error, keyName, { before: description.size, now: size });
      return false;
    } finally {
      clearInterval(renewal);
    }
  }
}

/** A caller that hears "not found" throws its sandbox away, and here it is only the template that no worker has. */
function rethrowAsStillStored(error: unknown): never {
  if (!(error instanceof SandboxError) || error.code !== 'not_found') throw error;
  throw new SandboxError('conflict', `The sandbox's files are kept, but it can't be restored now. ${error.message}`);
}

/** Files that were saved from a larger sandbox may not fit in one that the key's policy has made smaller since. */
function blamePolicy(error: unknown, keyName: string, { before, now }: Record<'before' | 'now', SandboxSize>): unknown {
  if (!(error instanceof SandboxError) || error.code !== 'no_space' || now.memoryMb >= before.memoryMb) return error;
  return new SandboxError(
    'no_space',
    `${error.message} The sandbox had ${before.memoryMb} MiB of memory, and its key's policy now allows less. The files are ` +
      `kept. The operator can raise keys.${keyName}.limits.memoryMb.`,
  );
}
