// Builds the images of templates for sandboxes while the worker serves executions. They take minutes to build, so the
// usual ones are built ahead, and any other when it is first asked for.
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { OperatorTemplate } from '../../core/config/template.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { messageOf } from '../../core/system/errors.js';
import type { Log } from '../../core/telemetry/log.js';
import type { ImageInstaller } from './installer.js';

/** A failed build is not tried again sooner, however many callers ask. */
const RETRY_AFTER_MS = 5 * 60_000;
/** Docker prints this line as it begins a step that runs a command. The other steps take no time. */
const RUN_STEP = /^Step (\d+)\/(\d+) : RUN /;

export interface BackgroundBuildsOptions {
  installer: Pick<ImageInstaller, 'inspect' | 'install'>;
  installImages: boolean;
  config: CurrentConfig;
  log: Log;
  onStep(message: string): void;
}

interface Build {
  /** This says how far the build has come, in a sentence with no full stop. */
  progress: string;
  /** This never rejects. */
  ended: Promise<void>;
  failure?: { message: string; at: number };
}

export class BackgroundBuilds {
  /** Holds the builds that are under way or have failed, by the name of their template. */
  private readonly builds = new Map<string, Build>();
  private hasBegunPrebuilding = false;

  constructor(
    private readonly options: BackgroundBuildsOptions,
    private readonly stopping: AbortSignal,
  ) {}

  /**
   * Starts the build unless it is under way, and returns its progress at once. The worker serves the template once
   * its image is in the image lock.
   */
  request(name: string): string {
    const template = this.options.config().templates.get(name);
    if (!this.options.installImages || !template?.sandbox) {
      throw new SandboxError('denied', 'This worker does not build it by itself.');
    }
    const { failure, progress } = this.findOrStart(template);
    if (failure) throw new SandboxError('conflict', failure.message);
    return progress;
  }

  /** Builds those of the templates that have no image yet, one at a time. Only the first call does anything. */
  prebuild(names: readonly string[]): void {
    if (this.hasBegunPrebuilding || !this.options.installImages) return;
    this.hasBegunPrebuilding = true;
    this.buildMissing(names).catch((error: unknown) => {
      this.options.log.error({ reason: messageOf(error) }, 'the templates could not be built ahead');
    });
  }

  private async buildMissing(names: readonly string[]): Promise<void> {
    const { config, installer, onStep } = this.options;
    for (const name of names) {
      if (this.stopping.aborted) return;
      const template = config().templates.get(name);
      if (!template) {
        onStep(`FUMEHOOD_PREBUILD_TEMPLATES names "${name}", and there is no such template`);
        continue;
      }
      // An outdated image stays in use until the operator builds it again, because programs may depend on its versions.
      const { state } = await installer.inspect(template);
      if (state === 'missing' || state === 'not installed') await this.findOrStart(template).ended;
    }
  }

  private findOrStart(template: OperatorTemplate): Build {
    const previous = this.builds.get(template.name);
    const mayRetry = previous?.failure && performance.now() - previous.failure.at > RETRY_AFTER_MS;
    if (previous && !mayRetry) return previous;
    const build: Build = { progress: 'Looking for its image', ended: Promise.resolve() };
    this.builds.set(template.name, build);
    build.ended = this.run(template, build);
    return build;
  }

  private async run(template: OperatorTemplate, build: Build): Promise<void> {
    const { installer, log, onStep } = this.options;
    const { name } = template;
    let stage: string | undefined;
    const report = (progress: string): void => {
      build.progress = progress;
      onStep(`In the background, for sandboxes of ${name}: ${progress}`);
    };
    try {
      await installer.install(template, {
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
      });
      this.builds.delete(name);
      if (stage) onStep(`Sandboxes of ${name} are ready`);
    } catch (error) {
      build.failure = { message: messageOf(error), at: performance.now() };
      if (this.stopping.aborted) return;
      log.error({ template: name, reason: build.failure.message }, 'a template could not be built');
      onStep(`The template "${name}" could not be built: ${build.failure.message}`);
    }
  }
}
