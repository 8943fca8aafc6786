// Turns a build's steps into exactly what will run. ENV, USER and WORKDIR change only what later steps get, so all of
// that is worked out here, with no container.
import { posix } from 'node:path';
import type { BuildStep } from '../contract/builds.js';
import { environmentSchema } from '../contract/fields.js';
import { quoteForMessage } from '../contract/problems.js';
import { SANDBOX_HOME, SANDBOX_USER, SandboxError } from '../contract/sandbox.js';
import { MAX_PATH_BYTES } from '../system/path-limits.js';
import { expandVariables } from './variables.js';

const MAX_ENV_CHARACTERS = 64 * 1024;
const MAX_TITLE_CHARACTERS = 300;
const USER_NAME = /^(?:[a-z_][\w.-]{0,31}|\d{1,10})$/i;
const GLOB_CHARACTER = /[*?[{]/;

export interface BuildState {
  user: string;
  /** Until a step sets this, each user works in its home folder. */
  workdir: string | undefined;
  /** The steps and the start command get these variables. */
  buildEnv: Readonly<Record<string, string>>;
  /** Every program of the template gets these. */
  env: Readonly<Record<string, string>>;
}

export type BuildAction =
  | { kind: 'run'; command: string; user: string; cwd: string }
  /** `source` is a path in the upload. A `target` that ends with a slash is a folder. */
  | { kind: 'copy'; filesHash: string; source: string; target: string; mode: string }
  | { kind: 'makeFolder'; path: string }
  | { kind: 'addAccount'; name: string };

export interface PlannedStep {
  /** Steps are numbered from 1. */
  number: number;
  /** This is for the log, and has no variable's value. */
  title: string;
  /** This is undefined for a step that changes no file. */
  action: BuildAction | undefined;
  env: BuildState['buildEnv'];
  force: boolean;
}

export interface BuildPlan {
  steps: PlannedStep[];
  /** The template has this state after the last step. */
  state: BuildState;
}

export class InvalidStepError extends SandboxError {
  constructor(
    readonly step: number,
    message: string,
  ) {
    super('invalid', message);
  }
}

export const INITIAL_STATE: BuildState = { user: SANDBOX_USER, workdir: undefined, buildEnv: {}, env: {} };

export function homeOf(user: string): string {
  if (user === 'root' || user === '0') return '/root';
  return /^\d+$/.test(user) ? SANDBOX_HOME : `/home/${user}`;
}

export function planBuild(steps: readonly BuildStep[], base: BuildState): BuildPlan {
  let state = base;
  const startEnv = { ...base.buildEnv };
  const planned = steps.map((step, index): PlannedStep => {
    const number = index + 1;
    try {
      const { action, next } = planStep(step, state);
      state = { ...state, ...next };
      // An ARG is often a token, and whatever the start command gets, a sandbox's programs can read.
      const isLasting = step.type === 'ENV' && step.persist !== false;
      for (const name of isLasting ? namesIn(step) : []) startEnv[name] = state.buildEnv[name] ?? '';
      return { number, title: titleOf(step), action, env: state.buildEnv, force: step.force ?? false };
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw new InvalidStepError(number, error.message);
    }
  });
  return { steps: planned, state: { ...state, buildEnv: startEnv } };
}

/** This and the functions below it throw a RangeError for a step that is not valid. */
function planStep(step: BuildStep, state: BuildState): { action?: BuildAction; next?: Partial<BuildState> } {
  const [first = '', second] = step.args;
  switch (step.type) {
    case 'RUN': {
      const user = second ? parseUser(second, state) : state.user;
      return { action: { kind: 'run', command: first, user, cwd: state.workdir ?? homeOf(user) } };
    }
    case 'COPY':
      return { action: planCopy(step, state) };
    case 'ENV':
      return { next: planVariables(step, state) };
    case 'WORKDIR': {
      const workdir = posix.resolve(state.workdir ?? '/', expandPath(first, state));
      return { action: { kind: 'makeFolder', path: workdir }, next: { workdir } };
    }
    case 'USER': {
      const user = parseUser(first, state);
      return { action: { kind: 'addAccount', name: user }, next: { user } };
    }
  }
}

function expand(text: string, { buildEnv, user }: BuildState, maxLength: number): string {
  return expandVariables(text, new Map([['HOME', homeOf(user)], ...Object.entries(buildEnv)]), maxLength);
}

function expandPath(text: string, state: BuildState): string {
  const path = expand(text, state, MAX_PATH_BYTES).replace(/^~(?=\/|$)/, homeOf(state.user));
  if (path === '') throw new RangeError('Its path is empty.');
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) throw new RangeError(`Its path is over ${MAX_PATH_BYTES} bytes.`);
  return path;
}

/** A group may follow a colon. It makes no difference, because a container has one user. */
function parseUser(text: string, state: BuildState): string {
  const [name = ''] = expand(text, state, MAX_PATH_BYTES).trim().split(':');
  if (!USER_NAME.test(name)) throw new RangeError(`${quoteForMessage(name)} is no name for a user.`);
  return name;
}

function planCopy({ args, filesHash }: BuildStep, state: BuildState): BuildAction {
  const [pattern = '', targetText = '', , mode = ''] = args;
  if (!filesHash) throw new RangeError('It has no filesHash.');
  if (!/^([0-7]{3,5})?$/.test(mode))
    throw new RangeError(`${quoteForMessage(mode)} is no mode. Give one such as 0755.`);
  const parts = posix.normalize(pattern).split('/');
  if (parts.includes('..'))
    throw new RangeError(`Its source ${quoteForMessage(pattern)} is outside the build's folder.`);
  const firstGlob = parts.findIndex((part) => GLOB_CHARACTER.test(part));
  const source = posix.resolve('/', ...(firstGlob === -1 ? parts : parts.slice(0, firstGlob)));
  const target = expandPath(targetText, state);
  const slash = /(^|\/)\.{0,2}$/.test(target) ? '/' : '';
  const absolute = posix.resolve(state.workdir ?? homeOf(state.user), target);
  return { kind: 'copy', filesHash, source, target: posix.join(absolute, slash), mode };
}

function namesIn({ args }: Pick<BuildStep, 'args'>): string[] {
  return args.filter((_, index) => index % 2 === 0);
}

function planVariables({ args, persist }: BuildStep, state: BuildState): Partial<BuildState> {
  if (args.length % 2 !== 0) throw new RangeError('It must have a value for each name.');
  const names = namesIn({ args });
  const values = args.filter((_, index) => index % 2 === 1);
  const added = Object.fromEntries(
    names.map((name, index) => [name, expand(values[index] ?? '', state, MAX_ENV_CHARACTERS)]),
  );
  const buildEnv = { ...state.buildEnv, ...added };
  const reason = whyVariablesUnusable(buildEnv);
  if (reason) throw new RangeError(reason);
  return { buildEnv, env: persist ? { ...state.env, ...added } : state.env };
}

export function whyVariablesUnusable(variables: BuildState['env']): string | undefined {
  if (Object.entries(variables).join().length > MAX_ENV_CHARACTERS) {
    return `The variables are over ${MAX_ENV_CHARACTERS} characters in all.`;
  }
  const [issue] = environmentSchema.safeParse(variables).error?.issues ?? [];
  if (issue?.code === 'invalid_key') return `${quoteForMessage(String(issue.path[0]))} is no variable name.`;
  return issue && `The variables are not valid: ${issue.message}`;
}

export function titleOf({ type, args }: BuildStep): string {
  const shown = { RUN: args.slice(0, 1), COPY: args.slice(0, 2), ENV: namesIn({ args }) };
  const words = type === 'USER' || type === 'WORKDIR' ? args : shown[type];
  const title = [type, ...words].join(' ').replace(/\s+/g, ' ');
  return title.length > MAX_TITLE_CHARACTERS ? `${title.slice(0, MAX_TITLE_CHARACTERS).toWellFormed()}…` : title;
}
