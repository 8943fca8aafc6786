// The operator's YAML file.
import { z } from 'zod';
import { environment, list } from '../contract/fields.js';
import { limitsSchema, someLimitsSchema } from '../contract/limits.js';
import { keyQuotasSchema, queueQuotasSchema } from '../contract/quotas.js';
import { sandboxSettingsSchema, sandboxSizeSchema } from '../contract/sandbox.js';
import { findLanguage, LANGUAGE_NAMES } from '../languages/index.js';

const packages = list(
  z.string().regex(/^[^\s-][^\0\r\n]{0,255}$/, 'is no package name: options and empty names are not allowed.'),
  256,
).nullish();

const language = z.string().transform((name, context) => {
  const found = findLanguage(name);
  if (!found) context.addIssue(`must be one of: ${LANGUAGE_NAMES.join(', ')}.`);
  return found ?? z.NEVER;
});

const templateName = z
  .string()
  .regex(
    /^(?=.{1,48}$)[a-z0-9]+(?:[-_][a-z0-9]+)*$/,
    'is no template name: use up to 48 small letters, digits and single hyphens.',
  );

const poolSchema = z
  .strictObject({ min: z.int().min(0).max(256), max: z.int().min(0).max(256) })
  .partial()
  .nullish();

const templateSchema = z.strictObject({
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
  apt: packages,
  pip: packages,
  npm: packages,
  languages: z.array(language).nullish(),
  env: environment.nullish(),
  limits: someLimitsSchema.nullish(),
  pool: poolSchema,
  sandbox: sandboxSizeSchema.partial().nullish(),
  runtime: z
    .string()
    .regex(/^\w[\w.-]{0,63}$/, 'is no name of a runtime, such as runsc.')
    .nullish(),
});
export type TemplateEntry = z.infer<typeof templateSchema>;

const compileSchema = limitsSchema.pick({ timeoutMs: true, memoryMb: true, cpus: true, pids: true, diskMb: true });
export type CompileLimits = z.infer<typeof compileSchema>;

export const fileSchema = z.strictObject({
  version: z.literal(1).nullish(),
  limits: z
    .strictObject({
      default: someLimitsSchema.nullish(),
      max: someLimitsSchema.nullish(),
      compile: compileSchema.partial().nullish(),
    })
    .nullish(),
  sandboxes: sandboxSettingsSchema.partial().nullish(),
  quotas: z
    .strictObject({ eachKey: keyQuotasSchema.partial().nullish(), all: queueQuotasSchema.partial().nullish() })
    .nullish(),
  pool: poolSchema,
  templates: z.record(templateName, templateSchema).nullish(),
});
export type ConfigFile = z.infer<typeof fileSchema>;

/** A fault at one place in the file. */
export class EntryError extends Error {
  constructor(
    readonly path: readonly PropertyKey[],
    message: string,
  ) {
    super(message);
  }
}
