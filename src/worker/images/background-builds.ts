// Fetches or builds templates' images while the worker serves executions. Those for sandboxes take minutes to build, so
// the usual ones are made ready ahead, and any other when it is first asked for.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isBuiltOnFirstUse } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { OperatorTemplate } from '../../core/config/template.js';
import { MB } from '../../core/contract/disk.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { isOutage, passesByItself } from '../../core/store/errors.js';
import { messageOf, OperatorError } from '../../core/system/errors.js';
import type { Log } from '../../core/telemetry/log.js';
import { backoffMs } from '../backoff.js';
import { summarizeBuildFailure } from './build-failure.js';
import type { ImageInstaller } from './installer.js';
import type { ImageSupplier, SupplyOptions } from './operator/supplier.js';

/** What has failed is not tried again sooner, however many callers ask. */
const RETRY_AFTER_MS: Record<Method, number> = { fetchOrBuild: 5 * 60_000, fetch: 30_000 };
const FIRST_RETRY_AFTER_OUTAGE_MS = 500;
/** The pauses between these add up to about 10 minutes. */
const MAX_RETRIES_AFTER_OUTAGE = 25;
/** Callers can ask for every language at once, and builds are outside the worker's budget. */
const MAX_LANGUAGE_BUILDS = 2;
/** Any key can start a language's build, so those must leave room on the disk. Two at once can take half of this. */
const MIN_FREE_MB = 8192;
/** Docker prints this line as it begins a step that runs a command. The other steps take no time. */
const RUN_STEP = /^Step (\d+)\/(\d+) : RUN /;

type Method = 'fetchOrBuild' | 'fetch';

export interface BackgroundBuildsOptions {
  installer: Pick<ImageInstaller, 'findInstalled'>;
  supplier: Pick<ImageSupplier, Method>;
  /** Tells whether the worker can get an image for the template without building one. */
  isFetchable(template: string): boolean;
  /** Returns the free space on the worker's disk. */
  freeBytes(): Promise<number>;
  installImages: boolean;
  config: CurrentConfig;
  log: Log;
  onStep(message: string): void;
}

interface Failure {
  message: string;
  retryAt: number;
  /** This is the template's recipe as JSON. A corrected one is tried at once. */
  recipe: string;
}

interface Build {
  /** This says how far the build has come, in a sentence with no full stop. */
  progress: string;
  /** This resolves to false if the build has failed, and never rejects. */
  ended: Promise<boolean>;
}

export class BackgroundBuilds {
  /** Holds the fetches and builds that are under way, by the name of their template. */
  private readonly builds = new Map<string, Build>();
  /** A build that has failed here says nothing about a fetch of what another host has built since. */
  private readonly failures: Record<Method, Map<string, Failure>> = { fetchOrBuild: new Map(), fetch: new Map() };
  private readonly limitLanguageBuilds = pLimit(MAX_LANGUAGE_BUILDS);
  private hasBegunPrebuilding = false;

  constructor(
    private readonly options: BackgroundBuildsOptions,
    private readonly stopping: AbortSignal,
  ) {}

  /** This says why each template could not be fetched just now, by its name. */
  get fetchFaults(): Record<string, string> {
    const recent = [...this.failures.fetch].filter(([name]) => this.findFailure(name, 'fetch'));
    return Object.fromEntries(
      recent.map(([name, { message }]) => [name, `Its image could not be fetched. ${message}`]),
    );
  }

  /** Returns undefined unless the template is being fetched or built. */
  progressOf(name: string): string | undefined {
    return this.builds.get(name)?.progress;
  }

  /** Says why the template could not be built, for as long as that is not tried again. */
  buildFaultOf(name: string): string | undefined {
    const failure = this.findFailure(name, 'fetchOrBuild');
    return failure && `Its image could not be built. ${summarizeBuildFailure(failure.message)}`;
  }

  /** If the template's build has failed, the pause before the next try starts anew. */
  postponeRetry(name: string): void {
    const failure = this.findFailure(name, 'fetchOrBuild');
    if (failure) failure.retryAt = performance.now() + RETRY_AFTER_MS.fetchOrBuild;
  }

  /**
   * Starts the fetch or the build unless it is under way, and returns its progress at once. The worker serves the
   * template once its image is in the image lock.
   */
  request(name: string): string {
    const { config, installImages, isFetchable } = this.options;
    const template = config().templates.get(name);
    const mayBuild = installImages && template && (template.sandbox || isBuiltOnFirstUse(template, config()));
    if (!template || !(mayBuild || isFetchable(name))) {
      throw new SandboxError('denied', 'This worker does not build it by itself.');
    }
    const method = mayBuild ? 'fetchOrBuild' : 'fetch';
    const failure = this.findFailure(name, method);
    if (failure && !this.builds.has(name)) throw new SandboxError('conflict', failure.message);
    return this.findOrStart(template, method).progress;
  }

