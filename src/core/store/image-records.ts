// The records of the operator's images in storage: the guest's, and those of built-in and configured templates.
// There is one for each name, kind of processor and recipe. The schema is a storage format.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { StaleTreeError } from '../trees/errors.js';
import { redisKeys } from './keyspace.js';
import { loadScript } from './lua-script.js';
import { withStoreErrors } from './redis.js';

/** The images' trees count as this owner's. No API key has such an id. */
export const OPERATOR = '+operator';
/** An image that no worker wants lasts this long, so that an upgrade or a changed template can be taken back. */
const KEPT_FOR_MS = 7 * 24 * 3_600_000;

const packageNamesSchema = z.array(z.string()).readonly();

/** What the config file said of a template when its image was made. */
export const imageContentsSchema = z.object({
  description: z.string(),
  packages: z.object({ apt: packageNamesSchema, pip: packageNamesSchema, npm: packageNamesSchema }),
});
export type ImageContents = z.infer<typeof imageContentsSchema>;

/** A part is an image's config or one of its layers. Its tree has one file, in gzip, and all images with it share that. */
const partSchema = z.object({
  /** This is the SHA-256 of the part after decompression. */
  digest: z.string(),
  tree: z.string().regex(/^[0-9a-f]+$/),
});
export type ImagePart = z.infer<typeof partSchema>;

const storedImageSchema = z.object({
  v: z.literal(1),
  /** This is the template's name, or +guest. */
  name: z.string(),
  /** An example is linux/amd64. */
  platform: z.string(),
  /** This and `contents` are as in the image lock. */
  inputs: z.string(),
  contents: imageContentsSchema.optional(),
  /** This is the image's digest on the host that built it. */
  digest: z.string(),
  /** This is when Docker built it, or a worker copied it from a registry, in milliseconds by the clock of that host. */
  createdAt: z.number(),
  /** This is how much of a worker's disk the image takes. */
  bytes: z.number(),
  config: partSchema,
  /** The lowest layer comes first. */
  layers: z.array(partSchema),
});
export type StoredImage = z.infer<typeof storedImageSchema>;

const scripts = {
  put: loadScript<{ field: string; image: string }>('images/put'),
  keep: loadScript<{ fields: readonly string[]; keptForMs: number }>('images/keep'),
  claimBuild: loadScript<{ field: string; worker: string; ttlMs: number }>('images/claim-build'),
  eraseDamaged: loadScript<{ tree: string }>('images/erase-damaged'),
};

export type ImageIdentity = Pick<StoredImage, 'name' | 'platform' | 'inputs'>;

function fieldOf({ name, platform, inputs }: ImageIdentity): string {
  return `${name} ${platform} ${inputs}`;
}

export class ImageRecords {
  constructor(private readonly redis: Redis) {}

  /** The latest build comes first. Any image whose record this release cannot read is left out. */
  async list(platform: string): Promise<StoredImage[]> {
    const records = await withStoreErrors(this.redis.hvals(redisKeys.images));
    return records
      .flatMap((json) => storedImageSchema.safeParse(JSON.parse(json)).data ?? [])
      .filter((image) => image.platform === platform)
      .sort((a, b) => b.createdAt - a.createdAt);
  }

  /** Returns false if storage has a build of the same recipe that is no older. A draft must hold the image's trees. */
  async put(image: StoredImage): Promise<boolean> {
    const outcome = await scripts.put(this.redis, { field: fieldOf(image), image: JSON.stringify(image) });
    if (outcome === 'stale') throw new StaleTreeError();
    return outcome === 'stored';
  }

  /** Each worker calls this from time to time. It also erases the images that none has named for a week. */
  async keep(images: readonly StoredImage[]): Promise<void> {
    await scripts.keep(this.redis, { fields: images.map(fieldOf), keptForMs: KEPT_FOR_MS });
  }

  /** Returns false if another worker is building the image. A `ttlMs` of 0 ends the claim. */
  async claimBuild(image: ImageIdentity, worker: string, ttlMs: number): Promise<boolean> {
    return (await scripts.claimBuild(this.redis, { field: fieldOf(image), worker, ttlMs })) === 1;
  }

  async eraseAllWith({ tree }: Pick<ImagePart, 'tree'>): Promise<void> {
    await scripts.eraseDamaged(this.redis, { tree });
  }
}
