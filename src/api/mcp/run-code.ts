// The tool that runs code once. Its arguments are named as in the HTTP API, because the server's hints use those names.
import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { ApiError, type EndedExecution } from '../../client/index.js';
import { boundedList, textSchema } from '../../core/contract/fields.js';
import { limitsSchema } from '../../core/contract/limits.js';
import { encodingSchema, MAX_FILES } from '../../core/contract/request.js';
import { LANGUAGE_NAMES } from '../../core/languages/index.js';
import { Excerpt } from './excerpt.js';
import { networkArgumentSchema } from './network.js';
import { describeTemplate, describeTemplates, fetchTemplate } from './templates.js';
import { defineTool, type ToolContext } from './tool.js';
import { imageTypeOf, MAX_TEXT_BYTES, ToolResultBuilder } from './tool-result.js';

const IMAGE_GLOB = '**/*.{png,jpg,jpeg,gif,webp}';
const MAX_OUTPUT_BYTES = 256 * 1024;
/** A host may need a person's approval. Many MCP clients give up after a minute, and the model would learn nothing. */
const ASK_TIMEOUT_MS = 50_000;
const MAX_FILES_LISTED = 20;
/** A request takes 32 globs, and `IMAGE_GLOB` is one of them. */
const MAX_ARTIFACT_GLOBS = 31;
/** Text artifacts are shown until they add up to this much. */
const MAX_ARTIFACT_TEXT_BYTES = 2 * MAX_TEXT_BYTES;

const { timeoutMs, memoryMb, pids, diskMb, outputBytes } = limitsSchema.shape;

const inputSchema = z.strictObject({
  language: z
    .string()
    .describe(
      `One of: ${LANGUAGE_NAMES.join(', ')}, or one that a template lists. The first run in a language may wait for its image.`,
    ),
  code: textSchema.describe('A whole program. Print what you want to see.'),
  template: z.string().nullish().describe("The image to run in. Default: the language's own."),
  stdin: textSchema.nullish().describe("The program's input."),
  files: boundedList(
    z.strictObject({ path: textSchema, content: textSchema, encoding: encodingSchema.nullish() }),
    MAX_FILES,
  )
    .nullish()
    .describe('Placed in the working directory first.'),
  artifacts: boundedList(textSchema, MAX_ARTIFACT_GLOBS)
    .nullish()
    .describe('Globs of text files to bring back. Images come back unasked.'),
  network: networkArgumentSchema,
  limits: z
    .strictObject({
      timeoutMs: timeoutMs.describe('Usually 10000.'),
      memoryMb: memoryMb.describe('Usually 256.'),
      pids,
      diskMb,
      outputBytes: outputBytes.max(MAX_OUTPUT_BYTES).describe(`For each stream. Default: ${MAX_TEXT_BYTES}.`),
    })
    .partial()
    .nullish()
    .describe('Raise one when a hint says so.'),
});

function describeOutcome({ status, exitCode, signal, error }: EndedExecution): string {
  if (error?.code === 'not_approved') return `It did not run. ${error.message}`;
  if (error) {
    const advice = error.retryable ? ' Trying again may work.' : '';
    return `The service failed, and not the code: ${error.message}${advice}`;
  }
  if (status === 'succeeded' || status === 'failed') {
    if (signal) return `Status: ${status}, killed by ${signal}.`;
    if (exitCode !== null) return `Status: ${status}, exit code ${exitCode}.`;
  }
  return `Status: ${status}.`;
}

function isText(bytes: Buffer): boolean {
  return !imageTypeOf(bytes) && isUtf8(bytes) && !bytes.includes(0);
}

function addArtifacts(result: ToolResultBuilder, { artifacts, artifactsSkipped }: EndedExecution): void {
  const imagePaths: string[] = [];
  const notShown = artifactsSkipped.map(({ path, reason }) => `${path} (${reason.replaceAll('_', ' ')})`);
  let textBytesLeft = MAX_ARTIFACT_TEXT_BYTES;
  for (const { path, content } of artifacts) {
    const bytes = Buffer.from(content, 'base64');
    if (result.addImage(bytes)) {
      imagePaths.push(path);
    } else if (textBytesLeft > 0 && isText(bytes)) {
      result.addSection(`File ${path}`, new Excerpt().add(bytes).text || '(empty)');
      textBytesLeft -= Math.min(bytes.length, MAX_TEXT_BYTES) + path.length;
    } else {
      notShown.push(`${path} (${bytes.length} bytes)`);
    }
  }
  if (imagePaths.length > 0) result.addText(`Images, in order: ${imagePaths.join(', ')}`);
  if (notShown.length > 0) {
    result.addText(`Files not shown (${notShown.length}): ${notShown.slice(0, MAX_FILES_LISTED).join(', ')}`);
  }
}

/** The tool asks for its own default limit on output. If the operator's maximum is lower, it asks again without one. */
async function execute(input: z.infer<typeof inputSchema>, { client, signal }: ToolContext): Promise<EndedExecution> {
  const request = { ...input, askTimeoutMs: ASK_TIMEOUT_MS, artifacts: [...(input.artifacts ?? []), IMAGE_GLOB] };
  try {
    return await client.run({ ...request, limits: { outputBytes: MAX_TEXT_BYTES, ...input.limits } }, { signal });
  } catch (error) {
    const isOverMaximum =
      error instanceof ApiError && error.code === 'limit_out_of_range' && error.message.includes('limits.outputBytes');
    if (!isOverMaximum || input.limits?.outputBytes !== undefined) throw error;
    return client.run(request, { signal });
  }
}

export const runCodeTool = defineTool({
  name: 'run_code',
  title: 'Run code once',
  describe: (templates) =>
    'Runs a program in a fresh, isolated container, and returns its output, its exit code and any plots or images ' +
    'that it made. Nothing is kept between calls: for that, use sandbox_create. There is no network by default, so ' +
    `pick a template that has the packages you need.${describeTemplates(templates)}`,
  input: inputSchema,
  annotations: { destructiveHint: false },
  async call(input, context) {
    const execution = await execute(input, context);
    const { status, compile, stdout, stderr, hints, template } = execution;
    const result = new ToolResultBuilder()
      .addText(describeOutcome(execution))
      .addSection('Compiler', new Excerpt().add(compile?.output ?? '').text)
      .addSection('stdout', stdout)
      .addSection('stderr', stderr);
    if (status === 'succeeded' && !stdout && !stderr && execution.artifacts.length === 0) {
      result.addText('It printed nothing. Only what the program prints comes back.');
    }
    addArtifacts(result, execution);
    for (const { code, message } of hints) result.addText(`Hint (${code}): ${message}`);
    if (status === 'failed' || status === 'compile_error') {
      const usedTemplate = await fetchTemplate(template, context);
      if (usedTemplate) result.addSection('It ran in this template', describeTemplate(usedTemplate));
    }
    return result.toResult(status !== 'succeeded');
  },
});
