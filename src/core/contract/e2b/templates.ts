// The requests and replies of E2B's routes for templates and their builds.
import { z } from 'zod';
import {
  buildFailureSchema,
  buildLogEntrySchema,
  buildStatusSchema,
  buildStepSchema,
  MAX_BUILD_STEPS,
} from '../builds.js';
import { argumentSchema, boundedList, textSchema } from '../fields.js';
import { TAG_PATTERN } from '../names.js';

const MAX_PAGE = 1000;
export const MAX_LOG_PAGE = 100;

const nameSchema = z.string().min(1).max(512);
const tagSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(TAG_PATTERN, 'is no tag: use up to 128 letters, digits, "_", "." and "-".');
const tagsSchema = boundedList(tagSchema, 100, 1);
const secretSchema = textSchema.max(16_384);

export const newBuildSchema = z.object({
  name: nameSchema.describe('A tag may follow a colon.'),
  tags: boundedList(tagSchema, 100).nullish().describe('With none here or in the name, the tag is `default`.'),
  cpuCount: z.int().min(1).nullish().describe("Its sandboxes' cores. Default: 2."),
  memoryMB: z.int().min(128).nullish().describe("Its sandboxes' memory. Default: 1024."),
});

export const newBuildReplySchema = z.object({
  templateID: z.string(),
  buildID: z.string(),
  public: z.boolean(),
  names: z.array(z.string()),
  aliases: z.array(z.string()),
  tags: z.array(z.string()),
});
export type NewBuildReply = z.infer<typeof newBuildReplySchema>;

export const uploadReplySchema = z.object({
  present: z.boolean().describe('The key has uploaded files under this hash before.'),
  url: z.string().describe('PUT a tar archive here, plain or in gzip. It needs no API key.'),
});
export type UploadReply = z.infer<typeof uploadReplySchema>;

export const startBuildSchema = z.object({
  fromImage: nameSchema.nullish().describe('An image in a registry that the key is granted, or template/NAME.'),
  fromTemplate: nameSchema.nullish(),
  fromImageRegistry: z
    .discriminatedUnion('type', [
      z.object({ type: z.literal('registry'), username: secretSchema, password: secretSchema }),
      z.object({ type: z.literal('gcp'), serviceAccountJson: secretSchema }),
      z.object({ type: z.literal('aws') }).describe('Not supported.'),
    ])
    .nullish(),
  steps: boundedList(buildStepSchema, MAX_BUILD_STEPS).nullish(),
  force: z.boolean().nullish().describe('Every step runs, even if it is cached.'),
  startCmd: argumentSchema.max(8192).nullish().describe('Each sandbox runs this as it starts.'),
  readyCmd: argumentSchema.max(8192).nullish().describe('A new sandbox is returned once this succeeds.'),
});
export type StartBuildBody = z.infer<typeof startBuildSchema>;

export const buildStatusQuerySchema = z.object({
  logsOffset: z.coerce
    .number()
    .int()
    .min(0)
    .max(2 ** 31)
    .default(0),
  limit: z.coerce.number().int().min(1).max(MAX_LOG_PAGE).default(MAX_LOG_PAGE),
});

export const buildStatusReplySchema = z.object({
  templateID: z.string(),
  buildID: z.string(),
  status: buildStatusSchema,
  logs: z.array(z.string()).describe('Always empty.'),
  logEntries: z.array(buildLogEntrySchema),
  reason: buildFailureSchema.optional(),
});
export type BuildStatusReply = z.infer<typeof buildStatusReplySchema>;

export const pageQuerySchema = z.object({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(100),
  nextToken: z.string().max(512).optional(),
});

/** The SDKs send a list as one parameter with commas, or as several. */
const listParameterSchema = z
  .union([z.string(), z.array(z.string())])
  .transform((value) => [value].flat().join().toLowerCase().split(','))
  .optional();
export const buildsQuerySchema = pageQuerySchema.extend({ statuses: listParameterSchema, tags: listParameterSchema });

export const buildInfoSchema = z.object({
  buildID: z.string(),
  status: buildStatusSchema,
  createdAt: z.iso.datetime(),
  updatedAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().optional(),
  cpuCount: z.int(),
  memoryMB: z.int(),
  diskSizeMB: z.int().describe("The image's size, or 0 if it has none."),
  envdVersion: z.string(),
  tags: z.array(z.string()),
});
export type BuildInfo = z.infer<typeof buildInfoSchema>;

export const templateInfoSchema = buildInfoSchema
  .pick({
    buildID: true,
    cpuCount: true,
    memoryMB: true,
    diskSizeMB: true,
    envdVersion: true,
    createdAt: true,
    updatedAt: true,
  })
  .extend({
    templateID: z.string(),
    names: z.array(z.string()),
    aliases: z.array(z.string()),
    tags: z.array(z.string()),
    public: z.boolean().describe("It is another key's, which the operator shares with this one."),
    createdBy: z.null(),
    lastSpawnedAt: z.null(),
    spawnCount: z.int().describe('Always 0: this is not counted.'),
    buildCount: z.int(),
    buildStatus: buildStatusSchema.describe('That of its latest build, which is the one in `buildID`.'),
    isDefault: z.boolean(),
    defaultBuild: buildInfoSchema.optional(),
  });
export type TemplateInfo = z.infer<typeof templateInfoSchema>;

export const assignTagsSchema = z.object({ target: nameSchema.describe('As in name:tag.'), tags: tagsSchema });
export const removeTagsSchema = z.object({ name: nameSchema, tags: tagsSchema });
export const tagInfoSchema = z.object({ tag: z.string(), buildID: z.string(), createdAt: z.iso.datetime() });
