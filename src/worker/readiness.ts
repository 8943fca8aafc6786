// Decides whether this worker may take jobs, and for which templates. It fails closed: after any failure of the engine,
// the worker has no launcher until isolation has been proved again.
import { givesRootToBuilt, mayUseRootWithoutTemplate } from '../core/config/built-template.js';
import { allPoliciesOf, type Config, requiredRuntimes } from '../core/config/config.js';
import type { CurrentConfig } from '../core/config/live-config.js';
import type { Policy } from '../core/config/policy.js';
import { BUILT_TEMPLATES } from '../core/config/template.js';
import { isOutage } from '../core/store/errors.js';
import type { QueueKey } from '../core/store/queues.js';
import { messageOf, OperatorError } from '../core/system/errors.js';
import { backoffMs } from './backoff.js';
import { EngineError, type Launcher } from './engines/engine.js';
import type { ImageInstaller, Installable } from './images/installer.js';
import { type ImageLock, readLock } from './images/lock.js';
import type { ImageSupplier, SupplyOptions } from './images/operator/supplier.js';
import { InventoryScanner, type ProofResultFor, type TemplateInventory } from './inventory.js';
import { IsolationProofs, type IsolationProofsOptions } from './proofs.js';

/** A thorough check also installs the essential templates, and asks the engine again about images that it knows. */
const THOROUGH_CHECK_INTERVAL_MS = 30_000;
const FIRST_BACKOFF_MS = 500;

export interface ReadinessOptions extends Omit<IsolationProofsOptions, 'onResult'> {
  installer: Pick<ImageInstaller, 'inspect' | 'guest'>;
  supplier: Pick<ImageSupplier, 'fetch' | 'fetchOrBuild'>;
  dataDir: string;
  config: CurrentConfig;
  /** Whether to build or pull the guest and the essential templates when they are missing or out of date, and storage lacks them. */
  installImages: boolean;
  /** Reports progress in a sentence for a person to read. */
  onStep(sentence: string): void;
  onChange(): void;
}

export class Readiness {
  readonly proofs: IsolationProofs;
  /** The inventory is kept while the worker is not ready, so that the api goes on queueing jobs for these templates. */
  inventory: TemplateInventory = {
    installed: new Map(),
    packages: new Map(),
    sandboxFolders: new Map(),
    triedWithRoot: new Set(),
    faults: {},
  };
  whyNotReady: string | undefined = 'The worker is starting.';
  /** This is true until the worker is first ready, or first meets a fault. */
  isStarting = true;
  /** The digest of the guest image that the current proofs were made with. */
  guestImage: string | undefined;

  private readonly scanner: InventoryScanner;
  private installFaults: Record<string, string> = {};
  private nextThoroughCheckAt = 0;
  private retryAt = 0;
  private failures = 0;

  constructor(private readonly options: ReadinessOptions) {
    this.scanner = new InventoryScanner(options.engine, options.installer);
    this.proofs = new IsolationProofs({ ...options, onResult: () => this.onProofResult() });
  }

  /** The proved launcher for the worker's own runtime. Without it, the worker takes no job for any template. */
  get launcher(): Launcher | undefined {
    return this.proofs.resultFor(undefined)?.launcher;
  }

  /**
   * Returns the proved launcher for the runtime that the template names, or else for the one that a key requires.
   * Returns undefined if those two differ, or while this worker can't serve the template.
   */
  launcherFor(name: string, required?: string): Launcher | undefined {
    const template = this.options.config().templates.get(name);
    if (!template || !this.launcher || !this.inventory.installed.has(name)) return undefined;
    const runtime = template.runtime ?? required;
    if (required !== undefined && runtime !== required) return undefined;
    return this.proofs.resultFor(runtime)?.launcher;
  }

  /** This is as `launcherFor`, but a template with root gets the launcher for that. */
  sandboxLauncherFor(name: string, required?: string): Launcher | undefined {
    const launcher = this.launcherFor(name, required);
    const hasRoot = this.inventory.triedWithRoot.has(name);
    // What is known of the image holds only for the kind of container that it was tried in.
    if (!launcher || hasRoot !== this.options.config().templates.get(name)?.root) return undefined;
    return hasRoot ? this.proofs.resultFor(this.proofs.rootProofOf(launcher.profile.runtime))?.launcher : launcher;
  }

  /** Returns the proved launcher for a built template, which needs nothing of this worker's own images. */
  builtLauncherFor(required: string | undefined, hasRoot: boolean): Launcher | undefined {
    const launcher = this.launcher && this.proofs.resultFor(required)?.launcher;
    return launcher && hasRoot ? this.proofs.resultFor(this.proofs.rootProofOf(required))?.launcher : launcher;
  }

