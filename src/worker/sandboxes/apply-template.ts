// Writes a template's folders and files into a new sandbox, and runs the template's start command.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Template } from '../../core/config/template.js';
import { SANDBOX_FOLDERS, SANDBOX_HOME, SandboxError } from '../../core/contract/sandbox.js';
import { inBatches, prefixPaths } from '../files/place-files.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { CommandRequest, SandboxCommand } from './commands/command.js';
import type { SandboxCommands } from './commands/commands.js';
import { isSyscallError, toPathError } from './errors.js';

/** An api waits 55 s for a new sandbox, and the container must start within that time too. */
const READY_TIMEOUT_MS = 30_000;
const READY_POLL_INTERVAL_MS = 25;
const MAX_OUTPUT_TAIL_CHARS = 500;
const START_TAG = 'start';

/** Gives a writable system the folders that other sandboxes have as mounts, unless its image has something there. */
export async function makeSandboxFolders(
  guest: GuestClient,
  template: Template,
  others: readonly string[],
): Promise<void> {
  const paths = new Set([SANDBOX_HOME, ...SANDBOX_FOLDERS, ...template.folders, ...others]);
  await inBatches([...paths], (path) =>
    guest
      .stat(path)
      .catch((error: unknown) => (isSyscallError(error, 'ENOENT') ? guest.makeFolder(path) : Promise.reject(error)))
      .catch(toPathError(path)),
  );
}

export async function writeTemplateFiles(guest: GuestClient, template: Template): Promise<void> {
  await inBatches(prefixPaths(SANDBOX_HOME, template.files), ({ path, content, mode }) =>
    guest.writeFile(path, content, mode).catch(toPathError(path)),
  );
}

/** If the template names a port, this waits until the port is open, and throws if the command fails first. */
export async function runStartCommand(
  guest: GuestClient,
  commands: SandboxCommands,
  { name, start }: Template,
): Promise<void> {
  if (!start) return;
  const { command, readyPort } = start;
  const request: CommandRequest = {
    argv: ['/bin/sh', '-c', command],
    env: {},
    cwd: undefined,
    tag: START_TAG,
    stdin: false,
    terminal: undefined,
    timeoutMs: undefined,
  };
  const following = new AbortController();
  let failure: string | undefined;
  await commands.startUnchecked(request, (started) => {
    waitForFailure(started, following.signal)
      .then((description) => {
        failure = description;
      })
      .catch(() => {});
  });
  try {
    const deadline = performance.now() + READY_TIMEOUT_MS;
    while (readyPort && !(await isListening(guest, readyPort))) {
      if (performance.now() > deadline) failure ??= `opened no port ${readyPort} in ${READY_TIMEOUT_MS / 1000} s.`;
      if (failure) throw new SandboxError('conflict', `The start command of the template "${name}" ${failure}`);
      await sleep(READY_POLL_INTERVAL_MS);
    }
  } finally {
    following.abort();
  }
}

/**
 * Returns how the command failed, with the end of its output. Returns undefined if it exits with 0, which a command
 * that leaves a server in the background does.
 */
async function waitForFailure(command: SandboxCommand, signal: AbortSignal): Promise<string | undefined> {
  let outputTail = '';
  for await (const event of command.follow(signal)) {
    if (event.type !== 'end') {
      outputTail = (outputTail + event.bytes).slice(-MAX_OUTPUT_TAIL_CHARS);
    } else if (event.exit.exitCode !== 0) {
      return `ended with ${event.exit.exitCode ?? event.exit.signal}. ${outputTail}`.trim();
    }
  }
  return undefined;
}

async function isListening(guest: GuestClient, port: number): Promise<boolean> {
  try {
    const connection = await guest.tunnel(port);
    connection.on('error', () => {}).destroy();
    return true;
  } catch (error) {
    if (isSyscallError(error, 'ECONNREFUSED')) return false;
    return toPathError(`port ${port}`)(error);
  }
}
