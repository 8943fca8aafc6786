// The request to run code. A queued job is stored in this same form, so this is also a storage format.

import { z } from 'zod';
import { argumentSchema, boundedList, boundedRecord, environmentSchema, textSchema } from './fields.js';
import { partialLimitsSchema } from './limits.js';
import { networkSchema } from './network.js';
import { webhookSchema } from './webhook.js';

export const MAX_FILES = 1000;
const MAX_CASES = 500;
const HOUR_MS = 60 * 60_000;
const WEEK_MS = 7 * 24 * HOUR_MS;

/** By default, an execution may stay queued this long. It depends on how the caller gets the result. */
export const DEFAULT_QUEUE_TIMEOUT_MS = { waiting: 2 * 60_000, async: 24 * HOUR_MS, batch: WEEK_MS };
export const DEFAULT_RETENTION_MS = HOUR_MS;

export const encodingSchema = z.enum(['utf8', 'base64']);
export type Encoding = z.infer<typeof encodingSchema>;

export const retentionSchema = z.int().min(1000).max(WEEK_MS);
export const metadataSchema = boundedRecord(textSchema.min(1).max(256), textSchema.max(4096), 64);

const pathSchema = textSchema.min(1).max(1024);
const argsSchema = boundedList(argumentSchema, 1024);

const fileSchema = z.strictObject({
  path: pathSchema.describe('Relative to the working directory.'),
  content: textSchema,
  encoding: encodingSchema.nullish().describe('The encoding of content. Default: utf8.'),
  executable: z.boolean().nullish(),
  sizeBytes: z.int().nullish().describe('Has no effect. It lets an artifact be passed back as it came.'),
  mimeType: z.string().max(256).nullish().describe('Has no effect. It lets an artifact be passed back as it came.'),
});

const caseSchema = z.strictObject({
  name: textSchema.max(256).nullish().describe("Handed back with the case's result."),
  stdin: textSchema.nullish().describe("Default: the request's."),
  args: argsSchema.nullish().describe("Default: the request's."),
  expectedStdout: textSchema.nullish().describe("Never enters the program's container."),
});

const compareSchema = z.strictObject({
  mode: z
    .enum(['lines', 'exact', 'tokens'])
    .nullish()
    .describe(
      'lines (default) ignores the style of line ends, and trailing white space. exact compares bytes. ' +
        'tokens ignores how much white space is between words.',
    ),
  floatTolerance: z
    .number()
    .positive()
    .nullish()
    .describe('Two numbers match if their absolute or relative difference is at most this. It implies tokens.'),
});

const codeSchema = textSchema.max(4 * 1024 * 1024);

const checkerSchema = z.strictObject({ language: z.string().max(64), code: codeSchema });

export const requestSchema = z
  .strictObject({
    language: z.string().max(64).nullish().describe('A name or alias from /v1/languages, in any letter case.'),
    code: codeSchema
      .nullish()
      .describe('The source. An opening Markdown fence is removed, and its tag can stand in for language.'),
    format: z
      .enum(['source', 'markdown', 'plain'])
      .nullish()
      .describe(
        "With markdown, code is a model's whole reply, and its first fenced block in the language is run. With plain, no fence is removed.",
      ),
    filename: pathSchema
      .nullish()
      .describe("The name that code is saved under. Default: the language's own, such as main.py."),
    command: boundedList(argumentSchema, 1024, 1)
      .nullish()
      .describe("An argv array, run with no shell in place of the language's own steps."),
    template: z.string().max(512).nullish().describe("A name from /v1/templates. Default: the language's."),
    snapshot: z
      .string()
      .max(512)
      .nullish()
      .describe(
        "A sandbox's snapshot, by id or name. The program runs on its template, with its files where they were.",
      ),
    stdin: textSchema.nullish().describe('Without it, the program reads end-of-file at once.'),
    stdinEncoding: encodingSchema.nullish().describe('The encoding of stdin, here and in the cases. Default: utf8.'),
    args: argsSchema.nullish(),
    env: environmentSchema.nullish().describe('Variables for the program. The compiler does not get them.'),
    files: boundedList(fileSchema, MAX_FILES).nullish(),
    artifacts: boundedList(textSchema.min(1).max(256), 32)
      .nullish()
      .describe('Globs of files to bring back. Unchanged inputs are left out.'),
    cases: boundedList(caseSchema, MAX_CASES, 1)
      .nullish()
      .describe('Build once, then run once for each, from the same files.'),
    stopOnFailure: z.boolean().nullish().describe('Skip the cases after the first that fails.'),
    compare: compareSchema.nullish().describe("How a case's output is compared with its expectedStdout."),
    checker: checkerSchema
      .nullish()
      .describe(
        'A program that judges each case, in a container of its own. Its arguments are the paths of the input, ' +
          'the output and the expected output. The case passes if it exits with 0.',
      ),
    outputEncoding: encodingSchema
      .nullish()
      .describe('utf8 (default) turns invalid bytes into U+FFFD. base64 is exact.'),
    network: networkSchema.nullish().describe("Within the key's policy. Without it, the template's rules apply."),
    limits: partialLimitsSchema.nullish(),
    queueTimeoutMs: z
      .int()
      .min(1)
      .max(WEEK_MS)
      .nullish()
      .describe(
        'How long it may wait for a worker. Default: 2 minutes, 24 hours with a Prefer header, or 7 days in a batch.',
      ),
    askTimeoutMs: z
      .int()
      .min(1)
      .max(WEEK_MS)
      .nullish()
      .describe("How long it may wait for a person, within the key's policy. Default: queueTimeoutMs."),
    retentionMs: retentionSchema.nullish().describe('How long the result is kept after the end. Default: 1 hour.'),
    keepRequest: z
      .boolean()
      .nullish()
      .describe('Keep the code and the inputs as long as the result, for its /request.'),
    metadata: metadataSchema.nullish().describe('Up to 64 string pairs, handed back.'),
    webhook: webhookSchema.nullish().describe('Gets the execution when it ends.'),
  })
  .meta({
    id: 'ExecutionRequest',
    examples: [
      { language: 'python', code: 'print(sum(range(101)))' },
      { language: 'bash', code: 'read name; echo "$GREETING, $name"', stdin: 'Ada\n', env: { GREETING: 'Hello' } },
      { language: 'javascript', code: 'while (true) {}', limits: { timeoutMs: 500 } },
      { language: 'python', code: 'print(int(input()) * 2)', cases: [{ stdin: '21', expectedStdout: '42' }] },
    ],
  });

export type ExecutionRequest = z.infer<typeof requestSchema>;
