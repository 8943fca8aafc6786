// The types of a template's build that apis and workers share. The schemas of what is recorded are a storage format.
import { z } from 'zod';
import { argumentSchema, boundedList } from './fields.js';
import { partialLimitsSchema } from './limits.js';
import { sandboxSizeSchema } from './sandbox.js';

export const MAX_BUILD_STEPS = 128;
const MAX_STEP_ARGUMENTS = 512;
const HOUR_MS = 60 * 60_000;

export const buildSettingsSchema = z.strictObject({
  ...sandboxSizeSchema.pick({ memoryMb: true, cpus: true, pids: true }).shape,
  systemMb: z.int().min(1),
  diskMb: z.int().min(1),
  timeoutMs: z
    .int()
    .min(1000)
    .max(24 * HOUR_MS),
  uploadMb: z.int().min(1).max(16_384),
  imageMb: z.int().min(1).max(32_768),
});
export type BuildSettings = z.infer<typeof buildSettingsSchema>;

export const DEFAULT_BUILD_SETTINGS: BuildSettings = {
  memoryMb: 4096,
  cpus: 2,
  pids: 512,
  systemMb: 2048,
  diskMb: 1024,
  timeoutMs: HOUR_MS,
  uploadMb: 512,
  imageMb: 8192,
};

export const filesHashSchema = z.string().regex(/^[0-9a-f]{64}$/, 'must be 64 hexadecimal digits.');

export const buildStepSchema = z.object({
  type: z.enum(['RUN', 'COPY', 'ENV', 'WORKDIR', 'USER']),
  args: boundedList(argumentSchema, MAX_STEP_ARGUMENTS, 1),
  force: z.boolean().nullish().describe('This step and all later ones run, even if they are cached.'),
  filesHash: filesHashSchema.nullish().describe('For COPY: the name under which its files were uploaded.'),
  persist: z
    .boolean()
    .nullish()
    .describe("For ENV: the template's programs get the variables too, not only its build."),
});
export type BuildStep = z.infer<typeof buildStepSchema>;

const loginSchema = z.object({ username: z.string(), password: z.string() });
export type RegistryLogin = z.infer<typeof loginSchema>;

const baseSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('template'), name: z.string() }),
  z.object({ kind: z.literal('built'), name: z.string(), tree: z.string() }),
  z.object({ kind: z.literal('registry'), name: z.string(), login: loginSchema.optional() }),
]);

/** A spec can hold passwords, so it is never stored or logged. It goes from the api straight to a worker. */
export const buildSpecSchema = z.object({
  base: baseSchema,
  steps: boundedList(buildStepSchema, MAX_BUILD_STEPS),
  force: z.boolean(),
  startCommand: z.string().optional(),
  readyCommand: z.string().optional(),
  /** If this is set, the port that the start command opens in the build, if any, tells when a sandbox is ready. */
  findsReadyPort: z.boolean().optional(),
});
export type BuildSpec = z.infer<typeof buildSpecSchema>;

export const buildStatusSchema = z.enum(['waiting', 'building', 'ready', 'error']);

export const buildLogEntrySchema = z.object({
  timestamp: z.iso.datetime(),
  level: z.enum(['debug', 'info', 'warn', 'error']),
  message: z.string(),
  step: z.string().optional(),
});
export type BuildLogEntry = z.infer<typeof buildLogEntrySchema>;

export const buildFailureSchema = z.object({
  message: z.string(),
  step: z.string().optional().describe("`base`, `finalize`, or a step's number from 1."),
});
export type BuildFailure = z.infer<typeof buildFailureSchema>;

/** This is what a list of templates needs to know of an image. */
export const imageSummarySchema = z.object({
  id: z.string(),
  bytes: z.number(),
  versions: z.record(z.string(), z.string()),
  limits: partialLimitsSchema,
  workdir: z.string().optional(),
});
export type ImageSummary = z.infer<typeof imageSummarySchema>;
