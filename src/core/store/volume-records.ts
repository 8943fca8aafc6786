// A volume is a named tree of files that sandboxes mount. Every change replaces its tree by compare-and-set.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { SandboxError } from '../contract/sandbox.js';
import { StaleTreeError } from '../trees/errors.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';
import { LeaseLostError, type SandboxLease } from './sandbox-leases.js';

const volumeSchema = z.object({
  owner: z.string(),
  name: z.string(),
  /** This token opens the volume's files. */
  token: z.string(),
  /** This is the id of its tree. A new volume has none. */
  tree: z.string().optional(),
});
export type VolumeRecord = z.infer<typeof volumeSchema> & { id: string };

/** A worker that changes a volume also says which trees it needs for its next merge. */
export interface VolumeMounter extends SandboxLease {
  trees: readonly string[];
}

interface UpdateArguments {
  id: string;
  previous?: string;
  tree?: string;
  sandbox?: string;
  worker?: string;
  epoch?: number;
  mounted?: readonly string[];
}

const scripts = {
  create: loadScript<Omit<VolumeRecord, 'tree'> & { keyName: string; maxVolumes: number }>('volumes/create'),
  erase: loadScript<{ id: string; owner: string }>('volumes/erase'),
  update: loadScript<UpdateArguments>('volumes/update'),
};

const createOutcomeSchema = z.enum(['created', 'taken', 'full', 'revoked']);

export function volumeNotFound(): SandboxError {
  return new SandboxError('not_found', 'There is no such volume.');
}

export class VolumeRecords {
  constructor(private readonly redis: Redis) {}

  async create(
    volume: Omit<VolumeRecord, 'tree'>,
    keyName: string,
    maxVolumes: number,
  ): Promise<z.infer<typeof createOutcomeSchema>> {
    return createOutcomeSchema.parse(await scripts.create(this.redis, { ...volume, keyName, maxVolumes }));
  }

  /** This finds anyone's volume, so the owner or the token must be checked next. */
  async find(id: string): Promise<VolumeRecord | undefined> {
    const fields = await withStoreErrors(this.redis.hgetall(redisKeys.volume(id)));
    return fields.owner === undefined ? undefined : { id, ...volumeSchema.parse(fields) };
  }

  /** Returns the id of each of the owner's volumes, by its name. */
  async idsByName(owner: string): Promise<Map<string, string>> {
    return new Map(Object.entries(await withStoreErrors(this.redis.hgetall(redisKeys.ownerVolumes(owner)))));
  }

  /** Returns the ids of the sandboxes that mount the volume. */
  sandboxesOf(id: string): Promise<string[]> {
    return withStoreErrors(this.redis.smembers(redisKeys.volumeSandboxes(id)));
  }

  /** Returns how many sandboxes mount the volume, and erases it if none does. It is undefined for an unknown volume. */
  async eraseUnlessMounted(owner: string, id: string): Promise<number | undefined> {
    const mountCount = await scripts.erase(this.redis, { id, owner });
    return typeof mountCount === 'number' ? mountCount : undefined;
  }

  /** Throws a `StaleTreeError` if the volume has changed since `found` was read. */
  async update(found: VolumeRecord, tree: string | undefined, mounter?: VolumeMounter): Promise<void> {
    const outcome = await scripts.update(this.redis, {
      id: found.id,
      previous: found.tree,
      tree,
      sandbox: mounter?.id,
      worker: mounter?.worker,
      epoch: mounter?.epoch,
      mounted: mounter?.trees,
    });
    if (outcome === 'disowned') throw new LeaseLostError();
    if (outcome === 'gone') throw volumeNotFound();
    if (outcome !== 'updated') throw new StaleTreeError();
  }
}
