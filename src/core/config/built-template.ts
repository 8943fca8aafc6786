// Describes an image that a caller built as a template, so that the rest of the code treats it like the operator's.
import { mergeLimits } from '../contract/limits.js';
import { SANDBOX_HOME } from '../contract/sandbox.js';
import { findLanguage } from '../languages/index.js';
import { homeOf } from '../planning/build-plan.js';
import type { ImageTree } from '../trees/image.js';
import type { ImageInfo } from '../trees/tree.js';
import type { Policy } from './policy.js';
import type { BuiltTemplate } from './template.js';

export const BUILT_DESCRIPTION = 'Built through the API.';

/** An api can't ask a runtime what it can do, and one that is not listed here may well be unable to give root. */
const RUNTIMES_WITH_ROOT: readonly (string | undefined)[] = [undefined, 'microvm'];

export function givesRootToBuilt({ root, runtime }: Policy): boolean {
  return root && RUNTIMES_WITH_ROOT.includes(runtime);
}

/** Tells whether the key can ask for a container with root on a worker's own runtime, whatever the config file's templates are. */
export function mayUseRootWithoutTemplate({ root, builds, runtime }: Policy): boolean {
  return (root || builds) && runtime === undefined;
}

/** An image has its tools' settings in the home folder of its last user, so that is HOME wherever it is writable. */
export function sandboxHomeOf({ user, folders }: Pick<ImageInfo, 'user' | 'folders'>, hasRoot: boolean): string {
  return hasRoot || folders.includes(homeOf(user)) ? homeOf(user) : SANDBOX_HOME;
}

export function builtTemplateOf(
  name: string,
  tree: ImageTree,
  { root, sandbox = {} }: Pick<BuiltTemplate, 'root'> & Partial<Pick<BuiltTemplate, 'sandbox'>>,
): BuiltTemplate {
  const { versions, limits, warmsContext, folders, start } = tree.image;
  return {
    name,
    tree,
    root,
    sandbox,
    warmsContext,
    folders,
    start,
    description: BUILT_DESCRIPTION,
    languages: Object.keys(versions).flatMap((language) => findLanguage(language) ?? []),
    limits: mergeLimits({}, limits),
    env: {},
    startEnv: {},
    preload: [],
    pool: {},
    runtime: undefined,
    network: { allow: [], secrets: [] },
    files: [],
    instructions: undefined,
  };
}
