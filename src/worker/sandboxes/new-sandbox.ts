// Gathers what a sandbox starts from: an api's request, its template, and any files and settings that were saved.
import type { Template } from '../../core/config/template.js';
import type { NetworkRequest } from '../../core/contract/network.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import {
  checkEnvironmentSize,
  type Lifetime,
  SANDBOX_HOME,
  SandboxError,
  type VolumeMount,
} from '../../core/contract/sandbox.js';
import { keepsAllFiles } from '../../core/contract/sandbox-end.js';
import type { CreateCall } from '../../core/contract/worker-calls.js';
import { isInside } from '../../core/policy/mounts.js';
import type { SavedSandbox } from '../../core/store/sandbox-leases.js';
import { folderFilesOf } from '../../core/trees/image.js';
import { retryWhileStale } from '../../core/trees/retry-while-stale.js';
import { footprintOf, hasSystemChanges, memoryMbFor, type Tree, usedRootsOf } from '../../core/trees/tree.js';
import { hasFewNeighbours, hidesNothing } from '../images/sandbox-folders.js';
import type { JobContainers } from '../pool/job-containers.js';
import { toTreeError } from '../trees/errors.js';
import type { SavingStores } from './saving/context.js';
import type { Sealer } from './saving/sealer.js';

export interface NewSandbox {
  call: CreateCall;
  template: Template;
  containers: JobContainers;
  /** These are the further writable folders that the template's image has room for. */
  templateFolders: readonly string[];
  /** These are the template's folders, and any others that saved files need. */
  folders: readonly string[];
  /** These are the paths of volumes that are in no writable folder, and so need one each. */
  volumeFolders: readonly string[];
  saved: SavedSandbox | undefined;
  /** These are the files of a built image that the sandbox's writable folders would hide, unless it has saved ones. */
  imageFiles?: Tree | undefined;
  env: Record<string, string>;
  network: NetworkRequest;
  /** This is how much of the sandbox's memory its saved files and its volumes will take. */
  filesMb: number;
  /** The sandbox could not be set up with its saved memory, so it gets only its files. */
  hasFailedWithMemory?: boolean;
}

export async function describeNewSandbox(
  request: Pick<NewSandbox, 'call' | 'template' | 'containers' | 'templateFolders'>,
  stores: SavingStores & { sealer: Sealer },
): Promise<NewSandbox> {
  const { call, template } = request;
  const mounts = call.description.volumeMounts ?? [];
  const toError = toTreeError('The saved state cannot be used.');
  const saved = call.action === 'restore' ? await stores.leases.readSaved(call.id).catch(toError) : undefined;
  if (call.previous && !saved) throw new SandboxError('unavailable', 'The sandbox ended before it was restored.');
  const settings = saved && (await stores.sealer.open(call.caller.owner, saved.sealed).catch(toError));
  const env = { ...settings?.env, ...call.env };
  if (settings && call.network) checkEnvironmentSize(env);

  if (saved && hasSystemChanges(saved.tree) && !template.root) {
    throw new SandboxError(
      'conflict',
      `The files were saved with root, which the template "${template.name}" no longer has. They are kept. The ` +
        'operator can give it root: true again.',
    );
  }
  // A writable system has room for any folder, and needs no mount for it.
  const { folders, volumeFolders } = template.root
    ? { folders: [], volumeFolders: [] }
    : foldersToMount(request.templateFolders, saved?.tree, mounts);

  const imageFiles = template.tree && !template.root && !saved ? folderFilesOf(template.tree) : undefined;
  let filesMb = memoryMbFor(footprintOf(saved?.tree ?? imageFiles));
  for (const { id } of mounts) filesMb += await retryWhileStale(() => volumeMbOf(id, stores)).catch(toError);
  const network = call.network ?? settings?.network ?? {};
  return { ...request, folders, volumeFolders, saved, imageFiles, env, network, filesMb };
}

function foldersToMount(
  templateFolders: readonly string[],
  tree: Tree | undefined,
  mounts: readonly VolumeMount[],
): Pick<NewSandbox, 'folders' | 'volumeFolders'> {
  // A folder that the operator has since taken out of the template is still there for the files that are in it.
  const savedFolders = tree ? usedRootsOf(tree).filter((path) => path !== '/tmp' && path !== SANDBOX_HOME) : [];
  const folders = [...new Set([...templateFolders, ...savedFolders])];
  const writable = ['/tmp', SANDBOX_HOME, ...folders];
  const volumeFolders = mounts
    .map(({ path }) => path)
    .filter((path) => !writable.some((folder) => path === folder || isInside(path, folder)));
  return { folders, volumeFolders };
}

async function volumeMbOf(id: string, { volumes, trees }: SavingStores): Promise<number> {
  const treeId = (await volumes.find(id))?.tree;
  return treeId ? memoryMbFor(footprintOf(await trees.records.get(treeId))) : 0;
}

/**
 * A caller's path is tried in an ordinary container first, so that the engine is never given one that it can't mount.
 * Returns the paths that it can. A sandbox that is restored goes without the others, because its image may have changed.
 */
export async function checkVolumeFolders(request: NewSandbox): Promise<string[]> {
  const { call, containers, templateFolders, volumeFolders } = request;
  if (volumeFolders.length === 0) return [];
  const { guest } = await containers.acquire({ ...call.description.size, folders: templateFolders }, 'sandbox');
  const usable: string[] = [];
  try {
    for (const path of volumeFolders) {
      if ((await hidesNothing(guest, path)) && (await hasFewNeighbours(guest, path))) usable.push(path);
      else if (!call.previous) throw cannotMountAt(path);
    }
  } finally {
    await containers.destroyAll();
  }
  return usable;
}

function cannotMountAt(path: string): SandboxError {
  return new SandboxError(
    'invalid',
    `volumeMounts: the template has files, or a link, at ${quoteForMessage(path)}, or very many beside it. ` +
      'Choose a path such as /mnt/volume.',
  );
}

/** A sandbox that is restored keeps its start, and one that was only moved also keeps the time that it has run for. */
export function firstLifetimeOf(
  { call, saved }: NewSandbox,
  keptProcesses: boolean,
): Omit<Lifetime, 'state' | 'endAt'> {
  const { previous, pausedMs } = call;
  const now = Date.now();
  if (!previous || !saved) return { startedAt: now, pausedMs };
  const { cause } = previous;
  const { state, startedAt, resumedAt, restored: earlier } = previous.lifetime;
  const latest = { cause, filesSavedAt: saved.savedAt, isUntold: keepsAllFiles(cause) ? undefined : true };
  // A loss that the caller has not heard of must not be hidden by a later restore.
  const restored = { ...(earlier?.isUntold ? earlier : latest), at: now, keptProcesses: keptProcesses || undefined };
  return { startedAt, pausedMs, restored, resumedAt: state === 'paused' ? now : resumedAt };
}
