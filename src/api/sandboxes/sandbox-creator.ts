// Creates sandboxes: from a template, from a snapshot, or as forks of another.
import { randomBytes, randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Config, policyOf, storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { Policy } from '../../core/config/policy.js';
import type { Template } from '../../core/config/template.js';
import { MB } from '../../core/contract/disk.js';
import type { NetworkRequest } from '../../core/contract/network.js';
import { keyRevoked, quoteForMessage } from '../../core/contract/problems.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import {
  DEFAULT_SANDBOX_TIMEOUT_MS,
  SandboxError,
  type SandboxSpec,
  type VolumeMount,
} from '../../core/contract/sandbox.js';
import { checkVolumePaths } from '../../core/policy/mounts.js';
import { grantNetwork } from '../../core/policy/network.js';
import { checkTemplateAllowed } from '../../core/policy/templates.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { Reservation, ReserveOutcome, SandboxRecords, SandboxSource } from '../../core/store/sandbox-records.js';
import type { SandboxRecord } from '../../core/store/sandbox-rows.js';
import { sha256 } from '../../core/system/sha256.js';
import type { Catalogue } from '../templates/catalogue.js';
import { templateBeingBuilt } from '../templates/template-builds.js';
import type { Waiter } from '../templates/template-wait.js';
import type { Placement } from './placement.js';
import {
  checkPausedRetention,
  checkTimeout,
  type RequestedSize,
  requireSandboxQuota,
  resolveSize,
  sandboxQuotaReached,
  unknownTemplate,
} from './sandbox-limits.js';
import type { SandboxService } from './sandbox-service.js';

/** A create that repeats an idempotency key waits this long for the first one to be placed on a worker. */
const PLACEMENT_WAIT_MS = 50_000;
const PLACEMENT_POLL_INTERVAL_MS = 50;
const ID_LENGTH = 24;
const TOKEN_BYTES = 32;

export interface CreateRequest extends Omit<SandboxSpec, 'size'> {
  size: RequestedSize;
  /** The sandbox starts with the files and the variables of this snapshot or sandbox. */
  source?: SandboxSource;
  /** Returns the environment variables for the sandbox with this id. They are stored only in encrypted form. */
  env(id: string): Record<string, string>;
  /** Without this, the sandbox has its source's rules. */
  network: NetworkRequest | undefined;
  timeoutMs: number | undefined;
  pausedMs: number | undefined;
  /** This has the caller's Idempotency-Key, and the text by which a repeat of the same request is recognized. */
  idempotency: { key: string; request: string } | undefined;
}

/** What a create needs of its HTTP request if it has to wait for the template to be built. */
export interface WaitingCall extends Pick<Waiter, 'isAbandoned'> {
  requestId: string;
  recheckKey(): Promise<void>;
}

export class SandboxCreator {
  constructor(
    private readonly records: SandboxRecords,
    private readonly placement: Placement,
    private readonly sandboxes: SandboxService,
    private readonly catalogue: Catalogue,
    private readonly config: CurrentConfig,
  ) {}

  async create({ owner, keyName }: Caller, request: CreateRequest, call: WaitingCall): Promise<SandboxRecord> {
    const { source, env, network, timeoutMs, pausedMs, idempotency, ...spec } = request;
    const caller = { owner, keyName };
    const config = this.config();
    const template = await (source
      ? this.catalogue.findPinned(request)
      : this.catalogue.find(caller, request.template));
    if (!template) throw unknownTemplate(config, request.template);
    const policy = policyOf(config, keyName);
    checkTemplateAllowed(template, policy);
    checkCreateRequest(request, template, policy, config);

    const candidates = await this.placement.findWorkers(template, caller, call.isAbandoned);
    if (candidates.hasWaited) {
      // The key or the config file may have changed during the wait, so every check is made again.
      await call.recheckKey();
      return this.create(caller, request, call);
    }
    const size = resolveSize(request.size, template, config, policy, candidates.workers);
    const image = template.tree && { id: template.tree.id, hasRoot: template.root };
    const description = { ...spec, template: template.name, image, size };
    const mounts = description.volumeMounts ?? [];
    const tokens = { access: newToken(), traffic: newToken() };
    const { id, isRepeat } = await this.reserve({ owner, tokens, description, source }, caller, idempotency);
    if (isRepeat) return this.waitUntilPlaced(id);

    try {
      await Promise.all(mounts.map((mount) => this.sandboxes.syncMountsOf(mount.id)));
      const { lifetime, worker, epoch } = await this.placement.place(candidates, {
        action: source || image || mounts.length > 0 ? 'restore' : 'create',
        id,
        caller,
        description,
        network,
        env: env(id),
        timeoutMs: timeoutMs ?? DEFAULT_SANDBOX_TIMEOUT_MS,
        pausedMs: pausedMs ?? config.sandboxes.maxPausedMs,
        requestId: call.requestId,
      });
      return { id, owner, tokens, description, lifetime, worker, epoch, isInTransit: false };
    } catch (error) {
      // If this fails too, an api erases the record when its time for placement is up.
      await this.records.erase(id).catch(() => {});
      if (error instanceof SandboxError && error.code === 'unavailable' && (await candidates.buildStatus).isBuilding) {
        throw new SandboxError('unavailable', `${error.message} ${templateBeingBuilt(template)}`);
      }
      throw error;
    }
  }