  /** Says why `builtLauncherFor` gives none with root. */
  whyNoRoot(required: string | undefined): string {
    return this.proofs.resultFor(this.proofs.rootProofOf(required))?.failure ?? 'It has not been proved for this key.';
  }

  /** The runtimes that some key requires and that are proved on this worker. */
  get provedRuntimes(): string[] {
    return requiredRuntimes(this.options.config()).filter((runtime) => this.proofs.resultFor(runtime)?.launcher);
  }

  /** The queues that the worker may take jobs from now. */
  get queueKeys(): QueueKey[] {
    if (this.whyNotReady) return [];
    const keys: QueueKey[] = [];
    for (const runtime of [undefined, ...this.provedRuntimes]) {
      for (const template of this.inventory.installed.keys()) {
        if (this.launcherFor(template, runtime)) keys.push({ template, runtime });
      }
      keys.push({ template: BUILT_TEMPLATES, runtime });
    }
    return keys;
  }

  /** Call this after an engine failure. Otherwise a broken worker would turn the whole queue into errors. */
  invalidateProofs(reason: string): void {
    this.proofs.invalidateAll();
    this.setWhyNotReady(reason);
  }

  async check(stopping: AbortSignal): Promise<void> {
    let engineDidAnswer = false;
    try {
      await this.options.engine.ping();
      engineDidAnswer = true;
      if (performance.now() < this.retryAt) return;
      await this.prepare(stopping);
      this.failures = 0;
    } catch (error) {
      if (stopping.aborted) return;
      // A ping is cheap enough to repeat at once. A build or a proof is not.
      if (engineDidAnswer) {
        this.retryAt = performance.now() + backoffMs(FIRST_BACKOFF_MS, this.failures);
        this.failures++;
      }
      this.reportNotReady(messageOf(error));
      this.invalidateProofs(messageOf(error));
    }
  }

  private reportNotReady(reason: string): void {
    this.isStarting = false;
    if (this.whyNotReady === reason) return;
    this.options.log.error({ reason }, 'the worker is not ready');
    this.options.onStep(`Not ready, and will try again: ${reason}`);
  }

  /**
   * A repeated proof can fail between two checks, and the worker must stop taking jobs without waiting for the next.
   */
  private onProofResult(): void {
    const failure = this.proofs.resultFor(undefined)?.failure;
    if (failure) {
      this.reportNotReady(failure);
      this.setWhyNotReady(failure);
    }
    this.options.onChange();
  }

  /** Proves the worker's own runtime, installs the essential templates, and finds out which templates it can serve. */
  private async prepare(stopping: AbortSignal): Promise<void> {
    const isThorough = !this.launcher || performance.now() > this.nextThoroughCheckAt;
    if (!this.launcher || !this.guestImage) this.guestImage = await this.findOrInstallGuest(stopping);
    const { proofs, guestImage } = this;
    await proofs.ensureProved(undefined, guestImage);
    const { launcher, failure } = proofs.resultFor(undefined) ?? {};
    if (failure) throw new EngineError(failure);
    if (!launcher) return;
    if (isThorough) {
      await this.installEssentials(stopping);
      this.nextThoroughCheckAt = performance.now() + THOROUGH_CHECK_INTERVAL_MS;
    }

    const inventory = await this.scanTemplates(guestImage, isThorough);
    const { installed, faults } = inventory;
    // If the proofs were invalidated during the scan, its faults are no reason to refuse work that can wait.
    if (this.launcher !== launcher) return;
    this.updateInventory({ ...inventory, faults: { ...faults, ...this.installFaults } });
    this.isStarting = false;
    this.setWhyNotReady(installed.size > 0 ? undefined : whyNoTemplateIsUsable(faults));
  }

  /** Proves every other runtime that is in use, and then checks each template's image. */
  private async scanTemplates(guestImage: string, isThorough: boolean): Promise<TemplateInventory> {
    const config = this.options.config();
    const lock = await readLock(this.options.dataDir);
    const { proofs } = this;
    const runtimes = runtimesInUse(config, lock);
    for (const runtime of runtimes) await proofs.ensureProved(runtime, guestImage);
    const mayHaveRoot = (runtime: string): boolean => proofs.resultFor(runtime)?.launcher?.withRoot !== undefined;
    const rootProofs = runtimesWithRoot(config, lock, mayHaveRoot).map((runtime) => proofs.rootProofOf(runtime));
    proofs.keepOnly([...runtimes, ...rootProofs]);
    for (const name of rootProofs) await proofs.ensureProved(name, guestImage);
    const proofResultFor: ProofResultFor = (runtime, hasRoot) =>
      proofs.resultFor(hasRoot ? proofs.rootProofOf(runtime) : runtime);
    return this.scanner.scan(proofResultFor, config, lock, isThorough);
  }

