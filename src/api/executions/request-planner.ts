// Checks a request to run code against the config, the key's policy and the workers, and fills in its defaults.
import { type Config, policyOf } from '../../core/config/config.js';
import type { Policy } from '../../core/config/policy.js';
import type { BuiltTemplate, Template } from '../../core/config/template.js';
import type { Question } from '../../core/contract/approval.js';
import { Problem, quoteForMessage } from '../../core/contract/problems.js';
import type { ExecutionRequest } from '../../core/contract/request.js';
import type { Language } from '../../core/languages/language.js';
import { planExecution } from '../../core/planning/plan.js';
import { ruleTexts } from '../../core/policy/network.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { PlannedExecution } from '../../core/store/planned-execution.js';
import { whyNoRuntime } from '../../core/store/worker-registry.js';
import type { Tree } from '../../core/trees/tree.js';
import type { FleetSnapshot } from '../fleet.js';
import type { Services } from '../services.js';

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

/** Checks and plans the requests of one caller, under one view of the config and of the workers. */
export class RequestPlanner {
  readonly config: Config;
  readonly policy: Policy;
  /** The requests of a batch mostly share their snapshot and template, so each is looked up once. */
  private readonly startingPoints = new Map<string, StartingPoint>();

  constructor(
    private readonly caller: Caller,
    private fleet: FleetSnapshot,
    private readonly services: Services,
  ) {
    this.config = services.config();
    this.policy = policyOf(this.config, caller.keyName);
  }

  /** Also returns the request with every default filled in, so that the worker runs what the caller was told. */
  async plan(
    request: ExecutionRequest,
    defaultQueueTimeoutMs: number,
  ): Promise<{ planned: PlannedExecution; resolvedRequest: ExecutionRequest; question: Question | undefined }> {
    const start = await this.startingPointOf(request);
    const { language, template, limits, isJudgedByCpu, network, outputEncoding, buildArgv, checker, question } =
      planExecution({ ...request, template: start.template }, this.config, this.policy, this.fleet.hostSizeFor, start);
    await this.checkInstalled(template, request.template ? 'template' : 'language');
    if (!request.command) await this.checkLanguage(template, language, 'language');
    if (checker) {
      await this.checkInstalled(checker.template, 'checker.language');
      await this.checkLanguage(checker.template, checker.language, 'checker.language');
    }

    const resolved = { language: language?.name ?? null, template: template.name, limits };
    return {
      question,
      planned: {
        spec: { ...resolved, outputEncoding, metadata: request.metadata ?? {} },
        compiles: buildArgv !== undefined,
        checker: checker && {
          template: checker.template.name,
          memoryMb: checker.limits.memoryMb,
          compiles: checker.buildArgv !== undefined,
        },
        tree: start.tree?.id,
        image: start.built?.tree.id,
        queueTimeoutMs: request.queueTimeoutMs ?? defaultQueueTimeoutMs,
        keepRequest: request.keepRequest || this.policy.keepRequest || undefined,
      },
      resolvedRequest: {
        ...request,
        ...resolved,
        // The worker would take a limit that is only the operator's maximum for the caller's own.
        limits: isJudgedByCpu ? limits : { ...limits, cpuMs: undefined },
        network: network ? { allow: ruleTexts(network.allow), secrets: [...network.secrets] } : undefined,
        webhook: undefined,
        askTimeoutMs: undefined,
      },
    };
  }

  private async startingPointOf(request: ExecutionRequest): Promise<StartingPoint> {
    const key = JSON.stringify([request.snapshot, request.template]);
    const start = this.startingPoints.get(key) ?? (await findStartingPoint(request, this.caller, this.services));
    this.startingPoints.set(key, start);
    return start;
  }

  /** `field` is the part of the request that chose the template, which the error names. */
  private async checkInstalled(template: Template, field: string): Promise<void> {
    const { runtime } = this.policy;
    if (!this.fleet.lacksTemplate(template, runtime)) return;
    // A worker may have installed the template since the fleet was last read.
    this.fleet = await this.services.fleet.current();
    if (this.fleet.lacksTemplate(template)) throw this.fleet.notInstalledProblem(template, field);
    if (runtime && this.fleet.lacksTemplate(template, runtime)) throw new Problem('not_ready', whyNoRuntime(runtime));
  }

  private async checkLanguage(template: Template, language: Language | undefined, field: string): Promise<void> {
    if (!language || !this.fleet.lacksLanguage(template, language)) return;
    this.fleet = await this.services.fleet.current();
    if (!this.fleet.lacksLanguage(template, language)) return;
    throw new Problem(
      'template_not_installed',
      `${field}: the image of "${template.name}" cannot run ${language.name}, because \`${language.version.join(' ')}\` fails in it. ` +
        `The operator must correct the config file, or run \`fumehood images build ${template.name}\`.`,
    );
  }
}
