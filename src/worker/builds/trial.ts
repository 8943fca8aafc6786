// Tries a new image in the containers that its key will get, before anyone can use it. So an image that can't start fails
// its own build, and the template's previous one stays in use.
import { givesRootToBuilt, sandboxHomeOf } from '../../core/config/built-template.js';
import type { StartCommand } from '../../core/config/template.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { fitFoldersToMemory, SANDBOX_HOME, SandboxError } from '../../core/contract/sandbox.js';
import { findLanguage } from '../../core/languages/index.js';
import type { BuildState } from '../../core/planning/build-plan.js';
import { forEachInTurns } from '../../core/system/long-loop.js';
import type { TreeRecord } from '../../core/trees/records.js';
import type { ImageInfo } from '../../core/trees/tree.js';
import { supervise } from '../executions/supervise.js';
import { withStandIns } from '../images/built/built-images.js';
import { recordsOfFolder } from '../images/built/files.js';
import type { HeldImage } from '../images/fetched/fetched-images.js';
import { makeSandboxFolders } from '../sandboxes/apply-template.js';
import { toTreeError } from '../trees/errors.js';
import { OWN_AREA } from '../trees/restore.js';
import { importTree } from '../trees/transfer.js';
import { type BuildContainer, findShell, isAt, withContainer } from './container.js';
import type { Build } from './context.js';
import { tryStartCommand } from './start-trial.js';
import type { CopiedFolder, WritableFolders } from './writable-folders.js';

/** Every image is asked for these, besides those that its base has. Others need more of an image than their compiler. */
const COMMON_LANGUAGES = ['python', 'javascript', 'bash'];
const VERSION_TIMEOUT_MS = 30_000;
const VERSION_OUTPUT_BYTES = 1024;
const MAX_VERSION_CHARACTERS = 32;

export interface Trial extends WritableFolders {
  image: HeldImage;
  state: BuildState;
  baseLanguages: readonly string[];
  start: StartCommand | undefined;
}

export type TrialResult = Pick<ImageInfo, 'versions' | 'shell' | 'workdir' | 'start'>;

export async function tryImage(build: Build, trial: Trial): Promise<TrialResult> {
  const { image, folders, copiedFolders } = trial;
  // The build has reserved no more of the worker than its own size.
  const size = fitFoldersToMemory({
    ...build.sandboxSize,
    memoryMb: Math.min(build.sandboxSize.memoryMb, build.size.memoryMb),
    cpus: Math.min(build.sandboxSize.cpus, build.size.cpus),
  });
  if (!givesRootToBuilt(build.policy())) {
    return withContainer(build, { image, hasRoot: false, size, folders }, async (container) => {
      await copyFolders(build, container, copiedFolders);
      return tryAsSandbox(build, container, trial, await findVersions(build, container, trial));
    });
  }
  // Only this key's executions have no root. They get a copy of the home folder, and no other mount.
  const versions = await withContainer(build, { image, hasRoot: false, size }, async (container) => {
    const home = copiedFolders.filter(({ path }) => path === SANDBOX_HOME);
    await copyFolders(build, container, home).catch((error: unknown) => {
      if (!(error instanceof SandboxError)) throw error;
      build.log.add('warn', error.message);
    });
    return findVersions(build, container, trial);
  });
  return withContainer(build, { image, hasRoot: true, size }, async (container) => {
    await makeSandboxFolders(container.guest, folders);
    return tryAsSandbox(build, container, trial, versions);
  });
}

async function tryAsSandbox(
  build: Build,
  container: BuildContainer,
  { state, start, folders }: Trial,
  versions: ImageInfo['versions'],
): Promise<TrialResult> {
  const shell = await findShell(container);
  const workdir = await checkWorkdir(build, container, state.workdir);
  const home = sandboxHomeOf({ user: state.user, folders }, container.hasRoot);
  const settings = { shell, cwd: workdir ?? SANDBOX_HOME, env: { HOME: home, ...withStandIns(state.buildEnv) } };
  return { versions, shell, workdir, start: start && (await tryStartCommand(build, container, start, settings)) };
}

async function copyFolders(
  { trees }: Build,
  { guest, size }: BuildContainer,
  copiedFolders: readonly CopiedFolder[],
): Promise<void> {
  const records: TreeRecord[] = [];
  for (const { path, folder } of copiedFolders) {
    await forEachInTurns(recordsOfFolder(folder, path), (record) => records.push(record));
  }
  await importTree(guest, trees.reader, OWN_AREA, [records]).catch(
    toTreeError(
      `The files of ${SANDBOX_HOME} could not be copied into a container with no root, which has ${size.homeMb} MiB for them.`,
    ),
  );
}

async function findVersions(
  { signal }: Build,
  container: BuildContainer,
  trial: Trial,
): Promise<ImageInfo['versions']> {
  const versions: ImageInfo['versions'] = {};
  for (const name of new Set([...trial.baseLanguages, ...COMMON_LANGUAGES])) {
    const argv = findLanguage(name)?.version;
    if (!argv) continue;
    const env = container.environmentWith(withStandIns(trial.state.env));
    const limits = { timeoutMs: VERSION_TIMEOUT_MS, outputBytes: VERSION_OUTPUT_BYTES };
    const launch = { ...limits, argv, env, cwd: '/', stdin: Buffer.alloc(0), mergeOutput: true };
    const { exitCode, stdout } = await supervise(container, launch, signal);
    const version = /\d+(?:\.\d+)+/.exec(stdout.bytes.toString())?.[0] ?? 'unknown';
    if (exitCode === 0) versions[name] = version.slice(0, MAX_VERSION_CHARACTERS);
  }
  return versions;
}

async function checkWorkdir(
  { log }: Build,
  container: BuildContainer,
  workdir: string | undefined,
): Promise<string | undefined> {
  if (workdir === undefined || (await isAt(container, workdir, 'folder'))) return workdir;
  log.add('warn', `The image has no folder ${quoteForMessage(workdir)}, so its sandboxes work in ${SANDBOX_HOME}.`);
  return undefined;
}
