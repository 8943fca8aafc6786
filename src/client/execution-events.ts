// Follows an execution's events up to its result, and reconnects whenever the stream breaks.
import type { HttpConnection, HttpResponse } from './connection.js';
import { ConnectionError, FumehoodError } from './errors.js';
import { checkHeaderValue } from './options.js';
import { parseJson } from './read-body.js';
import { readServerSentEvents, type ServerSentEvent } from './server-sent-events.js';
import type { EventsOptions, ExecutionEvent, Status } from './types.js';

export const ACCEPT_EVENTS = { accept: 'text/event-stream' };
/** A connection that stayed open this long resets the count of failures, even if it delivered no event. */
export const STABLE_CONNECTION_MS = 10_000;

export function executionPath(id: string): string {
  // The id is validated and not escaped, because a URL parser resolves ".." even when it is escaped.
  if (typeof id === 'string' && /^\w{1,64}$/.test(id)) return `/v1/executions/${id}`;
  throw new TypeError('id must be the id of an execution, such as ex_3b9f0c1d2e4a5b6c7d8e9f01.');
}

/** Returns undefined for an unknown type of event, which a newer server may have added. */
function toEvent({ id: eventId, event: type, data }: ServerSentEvent): ExecutionEvent | undefined {
  switch (type) {
    case 'status': {
      const { id, status, attempts } = parseJson<{ id: string; status: Status; attempts: number }>(data);
      return { type, eventId, executionId: id, status, attempts };
    }
    case 'stdout':
    case 'stderr':
      return { type, eventId, ...parseJson<{ text: string }>(data) };
    case 'truncated':
      return { type, eventId, ...parseJson<{ stream: 'stdout' | 'stderr' }>(data) };
    case 'result':
      return { type, eventId, execution: parseJson(data) };
    default:
      return undefined;
  }
}

/** `firstResponse` is an event stream that is already open. It is read before any new connection is made. */
export async function* followExecution(
  connection: HttpConnection,
  id: string,
  { signal, lastEventId }: EventsOptions,
  firstResponse?: HttpResponse,
): AsyncGenerator<ExecutionEvent, void> {
  const path = `${executionPath(id)}/events`;
  const retries = connection.retries(signal);
  let resumeAfter = lastEventId;
  let response = firstResponse;
  for (;;) {
    let openedAt = Infinity;
    try {
      const headers: Record<string, string> = { ...ACCEPT_EVENTS };
      if (resumeAfter) headers['last-event-id'] = checkHeaderValue('lastEventId', resumeAfter);
      response ??= await connection.open({ method: 'GET', path, headers, signal });
      openedAt = performance.now();
      for await (const rawEvent of readServerSentEvents(response.chunks)) {
        signal?.throwIfAborted();
        retries.reset();
        resumeAfter = rawEvent.id;
        const event = toEvent(rawEvent);
        if (event) yield event;
        if (event?.type === 'result') return;
      }
      // The server answers 204 when `lastEventId` is that of the result, so the caller has every event already.
      if (response.status === 204) return;
      throw new ConnectionError(`The events of ${id} ended before its result.`);
    } catch (error) {
      response = undefined;
      if (error instanceof FumehoodError) error.executionId = id;
      if (performance.now() - openedAt > STABLE_CONNECTION_MS) retries.reset();
      await retries.waitAfterFailure(error);
    }
  }
}
