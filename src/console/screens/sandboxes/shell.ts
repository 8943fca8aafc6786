// Joins a terminal to a shell in a sandbox.
import type { Terminal } from '@xterm/xterm';
import type { SandboxAccess } from '../../calls/sandbox-access.js';

const SHELL_ENV = { TERM: 'xterm-256color', LANG: 'C.UTF-8' };
/** This bounds a paste, and the terminal's own answers to a program that floods it with queries. */
const MAX_UNSENT_BYTES = 1024 * 1024;

/** Returns a function that sends input in order. What is typed during one call goes in the next. */
function inputSender(
  send: (bytes: Buffer) => Promise<void>,
  onFailure: (error: unknown) => void,
): (bytes: Buffer) => void {
  let unsent: Buffer[] = [];
  let unsentBytes = 0;
  let isSending = false;
  const drain = async (): Promise<void> => {
    isSending = true;
    while (unsent.length > 0) {
      const bytes = Buffer.concat(unsent);
      unsent = [];
      unsentBytes = 0;
      await send(bytes).catch(onFailure);
    }
    isSending = false;
  };
  return (bytes) => {
    if (unsentBytes + bytes.length > MAX_UNSENT_BYTES) {
      onFailure(new Error('Some input was dropped, because over 1 MiB was waiting to be sent.'));
      return;
    }
    unsent.push(bytes);
    unsentBytes += bytes.length;
    if (!isSending) void drain();
  };
}

export interface ShellEvents {
  onStart(): void;
  onInputLost(error: unknown): void;
}

/** Resolves with how the shell ended. An abort kills it, and so does leaving the page. */
export async function runShell(
  terminal: Terminal,
  access: SandboxAccess,
  { onStart, onInputLost }: ShellEvents,
  signal: AbortSignal,
): Promise<string> {
  const { connection } = access;
  const listeners: { dispose(): void }[] = [];
  const attach = (pid: number): void => {
    const send = inputSender((bytes) => connection.sendInput({ pid }, bytes, signal), onInputLost);
    const resize = (): Promise<void> =>
      connection.resize({ pid }, { cols: terminal.cols, rows: terminal.rows }, signal).catch(() => {});
    const kill = (): Promise<void> => access.kill(pid).catch(() => {});
    addEventListener('pagehide', kill);
    listeners.push(
      terminal.onData((text) => send(Buffer.from(text))),
      terminal.onBinary((text) => send(Buffer.from(text, 'binary'))),
      terminal.onResize(resize),
      { dispose: () => removeEventListener('pagehide', kill) },
    );
    // The window may have changed while the shell was starting.
    void resize();
    onStart();
  };
  const size = { cols: terminal.cols, rows: terminal.rows };
  const request = { argv: ['bash', '-l', '-i'] as const, env: SHELL_ENV, stdin: true, terminal: size };
  try {
    for await (const event of connection.runCommand(request, signal)) {
      if (event.type === 'start') attach(event.pid);
      else if (event.type === 'end') return event.description;
      else await write(terminal, event.bytes, signal);
    }
    return 'no status';
  } finally {
    for (const listener of listeners) listener.dispose();
  }
}

/** Waiting for each write slows a flood of output down to what the page can draw. */
function write(terminal: Terminal, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve) => {
    // A terminal that has been disposed of never calls back.
    const done = (): void => {
      signal.removeEventListener('abort', done);
      resolve();
    };
    signal.addEventListener('abort', done);
    terminal.write(bytes, done);
  });
}
