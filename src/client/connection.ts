// Makes HTTP calls to one server. Every failure becomes a `FumehoodError`, and every wait has a timeout.

import { toApiError } from './error-response.js';
import { ConnectionError } from './errors.js';
import { type CheckedOptions, checkOptions, MAX_TIMER_MS } from './options.js';
import { type Chunks, parseJson, readText } from './read-body.js';
import { Retries } from './retries.js';
import type { FumehoodOptions } from './types.js';

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array | Blob;
  /** The server is expected to be silent for this long before it answers, on top of the usual limit. */
  extraMs?: number;
  signal?: AbortSignal | undefined;
  /**
   * After an abort, the call waits this much longer for the response's headers. They name the execution that the call
   * has started, which the caller needs in order to cancel it.
   */
  lingerMs?: number;
}

export interface HttpResponse {
  status: number;
  headers: Headers;
  /** The caller must read the body, at least in part, because leaving the loop is what frees the connection. */
  chunks: Chunks;
}

/** Node's fetch says only "fetch failed", and keeps the real reason at the end of the chain of causes. */
function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const inner = error instanceof AggregateError ? error.errors[0] : error.cause;
  return inner ? reasonOf(inner) : error.message.trim();
}

export class HttpConnection {
  /** This is a `#` field so that logging a client never shows the API key. */
  readonly #options: CheckedOptions;

  constructor(options: FumehoodOptions) {
    this.#options = checkOptions(options);
  }

  retries(signal: AbortSignal | undefined): Retries {
    return new Retries(this.#options.maxRetries, signal);
  }

  /** Retries after a transient failure, so the request must be safe to repeat. */
  json<T>(request: HttpRequest): Promise<T> {
    return this.retries(request.signal).run(async () => parseJson<T>(await this.text(request)));
  }

  /** Makes one attempt, and reads the whole body. */
  async text(request: HttpRequest): Promise<string> {
    const response = await this.open(request);
    return readText(response.chunks);
  }

  /** Makes one attempt. Resolves once the headers of a successful response have arrived, and throws for any other. */
  async open({ method, path, headers, body, signal, lingerMs = 0, extraMs = 0 }: HttpRequest): Promise<HttpResponse> {
    signal?.throwIfAborted();
    const { url, apiKey, fetch } = this.#options;
    const idleTimeoutMs = Math.min(this.#options.idleTimeoutMs + extraMs, MAX_TIMER_MS);
    const fetchController = new AbortController();
    let abortTimer: ReturnType<typeof setTimeout> | undefined;
    let abortDelayMs = lingerMs;
    const onAbort = (): void => {
      abortTimer = setTimeout(() => fetchController.abort(), abortDelayMs);
    };
    const close = (): void => {
      signal?.removeEventListener('abort', onAbort);
      clearTimeout(abortTimer);
      fetchController.abort();
    };
    signal?.addEventListener('abort', onAbort);

    // The timer runs only while a step waits for the server, so a slow reader is not mistaken for a silent server.
    const withIdleTimeout = async <T>(failurePrefix: string, step: () => Promise<T>): Promise<T> => {
      const onIdle = (): void => fetchController.abort(new Error(`it was silent for ${idleTimeoutMs} ms`));
      const idleTimer = setTimeout(onIdle, idleTimeoutMs);
      try {
        return await step();
      } catch (cause) {
        close();
        signal?.throwIfAborted();
        throw new ConnectionError(`${failurePrefix} Fumehood at ${url}: ${reasonOf(cause)}.`, { cause });
      } finally {
        clearTimeout(idleTimer);
      }
    };

    // The key does not go in Authorization, because a proxy in front of the server may need that header for itself.
    const defaultHeaders: Record<string, string> = { 'x-api-key': apiKey };
    if (body !== undefined) defaultHeaders['content-type'] = 'application/json';
    const response = await withIdleTimeout('Could not reach', () =>
      fetch(url + path, {
        method,
        headers: { ...defaultHeaders, ...headers },
        body,
        redirect: 'manual',
        signal: fetchController.signal,
      }),
    );
    abortDelayMs = 0;

    async function* readChunks(): AsyncGenerator<Uint8Array> {
      try {
        const reader = response.body?.getReader();
        if (!reader) return;
        for (;;) {
          signal?.throwIfAborted();
          const { done, value } = await withIdleTimeout('Lost the connection to', () => reader.read());
          if (done) return;
          yield value;
        }
      } finally {
        close();
      }
    }
    if (!response.ok) throw await toApiError(response, readChunks(), url);
    return { status: response.status, headers: response.headers, chunks: readChunks() };
  }
}
