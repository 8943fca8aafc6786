import type { ErrorCode } from './types.js';

/** A call failed. A program that fails is no error: its execution says what happened. */
export class FumehoodError extends Error {
  override name = 'FumehoodError';
  /** Set when an execution was accepted before the failure. It goes on, and `wait` can fetch it. */
  executionId: string | undefined;
}

/** The server refused the call. The message names the cause and the remedy. */
export class ApiError extends FumehoodError {
  override name = 'ApiError';
  /** The HTTP status. */
  readonly status: number;
  /** Undefined when the answer was not Fumehood's own, such as a proxy's. */
  readonly code: ErrorCode | undefined;
  /** Finds the request in the server's log. */
  readonly requestId: string | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, facts: { status: number; code?: ErrorCode; requestId?: string; retryAfterMs?: number }) {
    super(message);
    this.status = facts.status;
    this.code = facts.code;
    this.requestId = facts.requestId;
    this.retryAfterMs = facts.retryAfterMs;
  }
}

/** The server could not be reached, fell silent, or broke off its answer. */
export class ConnectionError extends FumehoodError {
  override name = 'ConnectionError';
}
