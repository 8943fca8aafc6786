// The latest command of an agent's sandbox and its transcript, kept in files there for whoever attaches later. The agent
// can change the files, so they hold nothing that has any effect outside the sandbox.
import { z } from 'zod';
import { processEventSchema } from '../../core/contract/e2b/envd/process-routes.js';
import { readText, TooLongError } from '../read-body.js';
import { type RemoteCommandEvent, type SandboxConnection, toCommandEvents } from '../sandboxes/sandbox-connection.js';
import { parseJsonAs } from './metadata.js';
import { hasStatus } from './outage.js';
import { STATE_FOLDER } from './workspace-scripts.js';

const PATH = `${STATE_FOLDER}/command.json`;
const TAG_PREFIX = 'agent-';
const MAX_CHARACTERS = 8 * 2 ** 20;

const recordSchema = z.object({
  tag: z.string().regex(/^agent-[\w-]{36}$/),
  hasTerminal: z.boolean(),
  /** This is the time of the sandbox's last restore before the command started, which tells its container from a later one. */
  restoredAt: z.string().optional(),
  resumeCommand: z.tuple([z.string()], z.string()).readonly().optional(),
});
export type CommandRecord = z.infer<typeof recordSchema>;

export function newTag(): string {
  return TAG_PREFIX + crypto.randomUUID();
}

export function transcriptPathOf({ tag }: CommandRecord): string {
  return `${STATE_FOLDER}/${tag}.jsonl`;
}

/** Returns what the worker knows of the command that is running, if one is. */
export async function findRunning(sandbox: SandboxConnection, signal: AbortSignal): Promise<CommandRecord | undefined> {
  const { tag, config } = (await sandbox.listCommands(signal)).find((each) => each.tag?.startsWith(TAG_PREFIX)) ?? {};
  return tag ? { tag, hasTerminal: config?.envs.TERM !== undefined } : undefined;
}

/** A full disk must not keep the user from starting a shell to clear it, so that failure is ignored. */
export async function writeRecord(
  sandbox: SandboxConnection,
  record: CommandRecord,
  signal: AbortSignal,
): Promise<void> {
  await sandbox.writeFile(PATH, Buffer.from(JSON.stringify(record)), signal).catch((error: unknown) => {
    if (!hasStatus(error, 507)) throw error;
  });
}

export async function readRecord(sandbox: SandboxConnection, signal: AbortSignal): Promise<CommandRecord | undefined> {
  return parseJsonAs(recordSchema, await readOwnFile(sandbox, PATH, signal));
}

/** Yields the events that the worker saved when the command ended. They stop early if the file is absent or spoilt. */
export async function* readTranscript(
  sandbox: SandboxConnection,
  record: CommandRecord,
  signal: AbortSignal,
): AsyncGenerator<RemoteCommandEvent> {
  for (const line of (await readOwnFile(sandbox, transcriptPathOf(record), signal)).split('\n')) {
    const message = parseJsonAs(processEventSchema, line);
    if (!message) return;
    yield* toCommandEvents(message);
  }
}

/** A file that is absent, or that the agent has made too long, counts as empty. */
async function readOwnFile(sandbox: SandboxConnection, path: string, signal: AbortSignal): Promise<string> {
  try {
    return await readText(await sandbox.readFile(path, signal), MAX_CHARACTERS);
  } catch (error) {
    if (hasStatus(error, 400, 404) || error instanceof TooLongError) return '';
    throw error;
  }
}