  /** Fetches the template's image, if storage has a better one than the host. */
  async fetch(template: OperatorTemplate): Promise<'done' | 'failed' | 'not tried'> {
    // What is under way may have looked at storage before the image that the caller knows of was there.
    if (this.builds.has(template.name) || this.findFailure(template.name, 'fetch')) return 'not tried';
    return (await this.findOrStart(template, 'fetch').ended) ? 'done' : 'failed';
  }

  /** Gets those of the templates that have no image yet, one at a time. Only the first call does anything. */
  prebuild(names: readonly string[]): void {
    if (this.hasBegunPrebuilding) return;
    this.hasBegunPrebuilding = true;
    this.installMissing(names).catch((error: unknown) => {
      this.options.log.error({ reason: messageOf(error) }, 'the templates could not be built ahead');
    });
  }

  private async installMissing(names: readonly string[]): Promise<void> {
    const { config, installer, installImages, onStep } = this.options;
    for (const name of names) {
      if (this.stopping.aborted) return;
      const template = config().templates.get(name);
      if (!template) {
        onStep(`FUMEHOOD_PREBUILD_TEMPLATES names "${name}", and there is no such template`);
        continue;
      }
      // An outdated image stays in use until the operator builds it again, because programs may depend on its versions.
      if (await installer.findInstalled(template)) continue;
      await this.findOrStart(template, installImages ? 'fetchOrBuild' : 'fetch').ended;
    }
  }

  private findFailure(name: string, method: Method): Failure | undefined {
    const failure = this.failures[method].get(name);
    if (!failure || performance.now() >= failure.retryAt) return undefined;
    return failure.recipe === JSON.stringify(this.options.config().templates.get(name)?.recipe) ? failure : undefined;
  }

  private findOrStart(template: OperatorTemplate, method: Method): Build {
    const underWay = this.builds.get(template.name);
    if (underWay) return underWay;
    const build: Build = { progress: 'Looking for its image', ended: Promise.resolve(false) };
    this.builds.set(template.name, build);
    build.ended = this.run(template, method, build).finally(() => this.builds.delete(template.name));
    return build;
  }

  private async run(template: OperatorTemplate, method: Method, build: Build): Promise<boolean> {
    const { log, onStep } = this.options;
    const { name } = template;
    const subject = template.sandbox ? `sandboxes of ${name}` : `the template ${name}`;
    let stage: string | undefined;
    const report = (progress: string): void => {
      build.progress = progress;
      onStep(`In the background, for ${subject}: ${progress}`);
    };
    const options: SupplyOptions = {
      signal: this.stopping,
      onStep: (sentence) => {
        stage = sentence;
        report(sentence);
      },
      onLine: (line) => {
        log.debug({ image: name, line }, 'image progress');
        const [, step, steps] = RUN_STEP.exec(line) ?? [];
        if (step) report(`${stage}, step ${step} of ${steps}`);
      },
    };
    try {
      const supply = (): Promise<void> => this.supplyAfterOutages(template, method, options);
      const mustTakeTurn = method === 'fetchOrBuild' && !template.sandbox && !this.options.isFetchable(name);
      if (mustTakeTurn && this.limitLanguageBuilds.activeCount >= MAX_LANGUAGE_BUILDS) {
        report('Waiting for the builds of other languages');
      }
      await (mustTakeTurn ? this.limitLanguageBuilds(() => this.buildLanguage(supply)) : supply());
      if (stage) onStep(template.sandbox ? `Sandboxes of ${name} are ready` : `The template ${name} is ready`);
      return true;
    } catch (error) {
      const verb = method === 'fetch' ? 'fetched' : 'built';
      const reason = messageOf(error);
      const retryAt = performance.now() + RETRY_AFTER_MS[isOutage(error) ? 'fetch' : method];
      this.failures[method].set(name, { message: reason, retryAt, recipe: JSON.stringify(template.recipe) });
      if (this.stopping.aborted) return false;
      log.error({ template: name, reason }, `a template could not be ${verb}`);
      onStep(`The template "${name}" could not be ${verb}: ${reason}`);
      return false;
    }
  }

  /** A failure ends every execution that is waiting, so one error from a package mirror gets a second try. */
  private async buildLanguage(supply: () => Promise<void>): Promise<void> {
    if ((await this.options.freeBytes()) < MIN_FREE_MB * MB) {
      throw new OperatorError(`A worker builds a language by itself only with ${MIN_FREE_MB} MiB of its disk free.`);
    }
    await supply().catch(supply);
  }

  /** An outage of Redis or storage is no fault of the template's, so callers go on waiting, and are not refused. */
  private async supplyAfterOutages(template: OperatorTemplate, method: Method, options: SupplyOptions): Promise<void> {
    for (let attempt = 0; ; attempt++) {
      this.stopping.throwIfAborted();
      try {
        await this.options.supplier[method](template, options);
        return;
      } catch (error) {
        if (!passesByItself(error) || attempt === MAX_RETRIES_AFTER_OUTAGE) throw error;
        await sleep(backoffMs(FIRST_RETRY_AFTER_OUTAGE_MS, attempt), undefined, { signal: this.stopping });
      }
    }
  }
}
