// A template is an image, together with the languages, limits, variables and files that its containers get.
import type { HostSize, Limits } from '../contract/limits.js';
import { fitFoldersToMemory, type SandboxSize } from '../contract/sandbox.js';
import { LANGUAGES } from '../languages/index.js';
import type { Language } from '../languages/language.js';
import type { ImageTree } from '../trees/image.js';

export interface Packages {
  apt: readonly string[];
  pip: readonly string[];
  npm: readonly string[];
}

export const NO_PACKAGES: Packages = { apt: [], pip: [], npm: [] };

export function joinPackages(
  inherited: Packages,
  added: { [Kind in keyof Packages]?: Packages[Kind] | null },
): Packages {
  return {
    apt: inherited.apt.concat(added.apt ?? []),
    pip: inherited.pip.concat(added.pip ?? []),
    npm: inherited.npm.concat(added.npm ?? []),
  };
}

/**
 * Says how to build or pull an image. `name` goes into the image's tag, and `only` limits a Dockerfile's context to
 * those paths. A `root` recipe adds the copy of its parent's files from which a writable system starts.
 */
export type ImageRecipe = { name: string } & (
  | { kind: 'dockerfile'; dockerfile: string; context: string; only?: readonly string[]; parent?: ImageRecipe }
  | { kind: 'packages'; packages: Packages; conda?: readonly string[]; run: readonly string[]; parent: ImageRecipe }
  | { kind: 'root'; parent: ImageRecipe }
  | { kind: 'registry'; reference: string }
);

/** How many started containers a worker keeps ready. */
export interface PoolSize {
  min: number;
  max: number;
}

/** These are the settings of `pool` in the config file. worker/pool/desired-pools.ts has their defaults. */
export interface PoolSettings extends Partial<PoolSize> {
  forkServers?: boolean;
}

export interface HomeFile {
  /** The path is relative to the home folder. */
  path: string;
  content: Buffer;
  mode: number;
}

/** Each sandbox runs this command line at its start. It is ready once the port is open, or the other command succeeds. */
export interface StartCommand {
  command: string;
  readyPort?: number | undefined;
  readyCommand?: string | undefined;
}

interface TemplateSettings {
  name: string;
  description: string;
  /** The first language is the default. A template with none can only run a `command`. */
  languages: readonly Language[];
  env: Readonly<Record<string, string>>;
  /** Overrides the deployment's default limits. */
  limits: Partial<Limits>;
  /** The modules that an interpreter started ahead of time imports before a program arrives. */
  preload: readonly string[];
  /** Overrides the deployment's settings. */
  pool: PoolSettings;
  /** Overrides the deployment's sandbox size. If this is defined, the template is meant mainly for sandboxes. */
  sandbox: Partial<SandboxSize> | undefined;
  /** Whether its sandboxes start their Python context as soon as they are created. */
  warmsContext: boolean;
  /** The container runtime, such as runsc. Undefined means the worker's default. */
  runtime: string | undefined;
  /** The network access that is requested for a caller who doesn't specify any. */
  network: { allow: readonly string[]; secrets: readonly string[] };
  files: readonly HomeFile[];
  /** Its sandboxes can write to these folders, besides those that every sandbox has. */
  folders: readonly string[];
  /** Whether its sandboxes run as uid 0, with a writable system. Its executions never do. */
  root: boolean;
  start: StartCommand | undefined;
  /** The operator's notes for a model that uses this template. */
  instructions: string | undefined;
}

/** Such a template is built in, or is in the config file. One host makes its image from the recipe. */
export interface OperatorTemplate extends TemplateSettings {
  /** The description without the packages that the config file adds. */
  baseDescription: string;
  /** The packages that the image is known to have once it is built from `recipe`, including those of its parents. */
  packages: Packages;
  recipe: ImageRecipe;
  /** Whether a worker installs the image by itself at start-up. Other images wait until they are asked for. */
  essential: boolean;
  /**
   * It is the template of an extra language, and the config file has no entry for it. There are many of these, so
   * `images build --all` leaves them out, and a caller's own template or snapshot may have the same name.
   */
  isExtra: boolean;
  tree?: undefined;
}

/** A caller built this template through the API. Its image is in storage, and any worker can fetch it. */
export interface BuiltTemplate extends TemplateSettings {
  tree: ImageTree;
  /** The start command gets these variables too. An api sees neither these nor `env`, which are encrypted. */
  startEnv: Readonly<Record<string, string>>;
}

export type Template = OperatorTemplate | BuiltTemplate;

/** Workers, queues and metrics know all built templates by this one name, which no other template can have. */
export const BUILT_TEMPLATES = '+built';

export function servedNameOf(template: Template): string {
  return template.tree ? BUILT_TEMPLATES : template.name;
}

/** A worker's fault for a template begins with this if the cause is in the host, and not in the image. */
export const ROOT_NOT_PROVED = 'It has root, which is not proved on this worker.';

function howToInstall({ name, recipe }: OperatorTemplate): string {
  const command = `images ${recipe.kind === 'registry' ? 'pull' : 'build'} ${name}`;
  return (
    `The operator installs it with \`fumehood ${command}\` (in a checkout: \`npm run fumehood -- ${command}\`; ` +
    `under compose: \`docker compose exec worker fumehood ${command}\`; for workers with no Docker, see docs/worker-image.md).`
  );
}

/**
 * Explains why no worker can serve the template, in words that follow "The ". `workerError` is the reason that a worker
 * reported, if any.
 */
export function describeMissingTemplate(template: Template, workerError: string | undefined): string {
  if (template.tree)
    return `template "${template.name}" was built through the API, and every worker is too old for that.`;
  const state = workerError ? `cannot be used. ${workerError.split('\n')[0]}` : 'is not installed.';
  const isRuntimeError = template.runtime && workerError?.includes(template.runtime);
  const isRootError = workerError?.startsWith(ROOT_NOT_PROVED);
  const remedy = isRuntimeError || isRootError ? '`fumehood doctor` says more.' : howToInstall(template);
  return `template "${template.name}" ${state} ${remedy}`;
}

/**
 * Returns a sandbox's size. Default memory and CPUs are capped to what the host has, while requested ones are taken as
 * they are. The folders are then shrunk to fit in the memory.
 */
export function sandboxSizeOf(
  template: Template,
  defaults: SandboxSize,
  host: HostSize,
  requested: Partial<HostSize> = {},
): SandboxSize {
  const { memoryMb, cpus, pids, homeMb, diskMb } = { ...defaults, ...template.sandbox };
  return fitFoldersToMemory({
    memoryMb: requested.memoryMb ?? Math.min(memoryMb, host.memoryMb),
    cpus: requested.cpus ?? Math.min(cpus, host.cpus),
    pids,
    homeMb,
    diskMb,
  });
}

/** A template stays in use if its image can't run one of the operator's languages, unless that is its first language. */
export function isOptionalIn(template: Template, language: Language): boolean {
  return !LANGUAGES.includes(language) && template.languages[0] !== language;
}
