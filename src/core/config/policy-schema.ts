// The schema of one entry of the config file's `keys`. policy.ts resolves it.
import { z } from 'zod';
import { MAX_ASK_TIMEOUT_MS } from '../contract/approval.js';
import { boundedList } from '../contract/fields.js';
import { hostRulesSchema } from '../contract/host-rules.js';
import { registrySchema } from '../contract/image-reference.js';
import { partialLimitsSchema } from '../contract/limits.js';
import { secretNamesSchema } from '../contract/network.js';
import { keyQuotasSchema } from '../contract/quotas.js';
import { defaultIssueMessages } from '../contract/validation.js';
import { importRulesSchema } from './import-names.js';

export const runtimeSchema = z
  .string()
  .regex(/^(?!any$)\w[\w.-]{0,63}$/, 'is no name of a runtime, such as runsc.')
  .nullish();

const patternsSchema = boundedList(z.string().trim().min(1).max(1024), 256).nullish();
const allowDenySchema = z.strictObject({ allow: patternsSchema, deny: patternsSchema }).nullish();

const commandRulesSchema = z
  .strictObject({ allow: patternsSchema, ask: patternsSchema, deny: patternsSchema })
  .nullish();

const hostListsSchema = z.strictObject({ allow: hostRulesSchema.nullish(), ask: hostRulesSchema.nullish() });

/** A plain list stands for `allow`. This is no union, because a union's issues would not say which rule is wrong. */
const hostsSchema = z.unknown().transform((value, context): string[] | z.infer<typeof hostListsSchema> => {
  const schema = typeof value === 'object' && !Array.isArray(value) ? hostListsSchema : hostRulesSchema;
  const parsed = schema.safeParse(value, { error: defaultIssueMessages });
  for (const issue of parsed.error?.issues ?? []) context.issues.push({ ...issue, input: undefined });
  return parsed.data ?? [];
});

const sharedTemplateSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[\w.-]+\/(\*|[\w-]+)$/, "must be a key's name and a template's, as in ci/tools, or ci/* for all of them.");

export const policySchema = z.strictObject({
  templates: boundedList(z.string(), 256).nullish(),
  limits: partialLimitsSchema.nullish(),
  concurrency: z.int().min(1).max(1_000_000).nullish(),
  running: z.int().min(1).max(1_000_000).nullish(),
  sandboxes: keyQuotasSchema.shape.sandboxes.nullish(),
  storedMb: keyQuotasSchema.shape.storedMb.nullish(),
  hosts: hostsSchema.nullish(),
  webhookHosts: hostRulesSchema.nullish(),
  privateRanges: hostRulesSchema.nullish(),
  secrets: secretNamesSchema.nullish(),
  runtime: runtimeSchema,
  root: z.boolean().nullish(),
  builds: z.boolean().nullish(),
  registries: boundedList(registrySchema, 64).nullish(),
  sharedTemplates: boundedList(sharedTemplateSchema, 256).nullish(),
  keepRequest: z.boolean().nullish(),
  askTimeoutMs: z.int().min(1000).max(MAX_ASK_TIMEOUT_MS).nullish(),
  commands: commandRulesSchema,
  paths: allowDenySchema,
  imports: importRulesSchema,
});
export type PolicyEntry = z.infer<typeof policySchema>;
