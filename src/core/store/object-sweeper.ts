// Deletes from storage what no record needs any more.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { itemIn } from '../contract/batch.js';
import type { ObjectStore } from '../storage/object-store.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import {
  BATCHES_FOLDER,
  batchIdIn,
  EXECUTIONS_FOLDER,
  executionIdIn,
  PACKS_FOLDER,
  PROBES_FOLDER,
  packIn,
  packKey,
} from './object-keys.js';
import { withStoreErrors } from './redis.js';

const DELETE_BATCH_SIZE = 16;
/**
 * An object is written before its record, so a young one may be about to get one. This also allows for unequal clocks.
 */
export const MIN_ORPHAN_AGE_MS = 15 * 60_000;
/**
 * A pack outlasts the last tree that used it by this long. A reader that has begun can then finish, and a Redis that
 * loses its last writes to a power cut finds the earlier tree whole.
 */
const PACK_DELAY_MS = 2 * 60_000;
const PROBE_KEY_PATTERN = /^probes\/[0-9a-f]{16}\b/;

const isObjectNeededScript = loadScript<{ id?: string; batchId: string; objectKey: string }>(
  'maintenance/is-object-needed',
);
const isPackNeededScript = loadScript<{ id: string; draft: string }>('trees/is-pack-needed');
const listTrashScript = loadScript<{ count: number; packDelayMs: number }>('maintenance/list-trash');

const trashSchema = z.tuple([z.array(z.string()), z.array(z.string())]);

export class ObjectSweeper {
  constructor(
    private readonly redis: Redis,
    private readonly objects: ObjectStore,
  ) {}

  /** Deletes the objects that records have discarded. A key leaves the trash only when its object is gone. */
  async emptyTrash(stopping?: AbortSignal): Promise<void> {
    while (!stopping?.aborted) {
      const reply = await listTrashScript(this.redis, { count: DELETE_BATCH_SIZE, packDelayMs: PACK_DELAY_MS });
      const [keys, packs] = trashSchema.parse(reply);
      if (keys.length + packs.length === 0) return;
      await Promise.all([...keys, ...packs.map(packKey)].map((key) => this.objects.delete(key)));
      if (keys.length > 0) await withStoreErrors(this.redis.srem(redisKeys.trash, ...keys));
      if (packs.length > 0) await withStoreErrors(this.redis.zrem(redisKeys.packTrash, ...packs));
    }
  }

  /** Deletes the objects of processes that died before they wrote the record. Returns how many there were. */
  async deleteOrphans(stopping?: AbortSignal): Promise<number> {
    let deleted = 0;
    for (const folder of [EXECUTIONS_FOLDER, BATCHES_FOLDER, PACKS_FOLDER, PROBES_FOLDER]) {
      for await (const { key, modifiedAt } of this.objects.list(folder)) {
        if (stopping?.aborted) return deleted;
        const ageMs = Date.now() - modifiedAt.getTime();
        if (ageMs < MIN_ORPHAN_AGE_MS || !(await this.isOrphan(key))) continue;
        // A backup that began earlier may hold a record that has gone since.
        if (await withStoreErrors(this.redis.exists(redisKeys.backup))) return deleted;
        await this.objects.delete(key);
        deleted++;
      }
    }
    return deleted;
  }

  /** The operator may keep other things in the same place, and those are left alone. */
  private async isOrphan(key: string): Promise<boolean> {
    const pack = packIn(key);
    if (pack) return (await isPackNeededScript(this.redis, pack)) === 0;
    const id = executionIdIn(key);
    const batchId = id === undefined ? batchIdIn(key) : itemIn(id).batchId;
    if (batchId === undefined) return PROBE_KEY_PATTERN.test(key);
    return (await isObjectNeededScript(this.redis, { id, batchId, objectKey: key })) === 0;
  }
}
