// The client's public types. They are derived from the server's schemas so that the two can't drift apart. Only types
// are imported, so none of the server's code is loaded.
import type { z } from 'zod';
import type { batchRequestSchema } from '../core/contract/batch.js';
import type { languagesSchema, templatesSchema } from '../core/contract/catalog.js';
import type {
  EndStatus,
  Execution,
  ExecutionOutcome,
  ExecutionOutput,
  ExecutionStatus,
} from '../core/contract/execution.js';

export type { Batch } from '../core/contract/batch.js';
export type { Artifact, Execution, ExecutionStatus as Status, Hint } from '../core/contract/execution.js';
export type { Limits } from '../core/contract/limits.js';
export type { ProblemCode as ErrorCode } from '../core/contract/problems.js';
export type { ExecutionRequest } from '../core/contract/request.js';

/** A language that the server can run, as `Fumehood.languages` lists it. */
export type Language = z.infer<typeof languagesSchema>['languages'][number];
/** An image that code can run in, with its default limits, as `Fumehood.templates` lists it. */
export type Template = z.infer<typeof templatesSchema>['templates'][number];

/** An execution that has ended, so fields such as `stdout`, `stderr` and `hints` are never null. */
export type EndedExecution = Execution &
  ExecutionOutput &
  ExecutionOutcome & { status: EndStatus; finishedAt: string; expiresAt: string };

export type BatchRequest = z.infer<typeof batchRequestSchema>;

/** An ended execution of a batch. Its `expiresAt` is null until the whole batch has ended. */
export type BatchResult = Omit<EndedExecution, 'expiresAt'> & {
  batchId: string;
  index: number;
  expiresAt: string | null;
};

/**
 * Something that happened in an execution. Its `type` says what:
 *
 * - `status`: the status changed. A second `running` means that the program has started over on another worker, so
 *   discard the output so far.
 * - `stdout`, `stderr`: the program wrote `text`, which is in the request's `outputEncoding`. If the request has
 *   `cases`, `case` is the index of the one that wrote it.
 * - `truncated`: that `stream` has passed `limits.outputBytes`. Its tail follows when the program ends.
 * - `result`: the execution has ended. This is always the last event.
 */
export type ExecutionEvent = {
  /** Pass this to `Fumehood.events` as `lastEventId` to resume after this event. */
  eventId: string;
} & (
  | { type: 'status'; executionId: string; status: ExecutionStatus; attempts: number }
  | { type: 'stdout'; text: string; case?: number }
  | { type: 'stderr'; text: string; case?: number }
  | { type: 'truncated'; stream: 'stdout' | 'stderr'; case?: number }
  | { type: 'result'; execution: EndedExecution }
);

export interface FumehoodOptions {
  /**
   * The server's address, without `/v1`. It may have a path, if the server is behind a proxy. Redirects are not
   * followed.
   *
   * @default 'http://127.0.0.1:8080'
   */
  url?: string | undefined;
  /**
   * The API key, which is required. The type allows undefined so that you can pass `process.env.FUMEHOOD_API_KEY`, and
   * the constructor throws if that is unset.
   */
  apiKey: string | undefined;
  /**
   * How many times in a row a call is retried after a connection error or a 429, 502, 503 or 504.
   *
   * @default 5
   */
  maxRetries?: number | undefined;
  /**
   * How long the server may stay silent before the connection counts as lost. This does not limit how long a program
   * runs, because the server keeps a running execution's stream alive.
   *
   * @default 120000
   */
  idleTimeoutMs?: number | undefined;
  /** A function to use in place of the global `fetch`, such as for a proxy, tracing or tests. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

export interface CallOptions {
  /** Aborts the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface RunOptions extends CallOptions {
  /**
   * Requests with the same key run the code at most once. By default each call has a new key. Pass your own to get the
   * same execution back after your process restarts.
   */
  idempotencyKey?: string | undefined;
  /** A W3C `traceparent`. If the server sends traces, its spans for this call become children of the one that it names. */
  traceparent?: string | undefined;
}

export interface ResultsOptions extends CallOptions {
  /** Yields only the results that have this status. */
  status?: EndStatus | undefined;
  /** How many results to leave out at the start. Pass the number that you have, to resume after your process restarts. */
  offset?: number | undefined;
}

export interface EventsOptions extends CallOptions {
  /** The `eventId` of the last event that you received. Without it, the events begin with the first. */
  lastEventId?: string | undefined;
}