  private async findOrInstallGuest(stopping: AbortSignal): Promise<string> {
    const { installer } = this.options;
    const { state, entry } = await installer.inspect(installer.guest);
    const digest = state === 'current' ? entry?.digest : await this.install(installer.guest, stopping);
    if (digest) return digest;
    throw new OperatorError(`The ${installer.guest.name} image is ${state}. Run: fumehood images build`);
  }

  /** A template that fails to install doesn't keep the worker from serving the others. */
  private async installEssentials(stopping: AbortSignal): Promise<void> {
    const faults: Record<string, string> = {};
    const { config, installImages, dataDir } = this.options;
    const lock = await readLock(dataDir);
    for (const template of config().templates.values()) {
      // images/operator/sync.ts fetches the replacement of a locked image.
      if (!template.essential || (!installImages && lock.templates[template.name])) continue;
      await this.install(template, stopping).catch((error: unknown) => {
        stopping.throwIfAborted();
        if (!isOutage(error)) faults[template.name] = messageOf(error);
      });
    }
    this.installFaults = faults;
  }

  /** Returns undefined if the worker may not build the image, and has found no better one in storage. */
  private install(target: Installable, signal: AbortSignal): Promise<string | undefined> {
    const { supplier, installImages, log, onStep } = this.options;
    const options: SupplyOptions = {
      signal,
      onLine: (line) => log.debug({ image: target.name, line }, 'image progress'),
      onStep: (sentence) => {
        onStep(sentence);
        if (this.whyNotReady) this.setWhyNotReady(`${sentence}.`);
      },
    };
    return installImages ? supplier.fetchOrBuild(target, options) : supplier.fetch(target, options);
  }

  private updateInventory(inventory: TemplateInventory): void {
    if (serializeInventory(inventory) === serializeInventory(this.inventory)) return;
    for (const [template, reason] of Object.entries(inventory.faults)) {
      if (this.inventory.faults[template] === reason) continue;
      this.options.log.error({ template, reason }, 'a template has a fault');
      this.options.onStep(`The template "${template}" has a fault: ${reason}`);
    }
    this.inventory = inventory;
    this.options.log.info({ templates: [...inventory.installed.keys()] }, 'templates on offer');
    this.options.onChange();
  }

  private setWhyNotReady(whyNotReady: string | undefined): void {
    if (this.whyNotReady === whyNotReady) return;
    this.whyNotReady = whyNotReady;
    this.options.onChange();
  }
}

/** Returns the runtimes that installed templates name and that keys require. */
function runtimesInUse(config: Config, lock: ImageLock): string[] {
  const runtimes: string[] = [];
  for (const { name, runtime } of config.templates.values()) {
    if (runtime && lock.templates[name]) runtimes.push(runtime);
  }
  return [...runtimes, ...requiredRuntimes(config)];
}

/**
 * Returns the runtimes on which a sandbox with root, or a build, can be asked for. Undefined stands for the worker's own.
 * One that only a key requires is left out if it plainly has no root, because a grant to all keys includes that key.
 */
function runtimesWithRoot(
  config: Config,
  lock: ImageLock,
  mayHaveRoot: (runtime: string) => boolean,
): (string | undefined)[] {
  const allPolicies = allPoliciesOf(config);
  const requiredBy = (granted: readonly Policy[]): string[] =>
    granted.flatMap(({ runtime }) => runtime ?? []).filter(mayHaveRoot);
  const required = requiredBy(allPolicies.filter(({ root }) => root));
  const forTemplates = [...config.templates.values()]
    .filter(({ name, root }) => root && lock.templates[name])
    .flatMap(({ runtime }) => (runtime ? [runtime] : [undefined, ...required]));
  const forBuilt = allPolicies.some(mayUseRootWithoutTemplate) ? [undefined] : [];
  const forKeys = requiredBy(allPolicies.filter((policy) => policy.builds || givesRootToBuilt(policy)));
  return [...forTemplates, ...forBuilt, ...forKeys];
}

function serializeInventory({ installed, packages, sandboxFolders, triedWithRoot, faults }: TemplateInventory): string {
  return JSON.stringify([[...installed], [...packages], [...sandboxFolders], [...triedWithRoot], faults]);
}

function whyNoTemplateIsUsable(faults: TemplateInventory['faults']): string {
  const [firstFault] = Object.entries(faults);
  if (!firstFault) return 'No template is installed on this worker. Run: fumehood images build';
  const [template, reason] = firstFault;
  return `No template can be used on this worker. "${template}": ${reason}`;
}
