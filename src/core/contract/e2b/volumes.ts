// The requests and replies of E2B's API for volumes and their files.
import { z } from 'zod';
import { boundedList, textSchema } from '../fields.js';

const MAX_MOUNTS = 8;

const volumeNameSchema = z.string().regex(/^[\w-]{1,128}$/, 'must be up to 128 letters, digits, "-" and "_".');

export const newVolumeSchema = z.object({ name: volumeNameSchema });

export const volumeMountsSchema = boundedList(
  z.object({ name: volumeNameSchema, path: textSchema.max(255) }),
  MAX_MOUNTS,
);

export const volumeSchema = z.object({ volumeID: z.string(), name: z.string() }).meta({ id: 'Volume' });

export const volumeHandleSchema = z
  .object({
    ...volumeSchema.shape,
    token: z.string().describe('Opens its files under /volumecontent, as a bearer token.'),
    domain: z.string().describe('A name that leads nowhere, so that an SDK needs E2B_VOLUME_API_URL.'),
  })
  .meta({ id: 'VolumeHandle' });

const idSchema = z.int().min(0).max(0xffff_ffff);
const modeSchema = z.int().min(0).max(0o7777);

function fromQuery(schema: z.ZodInt): z.ZodOptional<z.ZodType<number>> {
  return z.coerce.number({ error: 'must be a whole number.' }).pipe(schema).optional();
}

export const pathQuerySchema = z.object({ path: z.string().describe("From the volume's top folder.") });

export const listQuerySchema = pathQuerySchema.extend({
  depth: fromQuery(z.int().min(1).max(10)).describe('Default: 1.'),
});

export const writeQuerySchema = pathQuerySchema.extend({
  uid: fromQuery(idSchema),
  gid: fromQuery(idSchema),
  mode: fromQuery(modeSchema).describe('In decimal, so 420 for rw-r--r--.'),
  force: z
    .stringbool({ error: 'must be true or false.' })
    .optional()
    .describe('Makes missing folders, and accepts a path that exists.'),
});

export const attributesSchema = z.object({
  uid: idSchema.nullish(),
  gid: idSchema.nullish(),
  mode: modeSchema.nullish(),
});

export const volumeEntrySchema = z
  .object({
    name: z.string(),
    path: z.string(),
    type: z.enum(['file', 'directory', 'symlink', 'unknown']),
    size: z.number(),
    mode: z.int(),
    uid: z.int().describe("Only kept and shown here. In a sandbox, every file is its user's."),
    gid: z.int(),
    atime: z.iso.datetime(),
    mtime: z.iso.datetime(),
    ctime: z.iso.datetime().describe('The same as mtime.'),
    target: z.string().optional(),
  })
  .meta({ id: 'VolumeEntry' });
export type VolumeEntryReply = z.infer<typeof volumeEntrySchema>;

export const volumeErrorSchema = z.object({ code: z.string().describe('Such as not_found.'), message: z.string() });
