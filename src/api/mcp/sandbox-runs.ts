// The tools that run something in a sandbox.
import { z } from 'zod';
import { FumehoodError } from '../../client/index.js';
import { StreamError } from '../../client/sandboxes/connect-stream.js';
import { MB } from '../../core/contract/disk.js';
import { argumentSchema, textSchema } from '../../core/contract/fields.js';
import { Excerpt } from './excerpt.js';
import { connectToSandbox, sandboxIdArgumentSchema } from './sandbox-lifecycle.js';
import { defineTool } from './tool.js';
import { ToolResultBuilder } from './tool-result.js';

/** The default is under a minute because many MCP clients give up on a call then, and the model would learn nothing. */
const DEFAULT_TIMEOUT_MS = 50_000;
const MAX_TIMEOUT_MS = 600_000;
/** Only the head and the tail of the output are kept, but all of it passes through this process, so it is bounded. */
const MAX_READ_BYTES = 32 * MB;

const timeoutMsSchema = z.int().min(1).max(MAX_TIMEOUT_MS).nullish().describe(`Default: ${DEFAULT_TIMEOUT_MS}.`);

/** Collects what a run prints, which is returned to the model however the run ends. */
class Transcript {
  readonly stdout = new Excerpt();
  readonly stderr = new Excerpt();
  private readBytes = 0;

  /** Throws once the run has sent too much, which stops the run. */
  countBytes(bytes: number): void {
    this.readBytes += bytes;
    if (this.readBytes > MAX_READ_BYTES) {
      throw new FumehoodError(`It was stopped after ${MAX_READ_BYTES / MB} MiB of output. Write that to a file.`);
    }
  }

  add(stream: 'stdout' | 'stderr', piece: Buffer | string): void {
    this[stream].add(piece);
    this.countBytes(piece.length);
  }

  addTo(result: ToolResultBuilder): void {
    result.addSection('stdout', this.stdout.text).addSection('stderr', this.stderr.text);
  }
}

/** A `FumehoodError` tells the model why the run was cut short. Any other error is not the model's to handle. */
function messageOrRethrow(error: unknown): string {
  if (error instanceof FumehoodError) return error.message;
  throw error;
}

export const sandboxRunCodeTool = defineTool({
  name: 'sandbox_run_code',
  title: 'Run code in a sandbox',
  describe: () =>
    'Runs code in a sandbox like a notebook cell: variables, imports and functions stay for later calls in the same ' +
    'language. Returns what it printed, the value of its last expression, and its plots as images.',
  input: z.strictObject({
    sandboxId: sandboxIdArgumentSchema,
    code: textSchema,
    language: z
      .string()
      .nullish()
      .describe(
        'python (default), javascript, typescript or bash. The template code-interpreter-full adds r and java.',
      ),
    timeoutMs: timeoutMsSchema,
  }),
  annotations: {},
  async call({ code, language, ...input }, context) {
    const sandbox = await connectToSandbox(input.sandboxId, context);
    const timeoutMs = input.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const timeout = AbortSignal.timeout(timeoutMs);
    const result = new ToolResultBuilder();
    const transcript = new Transcript();
    const cellResults = new Excerpt();
    let failure: string | undefined;
    try {
      const signal = AbortSignal.any([context.signal, timeout]);
      for await (const event of sandbox.runCode({ code, language: language ?? undefined }, signal)) {
        if (event.type === 'error') {
          failure = new Excerpt().add(event.traceback || `${event.name}: ${event.value}`).text;
        } else if (event.type === 'result') {
          result.addImage(Buffer.from(event.png ?? event.jpeg ?? '', 'base64'));
          cellResults.add(`${event.markdown ?? event.text ?? ''}\n`);
          transcript.countBytes(JSON.stringify(event).length);
        } else {
          transcript.add(event.type, event.text);
        }
      }
    } catch (error) {
      failure = timeout.aborted
        ? `It was interrupted after ${timeoutMs} ms. Do less in one call, or raise timeoutMs.`
        : messageOrRethrow(error);
    }
    result.addText(`Status: ${failure ? 'failed' : 'succeeded'}.`);
    transcript.addTo(result);
    return result
      .addSection('Result', cellResults.text)
      .addSection('Error', failure)
      .toResult(failure !== undefined);
  },
});

export const sandboxRunCommandTool = defineTool({
  name: 'sandbox_run_command',
  title: 'Run a command in a sandbox',
  describe: () =>
    'Runs a Bash command line in a sandbox, and returns its output and exit code. Each call has a new shell, with ' +
    'no input. To leave a server running, redirect its output: server > server.log 2>&1 &',
  input: z.strictObject({
    sandboxId: sandboxIdArgumentSchema,
    command: argumentSchema,
    cwd: argumentSchema.nullish().describe('Default: the working directory.'),
    timeoutMs: timeoutMsSchema,
  }),
  annotations: {},
  async call({ command, cwd, ...input }, context) {
    const sandbox = await connectToSandbox(input.sandboxId, context);
    const timeoutMs = input.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const request = { argv: ['bash', '-l', '-c', '--', command] as const, cwd: cwd ?? undefined, stdin: false };
    const transcript = new Transcript();
    let outcome = '';
    let hasSucceeded = false;
    try {
      for await (const event of sandbox.runCommand({ ...request, timeoutMs }, context.signal)) {
        if (event.type === 'end') {
          outcome = `It ended with ${event.description}.`;
          hasSucceeded = event.exitCode === 0;
        } else if (event.type !== 'start') {
          transcript.add(event.type, event.bytes);
        }
      }
    } catch (error) {
      const hasTimedOut = error instanceof StreamError && error.code === 'deadline_exceeded';
      outcome = hasTimedOut
        ? `It had not ended after ${timeoutMs} ms. Raise timeoutMs, or run it in the background with its output redirected.`
        : messageOrRethrow(error);
    }
    const result = new ToolResultBuilder().addText(outcome);
    transcript.addTo(result);
    return result.toResult(!hasSucceeded);
  },
});
