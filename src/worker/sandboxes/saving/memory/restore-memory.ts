// Brings a sandbox back with its memory, if that was saved and can be used. Otherwise it says why not, and the sandbox is
// restored from its files.
import { json } from 'node:stream/consumers';
import { SandboxError } from '../../../../core/contract/sandbox.js';
import { keepsSavedMemory } from '../../../../core/contract/sandbox-end.js';
import { StorageUnavailableError } from '../../../../core/storage/storage.js';
import type { Log } from '../../../../core/telemetry/log.js';
import type { TreeMemory } from '../../../../core/trees/tree.js';
import type { TreeStore } from '../../../../core/trees/tree-store.js';
import { type MemoryFormat, MemoryFormatError } from '../../../engines/engine.js';
import type { HeldContainer } from '../../../pool/job-containers.js';
import { toTreeError } from '../../../trees/errors.js';
import type { NewSandbox } from '../../new-sandbox.js';
import { type BlobKeys, readBlob } from './blobs.js';
import { HANDOVER_VERSION, type Handover, handlesOf, type RestoredMemory } from './handover.js';

/** Each of these follows the word "because". */
const LOSSES: Record<keyof MemoryFormat | 'unsaved' | 'engine' | 'folders' | 'failed', string> = {
  software: 'Fumehood, QEMU or the kernel has been upgraded since it was saved.',
  processor: 'this worker has another kind of processor.',
  image: "its template's image has changed since it was saved.",
  size: 'the sandbox has another size now.',
  folders: 'the sandbox needs a folder that it did not have then.',
  unsaved: 'none was saved with its files.',
  engine: 'this worker does not run microVMs.',
  failed: 'it is damaged, or its VM did not start.',
};

export type MemoryLoss = keyof typeof LOSSES;

export type MemoryOutcome = { container: HeldContainer; restored: RestoredMemory } | { loss: MemoryLoss | undefined };

export interface MemoryStores extends Pick<BlobKeys, 'sealer'> {
  trees: Pick<TreeStore, 'reader'>;
  log: Log;
}

/** What a program left in the sandbox's memory may be the cause, and must not keep the caller from the files. */
export class MemorySetUpError extends Error {
  override name = 'MemorySetUpError';
}

export function describeMemoryLoss(loss: MemoryLoss): string {
  return `The sandbox's memory could not be restored, because ${LOSSES[loss]} It has its files, but none of its earlier processes, and its code contexts start afresh.`;
}

export async function restoreMemory(request: NewSandbox, stores: MemoryStores): Promise<MemoryOutcome> {
  const { call, saved, containers } = request;
  if (!saved || (call.previous && !keepsSavedMemory(call.previous.cause))) return { loss: undefined };
  const { memory } = saved.tree;
  if (!memory) return { loss: containers.profile.vm && 'unsaved' };
  const outcome = request.hasFailedWithMemory ? { loss: 'failed' as const } : await tryToStart(memory, request, stores);
  if ('loss' in outcome && call.needsMemory) {
    throw new SandboxError('unavailable', 'The worker cannot restore its memory.');
  }
  return outcome;
}

async function tryToStart(memory: TreeMemory, request: NewSandbox, stores: MemoryStores): Promise<MemoryOutcome> {
  try {
    return await startFrom(memory, request, stores);
  } catch (error) {
    await request.containers.destroyAll();
    // An outage passes, so the caller is told to try again, and loses nothing.
    if (error instanceof StorageUnavailableError) return toTreeError('The saved memory could not be read.')(error);
    if (error instanceof MemoryFormatError) return { loss: error.difference };
    stores.log.warn({ err: error }, "a sandbox's memory could not be restored");
    return { loss: 'failed' };
  }
}

async function startFrom(
  memory: TreeMemory,
  request: NewSandbox,
  { trees, sealer }: MemoryStores,
): Promise<MemoryOutcome> {
  const { call, containers } = request;
  const keys = { sealer, owner: call.caller.owner };
  // A worker wrote this, and its encryption shows that nothing has changed it since.
  const handover = (await json(readBlob(trees.reader, memory.handover, keys))) as Handover;
  if (handover.version !== HANDOVER_VERSION) return { loss: 'software' };
  const { folders } = handover;
  if (![...request.folders, ...request.volumeFolders].every((path) => folders.includes(path)))
    return { loss: 'folders' };

  const state = readBlob(trees.reader, memory.vm, keys);
  const container = await containers.restore({ ...call.description.size, folders }, { format: memory.format, state });
  if (!container) return { loss: 'engine' };
  const processes = await container.guest.reattach(handover.nextId, handlesOf(handover));
  return { container, restored: { handover, processes } };
}
