import type { Redis } from 'ioredis';
import type { ObjectStore } from '../storage/object-store.js';
import { TreeRecords } from '../store/tree-records.js';
import { TreeDraft } from './draft.js';
import { TreeReader } from './reader.js';

/** Reads and writes trees, which are partly in Redis and partly in storage. records.ts explains their parts. */
export class TreeStore {
  readonly records: TreeRecords;
  readonly reader: TreeReader;

  constructor(
    redis: Redis,
    private readonly objects: ObjectStore,
  ) {
    this.records = new TreeRecords(redis);
    this.reader = new TreeReader(objects);
  }

  /** The caller must close the draft. */
  openDraft(owner: string, quotaBytes: number | undefined): Promise<TreeDraft> {
    return TreeDraft.open(this.records, this.objects, owner, quotaBytes);
  }

  /** A tree that `write` commits is deleted afterwards, unless `write` has also given it to a record. */
  async withDraft<T>(
    owner: string,
    quotaBytes: number | undefined,
    write: (draft: TreeDraft) => Promise<T>,
  ): Promise<T> {
    const draft = await this.openDraft(owner, quotaBytes);
    return write(draft).finally(() => draft.close());
  }
}
