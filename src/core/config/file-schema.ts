// The schema of the operator's config file. It checks each value alone; config.ts checks them against each other.
import { z } from 'zod';
import { auditSettingsSchema } from '../contract/admin/audit.js';
import { buildSettingsSchema } from '../contract/builds.js';
import { argumentSchema, boundedList, environmentSchema } from '../contract/fields.js';
import { limitsSchema, partialLimitsSchema } from '../contract/limits.js';
import { networkSchema, secretNameSchema } from '../contract/network.js';
import { keyQuotasSchema, queueQuotasSchema } from '../contract/quotas.js';
import { sandboxSettingsSchema, sandboxSizeSchema } from '../contract/sandbox.js';
import { egressSchema, secretSchema } from './egress-schema.js';
import { imageNameSchema, packagesSchema, stepsSchema } from './image-fields.js';
import { languagesSchema } from './language-schema.js';
import { policySchema, runtimeSchema } from './policy-schema.js';
import { folderSchema, MAX_FOLDERS } from './template-folders.js';

const poolSchema = z
  .strictObject({ min: z.int().min(0).max(256), max: z.int().min(0).max(256), forkServers: z.boolean() })
  .partial()
  .nullish();

const homeFileSchema = z.preprocess(
  (value) => (typeof value === 'string' ? { content: value } : value),
  z.strictObject({
    content: z.string().nullish(),
    source: z.string().min(1).nullish(),
    executable: z.boolean().nullish(),
  }),
);

export const templateSchema = z.strictObject({
  description: z.string().max(1000).nullish(),
  from: z.string().nullish(),
  dockerfile: z.string().min(1).nullish(),
  image: z
    .string()
    .regex(
      /^[a-zA-Z0-9][\w.:/-]*@sha256:[0-9a-f]{64}$/,
      'must be name@sha256:…, because a tag can move. `docker pull` prints the digest.',
    )
    .nullish(),
  apt: packagesSchema,
  pip: packagesSchema,
  npm: packagesSchema,
  run: stepsSchema,
  root: z.boolean().nullish(),
  languages: z.array(z.string()).nullish(),
  env: environmentSchema.nullish(),
  limits: partialLimitsSchema.nullish(),
  pool: poolSchema,
  sandbox: sandboxSizeSchema.partial().nullish(),
  runtime: runtimeSchema,
  network: networkSchema.nullish(),
  files: z.record(z.string().max(1024), homeFileSchema).nullish(),
  folders: boundedList(folderSchema, MAX_FOLDERS).nullish(),
  start: argumentSchema.min(1).nullish(),
  readyPort: z.int().min(1).max(65_535).nullish(),
  instructions: z.string().max(16_384).nullish(),
});
export type TemplateEntry = z.infer<typeof templateSchema>;

const keyNameSchema = z.string().regex(/^(?:\*|[a-zA-Z0-9][\w.-]{0,63})$/, 'is no name of a key, nor "*".');

const compileSchema = limitsSchema.pick({ timeoutMs: true, memoryMb: true, cpus: true, pids: true, diskMb: true });
export type CompileLimits = z.infer<typeof compileSchema>;

export const fileSchema = z.strictObject({
  version: z.literal(1).nullish(),
  limits: z
    .strictObject({
      default: partialLimitsSchema.nullish(),
      max: partialLimitsSchema.nullish(),
      compile: compileSchema.partial().nullish(),
    })
    .nullish(),
  sandboxes: sandboxSettingsSchema.partial().nullish(),
  builds: buildSettingsSchema.partial().nullish(),
  quotas: z
    .strictObject({ eachKey: keyQuotasSchema.partial().nullish(), all: queueQuotasSchema.partial().nullish() })
    .nullish(),
  audit: auditSettingsSchema.partial().nullish(),
  pool: poolSchema,
  languages: languagesSchema.nullish(),
  templates: z.record(imageNameSchema('template'), templateSchema).nullish(),
  egress: egressSchema.nullish(),
  secrets: z.record(secretNameSchema, secretSchema).nullish(),
  keys: z.record(keyNameSchema, policySchema.nullable()).nullish(),
});
export type ConfigFile = z.infer<typeof fileSchema>;
