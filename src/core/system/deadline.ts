export const TIMED_OUT = Symbol('missed the deadline');

/**
 * A timer that fires this late means that this process stalled, and the result may be waiting unread in a socket. The
 * work then gets `CATCH_UP_MS` more.
 */
const STALL_MS = 100;
const CATCH_UP_MS = 1000;

/** Resolves with the result of `work`, or with `TIMED_OUT` after `ms`. The work itself is not stopped. */
export async function withTimeout<T>(ms: number, work: Promise<T>): Promise<T | typeof TIMED_OUT> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<typeof TIMED_OUT>((resolve) => {
    const dueAt = performance.now() + ms;
    timer = setTimeout(() => {
      if (performance.now() - dueAt < STALL_MS) resolve(TIMED_OUT);
      else timer = setTimeout(resolve, CATCH_UP_MS, TIMED_OUT);
    }, ms);
  });
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves with the result of `work`, or rejects with the signal's reason. The work itself is not stopped. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** Passes on the items, and throws what `onIdle` returns if the next one takes longer than `ms` to come. */
export async function* withIdleTimeout<T>(items: AsyncIterable<T>, ms: number, onIdle: () => Error): AsyncGenerator<T> {
  const iterator = items[Symbol.asyncIterator]();
  for (;;) {
    const next = await withTimeout(ms, iterator.next());
    if (next === TIMED_OUT) throw onIdle();
    if (next.done) return;
    yield next.value;
  }
}
