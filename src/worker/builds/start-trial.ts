// Tries a new image's start command. Nothing that it does here is kept, because each sandbox runs it again.
import { setTimeout as sleep } from 'node:timers/promises';
import type { StartCommand } from '../../core/config/template.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import type { GuestClient } from '../guest-client/guest.js';
import { readListeningPorts } from '../guest-client/kernel-files.js';
import type { LiveProcess } from '../guest-client/live-process.js';
import { describeExit, waitUntilReady } from '../sandboxes/readiness-probe.js';
import { toPlainLines } from './build-log.js';
import type { BuildContainer } from './container.js';
import type { Build } from './context.js';

const MAX_OUTPUT_TAIL_CHARACTERS = 2000;
/** E2B gives a Dockerfile's CMD this long. */
const PORT_WAIT_MS = 20_000;
/** With nothing else to wait for, a command has this long to fail, and one that has ended to open a port. */
const SETTLE_MS = 2000;
const POLL_INTERVAL_MS = 100;
const FIRST_EPHEMERAL_PORT = 32_768;

interface StartSettings {
  shell: string;
  cwd: string;
  env: Readonly<Record<string, string>>;
}

interface StartedCommand {
  outputTail: string;
  endedAt?: number;
  failure?: string | undefined;
}

/** Returns the start command as sandboxes are to have it. */
export async function tryStartCommand(
  { log, spec, signal }: Build,
  { guest, environmentWith }: BuildContainer,
  given: StartCommand,
  { shell, cwd, env: variables }: StartSettings,
): Promise<StartCommand> {
  log.add('info', 'Trying the start command');
  const env = environmentWith({ ...variables, PWD: cwd });
  const startInShell = (command: string): Promise<LiveProcess> =>
    guest.startLiveProcess({ argv: [shell, '-l', '-c', command], env, cwd });
  const earlierPorts = await readListeningPorts(guest);
  const started = follow(await startInShell(given.command));

  let start = given;
  if (spec.findsReadyPort) {
    const readyPort = await waitForNewPort(guest, started, earlierPorts);
    start = { command: given.command, readyPort };
    log.add(
      'info',
      readyPort ? `Each sandbox will wait for port ${readyPort}` : 'It opens no port, so no sandbox will wait for it',
    );
  } else if (!given.readyPort && !given.readyCommand) {
    await sleep(SETTLE_MS, undefined, { signal });
  }
  const failure =
    started.failure ?? (await waitUntilReady(start, { guest, startInShell, failure: () => started.failure }));
  if (!failure) return start;
  const output = toPlainLines(started.outputTail).join('\n');
  throw new SandboxError('invalid', `The start command ${failure}${output ? ` Its last output:\n${output}` : ''}`);
}

/** The object that this returns is kept up to date. */
function follow({ stdin, stdout, stderr, exited }: LiveProcess): StartedCommand {
  const started: StartedCommand = { outputTail: '' };
  stdin.on('error', () => {}).end();
  for (const stream of [stdout, stderr]) {
    stream
      .on('error', () => {})
      .on('data', (chunk: Buffer) => {
        started.outputTail = (started.outputTail + chunk).slice(-MAX_OUTPUT_TAIL_CHARACTERS);
      });
  }
  exited.then(
    (exit) => Object.assign(started, { endedAt: performance.now(), failure: describeExit(exit) }),
    () => {},
  );
  return started;
}

/** A port that the kernel chose would be another in each sandbox, so none of those counts. */
async function waitForNewPort(
  guest: GuestClient,
  started: StartedCommand,
  earlier: readonly number[],
): Promise<number | undefined> {
  const deadline = performance.now() + PORT_WAIT_MS;
  while (!started.failure && performance.now() < Math.min(deadline, (started.endedAt ?? Infinity) + SETTLE_MS)) {
    const port = (await readListeningPorts(guest)).find(
      (each) => each < FIRST_EPHEMERAL_PORT && !earlier.includes(each),
    );
    if (port) return port;
    await sleep(POLL_INTERVAL_MS);
  }
  return undefined;
}
