// Turns a request into exactly what will run. The api plans a request in order to refuse a bad one early. The worker
// plans it again, because it trusts nothing that was stored.

import type { Config } from '../config/config.js';
import type { Policy } from '../config/policy.js';
import type { BuiltTemplate, Template } from '../config/template.js';
import type { Question } from '../contract/approval.js';
import {
  asksForCpuLimit,
  type HostSize,
  type Limits,
  maxLimitsOnHost,
  mergeLimits,
  resolveLimits,
} from '../contract/limits.js';
import { Problem } from '../contract/problems.js';
import type { Encoding, ExecutionRequest } from '../contract/request.js';
import { SANDBOX_HOME } from '../contract/sandbox.js';
import type { Language, Sources } from '../languages/language.js';
import { whyCommandDenied } from '../policy/commands.js';
import { ImportRules } from '../policy/imports/rules.js';
import { screenImports } from '../policy/imports/screen.js';
import { type GrantedNetwork, grantNetwork } from '../policy/network.js';
import { capToPolicy, checkTemplateAllowed } from '../policy/templates.js';
import { homeFilesOf } from '../trees/image.js';
import type { Tree } from '../trees/tree.js';
import { decodeContent } from './bytes.js';
import { Globs } from './glob.js';
import { checkNoPathConflicts, diskMbNeeded, type InputFile, normalizeWorkPath } from './input-files.js';
import { type Comparison, planChecker, planComparison } from './judging.js';
import { findOtherTemplates, type InstalledPackages, type OtherTemplate } from './other-templates.js';
import { planQuestion } from './question.js';
import { type PlannedRun, planRuns } from './runs.js';
import { limitsWithRoomFor, type PlannedSnapshot, planSnapshot } from './snapshot.js';
import { chooseToolchain, type Toolchain } from './toolchain.js';

/** This limit keeps a compiler's command line within one frame of the guest protocol. */
const MAX_PATHS_BYTES = 256 * 1024;

export interface ExecutionPlan {
  language: Language | undefined;
  template: Template;
  /** This is a function because only a hint needs the list, and most executions get none. */
  otherTemplates(): OtherTemplate[];
  limits: Limits;
  isJudgedByCpu: boolean;
  /** This is set if the program starts from a snapshot. */
  snapshot: PlannedSnapshot | undefined;
  files: InputFile[];
  buildArgv: readonly string[] | undefined;
  /** Each run appends its own arguments to this. */
  runArgv: readonly string[];
  env: Readonly<Record<string, string>>;
  /** This is undefined if the program may reach no host. */
  network: GrantedNetwork | undefined;
  /** This is set if a person must approve the execution before it starts. */
  question: Question | undefined;
  /** This is undefined if the program may import anything. */
  importRules: ImportRules | undefined;
  runs: PlannedRun[];
  hasCases: boolean;
  stopOnFailure: boolean;
  comparison: Comparison;
  /** If there is a checker, it judges each case in place of the comparison. */
  checker: ExecutionPlan | undefined;
  artifacts: Globs;
  outputEncoding: Encoding;
}

export function templateLimits(
  template: Pick<Template, 'limits'>,
  config: Config,
  host: HostSize,
  policy?: Policy,
): { defaults: Limits; max: Limits } {
  const defaults = mergeLimits(config.limits.default, template.limits);
  const max = maxLimitsOnHost(host, policy ? capToPolicy(config.limits.max, policy) : config.limits.max);
  // No other limit can be absent, and so have nothing for the policy to lower.
  if (policy?.limits.cpuMs) max.cpuMs ??= policy.limits.cpuMs;
  return { defaults, max };
}

export interface PlanInputs {
  installed?: InstalledPackages;
  /** This is the tree of the request's snapshot. */
  tree?: Tree | undefined;
  /** This is the template that the request names, if that was built through the API. */
  built?: BuiltTemplate | undefined;
  isChecker?: boolean;
}

