// Writes a volume's map of files as a new tree.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TreeDraft } from './draft.js';
import type { TreeReader } from './reader.js';
import { type Block, encodeRecord, RecordType, type TreeRecord } from './records.js';
import { type Footprint, packsWorthKeeping, type Tree, toWholePages } from './tree.js';
import {
  hardLinkRecordOf,
  inTreeOrder,
  ROOT_PATH,
  recordsOf,
  type VolumeEntry,
  type VolumeFiles,
  VolumeFilesBuilder,
} from './volume-files.js';

/** At 64 KiB each, this many blocks are 4 MiB at most. */
const BLOCKS_PER_READ = 64;
/** Other calls get their turn after this many entries. */
const ENTRIES_PER_TURN = 1000;

export interface CommittedVolume {
  tree: Tree;
  /** These are the same files, but some of their blocks may have moved. */
  files: VolumeFiles;
}

/** The records are read back as they are written, so that no tree is committed which could not be loaded. */
export async function commitVolumeFiles(
  draft: TreeDraft,
  reader: TreeReader,
  files: VolumeFiles,
): Promise<CommittedVolume> {
  const written = new VolumeFilesBuilder();
  const moved = await moveOutOfWastefulPacks(draft, reader, files);
  for (const original of inTreeOrder(files.values())) {
    const entry = { ...original, blocks: original.blocks.map((block) => moved.get(block) ?? block) };
    const hardLink = hardLinkRecordOf(entry, written.files);
    const records = hardLink ? [hardLink] : recordsOf(entry);
    if (entry.owner) records.push(encodeOwner(entry.owner));
    for (const record of records) {
      written.add(record);
      draft.addRecord(record);
    }
    if (written.files.size % ENTRIES_PER_TURN === 0) await nextTurn();
  }
  const tree = await draft.commit({ roots: { [ROOT_PATH]: volumeFootprintOf(written.files) } });
  return { tree, files: written.files };
}

export function volumeFootprintOf(files: VolumeFiles): Footprint {
  let bytes = 0;
  for (const { blocks, linkedTo } of files.values()) {
    if (linkedTo === undefined) bytes += blocks.reduce((sum, { length }) => sum + toWholePages(length), 0);
  }
  return { bytes, entries: files.size };
}

/** Copies what is still used of mostly unused or very small packs into new ones. Returns each such block's successor. */
async function moveOutOfWastefulPacks(
  draft: TreeDraft,
  reader: TreeReader,
  files: VolumeFiles,
): Promise<Map<Block, Block>> {
  const blocksByPack = new Map<string, Block[]>();
  for (const block of new Set([...files.values()].flatMap(({ blocks }) => blocks))) {
    const blocks = blocksByPack.get(block.pack) ?? [];
    blocksByPack.set(block.pack, blocks);
    blocks.push(block);
  }
  const earlierPacks = [...blocksByPack].flatMap(([id, blocks]) => {
    const bytes = draft.sizeOfEarlierPack(id);
    return bytes === undefined ? [] : { id, bytes, usedBytes: blocks.reduce((sum, { length }) => sum + length, 0) };
  });
  const kept = new Set(packsWorthKeeping(earlierPacks));
  const toMove = earlierPacks.flatMap((pack) => (kept.has(pack) ? [] : (blocksByPack.get(pack.id) ?? [])));

  const moved = new Map<Block, Block>();
  // Files with the same content share a block, and they still do afterwards.
  const successors = new Map<string, Pick<Block, 'pack' | 'packOffset'>>();
  for (let start = 0; start < toMove.length; start += BLOCKS_PER_READ) {
    const batch = toMove.slice(start, start + BLOCKS_PER_READ);
    for (const { block, content } of await reader.blocks(batch)) {
      const place = `${block.pack} ${block.packOffset} ${block.length}`;
      const location = successors.get(place) ?? draft.addContent(content);
      successors.set(place, location);
      moved.set(block, { ...block, ...location });
    }
    await draft.keepPace();
  }
  return moved;
}

function encodeOwner({ uid, gid }: NonNullable<VolumeEntry['owner']>): TreeRecord {
  const payload = Buffer.alloc(8);
  payload.writeUInt32BE(gid, payload.writeUInt32BE(uid));
  return encodeRecord(RecordType.owner, payload);
}
