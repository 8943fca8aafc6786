// A snapshot is a name for the files that a sandbox had at one time. Each API key has its own names.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { STORED_LIMIT_NAMES } from '../contract/quotas.js';
import { sandboxSpecSchema } from '../contract/sandbox.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

/** This is a storage format. */
const snapshotSpecSchema = sandboxSpecSchema.pick({ template: true, image: true, size: true }).extend({
  /** The id of the sandbox that it was made of. */
  sandbox: z.string(),
  /** This is false if the caller gave no name, so that one was made up. */
  isNamed: z.boolean(),
});
export type SnapshotSpec = z.infer<typeof snapshotSpecSchema>;

export interface SnapshotRecord extends SnapshotSpec {
  /** This has the form "name:tag". */
  reference: string;
  /** This is in microseconds. */
  createdAt: number;
  tree: string;
}

interface CreateArguments {
  owner: string;
  reference: string;
  sandbox: string;
  spec: string;
  maxSnapshots: number;
  storedQuotaBytes: number;
}

const scripts = {
  create: loadScript<CreateArguments>('snapshots/create'),
  erase: loadScript<{ owner: string; references: readonly string[] }>('snapshots/erase'),
  list: loadScript<{ owner: string }>('snapshots/list'),
};

const createOutcomeSchema = z.enum(['created', 'gone', 'full', ...STORED_LIMIT_NAMES]);
const rowsSchema = z.array(z.tuple([z.string(), z.coerce.number(), z.string(), z.string()]));

function parseSpec(json: string): SnapshotSpec {
  return snapshotSpecSchema.parse(JSON.parse(json));
}

export class SnapshotRecords {
  constructor(private readonly redis: Redis) {}

  /** The snapshot gets the files that its sandbox last saved. */
  async create(
    owner: string,
    reference: string,
    spec: SnapshotSpec,
    quotas: Pick<CreateArguments, 'maxSnapshots' | 'storedQuotaBytes'>,
  ): Promise<z.infer<typeof createOutcomeSchema>> {
    const args = { ...quotas, owner, reference, sandbox: spec.sandbox, spec: JSON.stringify(spec) };
    return createOutcomeSchema.parse(await scripts.create(this.redis, args));
  }

  async find(owner: string, reference: string): Promise<Omit<SnapshotRecord, 'createdAt'> | undefined> {
    const [specJson, tree] = await withStoreErrors(
      this.redis.hmget(redisKeys.snapshot(owner, reference), 'spec', 'tree'),
    );
    return specJson && tree ? { ...parseSpec(specJson), reference, tree } : undefined;
  }

  /** The newest comes first. */
  async list(owner: string): Promise<SnapshotRecord[]> {
    const rows = rowsSchema.parse(await scripts.list(this.redis, { owner }));
    return rows.map(([reference, createdAt, specJson, tree]) => ({
      ...parseSpec(specJson),
      reference,
      createdAt,
      tree,
    }));
  }

  /** Returns how many of them there were. */
  async erase(owner: string, references: readonly string[]): Promise<number> {
    return Number(await scripts.erase(this.redis, { owner, references }));
  }
}
