// Writes an image's files as a tree, in the three parts that core/trees/image.ts describes.
import { SANDBOX_HOME } from '../../core/contract/sandbox.js';
import type { BuildState } from '../../core/planning/build-plan.js';
import { forEachInTurns } from '../../core/system/long-loop.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { asImageTree, type ImageTree } from '../../core/trees/image.js';
import type { ImageInfo, Tree } from '../../core/trees/tree.js';
import { footprintOfFolder, type ImageFolder, recordsOfFolder } from '../images/built/files.js';
import { type Build, requireRoom } from './context.js';
import type { CopiedFolder } from './writable-folders.js';

export interface NewImage {
  id?: string;
  files: ImageFolder;
  /** If the home folder is among these, it comes first. */
  copiedFolders: readonly CopiedFolder[];
  state: BuildState;
  info: Pick<ImageInfo, 'bytes' | 'folders' | 'versions' | 'limits' | 'warmsContext' | 'shell' | 'start'>;
}

export async function commitImage(build: Build, draft: TreeDraft, image: NewImage): Promise<ImageTree> {
  const { caller, images } = build;
  const { id, files, copiedFolders, state, info } = image;
  const roots: Tree['roots'] = {};
  let homePacks = 0;
  for (const { path, folder } of copiedFolders) {
    roots[path] = footprintOfFolder(folder);
    await addFolder(draft, folder, path);
    if (path === SANDBOX_HOME) homePacks = draft.endIndexPack();
  }
  const folderPacks = draft.endIndexPack();
  await addFolder(draft, files, '');
  requireRoom(build, draft);
  const { owner } = caller;
  const { user, workdir } = state;
  const sealed = await images.seal(owner, state);
  const tree = await draft.commit(
    { roots, image: { ...info, ...sealed, owner, user, workdir, homePacks, folderPacks } },
    id,
  );
  return asImageTree(tree);
}

async function addFolder(draft: TreeDraft, folder: ImageFolder, path: string): Promise<void> {
  await forEachInTurns(recordsOfFolder(folder, path), (record) => {
    draft.addRecord(record);
    return draft.keepPace();
  });
}
