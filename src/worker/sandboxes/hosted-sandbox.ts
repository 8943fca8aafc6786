// Ties a Sandbox to what its worker has given it: a container, memory, and a lease on its record. A pause freezes the
// container, and the loss of the container hands the sandbox back.
import { setTimeout as sleep } from 'node:timers/promises';
import { policyOf, storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { Policy } from '../../core/config/policy.js';
import { MB } from '../../core/contract/disk.js';
import type { NetworkRequest } from '../../core/contract/network.js';
import { Problem } from '../../core/contract/problems.js';
import { type EndReason, SandboxError, shortId } from '../../core/contract/sandbox.js';
import type { InstalledPackages } from '../../core/planning/other-templates.js';
import type { RefusalLog } from '../../core/store/refusal-log.js';
import { LeaseLostError, type SandboxLease, type SandboxReport } from '../../core/store/sandbox-leases.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import type { Log } from '../../core/telemetry/log.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { Egress } from '../egress/egress.js';
import { type WritableFolder, writableFolders } from '../engines/hardening.js';
import type { HeldContainer } from '../pool/job-containers.js';
import { toTreeError } from '../trees/errors.js';
import type { UsageMeter } from '../usage-meter.js';
import { type AskerOptions, askerFor } from './asking/asker.js';
import { CommandGate } from './asking/command-gate.js';
import { HostAnswers } from './asking/host-answers.js';
import { BufferQuota, MAX_BUFFERED_BYTES } from './buffer-quota.js';
import { restorationVariables } from './environment.js';
import { SandboxNotices } from './hints/notices.js';
import { findSandboxTemplateWith } from './hints/other-template.js';
import { SandboxLifecycle } from './lifecycle.js';
import type { MemoryBalancer } from './memory/balancer.js';
import type { MemoryGrant } from './memory/grant.js';
import { SandboxNetwork } from './network.js';
import { firstLifetimeOf, type NewSandbox } from './new-sandbox.js';
import { Sandbox } from './sandbox.js';
import type { SavingContext, SavingStores } from './saving/context.js';
import { describeHandover, type RestoredMemory } from './saving/memory/handover.js';
import type { MemoryLoss } from './saving/memory/restore-memory.js';
import type { MemorySource } from './saving/memory/save-memory.js';
import { SandboxSaver } from './saving/saver.js';
import type { Sealer } from './saving/sealer.js';
import type { SharedLimit } from './saving/shared-limit.js';
import { SAMPLE_TIMEOUT_MS } from './usage.js';
import { SandboxUsageCounter } from './usage-counter.js';

/** A caller who asks why a container ended waits this long for the engine, which is within an SDK's health probe. */
const DIAGNOSIS_TIMEOUT_MS = 3000;
/** Once apis have been told that a sandbox is moving, a call that they had already routed arrives within this time. */
const CALL_IN_FLIGHT_MS = 100;
const MAX_LAST_CALL_MS = 2000;

export interface SandboxContainer {
  container: HeldContainer;
  /** These are the writable folders that it has beyond those of every container. */
  folders: readonly string[];
  /** This is set if the container was started from the sandbox's saved memory. */
  restored?: RestoredMemory;
  /** This says why it was not, where the caller would expect that. */
  memoryLoss?: MemoryLoss | undefined;
}

export interface HostedSandboxOptions extends SandboxContainer {
  request: NewSandbox;
  grant: MemoryGrant;
  /** This is called synchronously as the sandbox ends, before its callers are cut off. */
  onEnd(): void;
}

export interface HostedSandboxContext extends SavingStores {
  /** The worker's id. */
  worker: string;
  memory: MemoryBalancer;
  /** The worker's quota, of which each sandbox's own is a part. */
  bufferQuota: BufferQuota;
  transfers: SharedLimit;
  memorySaves: SharedLimit;
  /** This aborts when a worker that is stopping has no more time to save memory. */
  memorySavesOver: AbortSignal;
  sealer: Sealer;
  config: CurrentConfig;
  installedPackages(): InstalledPackages;
  egress: Egress;
  approvals: AskerOptions['approvals'];
  refusals: Pick<RefusalLog, 'add'>;
  meter: Pick<UsageMeter, 'add'>;
  metrics: Metrics;
  log: Log;
}

export class HostedSandbox {
  readonly id: string;
  readonly lease: SandboxLease;
  readonly sandbox: Sandbox;
  readonly container: HeldContainer;
  readonly grant: MemoryGrant;
  readonly saver: SandboxSaver;
  /** Each line of this log names the sandbox, its key and the request that gave it this container. */
  readonly log: Log;
  /** Resolves when apis can find the sandbox, or rejects with the reason why it could not be set up. */
  whenReady: Promise<void> = Promise.resolve();
  /** Resolves with the reason that the lifecycle was given, which `findEndReason` can make more exact. */
  readonly whenEnded: Promise<EndReason>;
  /** Resolves when the sandbox's record no longer names this worker, or the worker has given up on that. */
  readonly whenHandedBack: Promise<void>;
  markHandedBack: () => void = () => {};
  /** Until this is set, the sandbox is left out of reports to Redis, so its record stays open to other workers. */
  isRecorded = false;
  private markEnded: (reason: EndReason) => void = () => {};
  private readonly ending = new AbortController();
  private readonly usageCounter: SandboxUsageCounter;
  private endReason: Promise<EndReason> | undefined;

  constructor(
    readonly options: HostedSandboxOptions,
    private readonly context: HostedSandboxContext,
  ) {
    const { call, containers } = options.request;
    const { id, epoch, caller, requestId, description } = call;
    this.id = id;
    this.lease = { id, epoch, worker: context.worker };
    this.container = options.container;
    this.grant = options.grant;
    this.log = context.log.child({ sandbox: shortId(id), keyId: caller.owner, requestId });
    this.whenEnded = new Promise((resolve) => {
      this.markEnded = resolve;
    });
    this.whenHandedBack = new Promise((resolve) => {
      this.markHandedBack = resolve;
    });

    const writable = writableFolders({ ...description.size, folders: options.folders }, containers.profile);
    const notices = new SandboxNotices();
    this.saver = new SandboxSaver({
      ...this.createSavingContext(writable),
      mounts: description.volumeMounts ?? [],
      files: () => this.sandbox.files,
      notices,
      metrics: context.metrics,
      limitTransfers: context.transfers.for(caller.owner),
      memory: this.createMemorySource(),
    });
    this.sandbox = this.createSandbox(writable, notices);
    this.usageCounter = new SandboxUsageCounter(context.meter, caller, description.size.memoryMb);
    void this.container.guest.whenLost.then(() => this.sandbox.lifecycle.end('lost'));
  }

  get request(): NewSandbox {
    return this.options.request;
  }

  /** This aborts when the container ends. */
  get ended(): AbortSignal {
    return this.ending.signal;
  }

  /** What a report to Redis says about this sandbox. */
  get status(): SandboxReport {
    return { id: this.id, epoch: this.lease.epoch, lifetime: this.sandbox.lifecycle.lifetime };
  }

  /** Resolves after the sandbox has ended. The engine is asked at most once, however many callers want to know. */
  findEndReason(): Promise<EndReason> {
    this.endReason ??= this.whenEnded.then((reason) =>
      reason === 'lost' && this.container.guest.lost ? this.diagnoseLoss() : reason,
    );
    return this.endReason;
  }

  /** Encrypts the settings that the sandbox needs in order to be restored. */
  seal({ isNetworkInherited }: { isNetworkInherited: boolean }): Promise<string> {
    const { call, env, network } = this.options.request;
    const settings = { env, network: isNetworkInherited ? network : this.sandbox.network.rules };
    return this.context.sealer
      .seal(call.caller.owner, settings)
      .catch(toTreeError('Its settings could not be stored.'));
  }

  /** The call is acknowledged only once Redis has the rules, so that no restore brings back earlier ones. */
  async setNetwork(network: NetworkRequest): Promise<void> {
    await this.sandbox.network.set(network);
    await this.record(await this.seal({ isNetworkInherited: false }));
  }

  /** Adds what the sandbox has used since the last call to its key's usage. */
  countUsage(): void {
    this.usageCounter.update({
      cpuMs: this.sandbox.usage.cpuMs,
      isRunning: !this.grant.isFrozen && !this.ended.aborted,
    });
  }

  /** This is for a save that no caller is waiting for. */
  tellOfSaveFailure(error: unknown): void {
    if (this.container.guest.lost) return;
    // The message can quote a caller, so the log gets only its cause.
    const isExplained = error instanceof SandboxError;
    const cause = isExplained ? error.cause : error;
    this.log.warn(
      cause instanceof SandboxError ? { code: cause.code } : { err: cause },
      'a sandbox could not be saved',
    );
    // A caller can do nothing about an outage, and the next save makes up for it.
    if (isExplained && error.code !== 'unavailable') this.sandbox.notices.add(error.message);
  }

  private async record(sealed?: string): Promise<void> {
    const reporting = this.context.leases.report(this.lease.worker, [{ ...this.status, sealed }]);
    const [disowned] = await reporting.catch(toTreeError('The change could not be stored.'));
    if (!disowned) return;
    this.sandbox.lifecycle.end('lost');
    throw new LeaseLostError();
  }

  private createSavingContext(writable: readonly WritableFolder[]): SavingContext {
    const { trees, leases, volumes, config, memory } = this.context;
    const { caller, description } = this.options.request.call;
    const { grant, lease } = this;
    return {
      trees,
      leases,
      volumes,
      lease,
      guest: this.container.guest,
      owner: caller.owner,
      // The files of /dev/shm are of no use without the processes that shared them.
      folders: writable.map(({ path }) => path).filter((path) => path !== '/dev/shm'),
      maxBytes: description.size.memoryMb * MB,
      storedMb: () => storedMbOf(config(), caller.keyName),
      withMemoryFor: async (newMb, work) => {
        if (!this.isRecorded) return work();
        grant.expectedMb = grant.usedMb + newMb;
        const endCall = await memory.beginCall(grant);
        return work().finally(() => {
          grant.expectedMb = 0;
          endCall();
        });
      },
    };
  }

  private createMemorySource(): MemorySource | undefined {
    const { vm } = this.container;
    if (!vm) return undefined;
    const { folders } = this.options;
    return {
      vm,
      sealer: this.context.sealer,
      limitSaves: this.context.memorySaves.for(this.request.call.caller.owner),
      savesOver: this.context.memorySavesOver,
      describe: (volumes, quiescence) => describeHandover(this.sandbox, { folders, volumes }, quiescence),
      onFailure: (error) => {
        this.log.warn({ err: error }, "a sandbox's memory could not be saved");
        const cause = error instanceof Problem || error instanceof SandboxError ? ` ${error.message}` : '';
        this.sandbox.notices.add(
          `The sandbox's files were saved without its memory, so without its processes.${cause}`,
        );
      },
    };
  }

  private createSandbox(folders: readonly WritableFolder[], notices: SandboxNotices): Sandbox {
    const { config, egress, approvals, refusals, bufferQuota, installedPackages } = this.context;
    const { call, template, env } = this.options.request;
    const { guest, vm } = this.container;
    const memory = { keepsMemory: vm !== undefined, savedAuthority: this.options.restored?.handover.authority };
    const subject = { caller: call.caller, executionId: null, sandboxId: call.id };
    const policy = (): Policy => policyOf(config(), call.caller.keyName);
    const lifecycle = this.createLifecycle();
    const { caller, id: sandboxId } = call;
    const ask = askerFor({ approvals, caller, sandboxId, template: template.name, policy, ended: this.ended });
    const approver = new HostAnswers(ask, (err) => this.log.error({ err }, 'a person could not be asked'));
    const refusal = {
      action: 'refusal.policy',
      actor: caller.keyName,
      keyName: caller.keyName,
      subject: shortId(sandboxId),
    } as const;
    const onDenial = (detail: string): void => refusals.add({ ...refusal, detail });
    return new Sandbox(call.id, {
      guest,
      lifecycle,
      template,
      size: call.description.size,
      env: { ...restorationVariables(lifecycle.lifetime.restored), ...env },
      network: new SandboxNetwork({ guest, template, egress, approver, config, subject, ...memory }),
      commandGate: new CommandGate({ rules: () => policy().commands, sandboxEnv: env, ask, onDenial }),
      folders,
      notices,
      policy,
      findTemplateWith: (missing) =>
        findSandboxTemplateWith(missing, template, config(), policy(), installedPackages()),
      bufferQuota: new BufferQuota(MAX_BUFFERED_BYTES.sandbox, bufferQuota),
    });
  }

  private createLifecycle(): SandboxLifecycle {
    const { description, timeoutMs } = this.options.request.call;
    return new SandboxLifecycle({
      ...this.context.config().sandboxes,
      ...description,
      timeoutMs,
      lifetime: firstLifetimeOf(this.options.request, this.options.restored !== undefined),
      saver: this.saver,
      setFrozen: (isFrozen) => (isFrozen ? this.freeze() : this.thaw()),
      letCallsEnd: () => this.letCallsEnd(),
      record: () => this.record(),
      onSaveFailure: (error) => this.tellOfSaveFailure(error),
      onEnd: (reason) => this.handleEnd(reason),
    });
  }

  private async letCallsEnd(): Promise<void> {
    const deadline = performance.now() + MAX_LAST_CALL_MS;
    do await sleep(CALL_IN_FLIGHT_MS);
    while (this.grant.hasCalls && performance.now() < deadline);
  }

  private async freeze(): Promise<void> {
    const { sandbox, container, grant } = this;
    // A frozen container cannot be measured, so these readings stand for the whole pause. The grant's is taken last,
    // because the memory limit can be lowered on the strength of it.
    await withTimeout(SAMPLE_TIMEOUT_MS, Promise.allSettled([sandbox.usage.sample()]));
    await withTimeout(SAMPLE_TIMEOUT_MS, grant.read());
    container.guest.frozen = true;
    grant.isFrozen = true;
    this.countUsage();
    await container.freeze(true);
  }

  private async thaw(): Promise<void> {
    const { container, grant } = this;
    // The sandbox's processes continue as soon as it thaws, so its memory limit is raised first.
    const endCall = await this.context.memory.beginCall(grant);
    await container.freeze(false).finally(endCall);
    container.guest.frozen = false;
    grant.isFrozen = false;
    this.countUsage();
  }

  private handleEnd(reason: EndReason): void {
    this.options.onEnd();
    this.ending.abort();
    this.countUsage();
    // The contexts close only after callers have been cut off, or a run that this ends could pass for a finished one.
    queueMicrotask(() => this.sandbox.contexts.close());
    this.markEnded(reason);
  }

  private async diagnoseLoss(): Promise<EndReason> {
    const diagnosis = await withTimeout(DIAGNOSIS_TIMEOUT_MS, this.container.diagnose()).catch(() => undefined);
    if (diagnosis === TIMED_OUT || !diagnosis) return 'lost';
    if (!diagnosis.oomKilled) return diagnosis.vmFailure ? 'vm_failed' : 'lost';
    // A sandbox that was held below its own limit ran out because its worker was short of memory.
    return this.grant.isFull ? 'out_of_memory' : 'worker_memory';
  }
}
