import { ApiError, ConnectionError } from './errors.js';

const TRANSIENT_STATUSES = [429, 502, 503, 504];
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 8000;
/** With a longer Retry-After than this, the error is thrown, and the caller decides whether to wait. */
const MAX_RETRY_AFTER_MS = 60_000;

export function isTransient(error: unknown): boolean {
  return error instanceof ApiError ? TRANSIENT_STATUSES.includes(error.status) : error instanceof ConnectionError;
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener('abort', wake);
  });
}

/** Counts one call's consecutive failures, and backs off exponentially between its attempts. */
export class Retries {
  private failures = 0;

  constructor(
    private readonly maxRetries: number,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Resolves when it is time to try again. Throws `error` if the call should not be retried. */
  async waitAfterFailure(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    const retryAfterMs = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
    if (!isTransient(error) || this.failures >= this.maxRetries || retryAfterMs > MAX_RETRY_AFTER_MS) throw error;
    const backoffMs = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** this.failures);
    this.failures++;
    // The jitter keeps callers that were refused together from all coming back together.
    const jitterMs = (Math.random() * backoffMs) / 2;
    await sleep(Math.max(retryAfterMs, backoffMs / 2) + jitterMs, this.signal);
    this.signal?.throwIfAborted();
  }

  reset(): void {
    this.failures = 0;
  }

  /** `attempt` must be safe to repeat. */
  async run<T>(attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        await this.waitAfterFailure(error);
      }
    }
  }
}
