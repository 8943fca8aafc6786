import { exitCodeOfSignal } from './exit-codes.js';

/** Under npm, one Ctrl-C arrives twice: from the terminal, and passed on. */
const ECHO_MS = 1000;
/** The time to stop what is running on the server. */
const CLEAN_UP_MS = 15_000;

/**
 * Aborts at a signal, or when nobody reads the output any more, with the exit code for that as its reason.
 * A second signal exits at once.
 */
export function listenForInterruption(): AbortSignal {
  const interrupted = new AbortController();
  let firstAt = Infinity;
  const interrupt = (signal: string): void => {
    if (interrupted.signal.aborted) return;
    firstAt = performance.now();
    setTimeout(() => process.exit(exitCodeOfSignal(signal)), CLEAN_UP_MS).unref();
    interrupted.abort(exitCodeOfSignal(signal));
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      if (performance.now() - firstAt > ECHO_MS) process.exit(exitCodeOfSignal(signal));
      interrupt(signal);
    });
  }
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => interrupt('SIGPIPE'));
  return interrupted.signal;
}

/** Resolves when the stream has taken the bytes or has failed, so a slow reader sets the pace. */
export function pass(stream: 'stdout' | 'stderr', bytes: Buffer | string): Promise<void> {
  return new Promise((resolve) => process[stream].write(bytes, () => resolve()));
}
