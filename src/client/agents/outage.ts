// Waits out a lost connection or a restart of the server, for much longer than a call's own retries would.
import { messageOf } from '../../core/system/errors.js';
import { Wakeup } from '../../core/system/wakeup.js';
import { ApiError } from '../errors.js';
import { isTransient } from '../retries.js';
import { StreamError } from '../sandboxes/connect-stream.js';
import type { AgentOptions } from './types.js';

const MAX_OUTAGE_MS = 15 * 60_000;
const RETRY_INTERVAL_MS = 1000;

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function hasStreamCode(error: unknown, code: string): boolean {
  return error instanceof StreamError && error.code === code;
}

/** Fumehood's own 502 means that the sandbox has ended or is paused, where a proxy's means that the server is away. */
export function isSandboxGone(error: unknown): boolean {
  return error instanceof ApiError && error.status === 502 && error.requestId !== undefined;
}

export function isOutage(error: unknown): boolean {
  return hasStreamCode(error, 'aborted') || (isTransient(error) && !hasStatus(error, 429) && !isSandboxGone(error));
}

export class Outage {
  readonly signal: AbortSignal;
  private startedAt: number | undefined;

  constructor(private readonly options: AgentOptions) {
    this.signal = options.signal ?? new AbortController().signal;
  }

  /** Resolves when it is time to try again. Throws `error` if it is no outage, or if the outage has lasted too long. */
  async wait(error: unknown): Promise<void> {
    this.signal.throwIfAborted();
    if (!isOutage(error)) throw error;
    await this.waitAnyway(error);
  }

  /** This is as `wait`, for an error that the caller knows to be passing. */
  async waitAnyway(error: unknown): Promise<void> {
    if (this.startedAt === undefined) {
      this.startedAt = performance.now();
      const message = `${messageOf(error)} Trying again, for up to ${MAX_OUTAGE_MS / 60_000} minutes.`;
      await this.options.onEvent?.({ type: 'notice', message });
    }
    if (performance.now() - this.startedAt > MAX_OUTAGE_MS) throw error;
    await new Wakeup().sleep(RETRY_INTERVAL_MS, this.signal);
    this.signal.throwIfAborted();
  }

  /** Call this when the server has answered again. */
  async end(): Promise<void> {
    if (this.startedAt === undefined) return;
    this.startedAt = undefined;
    await this.options.onEvent?.({ type: 'notice', message: 'Connected again.' });
  }

  /** `attempt` must be safe to repeat. */
  async rideOut<T>(attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        const result = await attempt();
        await this.end();
        return result;
      } catch (error) {
        await this.wait(error);
      }
    }
  }
}
