// Writes a template's folders and files into a new sandbox, and runs the template's start command.
import type { Template } from '../../core/config/template.js';
import { SANDBOX_FOLDERS, SANDBOX_HOME, SandboxError } from '../../core/contract/sandbox.js';
import { inBatches, prefixPaths } from '../files/place-files.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { CommandRequest, SandboxCommand } from './commands/command.js';
import type { SandboxCommands } from './commands/commands.js';
import { isSyscallError, toPathError } from './errors.js';
import { describeExit, waitUntilReady } from './readiness-probe.js';

const MAX_OUTPUT_TAIL_CHARS = 500;
const START_TAG = 'start';

/** Gives a writable system the folders that other sandboxes have as mounts, unless its image has something there. */
export async function makeSandboxFolders(guest: GuestClient, others: readonly string[]): Promise<void> {
  const paths = new Set([SANDBOX_HOME, ...SANDBOX_FOLDERS, ...others]);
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

/**
 * If the template says how to tell that it is ready, this waits for that, and throws if the command fails first. `env`
 * is added to the sandbox's variables.
 */
export async function runStartCommand(
  guest: GuestClient,
  commands: SandboxCommands,
  { name, start, tree }: Template,
  env: Readonly<Record<string, string>>,
): Promise<void> {
  if (!start) return;
  // A built template's commands run as its steps did.
  const shell: [string, ...string[]] = tree ? [tree.image.shell, '-l', '-c'] : ['/bin/sh', '-c'];
  const request: CommandRequest = {
    argv: [...shell, start.command],
    env,
    cwd: undefined,
    tag: START_TAG,
    stdin: false,
    terminal: undefined,
    timeoutMs: undefined,
  };
  const following = new AbortController();
  let ending: string | undefined;
  await commands.startUnchecked(request, (started) => {
    waitForFailure(started, following.signal)
      .then((description) => {
        ending = description;
      })
      .catch(() => {});
  });
  const failure = await waitUntilReady(start, {
    guest,
    startInShell: (command) => commands.startUnlisted({ argv: [...shell, command], env, cwd: commands.workdir }),
    failure: () => ending,
  }).finally(() => following.abort());
  if (failure) throw new SandboxError('conflict', `The start command of the template "${name}" ${failure}`);
}

/** Returns how the command failed, with the end of its output, or undefined if it has not. */
async function waitForFailure(command: SandboxCommand, signal: AbortSignal): Promise<string | undefined> {
  let outputTail = '';
  for await (const event of command.follow(signal)) {
    if (event.type !== 'end') outputTail = (outputTail + event.bytes).slice(-MAX_OUTPUT_TAIL_CHARS);
    const failure = event.type === 'end' && describeExit(event.exit);
    if (failure) return `${failure} ${outputTail}`.trim();
  }
  return undefined;
}
