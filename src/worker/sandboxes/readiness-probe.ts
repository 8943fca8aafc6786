// Waits for what a template's start command starts to be ready.
import { setTimeout as sleep } from 'node:timers/promises';
import type { StartCommand } from '../../core/config/template.js';
import { TIMED_OUT, withTimeout } from '../../core/system/deadline.js';
import type { ProcessExit } from '../guest-client/exit.js';
import type { GuestClient } from '../guest-client/guest.js';
import { SIGKILL } from '../guest-client/linux.js';
import type { LiveProcess } from '../guest-client/live-process.js';
import { isSyscallError, toPathError } from './errors.js';

/** An api waits 55 s for a new sandbox, and the container must start within that time too. */
const READY_TIMEOUT_MS = 30_000;
const PORT_POLL_INTERVAL_MS = 25;
const COMMAND_POLL_INTERVAL_MS = 200;

export interface ReadinessProbe {
  guest: GuestClient;
  startInShell(command: string): Promise<LiveProcess>;
  /** Returns how the start command has failed, or undefined while it has not. */
  failure(): string | undefined;
}

/** Returns undefined for an exit with 0, which is how a command ends that leaves a server in the background. */
export function describeExit({ exitCode, signal }: Pick<ProcessExit, 'exitCode' | 'signal'>): string | undefined {
  return exitCode === 0 ? undefined : `ended with ${exitCode ?? signal}.`;
}

/** Returns why it did not become ready, in words that follow "The start command". */
export async function waitUntilReady(
  { readyPort, readyCommand }: StartCommand,
  probe: ReadinessProbe,
): Promise<string | undefined> {
  const deadline = performance.now() + READY_TIMEOUT_MS;
  const poll = async (
    intervalMs: number,
    isReady: () => Promise<boolean>,
    what: string,
  ): Promise<string | undefined> => {
    while (!(await isReady())) {
      const failure = probe.failure();
      if (failure) return failure;
      if (performance.now() > deadline) return `${what} in ${READY_TIMEOUT_MS / 1000} s.`;
      await sleep(intervalMs);
    }
    return undefined;
  };
  if (readyPort)
    return poll(PORT_POLL_INTERVAL_MS, () => isListening(probe.guest, readyPort), `opened no port ${readyPort}`);
  if (!readyCommand) return undefined;
  const passes = (): Promise<boolean> => succeeds(probe, readyCommand, deadline - performance.now());
  // A ready command can be a mere pause, which succeeds whatever has become of the start command.
  return (await poll(COMMAND_POLL_INTERVAL_MS, passes, 'did not pass its ready command')) ?? probe.failure();
}

async function succeeds({ startInShell }: ReadinessProbe, command: string, timeoutMs: number): Promise<boolean> {
  const { stdin, stdout, stderr, exited, signal } = await startInShell(command);
  stdin.on('error', () => {}).end();
  for (const stream of [stdout, stderr]) stream.on('error', () => {}).resume();
  const exit = await withTimeout(Math.max(0, timeoutMs), exited);
  if (exit === TIMED_OUT) signal(SIGKILL);
  return exit !== TIMED_OUT && exit.exitCode === 0;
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
