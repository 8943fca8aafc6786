// Writes new packs and trees. While a draft is open, nothing that it has written is deleted. When it closes, whatever no
// record has taken over is, so a save that fails leaves nothing behind and changes nothing.
import { createHash, randomBytes } from 'node:crypto';
import { MB } from '../contract/disk.js';
import type { ObjectStore } from '../storage/object-store.js';
import { packKey } from '../store/object-keys.js';
import type { StorageRoom, TreeRecords } from '../store/tree-records.js';
import { DamagedTreeError } from './errors.js';
import { type PackSink, PackWriter } from './pack-writer.js';
import { type BlockLocation, PACK_BYTES, parseBlockLocation, RecordType, type TreeRecord, typeOf } from './records.js';
import type { Tree, TreePack } from './tree.js';

const INDEX_PACK_BYTES = MB;
/** The packs of content are numbered from 0, and those of indexes from here. */
const FIRST_INDEX_PACK = 0x8000_0000;
const MAX_UPLOADS = 3;
const RENEW_INTERVAL_MS = 60_000;
const ID_BYTES = 12;

export function newTreeId(): string {
  return randomBytes(ID_BYTES).toString('hex');
}

export class TreeDraft {
  readonly id = randomBytes(ID_BYTES).toString('hex');
  /** This is how much more the owner could store when the draft was opened. */
  room: StorageRoom = { bytes: 0, limit: 'storedQuota' };
  private readonly content = new PackWriter(this.sinkFor(), PACK_BYTES, 0);
  private readonly index = new PackWriter(
    this.sinkFor((id, bytes) => this.noteIndexPack(id, bytes)),
    INDEX_PACK_BYTES,
    FIRST_INDEX_PACK,
  );
  /** This has the size of each pack that a block may point to. */
  private readonly usablePacks = new Map<string, number>();
  private readonly storedPacks: string[] = [];
  private readonly uploads = new Set<Promise<void>>();
  private failure: unknown;
  private renewal: NodeJS.Timeout | undefined;
  /** These two describe the tree that `addRecord` is building. */
  private indexPacks: Tree['index'] = [];
  private usedBytes = new Map<string, number>();
  /** This counts the content that was added since the draft was opened. */
  newBytes = 0;
  private newIndexBytes = 0;

  private constructor(
    private readonly records: TreeRecords,
    private readonly objects: ObjectStore,
  ) {}

  /** With no `quotaBytes`, only the owner's share of the disk bounds its room. */
  static async open(
    records: TreeRecords,
    objects: ObjectStore,
    owner: string,
    quotaBytes: number | undefined,
  ): Promise<TreeDraft> {
    const draft = new TreeDraft(records, objects);
    draft.room = await records.openDraft(draft.id, owner, quotaBytes);
    // If renewals keep failing, the draft expires, and its commit is refused.
    draft.renewal = setInterval(() => records.renewDraft(draft.id).catch(() => {}), RENEW_INTERVAL_MS).unref();
    return draft;
  }

  /** This is what remains of `room` after the content and the indexes that have been added. It can be negative. */
  get bytesLeft(): number {
    return this.room.bytes - this.newBytes - this.newIndexBytes;
  }

  /** Lets blocks point to these packs of an earlier tree. */
  reuse(packs: readonly TreePack[]): void {
    for (const { id, bytes } of packs) this.usablePacks.set(id, bytes);
  }

  /** Like `reuse`, but the packs then last as long as the draft. Returns false if the tree is gone already. */
  async hold(tree: Tree): Promise<boolean> {
    const isHeld = await this.records.holdInDraft(this.id, tree.id);
    if (isHeld) this.reuse(tree.packs);
    return isHeld;
  }

  /** Returns the size of a pack of an earlier tree, or undefined for one that this draft wrote. */
  sizeOfEarlierPack(id: string): number | undefined {
    return id.startsWith(this.id) ? undefined : this.usablePacks.get(id);
  }

