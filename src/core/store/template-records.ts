// The records of templates that callers build, and of their builds, as an api reads and changes them.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import {
  type BuildFailure,
  type BuildLogEntry,
  buildFailureSchema,
  buildLogEntrySchema,
  buildStatusSchema,
  imageSummarySchema,
} from '../contract/builds.js';
import { STORED_LIMIT_NAMES } from '../contract/quotas.js';
import { uploadCacheHash } from './build-leases.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

const TAG_PREFIX = 'tag:';
const WORKER_LOST: BuildFailure = {
  message: 'The worker that was building it was lost. Build it again: the steps that had finished are cached.',
};
const NOT_STARTED: BuildFailure = { message: 'Its caller never sent its steps.' };

function jsonOf<T>(schema: z.ZodType<T>): z.ZodType<T, string> {
  return z.string().transform((json) => schema.parse(JSON.parse(json)));
}

const templateSchema = z.object({
  owner: z.string(),
  name: z.string(),
  createdAt: z.coerce.number(),
  buildCount: z.coerce.number(),
  uploadToken: z.string(),
  latest: z.string(),
});
export interface TemplateRecord extends z.infer<typeof templateSchema> {
  id: string;
  /** This has the id of each tag's build. Only a build that is ready has tags. */
  tags: ReadonlyMap<string, string>;
}

const sizeSchema = z.object({ cpus: z.number(), memoryMb: z.number() });
const buildSchema = z.object({
  template: z.string(),
  status: buildStatusSchema,
  size: jsonOf(sizeSchema),
  createdAt: z.coerce.number(),
  finishedAt: z.coerce.number().optional(),
  image: jsonOf(imageSummarySchema).optional(),
  failure: jsonOf(buildFailureSchema).optional(),
});
export type BuildRecord = z.infer<typeof buildSchema> & { id: string };

export interface NewBuild {
  id: string;
  owner: string;
  keyName: string;
  name: string;
  newTemplateId: string;
  tags: readonly string[];
  size: BuildRecord['size'];
  uploadToken: string;
  maxTemplates: number;
  storedQuotaBytes: number;
}

const scripts = {
  addBuild: loadScript<Omit<NewBuild, 'size'> & { size: string }>('templates/add-build'),
  useUpload: loadScript<{ template: string; hash: string; tree?: string }>('templates/use-upload'),
  changeTags: loadScript<{ template: string; tags: readonly string[]; build?: string }>('templates/change-tags'),
  erase: loadScript<{ id: string }>('templates/erase'),
  refuse: loadScript<{ id: string; failure: string }>('builds/refuse'),
  endOverdue: loadScript<{ workerLost: string; notStarted: string }>('builds/end-overdue'),
};

const addOutcomeSchema = z.enum(['created', 'revoked', 'full', 'tooManyTags', 'tooOften', ...STORED_LIMIT_NAMES]);
export type AddBuildOutcome = z.infer<typeof addOutcomeSchema>;
const uploadOutcomeSchema = z.enum(['held', 'absent', 'noBuild', 'tooMany', ...STORED_LIMIT_NAMES]);
const tagOutcomeSchema = z.enum(['changed', 'gone', 'tooManyTags']);

export class TemplateRecords {
  constructor(private readonly redis: Redis) {}

  /** Returns the template's id too. */
  async addBuild(build: NewBuild): Promise<[AddBuildOutcome, string]> {
    const reply = await scripts.addBuild(this.redis, { ...build, size: JSON.stringify(build.size) });
    return z.tuple([addOutcomeSchema, z.string()]).parse(reply);
  }

  async find(id: string): Promise<TemplateRecord | undefined> {
    const fields = await withStoreErrors(this.redis.hgetall(redisKeys.template(id)));
    if (!fields.owner) return undefined;
    const tagFields = Object.entries(fields).filter(([field]) => field.startsWith(TAG_PREFIX));
    const tags = new Map(tagFields.map(([field, build]) => [field.slice(TAG_PREFIX.length), build]));
    return { ...templateSchema.parse(fields), id, tags };
  }

  async findByName(owner: string, name: string): Promise<TemplateRecord | undefined> {
    const id = await withStoreErrors(this.redis.hget(redisKeys.ownerTemplates(owner), name));
    return id === null ? undefined : this.find(id);
  }

  /** Returns the ids of the owner's templates, in the order of their names. */
  async idsOf(owner: string): Promise<string[]> {
    const ids = await withStoreErrors(this.redis.hgetall(redisKeys.ownerTemplates(owner)));
    return Object.entries(ids)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, id]) => id);
  }

  async findBuild(template: string, id: string): Promise<BuildRecord | undefined> {
    if (!z.uuid().safeParse(id).success) return undefined;
    const fields = await withStoreErrors(this.redis.hgetall(redisKeys.build(id)));
    return fields.template === template ? { ...buildSchema.parse(fields), id } : undefined;
  }

  /** The newest comes first. */
  async buildsOf(template: string): Promise<BuildRecord[]> {
    const ids = await withStoreErrors(this.redis.zrevrange(redisKeys.templateBuilds(template), 0, -1));
    const builds = await Promise.all(ids.map((id) => this.findBuild(template, id)));
    return builds.filter((build) => build !== undefined);
  }

  async readLog(build: string, offset: number, limit: number): Promise<BuildLogEntry[]> {
    const entries = await withStoreErrors(this.redis.lrange(redisKeys.buildLog(build), offset, offset + limit - 1));
    return entries.map((json) => buildLogEntrySchema.parse(JSON.parse(json)));
  }

  /** Keeps an upload for the template's waiting builds. `tree` is given for a new one. */
  async useUpload(template: string, filesHash: string, tree?: string): Promise<z.infer<typeof uploadOutcomeSchema>> {
    const hash = uploadCacheHash(filesHash);
    return uploadOutcomeSchema.parse(await scripts.useUpload(this.redis, { template, hash, tree }));
  }

  /** With no `build`, the tags are removed. */
  async changeTags(
    template: string,
    tags: readonly string[],
    build?: string,
  ): Promise<z.infer<typeof tagOutcomeSchema>> {
    return tagOutcomeSchema.parse(await scripts.changeTags(this.redis, { template, tags, build }));
  }

  async refuseBuild(id: string, failure: BuildFailure): Promise<void> {
    await scripts.refuse(this.redis, { id, failure: JSON.stringify(failure) });
  }

  async erase(id: string): Promise<boolean> {
    return (await scripts.erase(this.redis, { id })) === 1;
  }

  /** An api calls this every second. Returns the ids of the builds that had lost their worker. */
  async endOverdue(): Promise<string[]> {
    const failures = { workerLost: JSON.stringify(WORKER_LOST), notStarted: JSON.stringify(NOT_STARTED) };
    return z.array(z.string()).parse(await scripts.endOverdue(this.redis, failures));
  }
}
