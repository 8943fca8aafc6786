// Whether this worker may take jobs. It fails closed: any doubt takes the launcher away until a new proof.
import type { CurrentConfig } from '../config/live-config.js';
import type { Engine, Launcher } from '../engine/engine.js';
import { provedLauncher } from '../engine/proof.js';
import { GUEST, type Installable, type Installer, nameOf } from '../images/installer.js';
import { readLock } from '../images/lock.js';
import { messageOf, OperatorError } from '../system/errors.js';
import type { Log } from '../telemetry/log.js';
import { Inventory, type Stock } from './inventory.js';

const THOROUGH_EVERY_MS = 30_000;
const LONGEST_BACKOFF_MS = 30_000;

export interface ReadinessOptions {
  engine: Engine;
  installer: Installer;
  dataDir: string;
  config: CurrentConfig;
  /** Whether to build or pull the guest and the essential templates when they are missing or out of date. */
  installImages: boolean;
  log: Log;
  /** Progress, for a person. */
  onStep(sentence: string): void;
  onChange(): void;
}

export class Readiness {
  launcher: Launcher | undefined;
  /** Kept while not ready, so that the api goes on queueing for these templates. */
  stock: Stock = { offers: new Map(), faults: {} };
  whyNotReady: string | undefined = 'The worker is starting.';

  private readonly inventory: Inventory;
  private installFaults: Record<string, string> = {};
  private thoroughAt = 0;
  private retryAt = 0;
  private failures = 0;

  constructor(private readonly options: ReadinessOptions) {
    this.inventory = new Inventory(options.engine);
  }

  /** After an engine failure. Without this, a broken worker would turn the whole queue into errors. */
  doubt(reason: string): void {
    this.launcher = undefined;
    this.set(reason);
  }

  async check(stopping: AbortSignal): Promise<void> {
    let engineAnswers = false;
    try {
      await this.options.engine.ping();
      engineAnswers = true;
      if (performance.now() < this.retryAt) return;
      await this.prepare(stopping);
      this.failures = 0;
    } catch (error) {
      if (stopping.aborted) return;
      // A ping is cheap enough to repeat at once. A build or a proof is not.
      if (engineAnswers) this.retryAt = performance.now() + Math.min(LONGEST_BACKOFF_MS, 500 * 2 ** this.failures++);
      if (this.whyNotReady !== messageOf(error)) {
        this.options.log.error({ reason: messageOf(error) }, 'the worker is not ready');
        this.options.onStep(`Not ready, and will try again: ${messageOf(error)}`);
      }
      this.doubt(messageOf(error));
    }
  }

  private async prepare(stopping: AbortSignal): Promise<void> {
    const { engine, config, dataDir, log } = this.options;
    const thorough = !this.launcher || performance.now() > this.thoroughAt;
    if (!this.launcher) {
      this.launcher = await provedLauncher(engine, await this.guestImage(stopping));
      log.info(this.launcher.profile, 'isolation proved');
    }
    const { launcher } = this;
    if (thorough) {
      await this.installEssentials(stopping);
      this.thoroughAt = performance.now() + THOROUGH_EVERY_MS;
    }
    const { offers, faults } = await this.inventory.take(launcher, config(), await readLock(dataDir), thorough);
    this.restock({ offers, faults: { ...faults, ...this.installFaults } });
    if (this.launcher !== launcher) return;
    this.set(offers.size > 0 ? undefined : 'No template is installed on this worker. Run: fumehood images build');
  }

  private async guestImage(stopping: AbortSignal): Promise<string> {
    if (this.options.installImages) return this.install(GUEST, stopping);
    const { state, entry } = await this.options.installer.inspect(GUEST);
    if (entry && state === 'current') return entry.digest;
    throw new OperatorError(`The guest image is ${state}. Run: fumehood images build`);
  }

  /** One that fails doesn't keep the worker from serving the others. */
  private async installEssentials(stopping: AbortSignal): Promise<void> {
    const faults: Record<string, string> = {};
    for (const template of this.options.config().templates.values()) {
      if (!template.essential || !this.options.installImages) continue;
      await this.install(template, stopping).catch((error: unknown) => {
        stopping.throwIfAborted();
        faults[template.name] = messageOf(error);
      });
    }
    this.installFaults = faults;
  }

  private install(target: Installable, signal: AbortSignal): Promise<string> {
    const { installer, log, onStep } = this.options;
    return installer.install(target, {
      signal,
      onLine: (line) => log.debug({ image: nameOf(target), line }, 'image progress'),
      onStep: (sentence) => {
        onStep(sentence);
        if (this.whyNotReady) this.set(`${sentence}.`);
      },
    });
  }

  private restock(stock: Stock): void {
    const summary = ({ offers, faults }: Stock): string => JSON.stringify([[...offers], faults]);
    if (summary(stock) === summary(this.stock)) return;
    for (const [template, reason] of Object.entries(stock.faults)) {
      if (this.stock.faults[template] === reason) continue;
      this.options.log.error({ template, reason }, 'a template has a fault');
      this.options.onStep(`The template "${template}" has a fault: ${reason}`);
    }
    this.stock = stock;
    this.options.log.info({ templates: [...stock.offers.keys()] }, 'templates on offer');
    this.options.onChange();
  }

  private set(whyNotReady: string | undefined): void {
    if (this.whyNotReady === whyNotReady) return;
    this.whyNotReady = whyNotReady;
    this.options.onChange();
  }
}
