// Loads what a screen shows, and keeps it fresh while somebody can see it.
import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from '../../client/errors.js';

const RETRY_MS = 5000;
/** A list that is under the pointer or has the focus is not refreshed, so that its rows don't move. */
const HELD_LIST = 'tbody:hover, tbody :focus-visible, dialog[open]';

export interface Resource<T> {
  data: T | undefined;
  /** With `data`, this says why that is out of date. */
  error: unknown;
  reload(): void;
}

export interface ResourceOptions<T> {
  /** A function returns undefined once the data can no longer change. */
  refreshMs?: number | ((data: T) => number | undefined);
  holdsStill?: boolean;
}

/** Asking again would get the same refusal. */
function isFinal(error: unknown): boolean {
  return error instanceof ApiError && error.status < 500 && error.status !== 429;
}

/** `inputs` must have all that `load` depends on. When they change, the old data is dropped at once. */
export function useResource<T>(
  inputs: readonly unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  options: ResourceOptions<T> = {},
): Resource<T> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; data?: T; error?: unknown }>({});
  const [reloads, setReloads] = useState(0);
  const latest = useRef({ load, options });
  latest.current = { load, options };

  useEffect(() => {
    const { load, options } = latest.current;
    const { refreshMs, holdsStill } = options;
    const controller = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;

    const schedule = (ms: number | undefined): void => {
      if (ms === undefined) return;
      timer = setTimeout(() => (document.hidden ? schedule(ms) : void run(true)), ms);
    };
    const run = async (isRefresh: boolean): Promise<void> => {
      try {
        const data = await load(controller.signal);
        if (controller.signal.aborted) return;
        // The pointer is looked at now, because it may have arrived while the call was under way.
        const isHeld = isRefresh && holdsStill && document.querySelector(HELD_LIST) !== null;
        if (!isHeld) setState({ key, data });
        const nextMs = typeof refreshMs === 'function' ? refreshMs(data) : refreshMs;
        schedule(isHeld ? (nextMs ?? RETRY_MS) : nextMs);
      } catch (error) {
        if (controller.signal.aborted) return;
        setState((old) => ({ key, data: old.key === key && !isFinal(error) ? old.data : undefined, error }));
        if (!isFinal(error) && refreshMs !== undefined) schedule(RETRY_MS);
      }
    };
    void run(false);
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [key, reloads]);

  const isCurrent = state.key === key;
  return {
    data: isCurrent ? state.data : undefined,
    error: isCurrent ? state.error : undefined,
    reload: () => setReloads((count) => count + 1),
  };
}
