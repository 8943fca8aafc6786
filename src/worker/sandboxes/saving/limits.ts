// Decides how much a save may store. A key that has reached a limit can still save files that have not grown, so that
// it can resume a sandbox, delete files there, and pause it again.
import { MB } from '../../../core/contract/disk.js';
import { storedLimitReached } from '../../../core/contract/quotas.js';
import type { TreeDraft } from '../../../core/trees/draft.js';
import { DamagedTreeError } from '../../../core/trees/errors.js';
import { footprintOf, type Tree } from '../../../core/trees/tree.js';
import type { Export } from '../../trees/transfer.js';
import type { SavingContext } from './context.js';

/** This says who wants a save. */
export type SaveOrigin = 'caller' | 'worker';

/**
 * A save that no caller asked for is not held to the key's quota, because nobody could answer a refusal, and files would
 * be lost. It is held to the key's share of the disk.
 */
export function withDraftFor<T>(
  { trees, owner, storedMb }: SavingContext,
  origin: SaveOrigin,
  write: (draft: TreeDraft) => Promise<T>,
): Promise<T> {
  return trees.withDraft(owner, origin === 'caller' ? storedMb() * MB : undefined, write);
}

export function limitFor(
  { room }: TreeDraft,
  previous: Tree | undefined,
  context: SavingContext,
  overMemory: () => Error = () => new DamagedTreeError('they are larger than the sandbox'),
): Export['limit'] {
  if (room.bytes > 0) return { maxBytes: context.maxBytes, error: overMemory };
  return { maxBytes: footprintOf(previous).bytes, error: () => storedLimitReached(room.limit, context.storedMb()) };
}
