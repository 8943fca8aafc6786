// Copies a snapshot of a checkout into a sandbox's workspace, and fetches the changes that were made to it since.

import { inBlocks } from '../../core/system/blocks.js';
import { messageOf } from '../../core/system/errors.js';
import { ApiError, FumehoodError } from '../errors.js';
import type { SandboxConnection } from '../sandboxes/sandbox-connection.js';
import { describeSize, packSnapshot, type Snapshot } from './git/snapshot.js';
import { hasStreamCode, type Outage } from './outage.js';
import { MAX_PATCH_BYTES, patchTooLarge } from './patch/parse.js';
import type { AgentDiff } from './types.js';
import { DIFF_SCRIPT, OMISSION_PREFIX, STATE_FOLDER, UNPACK_SCRIPT } from './workspace-scripts.js';

/** The pack goes in parts of this size, so that memory stays flat and a part that fails can be sent again. */
const PART_BYTES = 4 * 2 ** 20;
const SCRIPT_TIMEOUT_MS = 10 * 60_000;
const MAX_STDERR_CHARACTERS = 8000;
const NO_ROOM = /No space left|ran out of memory|failed to write|unable to write/i;

class ScriptError extends FumehoodError {}

/** `failure` starts the message of an error. */
async function runScript(
  sandbox: SandboxConnection,
  [name, ...args]: readonly string[],
  failure: string,
  signal: AbortSignal,
): Promise<{ stdout: Buffer; stderr: string }> {
  const argv = ['sh', `${STATE_FOLDER}/${name}`, ...args] as const;
  const chunks: Buffer[] = [];
  let size = 0;
  let stderr = '';
  for await (const event of sandbox.runCommand({ argv, stdin: false, timeoutMs: SCRIPT_TIMEOUT_MS }, signal)) {
    if (event.type === 'stdout') {
      size += event.bytes.length;
      if (size > MAX_PATCH_BYTES) throw patchTooLarge();
      chunks.push(event.bytes);
    } else if (event.type === 'stderr') {
      stderr = (stderr + event.bytes.toString()).slice(-MAX_STDERR_CHARACTERS);
    } else if (event.type === 'end' && event.exitCode !== 0) {
      throw new ScriptError(`${failure}: ${stderr.trim().replaceAll('\n', ' ')} (${event.description})`);
    }
  }
  return { stdout: Buffer.concat(chunks), stderr };
}

/** `subfolder` is made if the snapshot has no file in it, because commands will run there. */
export async function copyIn(
  sandbox: SandboxConnection,
  snapshot: Snapshot,
  subfolder: string,
  outage: Outage,
): Promise<void> {
  const { signal } = outage;
  const write = (name: string, content: Buffer | string): Promise<string> => {
    const bytes = typeof content === 'string' ? Buffer.from(content) : content;
    return outage.rideOut(() => sandbox.writeFile(`${STATE_FOLDER}/${name}`, bytes, signal));
  };
  const { objectFormat, workingTree, stagedTree, head = '', branch = '', emptySubmodules } = snapshot;
  try {
    await Promise.all([
      write('unpack.sh', UNPACK_SCRIPT),
      write('diff.sh', DIFF_SCRIPT),
      write('exclude', snapshot.excludes),
      write('shallow', snapshot.shallowCommits.map((commit) => `${commit}\n`).join('')),
    ]);
    let number = 0;
    for await (const part of inBlocks(packSnapshot(snapshot), PART_BYTES)) {
      await write(`pack-${String(number++).padStart(8, '0')}`, part);
    }
    const args = [objectFormat, workingTree, stagedTree, head, branch, subfolder || '.', ...emptySubmodules];
    await runScript(sandbox, ['unpack.sh', ...args], 'The checkout could not be unpacked', signal);
  } catch (error) {
    if (hasStreamCode(error, 'permission_denied')) {
      throw new FumehoodError(
        `${messageOf(error)} The copy and the diff need "sh ${STATE_FOLDER}/*" under the key's commands.allow.`,
      );
    }
    const isFull =
      error instanceof ApiError ? error.status === 507 : error instanceof ScriptError && NO_ROOM.test(error.message);
    if (!isFull) throw error;
    throw new FumehoodError(
      `The checkout does not fit in the sandbox, which holds its files and its packed history. ${await describeSize(snapshot)} ` +
        'Ignore the large files, leave out the history (--no-history), or have the operator raise homeMb and memoryMb ' +
        'under the template\'s "sandbox".',
      { cause: error },
    );
  }
}

/** The patch is as the sandbox sent it, and so is not to be trusted. */
export async function fetchPatch(sandbox: SandboxConnection, signal: AbortSignal): Promise<Omit<AgentDiff, 'changes'>> {
  const { stdout, stderr } = await runScript(sandbox, ['diff.sh'], 'The diff could not be made', signal);
  const reports = stderr.split('\n').filter((line) => line.startsWith(OMISSION_PREFIX));
  return { patch: stdout, omissions: reports.map((line) => line.slice(OMISSION_PREFIX.length)) };
}