/** Throws a `Problem` for a request that can't run. `hostSizeFor` gives the size of the workers that would run it. */
export function planExecution(
  request: ExecutionRequest,
  config: Config,
  policy: Policy,
  hostSizeFor: (template: Template) => HostSize,
  { installed = new Map(), tree: snapshotTree, built, isChecker }: PlanInputs = {},
): ExecutionPlan {
  const toolchain = chooseToolchain(request, config, built);
  const { language, template, code = '' } = toolchain;
  // What a build has left in the home folder is put there just as a snapshot's files are.
  const tree = snapshotTree ?? (built && homeFilesOf(built.tree));
  checkTemplateAllowed(template, policy);
  const network = grantNetwork(request.network, template, policy, config);
  const { defaults, max } = templateLimits(template, config, hostSizeFor(template), policy);
  // A default for CPU time is meant for solutions, and a caller can't raise a checker's limits.
  if (isChecker) defaults.cpuMs = undefined;
  const isJudgedByCpu = asksForCpuLimit(request.limits, defaults);
  const limits = resolveLimits(
    request.limits,
    tree ? limitsWithRoomFor(tree, defaults) : defaults,
    max,
    request.cases?.length,
  );
  if (language?.boundsRecursion) limits.stackMb = request.limits?.stackMb ?? resolveLimits({}, defaults, max).stackMb;
  const files = planFiles(request, toolchain, limits);
  const importRules = ImportRules.of(policy.imports);
  if (importRules) screenImports({ ...toolchain, files, tree }, importRules);

  // The ./ keeps a file name from being read as an option, or as a compiler's @file.
  const paths = files.map(({ path }) => (/^[-+@]/.test(path) ? `./${path}` : path));
  const sources: Sources = { main: paths[0] ?? '', code, paths };
  if (request.command?.[0] === '') throw new Problem('invalid_request', 'command[0]: must name a program.');
  const runs = planRuns(request, limits);
  const commands = request.command ? planCommands(request.command, runs, policy) : [];
  return {
    language,
    template,
    otherTemplates: () => findOtherTemplates(request, toolchain, config, policy, installed),
    limits,
    isJudgedByCpu,
    snapshot: tree && planSnapshot(tree, limits, diskMbNeeded([...files, ...template.files])),
    files,
    buildArgv: request.command ? undefined : language?.build?.(sources),
    runArgv: request.command ?? language?.run(sources, { ...limits, isJudgedByCpu }) ?? [],
    // What was installed in a sandbox is found through its home folder.
    env: tree ? { HOME: template.env.HOME ?? SANDBOX_HOME, ...request.env } : (request.env ?? {}),
    network: network.allow.length > 0 ? network : undefined,
    question: planQuestion(request, { template, commands, network }, policy),
    importRules,
    runs,
    hasCases: request.cases != null,
    stopOnFailure: request.stopOnFailure ?? false,
    comparison: planComparison(request),
    checker: planChecker(request, runs, limits, (checker) =>
      planExecution(checker, config, policy, hostSizeFor, { isChecker: true }),
    ),
    artifacts: Globs.parse(request.artifacts ?? []),
    outputEncoding: request.outputEncoding ?? 'utf8',
  };
}

/** Returns each command line that the runs will start. It throws if the key's rules deny one. */
function planCommands(command: readonly string[], runs: readonly PlannedRun[], policy: Policy): string[][] {
  // Cases with no arguments of their own share one array, so the set has it checked only once.
  const distinctArgs = new Set(runs.map(({ args }) => args));
  const commands = [...distinctArgs].map((args) => [...command, ...args]);
  const reason = whyCommandDenied(commands, policy.commands);
  if (reason) throw new Problem('policy_denied', `command: ${reason}`);
  return commands;
}

/** Returns the files to put in the working directory. If the request has `code`, its file comes first. */
function planFiles(request: ExecutionRequest, { language, template, code }: Toolchain, limits: Limits): InputFile[] {
  const files = (request.files ?? []).map(({ path, content, encoding, executable }, index) => ({
    field: `files[${index}]`,
    path: normalizeWorkPath(path, `files[${index}].path`),
    content: decodeContent(content, encoding, `files[${index}].content`),
    mode: executable ? 0o755 : 0o644,
  }));
  if (code !== undefined) {
    const name = request.filename ?? language?.filename(code);
    if (!name) throw new Problem('invalid_request', 'filename: is required, to save code that has no language.');
    const mode = code.startsWith('#!') ? 0o755 : 0o644;
    files.unshift({
      field: 'code (see filename)',
      path: normalizeWorkPath(name, 'filename'),
      content: Buffer.from(code),
      mode,
    });
  } else if (request.filename != null) {
    throw new Problem('invalid_request', 'filename: it names the file for code, and there is no code. Leave it out.');
  }

  const pathBytes = files.reduce((sum, { path }) => sum + Buffer.byteLength(path), 0);
  if (pathBytes > MAX_PATHS_BYTES) {
    throw new Problem('invalid_request', `files: their paths are over ${MAX_PATHS_BYTES} bytes in all. Shorten them.`);
  }
  checkNoPathConflicts(files);
  const neededMb = diskMbNeeded([...files, ...template.files]);
  if (neededMb > limits.diskMb) {
    throw new Problem(
      'limit_out_of_range',
      `limits.diskMb: the code and files need ${neededMb} MiB, and it is ${limits.diskMb}. Raise it, and memoryMb with it.`,
    );
  }
  return files;
}
