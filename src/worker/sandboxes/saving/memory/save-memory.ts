// Saves the memory of a sandbox that is in a VM, as a part of the tree that has its files. So it is shared with snapshots
// and forks, counted, backed up and deleted as they are.
import { storedLimitReached } from '../../../../core/contract/quotas.js';
import { packsOfMemory, type SealedBlob, type Tree, withMemory } from '../../../../core/trees/tree.js';
import type { ContainerVm } from '../../../engines/engine.js';
import type { Quiescence } from '../../../guest-client/guest.js';
import type { SavingContext } from '../context.js';
import { withDraftFor } from '../limits.js';
import { type BlobKeys, writeBlob } from './blobs.js';
import type { ContainerLayout, Handover } from './handover.js';

/** Only a sandbox in a VM has this. */
export interface MemorySource extends Pick<BlobKeys, 'sealer'> {
  vm: ContainerVm;
  describe(volumes: ContainerLayout['volumes'], quiescence: Quiescence): Handover;
  /** The files are saved all the same. */
  onFailure(error: unknown): void;
}

export interface MemorySave {
  source: MemorySource;
  volumes: ContainerLayout['volumes'];
  files: Tree;
  /** The sandbox's record has this tree now, and will let go of its memory. */
  replaced: Tree | undefined;
  /** Gives the new tree to the sandbox's record. */
  record(tree: Tree): Promise<void>;
}

/** The sandbox's processes must be held. Nothing is lost without memory but processes, so the key's quota always holds. */
export function saveMemory(
  context: SavingContext,
  { source, volumes, files, replaced, record }: MemorySave,
): Promise<void> {
  const { vm, sealer } = source;
  const keys = { sealer, owner: context.owner };
  const freedBytes = packsOfMemory(replaced?.memory).reduce((sum, { bytes }) => sum + bytes, 0);
  return withDraftFor(context, 'caller', async (draft) => {
    const requireRoom = (): void => {
      if (draft.bytesLeft + freedBytes <= 0) throw storedLimitReached(draft.room.limit, context.storedMb());
    };
    const write = (chunks: AsyncIterable<Buffer> | Buffer[]): Promise<SealedBlob> =>
      writeBlob(draft, chunks, keys, requireRoom);
    requireRoom();
    const memory = await context.guest.whileQuiesced(async (quiescence) => {
      const handover = await write([Buffer.from(JSON.stringify(source.describe(volumes, quiescence)))]);
      return { format: vm.memoryFormat, handover, vm: await vm.saveMemory(write) };
    });
    await record(await draft.commitCopy(withMemory(files, memory)));
  });
}
