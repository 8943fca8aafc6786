// A worker's sandboxes. They take no share of its CPU budget, and of its memory only what they really use.
import { policyOf } from '../../config/config.js';
import type { CurrentConfig } from '../../config/live-config.js';
import { MB } from '../../contract/disk.js';
import { SandboxError, sandboxGone } from '../../contract/sandbox.js';
import type { Egress } from '../../egress/egress.js';
import { Allowance, HELD_BYTES } from '../../sandbox/allowance.js';
import { type EndReason, Life } from '../../sandbox/life.js';
import { SandboxNetwork } from '../../sandbox/network.js';
import type { CreateCall } from '../../sandbox/remote/calls.js';
import { Sandbox } from '../../sandbox/sandbox.js';
import type { SandboxRecords } from '../../store/sandboxes.js';
import { Alarm } from '../../system/alarm.js';
import { within } from '../../system/deadline.js';
import { type Repeating, repeat } from '../../system/repeat.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Budget } from '../budget.js';
import type { Loan, Loans } from '../pool/loans.js';
import { OVERHEAD_MB } from '../pool/member.js';

const REVIEW_EVERY_MS = 5000;
/** One whose guest is starved must not hold up the look at the others. */
const SAMPLE_WAIT_MS = 2000;
/** A new one is placed only where it has this much to grow into, or all of its limit. */
const ROOM_TO_GROW_MB = 256;

export interface HostOptions {
  worker: string;
  /** How many it may hold. */
  most: number;
  records: SandboxRecords;
  budget: Budget;
  config: CurrentConfig;
  egress: Egress;
  metrics: Metrics;
  log: Log;
  /** Undefined while the worker can't serve that template, on the runtime that a key requires. */
  loansFor(template: string, runtime: string | undefined): Loans | undefined;
  onEngineFailure(error: unknown): void;
}

function usedMb({ usage }: Sandbox): number {
  return Math.ceil(usage.memoryBytes / MB) + OVERHEAD_MB;
}

export class SandboxHost {
  private readonly all = new Map<string, Sandbox>();
  /** Those that are being made, and those whose containers are being handed back. */
  private readonly underWay = new Set<Promise<unknown>>();
  private readonly allowance = new Allowance(HELD_BYTES.worker);
  private readonly changed = new Alarm();
  private readonly reviewing: Repeating;
  private arriving = 0;
  private isClosing = false;

  constructor(private readonly options: HostOptions) {
    const { log, metrics } = options;
    this.reviewing = repeat(
      REVIEW_EVERY_MS,
      () => this.review(),
      (err) => log.debug({ err }, 'a review of sandboxes failed'),
    );
    metrics.beforeScrape(async () => {
      const running = [...this.all.values()].filter(({ life }) => life.isRunning).length;
      metrics.sandboxes.set({ state: 'running' }, running);
      metrics.sandboxes.set({ state: 'paused' }, this.all.size - running);
      metrics.sandboxMemory.set([...this.all.values()].reduce((sum, { usage }) => sum + usage.memoryBytes, 0));
    });
  }

  get room(): number {
    return this.isClosing ? 0 : Math.max(0, this.options.most - this.all.size - this.arriving);
  }

  get(id: string): Sandbox {
    const sandbox = this.all.get(id);
    if (!sandbox) throw sandboxGone();
    return sandbox;
  }

  async create(call: CreateCall): Promise<Sandbox> {
    const { budget, most, loansFor, config } = this.options;
    const { runtime } = policyOf(config(), call.caller.keyName);
    const loans = this.isClosing ? undefined : loansFor(call.description.template, runtime);
    if (!loans) throw new SandboxError('unavailable', 'The worker is not ready for that template.');
    if (this.room === 0)
      throw new SandboxError('unavailable', `It has its ${most} already (FUMEHOOD_WORKER_SANDBOXES).`);
    if (budget.freeMemoryMb < Math.min(ROOM_TO_GROW_MB, call.description.size.memoryMb))
      throw new SandboxError('unavailable', 'The memory of the worker is full (FUMEHOOD_WORKER_MEMORY_MB).');
    this.arriving++;
    const sandbox = await this.track(this.open(call, loans).finally(() => this.arriving--));
    try {
      await sandbox.prepare(call.network);
      // Until Redis has it, no api could find it.
      await this.report([sandbox]);
    } catch (error) {
      sandbox.life.end('lost');
      throw error;
    }
    return this.get(call.id);
  }

  /** A sandbox can't move to another worker, so each may live until `over`. */
  async close(over: AbortSignal): Promise<void> {
    this.isClosing = true;
    while (this.all.size + this.underWay.size > 0) {
      if (over.aborted) for (const { life } of this.all.values()) life.end('shutdown');
      await this.changed.sleep(REVIEW_EVERY_MS, over.aborted ? undefined : over);
    }
    await this.reviewing.stop();
  }