  /** Writes the new sandbox's record. For a repeat of an earlier request, it returns the earlier sandbox's id instead. */
  private async reserve(
    record: Pick<Reservation, 'owner' | 'tokens' | 'description' | 'source'>,
    { owner, keyName }: Caller,
    idempotency: CreateRequest['idempotency'],
  ): Promise<{ id: string; isRepeat: boolean }> {
    const config = this.config();
    const { maxSandboxes } = requireSandboxQuota(config, keyName);
    const storedQuotaBytes = storedMbOf(config, keyName) * MB;
    const reservation: Reservation = {
      ...record,
      id: newSandboxId(),
      keyName,
      quotas: { maxSandboxes, maxStored: config.quotas.eachKey.storedSandboxes, storedQuotaBytes },
      idempotency: idempotency ? { key: sha256(idempotency.key), fingerprint: sha256(idempotency.request) } : undefined,
    };
    let [outcome, id] = await this.records.reserve(reservation);
    while (outcome === 'full' && (await this.sandboxes.storeOneFrozen(owner))) {
      [outcome, id] = await this.records.reserve(reservation);
    }
    if (outcome !== 'reserved' && outcome !== 'repeated') throw toRefusal(outcome, config, keyName);
    return { id, isRepeat: outcome === 'repeated' };
  }

  private async waitUntilPlaced(id: string): Promise<SandboxRecord> {
    const deadline = performance.now() + PLACEMENT_WAIT_MS;
    while (performance.now() < deadline) {
      const found = await this.records.find(id);
      if (!found) break;
      if (found !== 'placing') return found;
      await sleep(PLACEMENT_POLL_INTERVAL_MS);
    }
    throw new SandboxError('unavailable', 'An earlier call with this Idempotency-Key got no sandbox. Try again.');
  }
}

function toRefusal(outcome: Exclude<ReserveOutcome, 'reserved' | 'repeated'>, config: Config, keyName: string): Error {
  switch (outcome) {
    case 'conflict':
      return new SandboxError(
        'conflict',
        'Idempotency-Key: it was used with another body. Use a new key for a new request.',
      );
    case 'full':
      return sandboxQuotaReached(requireSandboxQuota(config, keyName));
    case 'tooManyStored':
      return new SandboxError(
        'exhausted',
        `This key may have ${config.quotas.eachKey.storedSandboxes} paused sandboxes in storage (quotas.eachKey.storedSandboxes). Kill one first.`,
      );
    case 'revoked':
      return keyRevoked();
    case 'sourceChanged':
      return new SandboxError('unavailable', 'What it was to start from was deleted or replaced meanwhile. Try again.');
    default:
      return storedLimitReached(outcome, storedMbOf(config, keyName));
  }
}

function checkCreateRequest(request: CreateRequest, template: Template, policy: Policy, config: Config): void {
  const { network, timeoutMs, pausedMs, volumeMounts = [] } = request;
  // The worker decides on the network again. Checking here too saves it a container for a request that it would refuse.
  if (network) grantNetwork(network, template, policy, config);
  checkVolumePaths(
    volumeMounts.map(({ path }) => path),
    template.folders,
  );
  checkEachVolumeOnce(volumeMounts);
  if (timeoutMs !== undefined) checkTimeout(config, timeoutMs);
  if (pausedMs !== undefined) checkPausedRetention(config, pausedMs);
  if (timeoutMs === 0) throw new SandboxError('invalid', "A new sandbox's timeout must be at least a second.");
}

function checkEachVolumeOnce(mounts: readonly VolumeMount[]): void {
  const repeated = mounts.find(({ id }, index) => mounts.findIndex((other) => other.id === id) < index);
  if (repeated) throw new SandboxError('invalid', `volumeMounts: ${quoteForMessage(repeated.name)} is mounted twice.`);
}

/** The id has only digits and lower-case letters, because it is part of the host names of previews. */
function newSandboxId(): string {
  return Array.from({ length: ID_LENGTH }, () => randomInt(36).toString(36)).join('');
}

function newToken(): string {
  return randomBytes(TOKEN_BYTES).toString('hex');
}
