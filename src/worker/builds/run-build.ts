// One build in the worker, from start to finish. build-host.ts has already claimed its record.
import type { StartCommand } from '../../core/config/template.js';
import type { BuildSpec } from '../../core/contract/builds.js';
import { MB } from '../../core/contract/disk.js';
import { SANDBOX_HOME } from '../../core/contract/sandbox.js';
import { type BuildState, homeOf, planBuild } from '../../core/planning/build-plan.js';
import { newTreeId } from '../../core/trees/draft.js';
import { asImageTree, type ImageTree } from '../../core/trees/image.js';
import type { Tree } from '../../core/trees/tree.js';
import { archiveOf, prepareImageFiles } from '../images/built/archive.js';
import { applyTree, loadImageFiles } from '../images/built/files.js';
import { findBase } from './base.js';
import { addToCache, type Build, cacheHashOf, findCached, withDraft } from './context.js';
import { commitImage } from './image-commit.js';
import { runSteps } from './steps.js';
import { tryImage } from './trial.js';
import { planWritableFolders } from './writable-folders.js';

/** E2B's SDKs wait for a port with one of these commands, and few images have `ss`. */
const WAIT_FOR_PORT = /^(?:\[ -n "\$\(ss -Htuln sport = :(\d{1,5})\)" \]|ss -tuln \| grep :(\d{1,5}))$/;
const MAX_PORT = 65_535;

interface ImageParts {
  base: ImageTree;
  changes: Tree;
  state: BuildState;
  start: StartCommand | undefined;
}

/** Returns the image, which the build's record holds. With nothing changed since an earlier build, it starts no container. */
export async function runBuild(build: Build): Promise<ImageTree> {
  const { spec, log } = build;
  const base = await findBase(build);
  const { user, workdir } = base.image;
  const plan = planBuild(spec.steps, { user, workdir, ...(await build.images.variablesOf(base)) });

  const changes = await runSteps(build, base, plan.steps);

  log.step = 'finalize';
  const start = startCommandOf(spec, base);
  const hash = cacheHashOf(
    'image',
    changes.id,
    plan.state,
    start,
    spec.findsReadyPort,
    build.sandboxSize,
    build.images.keyId,
  );
  const cached = await findCached(build, hash);
  const image = cached
    ? asImageTree(cached)
    : await makeImage(build, { base, changes, state: plan.state, start }, hash);
  const languages = Object.keys(image.image.versions).join(', ') || 'none';
  log.add(
    'info',
    `Ready: ${Math.ceil(image.image.bytes / MB)} MiB${cached ? ' (cached)' : ''}. Languages: ${languages}`,
  );
  return image;
}

/** A template keeps its base's start command unless it gives either command itself. */
function startCommandOf({ startCommand, readyCommand }: BuildSpec, base: ImageTree): StartCommand | undefined {
  if (!startCommand && !readyCommand) return base.image.start;
  const command = startCommand || ':';
  const [, current, older] = WAIT_FOR_PORT.exec(readyCommand ?? '') ?? [];
  const readyPort = Number(current ?? older);
  return readyPort > 0 && readyPort <= MAX_PORT ? { command, readyPort } : { command, readyCommand };
}

async function makeImage(build: Build, { base, changes, state, start }: ImageParts, hash: string): Promise<ImageTree> {
  const { trees, images, settings, signal, log } = build;
  await build.waitForTurn();
  log.add('info', 'Making the image, and trying it');
  const files = await loadImageFiles(trees.reader, base);
  await applyTree(files, trees.reader, changes);
  const bytes = await prepareImageFiles(files, settings.imageMb);
  const writable = planWritableFolders(files, {
    inherited: base.image.folders,
    wanted: [homeOf(state.user), state.workdir ?? SANDBOX_HOME],
    homeMb: build.sandboxSize.homeMb,
  });
  for (const warning of writable.warnings) log.add('warn', warning);

  // The image is held until its tree exists, because a worker removes any image that has none.
  const id = newTreeId();
  const image = await images.fetched.hold(
    { id, owner: build.caller.owner, bytes, openArchive: async () => archiveOf(files, trees.reader) },
    signal,
  );
  try {
    const baseLanguages = Object.keys(base.image.versions);
    const { workdir, ...found } = await tryImage(build, { ...writable, image, state, start, baseLanguages });
    const { limits, warmsContext } = base.image;
    const info = { ...found, bytes, limits, warmsContext, folders: writable.folders };
    return await withDraft(build, async (draft) => {
      draft.reuse([...base.packs, ...changes.packs]);
      const tree = await commitImage(build, draft, { ...writable, id, files, info, state: { ...state, workdir } });
      await addToCache(build, hash, tree);
      return tree;
    });
  } finally {
    image.release();
  }
}
