// Saves the memory of a sandbox that is in a VM, as a part of the tree that has its files. So it is shared with snapshots
// and forks, counted, backed up and deleted as they are.
import { MB } from '../../../../core/contract/disk.js';
import { storedLimitReached } from '../../../../core/contract/quotas.js';
import type { StorageRoom } from '../../../../core/store/tree-records.js';
import { type SealedBlob, type Tree, withMemory } from '../../../../core/trees/tree.js';
import type { ContainerVm } from '../../../engines/engine.js';
import type { Quiescence } from '../../../guest-client/guest.js';
import type { SavingContext } from '../context.js';
import { withDraftFor } from '../limits.js';
import type { Limit } from '../shared-limit.js';
import { type BlobKeys, writeBlob } from './blobs.js';
import type { ContainerLayout, Handover } from './handover.js';

/** A snapshot or a fork is refused unless its key has some room left after the save. */
const SPARE_BYTES = MB;

/** Only a sandbox in a VM has this. */
export interface MemorySource extends Pick<BlobKeys, 'sealer'> {
  vm: ContainerVm;
  /** This bounds the saves that follow a pause or a move, which must not hold up those of other sandboxes' files. */
  limitSaves: Limit;
  savesOver: AbortSignal;
  describe(volumes: ContainerLayout['volumes'], quiescence: Quiescence): Handover;
  /** The files are saved all the same. */
  onFailure(error: unknown): void;
}

export interface MemorySave {
  source: MemorySource;
  volumes: ContainerLayout['volumes'];
  files: Tree;
  /** Gives the new tree to the sandbox's record. */
  record(tree: Tree): Promise<void>;
}

/** The sandbox's processes must be held. Nothing is lost without memory but processes, so the key's quota always holds. */
export function saveMemory(context: SavingContext, { source, volumes, files, record }: MemorySave): Promise<void> {
  const { vm, sealer } = source;
  const keys = { sealer, owner: context.owner };
  const checkRoom = ({ bytes, limit }: StorageRoom, newBytes: number): void => {
    source.savesOver.throwIfAborted();
    if (bytes - newBytes < SPARE_BYTES) throw storedLimitReached(limit, context.storedMb());
  };
  return withDraftFor(context, 'caller', async (draft) => {
    const requireRoom = (): void => checkRoom(draft.room, draft.newBytes);
    const write = (chunks: AsyncIterable<Buffer> | Buffer[]): Promise<SealedBlob> =>
      writeBlob(draft, chunks, keys, requireRoom);
    requireRoom();
    const memory = await context.guest.whileQuiesced(async (quiescence) => {
      const handover = await write([Buffer.from(JSON.stringify(source.describe(volumes, quiescence)))]);
      return { format: vm.memoryFormat, handover, vm: await vm.saveMemory(write) };
    });
    // The key's other sandboxes may have taken the room meanwhile.
    checkRoom(await withDraftFor(context, 'caller', async ({ room }) => room), draft.newBytes);
    await record(await draft.commitCopy(withMemory(files, memory)));
  });
}