  private async open(
    { id, caller, description, env, timeoutMs, pausedMs }: CreateCall,
    loans: Loans,
  ): Promise<Sandbox> {
    const { config, egress, metrics, log } = this.options;
    const { size, onTimeout, autoResume } = description;
    const template = config().templates.get(description.template);
    if (!template) throw new SandboxError('unavailable', 'The worker no longer has that template.');
    const { guest, freeze } = await this.lease(loans, size);
    const life = new Life({
      ...{ timeoutMs, pausedMs, onTimeout, autoResume, maxLifetimeMs: config().sandboxes.maxLifetimeMs },
      freeze: async (isFrozen) => {
        // It will count for this much all through the pause.
        if (isFrozen) await within(SAMPLE_WAIT_MS, Promise.allSettled([sandbox.usage.sample()]));
        guest.frozen = true;
        await freeze(isFrozen);
        guest.frozen = isFrozen;
      },
      // In an outage, the next review tells Redis.
      onChange: () => this.report([sandbox]).catch(() => {}),
      onEnd: (reason) => this.remove(sandbox, loans, reason),
    });
    const sandbox: Sandbox = new Sandbox(id, {
      guest,
      life,
      template,
      size,
      env,
      network: new SandboxNetwork({
        guest,
        template,
        egress,
        config,
        subject: { caller, executionId: null, sandboxId: id },
      }),
      policy: () => policyOf(config(), caller.keyName),
      allowance: new Allowance(HELD_BYTES.sandbox, this.allowance),
    });
    this.all.set(id, sandbox);
    this.account();
    void guest.loss.then(() => life.end('lost'));
    metrics.sandboxesStarted.inc({ template: template.name });
    // The whole id opens its public previews.
    log.info({ sandbox: id.slice(0, 8), template: template.name }, 'sandbox started');
    return sandbox;
  }

  /** A pooled container can have died unseen, so its guest must answer once. */
  private async lease(loans: Loans, size: CreateCall['description']['size']): Promise<Loan> {
    const take = async (): Promise<Loan> => {
      const lease = await loans.take(size, 'sandbox');
      await lease.guest.usedBytes('/tmp');
      return lease;
    };
    try {
      return await take().catch((error: unknown) => (loans.tryAgainCold() ? take() : Promise.reject(error)));
    } catch (error) {
      this.options.onEngineFailure(error);
      await loans.giveBack();
      throw new SandboxError('unavailable', 'The worker could not start a container. Its log has the cause.');
    }
  }

  private remove(sandbox: Sandbox, loans: Loans, reason: EndReason): void {
    const { records, metrics, log } = this.options;
    this.all.delete(sandbox.id);
    this.account();
    // After its callers have been cut off, or a run that this ends could pass for one that finished.
    queueMicrotask(() => sandbox.contexts.close());
    // If this fails, the record expires, and meanwhile we answer that the sandbox is gone.
    void this.track(Promise.allSettled([records.erase(sandbox.id), loans.giveBack(), sandbox.network.close()]));
    metrics.sandboxesEnded.inc({ reason });
    log.info({ sandbox: sandbox.id.slice(0, 8), reason }, 'sandbox ended');
  }

  private async report(sandboxes: readonly Sandbox[]): Promise<void> {
    const { records, worker } = this.options;
    const rows = sandboxes.map(({ id, life: { lifetime } }) => ({ id, lifetime }));
    for (const id of await records.report(worker, rows)) this.all.get(id)?.life.end('lost');
  }

  private async review(): Promise<void> {
    if (this.all.size === 0) return;
    const running = [...this.all.values()].filter(({ life }) => life.isRunning);
    await within(SAMPLE_WAIT_MS, Promise.allSettled(running.map(({ usage }) => usage.sample())));
    this.account();
    // Their limits add up to more than the worker has. If they come to use it, the largest goes, and not the host.
    while (this.options.budget.isOverdrawn && this.all.size > 1) {
      [...this.all.values()]
        .reduce((largest, each) => (usedMb(each) > usedMb(largest) ? each : largest))
        .life.end('memory');
    }
    await this.report([...this.all.values()]);
  }

  private account(): void {
    this.options.budget.sandboxesMb = [...this.all.values()].reduce((sum, each) => sum + usedMb(each), 0);
  }

  private track<T>(work: Promise<T>): Promise<T> {
    this.underWay.add(work);
    return work.finally(() => {
      this.underWay.delete(work);
      this.changed.ring();
    });
  }
}
