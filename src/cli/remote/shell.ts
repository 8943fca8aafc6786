// `fumehood sandboxes shell`: runs Bash in a sandbox, on a terminal if this process has one and on pipes otherwise.
import { ApiError } from '../../client/index.js';
import { type SandboxConnection, TERMINAL_ENV } from '../../client/sandboxes/sandbox-connection.js';
import type { SandboxClient } from '../../client/sandboxes/sandboxes.js';
import { messageOf, OperatorError } from '../../core/system/errors.js';
import { exitCodeOfKilledCommand } from './exit-codes.js';
import type { NetworkFlags } from './flags.js';
import { listenForInterruption, writeAndWait } from './interruption.js';
import { enterRawMode, terminalSize } from './raw-terminal.js';
import { printNotice } from './reporting.js';

/** Each keep-alive gives the sandbox at least its default lifetime of five minutes again. */
const KEEP_ALIVE_INTERVAL_MS = 60_000;

export interface ShellFlags extends NetworkFlags {
  template?: string;
}

/** Resolves to the shell's exit code. Without an `id`, it makes a sandbox and kills it afterwards. */
export async function openShell(
  sandboxes: SandboxClient,
  id: string | undefined,
  { template, allowHost, secret }: ShellFlags,
): Promise<number> {
  const isNewSandbox = id === undefined;
  const hasCreationFlags = (template ?? allowHost ?? secret) !== undefined;
  if (!isNewSandbox && hasCreationFlags) {
    throw new OperatorError('--template, --allow-host and --secret are for a new sandbox. Give either those or an id.');
  }
  const interrupted = listenForInterruption();
  const request = { templateID: template, network: { allowOut: allowHost, secrets: secret } };
  const sandbox = await (isNewSandbox ? sandboxes.create(request) : sandboxes.connect(id));
  if (isNewSandbox) printNotice(`Made the sandbox ${sandbox.id}. It ends when you leave.`);
  // A failed keep-alive is ignored: if the sandbox is really gone, the shell's own stream reports that.
  const keepAlive = setInterval(() => sandboxes.connect(sandbox.id).catch(() => {}), KEEP_ALIVE_INTERVAL_MS);
  try {
    return await runBash(sandbox, interrupted);
  } catch (error) {
    if (interrupted.aborted) return interrupted.reason;
    throw error;
  } finally {
    clearInterval(keepAlive);
    if (isNewSandbox) {
      await sandboxes
        .kill(sandbox.id)
        .catch((error: unknown) => printNotice(`It could not be ended. ${messageOf(error)}`));
    }
  }
}

async function runBash(sandbox: SandboxConnection, interrupted: AbortSignal): Promise<number> {
  const { stdin, stdout } = process;
  const isTerminal = stdin.isTTY && stdout.isTTY;
  const finished = new AbortController();
  const signal = AbortSignal.any([interrupted, finished.signal]);
  const request = isTerminal
    ? { argv: ['bash', '-l', '-i'] as const, env: TERMINAL_ENV, terminal: terminalSize() }
    : { argv: ['bash', '-l'] as const };
  try {
    for await (const event of sandbox.runCommand({ ...request, stdin: true }, signal)) {
      if (event.type === 'start') {
        if (isTerminal) {
          enterRawMode();
          stdout.on('resize', () => sandbox.resize({ pid: event.pid }, terminalSize(), signal).catch(() => {}));
        }
        forwardInput(sandbox, event.pid, signal).catch((error: unknown) => {
          if (!isInputClosed(error)) finished.abort(error);
        });
      } else if (event.type === 'end') {
        if (event.exitCode !== null) return event.exitCode;
        printNotice(`The shell ended with ${event.description}.`);
        return exitCodeOfKilledCommand(event.description);
      } else {
        await writeAndWait(event.type, event.bytes);
      }
    }
    throw new OperatorError('The shell ended with no exit code.');
  } finally {
    finished.abort();
    if (isTerminal && !stdin.destroyed) stdin.setRawMode(false);
    stdin.destroy();
  }
}

/** These statuses mean that the shell has ended or closed its stdin. That is no failure: its events tell the rest. */
function isInputClosed(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 400 || error.status === 404);
}

/** Makes one call at a time, so that keystrokes arrive in order. What is typed meanwhile goes with the next call. */
async function forwardInput(sandbox: SandboxConnection, pid: number, signal: AbortSignal): Promise<void> {
  for await (const bytes of process.stdin.iterator({ destroyOnReturn: false })) {
    await sandbox.sendInput({ pid }, bytes, signal);
  }
  await sandbox.closeInput({ pid }, signal);
}
