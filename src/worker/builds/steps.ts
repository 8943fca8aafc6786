// Runs a build's steps in one container with root. After each, all that differs from the base is saved as a tree, under a
// hash of the step and of the tree before it. So a later build starts from the last step that it has in common.
import { MB } from '../../core/contract/disk.js';
import { SANDBOX_USER, SYSTEM_ROOT } from '../../core/contract/sandbox.js';
import type { BuildAction, PlannedStep } from '../../core/planning/build-plan.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { DamagedTreeError } from '../../core/trees/errors.js';
import type { ImageTree } from '../../core/trees/image.js';
import type { Tree } from '../../core/trees/tree.js';
import { EXPORT_FLAGS } from '../guest-client/tree-export.js';
import { toTreeError } from '../trees/errors.js';
import { OWN_AREA, restoreTree } from '../trees/restore.js';
import { exportTree } from '../trees/transfer.js';
import { applyAction } from './actions.js';
import { type BuildContainer, withContainer } from './container.js';
import { addToCache, type Build, cacheHashOf, findCached, requireRoom, storageFull, withDraft } from './context.js';

/** /tmp is saved too, because one step often leaves there what the next one needs. */
const SAVED_ROOTS = ['/tmp', SYSTEM_ROOT];
/** Every build begins by adding the account that E2B's own images have. */
const FIRST_STEP: PlannedStep = {
  number: 0,
  title: '',
  action: { kind: 'addAccount', name: SANDBOX_USER },
  env: {},
  force: false,
};

interface CachedSteps {
  /** This many of the first steps need not run. */
  count: number;
  /** This has their changes. */
  changes: Tree | undefined;
  /** The next step is cached under this tree's id. */
  parent: Tree;
}

/** A step that has run again gives a new tree, so nothing that was built on its earlier result is found any more. */
function hashOf(parent: Tree, action: BuildAction, env: PlannedStep['env']): string {
  return cacheHashOf(parent.id, action, action.kind === 'run' ? env : undefined);
}

/** The first step always gives the same files, so running it again must not cost any template its cache. */
function isParent(step: PlannedStep): boolean {
  return step.action !== undefined && step !== FIRST_STEP;
}

/** Each step's result is looked up, so this build keeps all of them in the cache. */
async function findCachedSteps(build: Build, base: ImageTree, steps: readonly PlannedStep[]): Promise<CachedSteps> {
  const cached: CachedSteps = { count: 0, changes: undefined, parent: base };
  for (const step of steps) {
    if (build.spec.force || step.force) break;
    const { action, env } = step;
    const changes = action ? await findCached(build, hashOf(cached.parent, action, env)) : cached.changes;
    if (!changes) break;
    announce(build, step, steps, ' (cached)');
    cached.changes = changes;
    if (isParent(step)) cached.parent = changes;
    cached.count++;
  }
  return cached;
}

/** Runs the steps that are not cached, and returns what all of them have changed. */
export async function runSteps(build: Build, base: ImageTree, plannedSteps: readonly PlannedStep[]): Promise<Tree> {
  const steps = [FIRST_STEP, ...plannedSteps];
  const cached = await findCachedSteps(build, base, steps);
  const remaining = steps.slice(cached.count);
  if (cached.changes && remaining.every(({ action }) => !action)) {
    for (const step of remaining) announce(build, step, steps, '');
    return cached.changes;
  }
  await build.waitForTurn();
  const image = await build.images.hold(base, build.signal);
  const work = async (container: BuildContainer, draft: TreeDraft): Promise<Tree> => {
    let { changes, parent } = cached;
    if (changes) {
      draft.reuse(changes.packs);
      await restoreTree(container.guest, build.trees.reader, changes, SAVED_ROOTS).catch(
        toTreeError('The cached steps could not be restored.'),
      );
    }
    for (const step of remaining) {
      announce(build, step, steps, '');
      if (!step.action) continue;
      const hash = hashOf(parent, step.action, step.env);
      await applyAction(build, container, step.action, step.env);
      changes = await saveChanges(build, container, draft).catch(toTreeError('Its files could not be saved.'));
      await addToCache(build, hash, changes);
      if (isParent(step)) parent = changes;
    }
    if (!changes) throw new Error('A build always has a first step.');
    return changes;
  };
  return withContainer(build, { image, hasRoot: true, size: build.size }, (container) =>
    withDraft(build, (draft) => work(container, draft)),
  ).finally(image.release);
}

function announce({ log }: Build, { number, title }: PlannedStep, steps: readonly PlannedStep[], note: string): void {
  if (number === FIRST_STEP.number) return;
  log.step = String(number);
  log.add('info', `Step ${number} of ${steps.length - 1}: ${title}${note}`);
}

/** No process is left once a step has ended, so the files are as still as if they were held. */
async function saveChanges(build: Build, { guest, size }: BuildContainer, draft: TreeDraft): Promise<Tree> {
  const roomBytes = draft.bytesLeft;
  const limit =
    roomBytes < size.memoryMb * MB
      ? { maxBytes: roomBytes, error: () => storageFull(build, draft) }
      : { maxBytes: size.memoryMb * MB, error: () => new DamagedTreeError('they are larger than the container') };
  const scope = { ...OWN_AREA, roots: SAVED_ROOTS, skipped: [] };
  await exportTree(guest, {
    ...scope,
    flags: EXPORT_FLAGS.held,
    draft,
    limit,
    onRecord: (record) => draft.addRecord(record),
  });
  requireRoom(build, draft);
  return draft.commit({ roots: {} });
}
