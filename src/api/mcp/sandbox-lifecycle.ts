// The tools that make and end a sandbox. The model passes the sandbox's id in each call, so no api keeps a session.
import { z } from 'zod';
import { ApiError, FumehoodError } from '../../client/index.js';
import type { SandboxConnection } from '../../client/sandboxes/sandbox-connection.js';
import { SANDBOX_HOME } from '../../core/contract/sandbox.js';
import { describeNetworkAccess, networkArgumentSchema } from './network.js';
import { describeTemplate, fetchTemplate } from './templates.js';
import { defineTool, type ToolContext } from './tool.js';
import { ToolResultBuilder } from './tool-result.js';

const DEFAULT_TEMPLATE = 'code-interpreter-v1';
/** This is long enough for a person to think between turns, and longer than any one call can take. */
const IDLE_TIMEOUT_SECONDS = 15 * 60;
const WRITABLE_FOLDERS =
  'That and /tmp can be written. So can /workspace and /mnt/data, unless the template keeps files there. The system is ' +
  'read-only, even with sudo.';
const WRITABLE_SYSTEM = 'Commands run as root, and the whole system can be written.';

export const sandboxIdArgumentSchema = z.string().describe('From sandbox_create.');

/**
 * Asks for our idle timeout, and if the operator allows less, falls back on the server's default, which always
 * fits.
 */
async function withIdleTimeout(
  open: (seconds: number | undefined) => Promise<SandboxConnection>,
): Promise<SandboxConnection> {
  try {
    return await open(IDLE_TIMEOUT_SECONDS);
  } catch (error) {
    if (error instanceof ApiError && error.status === 400) return open(undefined);
    throw error;
  }
}

function isNotFound(error: unknown): boolean {
  return error instanceof ApiError && error.status === 404;
}

/** Connecting makes the server check that the sandbox belongs to the caller's key, and restarts its idle timeout. */
export async function connectToSandbox(id: string, { sandboxes, signal }: ToolContext): Promise<SandboxConnection> {
  try {
    return await withIdleTimeout((seconds) => sandboxes.connect(id, seconds, signal));
  } catch (error) {
    if (!isNotFound(error)) throw error;
    throw new FumehoodError('That sandbox has ended, with its files and state, or never was. Call sandbox_create.');
  }
}

export const sandboxCreateTool = defineTool({
  name: 'sandbox_create',
  title: 'Create a sandbox',
  describe: () =>
    'Creates a Linux sandbox that keeps its variables, files and processes from call to call, and returns the ' +
    'sandboxId that the other sandbox_ tools take. Use one for work in several steps, and keep using the same one. ' +
    `It ends after ${IDLE_TIMEOUT_SECONDS / 60} minutes without a call, or at sandbox_kill.`,
  input: z.strictObject({
    template: z
      .string()
      .nullish()
      .describe(
        `Default: ${DEFAULT_TEMPLATE}, which has Python with pandas and matplotlib, Node.js, Bash and git. run_code lists the others.`,
      ),
    network: networkArgumentSchema,
  }),
  annotations: { destructiveHint: false },
  async call(input, context) {
    const { allow, secrets } = input.network ?? {};
    const templateID = input.template ?? DEFAULT_TEMPLATE;
    const request = { templateID, network: { allowOut: allow, secrets }, metadata: { createdBy: 'mcp' } };
    const sandbox = await withIdleTimeout((timeout) =>
      context.sandboxes.create({ ...request, timeout }, context.signal),
    );
    const template = await fetchTemplate(sandbox.template, context);
    const hosts = allow ?? template?.network.allow;
    return new ToolResultBuilder()
      .addText(`sandboxId: ${sandbox.id}`)
      .addText(
        `The working directory is ${template?.workdir ?? SANDBOX_HOME}. ${template?.root ? WRITABLE_SYSTEM : WRITABLE_FOLDERS}`,
      )
      .addSection('Network', hosts && describeNetworkAccess(hosts))
      .addSection('Its template', template && describeTemplate(template))
      .toResult();
  },
});

export const sandboxKillTool = defineTool({
  name: 'sandbox_kill',
  title: 'End a sandbox',
  describe: () => 'Ends a sandbox, and discards its files and state. Call it when the work is done.',
  input: z.strictObject({ sandboxId: sandboxIdArgumentSchema }),
  annotations: { destructiveHint: true, idempotentHint: true, openWorldHint: false },
  async call(input, { sandboxes, signal }) {
    try {
      await sandboxes.kill(input.sandboxId, signal);
      return new ToolResultBuilder().addText('The sandbox has ended.').toResult();
    } catch (error) {
      if (!isNotFound(error)) throw error;
      return new ToolResultBuilder().addText('There is no such sandbox. It may have ended already.').toResult();
    }
  },
});
