// The records of trees. A tree lasts for as long as it has a holder, such as a sandbox or a snapshot, and a pack for as
// long as a tree uses it. Each pack counts once against its owner's stored bytes, however many trees share it.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { StaleTreeError } from '../trees/errors.js';
import { type Tree, treeSchema } from '../trees/tree.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

/** A draft that has not been renewed for this long is closed. */
const DRAFT_TTL_MS = 10 * 60_000;

const scripts = {
  openDraft: loadScript<{ id: string; owner: string; quotaBytes?: number; ttlMs: number }>('trees/open-draft'),
  renewDraft: loadScript<{ id: string; ttlMs: number }>('trees/renew-draft'),
  closeDraft: loadScript<{ id: string; packs: readonly string[] }>('trees/close-draft'),
  commit: loadScript<{ draft: string; tree: string }>('trees/commit'),
  holdInDraft: loadScript<{ draft: string; tree: string }>('trees/hold-in-draft'),
  collect: loadScript('trees/collect'),
};

const roomSchema = z
  .tuple([z.number(), z.enum(['storedQuota', 'diskShare'])])
  .transform(([bytes, limit]) => ({ bytes, limit }));
/** This says how much more an owner may store, and which of its limits is the nearer. */
export type StorageRoom = z.infer<typeof roomSchema>;

export function parseTree(json: string): Tree {
  return treeSchema.parse(JSON.parse(json));
}

export class TreeRecords {
  constructor(private readonly redis: Redis) {}

  /** Throws a `StaleTreeError` if the tree has no holder any more. */
  async get(id: string): Promise<Tree> {
    const json = await withStoreErrors(this.redis.hget(redisKeys.tree(id), 'tree'));
    if (json === null) throw new StaleTreeError();
    return parseTree(json);
  }

  async exists(id: string): Promise<boolean> {
    return (await withStoreErrors(this.redis.exists(redisKeys.tree(id)))) === 1;
  }

  async openDraft(id: string, owner: string, quotaBytes: number | undefined): Promise<StorageRoom> {
    return roomSchema.parse(await scripts.openDraft(this.redis, { id, owner, quotaBytes, ttlMs: DRAFT_TTL_MS }));
  }

  async renewDraft(id: string): Promise<void> {
    await scripts.renewDraft(this.redis, { id, ttlMs: DRAFT_TTL_MS });
  }

  /** Throws a `StaleTreeError` if the draft has expired, or if an earlier pack that the tree uses has been let go. */
  async commit(draft: string, tree: Tree): Promise<void> {
    const isCommitted = await scripts.commit(this.redis, { draft, tree: JSON.stringify(tree) });
    if (!isCommitted) throw new StaleTreeError();
  }

  /** Returns false if the tree is gone already. */
  async holdInDraft(draft: string, tree: string): Promise<boolean> {
    return (await scripts.holdInDraft(this.redis, { draft, tree })) === 1;
  }

  /** `packs` are all that the draft has stored. Those that no tree uses are deleted. */
  async closeDraft(id: string, packs: readonly string[]): Promise<void> {
    await scripts.closeDraft(this.redis, { id, packs });
  }

  /** An api calls this every second. It closes a few expired drafts, and deletes a few trees that have no holder. */
  async collect(): Promise<void> {
    await scripts.collect(this.redis, {});
  }
}