  /** Begins a new pack. Returns its id, and those of the packs that blocks may point to so far. */
  beginPack(): { firstPack: string; usablePacks: string[] } {
    this.content.flush();
    return { firstPack: this.content.packId, usablePacks: [...this.usablePacks.keys()] };
  }

  /** Call `keepPace` between additions. */
  addContent(content: Buffer): BlockLocation {
    const location = this.content.append(content);
    this.usablePacks.set(location.pack, this.content.pendingBytes);
    this.newBytes += content.length;
    return location;
  }

  /** Adds a record to the index. A block can point nowhere else than this draft allows, whoever wrote its record. */
  addRecord(record: TreeRecord): void {
    if (typeOf(record) === RecordType.block) {
      const { pack, packOffset, length } = parseBlockLocation(record);
      this.checkUsable({ pack, packOffset, length });
      this.usedBytes.set(pack, (this.usedBytes.get(pack) ?? 0) + length);
    }
    this.index.append(record);
    this.newIndexBytes += record.length;
  }

  /** Ends a pack of the index, so that the records so far can be read alone. Returns how many packs the index has. */
  endIndexPack(): number {
    this.index.flush();
    return this.indexPacks.length;
  }

  checkUsable({ pack, packOffset, length }: BlockLocation): void {
    if (packOffset + length > (this.usablePacks.get(pack) ?? 0)) throw new DamagedTreeError('a block is in no pack');
  }

  /** Waits while too many packs are being uploaded, and throws if one has failed. */
  async keepPace(maxUploads: number = MAX_UPLOADS): Promise<void> {
    while (this.uploads.size > maxUploads && this.failure === undefined) await Promise.race(this.uploads);
    if (this.failure !== undefined) throw this.failure;
  }

  /** Makes a tree of the records that were added since the last commit. A record must take it before the draft closes. */
  async commit(description: Pick<Tree, 'roots' | 'digest' | 'image'>, id: string = newTreeId()): Promise<Tree> {
    this.content.flush();
    this.index.flush();
    const packs = [...this.usedBytes].map(([id, usedBytes]) => ({
      id,
      usedBytes,
      bytes: this.usablePacks.get(id) ?? 0,
    }));
    const tree: Tree = { v: 1, id, packs, index: this.indexPacks, ...description };
    this.indexPacks = [];
    this.usedBytes = new Map();
    await this.keepPace(0);
    await this.records.commit(this.id, tree);
    return tree;
  }

  /** Records the tree under a new id. Each of its packs must be this draft's, or still in use. */
  async commitCopy(tree: Tree): Promise<Tree> {
    const copy = { ...tree, id: newTreeId() };
    this.content.flush();
    await this.keepPace(0);
    await this.records.commit(this.id, copy);
    return copy;
  }

  /** This never rejects. If Redis is away, the draft expires, and the sweep of storage finds its packs. */
  async close(): Promise<void> {
    clearInterval(this.renewal);
    await Promise.all(this.uploads);
    await this.records.closeDraft(this.id, this.storedPacks).catch(() => {});
  }

  private sinkFor(onPack?: (id: string, bytes: Buffer) => void): PackSink {
    return {
      idOf: (number) => this.id + number.toString(16).padStart(8, '0'),
      store: (id, bytes) => {
        onPack?.(id, bytes);
        return this.upload(id, bytes);
      },
    };
  }

  private noteIndexPack(id: string, bytes: Buffer): void {
    this.indexPacks.push({ id, bytes: bytes.length, sha256: createHash('sha256').update(bytes).digest('hex') });
  }

  private upload(id: string, bytes: Buffer): Promise<void> {
    this.storedPacks.push(id);
    const upload: Promise<void> = this.objects
      .put(packKey(id), bytes)
      .catch((error: unknown) => {
        this.failure ??= error;
      })
      .finally(() => this.uploads.delete(upload));
    this.uploads.add(upload);
    return upload;
  }
}
