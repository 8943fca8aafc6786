// Runs many executions as one batch. `Fumehood.batches` is the way to get this.
import type { HttpConnection } from './connection.js';
import { ConnectionError } from './errors.js';
import { STABLE_CONNECTION_MS } from './execution-events.js';
import { createCallHeaders } from './options.js';
import { parseJson, readLines } from './read-body.js';
import type { Batch, BatchRequest, BatchResult, CallOptions, ResultsOptions, RunOptions } from './types.js';

/** One request waits for this long at most, which is below the time after which proxies close a quiet connection. */
const MAX_WAIT_MS = 30_000;
/** The server takes this long at most to read and check a batch, and is silent meanwhile. */
const UPLOAD_MS = 10 * 60_000;

function batchPath(id: string): string {
  // The id is validated and not escaped, because a URL parser resolves ".." even when it is escaped.
  if (typeof id === 'string' && /^\w{1,64}$/.test(id)) return `/v1/batches/${id}`;
  throw new TypeError('id must be the id of a batch, such as batch_3b9f0c1d2e4a5b6c7d.');
}

/** A batch can be longer than the longest string, so each execution is a piece of its own. */
function toJsonLines({ executions, ...options }: BatchRequest): Blob {
  return new Blob([{ batch: options }, ...executions].map((value) => `${JSON.stringify(value)}\n`));
}

export class Batches {
  readonly #connection: HttpConnection;

  constructor(connection: HttpConnection) {
    this.#connection = connection;
  }

  /**
   * Queues all of the executions or none, and resolves without waiting for them to run. Pass a `Blob`, such as one from
   * `fs.openAsBlob`, to send a file of JSON Lines as it is.
   *
   * @throws {ApiError} If the server refuses the batch. The message names the first execution that is wrong.
   */
  async create(request: BatchRequest | Blob, options: RunOptions = {}): Promise<Batch> {
    const { signal } = options;
    const headers = { 'content-type': 'application/x-ndjson', ...createCallHeaders(options) };
    const body = request instanceof Blob ? request : toJsonLines(request);
    return this.#connection.json({ method: 'POST', path: '/v1/batches', headers, body, signal, extraMs: UPLOAD_MS });
  }

  /** Fetches the batch as it is now, with how many of its executions have each status. */
  async get(id: string, { signal }: CallOptions = {}): Promise<Batch> {
    return this.#connection.json({ method: 'GET', path: batchPath(id), signal });
  }

  /** Resolves to the batch once it has ended. Aborting `signal` stops the wait, and the batch keeps running. */
  async wait(id: string, { signal }: CallOptions = {}): Promise<Batch> {
    const path = `${batchPath(id)}?waitMs=${MAX_WAIT_MS}`;
    for (;;) {
      const batch = await this.#connection.json<Batch>({ method: 'GET', path, signal, extraMs: MAX_WAIT_MS });
      if (batch.status !== 'running') return batch;
    }
  }

  /**
   * Yields each result once, in the order in which they end, until the batch has ended. A result's `index` says which
   * execution it is for. A stream that breaks is resumed. Leaving the loop does not cancel the batch.
   */
  async *results(id: string, { signal, status, offset = 0 }: ResultsOptions = {}): AsyncGenerator<BatchResult, void> {
    const path = `${batchPath(id)}/results`;
    const retries = this.#connection.retries(signal);
    let received = offset;
    for (;;) {
      let openedAt = Infinity;
      try {
        const query = new URLSearchParams({ follow: 'true', offset: String(received), ...(status && { status }) });
        const response = await this.#connection.open({ method: 'GET', path: `${path}?${query}`, signal });
        openedAt = performance.now();
        for await (const line of readLines(response.chunks)) {
          signal?.throwIfAborted();
          const result = parseJson<BatchResult>(line);
          retries.reset();
          received++;
          yield result;
        }
        // A proxy may end a stream that was cut as if it were whole.
        const batch = await this.get(id, { signal });
        const expected = status ? (batch.counts[status] ?? 0) : batch.total;
        if (batch.status !== 'running' && received >= expected) return;
        throw new ConnectionError(`The results of ${id} ended before the last.`);
      } catch (error) {
        if (performance.now() - openedAt > STABLE_CONNECTION_MS) retries.reset();
        await retries.waitAfterFailure(error);
      }
    }
  }

  /** Cancels the executions that have not ended, and resolves to the batch. The results so far are kept. */
  async cancel(id: string, { signal }: CallOptions = {}): Promise<Batch> {
    return this.#connection.json({ method: 'POST', path: `${batchPath(id)}/cancel`, signal, extraMs: MAX_WAIT_MS });
  }

  /** Cancels the batch, and erases it with all its results. */
  async delete(id: string, { signal }: CallOptions = {}): Promise<void> {
    const request = { method: 'DELETE', path: batchPath(id), signal } as const;
    await this.#connection.retries(signal).run(() => this.#connection.text(request));
  }
}
