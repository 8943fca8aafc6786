import { Batches } from './batches.js';
import { HttpConnection, type HttpResponse } from './connection.js';
import { executionIdFromHeaders } from './error-response.js';
import { FumehoodError } from './errors.js';
import { ACCEPT_EVENTS, executionPath, followExecution } from './execution-events.js';
import { createCallHeaders } from './options.js';
import { parseJson, readText } from './read-body.js';
import type {
  CallOptions,
  EndedExecution,
  EventsOptions,
  Execution,
  ExecutionEvent,
  ExecutionRequest,
  FumehoodOptions,
  Language,
  RunOptions,
  Template,
} from './types.js';

/** After an abort, the client waits this long to learn the execution's id, and as long again to cancel it. */
const ABANDON_TIMEOUT_MS = 6000;

async function waitForResult(events: AsyncIterable<ExecutionEvent>): Promise<EndedExecution> {
  for await (const event of events) {
    if (event.type === 'result') return event.execution;
  }
  throw new FumehoodError("The server sent no result. Check that the URL is Fumehood's.");
}

/**
 * A client that runs code on a Fumehood server. It holds nothing open between calls, so it needs no closing, and any
 * number of calls may be under way at once. A call that fails for a transient reason is retried, and a retry never
 * runs the code twice.
 *
 * @example
 * const fumehood = new Fumehood({ apiKey: process.env.FUMEHOOD_API_KEY });
 * const { status, stdout } = await fumehood.run({ language: 'python', code: 'print(6 * 7)' });
 */
export class Fumehood {
  /** Runs many executions as one batch, which the server works through by itself. */
  readonly batches: Batches;
  readonly #connection: HttpConnection;

  /** @throws {TypeError} If `apiKey` is missing or an option is invalid. */
  constructor(options: FumehoodOptions) {
    this.#connection = new HttpConnection(options);
    this.batches = new Batches(this.#connection);
  }

  /**
   * Runs the code, and resolves to the execution once it has ended. It also resolves when the program fails or times
   * out, so check `status`. Aborting `options.signal` cancels the execution.
   *
   * @throws {ApiError} If the server refuses the request.
   * @throws {ConnectionError} If the server still cannot be reached after the retries.
   */
  run(request: ExecutionRequest, options: RunOptions = {}): Promise<EndedExecution> {
    return waitForResult(this.stream(request, options));
  }

  /**
   * Runs the code, and yields its events as they happen. The last event is the `result`. Aborting `options.signal`
   * cancels the execution, and so does leaving the loop before the result.
   *
   * @example
   * for await (const event of fumehood.stream({ language: 'bash', code: 'seq 3' })) {
   *   if (event.type === 'stdout') process.stdout.write(event.text);
   * }
   */
  async *stream(request: ExecutionRequest, options: RunOptions = {}): AsyncGenerator<ExecutionEvent, void> {
    const { signal } = options;
    const { id, response } = await this.#start(request, ACCEPT_EVENTS, options, async (id, response) => ({
      id,
      response,
    }));
    let isAbandoned = true;
    try {
      for await (const event of followExecution(this.#connection, id, { signal }, response)) {
        isAbandoned = event.type !== 'result';
        yield event;
      }
    } catch (error) {
      // Only an abort cancels. After any other failure the caller may still want the result, and the error has the id.
      isAbandoned = signal?.aborted ?? false;
      throw error;
    } finally {
      if (isAbandoned) await this.#abandon(id);
    }
  }

  /**
   * Queues the code, and resolves without waiting for it to run. Pass the execution's `id` to `wait`, `events`,
   * `get` or `cancel`. Aborting `options.signal` before this resolves cancels the execution.
   */
  submit(request: ExecutionRequest, options: RunOptions = {}): Promise<Execution> {
    return this.#start(request, { prefer: 'respond-async' }, options, async (_id, { chunks }) =>
      parseJson<Execution>(await readText(chunks)),
    );
  }

  /** Resolves to the execution once it has ended. Aborting `signal` stops the wait, and the execution keeps running. */
  wait(id: string, { signal }: CallOptions = {}): Promise<EndedExecution> {
    return waitForResult(this.events(id, { signal }));
  }

  /**
   * Yields an execution's events up to its `result`, from the start or after `options.lastEventId`. This also works
   * once the execution has ended. Leaving the loop or aborting does not cancel the execution.
   */
  events(id: string, options: EventsOptions = {}): AsyncGenerator<ExecutionEvent, void> {
    return followExecution(this.#connection, id, options);
  }

  /**
   * Fetches the execution as it is now. Until it has ended, the fields of its outcome, such as `exitCode`, are
   * null.
   */
  async get(id: string, { signal }: CallOptions = {}): Promise<Execution> {
    return this.#connection.json({ method: 'GET', path: executionPath(id), signal });
  }

  /** Cancels a queued or running execution, and resolves to it. An execution that has ended is left as it is. */
  async cancel(id: string, { signal }: CallOptions = {}): Promise<Execution> {
    return this.#connection.json({ method: 'POST', path: `${executionPath(id)}/cancel`, signal });
  }

  /** Lists the languages that the server can run now. */
  async languages({ signal }: CallOptions = {}): Promise<Language[]> {
    const path = '/v1/languages';
    const body = await this.#connection.json<{ languages: Language[] }>({ method: 'GET', path, signal });
    return body.languages;
  }

  /** Lists the templates that this API key can use now. A template is an image with its default limits. */
  async templates({ signal }: CallOptions = {}): Promise<Template[]> {
    const path = '/v1/templates';
    const body = await this.#connection.json<{ templates: Template[] }>({ method: 'GET', path, signal });
    return body.templates;
  }

  /**
   * Creates an execution, and hands the response to `readResponse`. Every attempt sends the same idempotency key, so
   * the code runs once however many responses are lost.
   */
  async #start<T>(
    request: ExecutionRequest,
    responseModeHeaders: Record<string, string>,
    options: RunOptions,
    readResponse: (id: string, response: HttpResponse) => Promise<T>,
  ): Promise<T> {
    const { signal } = options;
    const headers = { ...responseModeHeaders, ...createCallHeaders(options) };
    const body = JSON.stringify(request);
    let id: string | undefined;
    const attempt = async (): Promise<T> => {
      const response = await this.#connection
        .open({ method: 'POST', path: '/v1/executions', headers, body, signal, lingerMs: ABANDON_TIMEOUT_MS })
        .catch((error: unknown) => {
          if (error instanceof FumehoodError) id = error.executionId ?? id;
          throw error;
        });
      id = executionIdFromHeaders(response.headers);
      if (id) return readResponse(id, response);
      // Starting to read the body and then leaving the loop frees the connection.
      for await (const _chunk of response.chunks) break;
      throw new FumehoodError("The server's answer names no execution. Check that the URL is Fumehood's.");
    };
    try {
      return await this.#connection.retries(signal).run(attempt);
    } catch (error) {
      if (id && signal?.aborted) await this.#abandon(id);
      else if (error instanceof FumehoodError) error.executionId = id;
      throw error;
    }
  }

  /** Cancels an execution that the caller no longer wants. A failure is ignored, since its own limits will end it. */
  async #abandon(id: string): Promise<void> {
    await this.cancel(id, { signal: AbortSignal.timeout(ABANDON_TIMEOUT_MS) }).catch(() => {});
  }
}
