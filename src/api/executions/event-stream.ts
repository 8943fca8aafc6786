// Streams an execution's events as server-sent events. They are read from the store a page at a time, so that a slow
// reader holds back only itself.
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { LAST_EVENT_ID } from '../../core/contract/events.js';
import { type ExecutionStatus, hasEnded } from '../../core/contract/execution.js';
import { ObjectNotFoundError, StorageUnavailableError } from '../../core/storage/storage.js';
import type { StoredEvent } from '../../core/store/execution-records.js';
import type { StoredExecution } from '../../core/store/execution-rows.js';
import type { OutputFileReader } from '../../core/store/output-file/reader.js';
import type { Services } from '../services.js';
import { explainQueueTimeout } from '../templates/explain-queue-timeout.js';
import { coalesceChunks, executionJson, openOutputFile, sendStream } from './execution-reply.js';
import { ExecutionWatch } from './execution-watch.js';

export const EVENT_STREAM_TYPE = 'text/event-stream';

export const lastEventIdSchema = z
  .string()
  .regex(new RegExp(`^(\\d{1,9}-\\d{1,9}|${LAST_EVENT_ID})?$`), 'must be the id of an event of this execution.')
  .optional()
  .describe('Resume an event stream after this event.');

/** A count is enough to bound a page's size, because Redis holds only a few bytes of an execution's events. */
const EVENTS_PER_PAGE = 64;
/** A comment is sent this often, so that proxies do not close a quiet stream. */
const KEEP_ALIVE_INTERVAL_MS = 15_000;
const KEEP_ALIVE_COMMENT = ':\n\n';
const BEFORE_FIRST_EVENT_ID = '0-0';

function formatEvent({ id, event, data }: StoredEvent): string {
  return `id: ${id}\nevent: ${event}\ndata: ${data}\n\n`;
}

/** The route must already have checked that the execution belongs to the caller's key. */
export function sendEvents(
  id: string,
  lastEventId: string | undefined,
  reply: FastifyReply,
  services: Services,
): FastifyReply {
  const lastSentId = lastEventId && lastEventId !== LAST_EVENT_ID ? lastEventId : BEFORE_FIRST_EVENT_ID;
  reply.type(`${EVENT_STREAM_TYPE}; charset=utf-8`).headers({ 'cache-control': 'no-store', 'x-accel-buffering': 'no' });
  return sendStream(new EventFollower(id, lastSentId, reply, services).follow(), reply);
}

class EventFollower {
  constructor(
    private readonly id: string,
    private lastSentId: string,
    private readonly reply: FastifyReply,
    private readonly services: Services,
  ) {}

  async *follow(): AsyncGenerator<string> {
    const { id, reply } = this;
    const { records } = this.services;
    const { owner } = reply.request;
    const watch = new ExecutionWatch(id, ['progress', 'ended'], reply, this.services);
    let lastWriteAt = -Infinity;
    // The status is read first: if it has ended, every event is already there.
    const readNext = (): Promise<[ExecutionStatus | undefined, StoredEvent[]]> =>
      Promise.all([records.status(owner, id), records.eventsAfter(id, this.lastSentId, EVENTS_PER_PAGE)]);
    try {
      for (;;) {
        // During a short outage, the execution is taken to be running with no new events.
        const [status, events] = (await watch.read(readNext)) ?? ['running', []];
        if (!status) return;
        const previousId = this.lastSentId;
        yield* coalesceChunks(this.formatPage(events, hasEnded(status)));
        const hasAdvanced = this.lastSentId !== previousId;
        if (hasAdvanced) lastWriteAt = performance.now();
        if (performance.now() - lastWriteAt > KEEP_ALIVE_INTERVAL_MS) {
          yield KEEP_ALIVE_COMMENT;
          lastWriteAt = performance.now();
        }
        if (events.length === EVENTS_PER_PAGE && hasAdvanced) continue;
        const ended = hasEnded(status) ? await watch.read(() => records.get(owner, id)) : undefined;
        if (ended) {
          yield* coalesceChunks(this.finalEvents(await explainQueueTimeout(ended, this.services.fleet)));
          return;
        }
        if (watch.isOver) return;
        await watch.sleep();
      }
    } finally {
      watch.close();
    }
  }

  /**
   * An event of the type "file" names a file in storage that holds more events. If that file can't be read while the
   * execution runs, the page stops there, and the next read either finds what has replaced the file or tries it again.
   * Once the execution has ended, a file that is missing is skipped.
   */
  private async *formatPage(events: readonly StoredEvent[], hasExecutionEnded: boolean): AsyncGenerator<string> {
    for (const event of events) {
      try {
        if (event.event === 'file') yield* this.formatEventsIn(await this.services.records.openFile(event.data));
        else yield formatEvent(event);
      } catch (error) {
        const isMissing = error instanceof ObjectNotFoundError;
        if (!hasExecutionEnded && (isMissing || error instanceof StorageUnavailableError)) return;
        if (!isMissing) throw error;
      }
      this.lastSentId = event.id;
    }
  }

  /** The file is deleted when its execution ends, so each event is read whole before any of it is sent. */
  private async *formatEventsIn(file: OutputFileReader): AsyncGenerator<string> {
    for await (const { id, event, data } of file.eventsAfter(this.lastSentId)) {
      let json = '';
      for await (const piece of data) json += piece;
      yield formatEvent({ id, event, data: json });
      this.lastSentId = id;
    }
  }

  /** Yields the events that only the result's output file has, and then the result itself. */
  private async *finalEvents(execution: StoredExecution): AsyncGenerator<string> {
    const file = await openOutputFile(execution, this.reply, this.services.records);
    for await (const { id, event, data } of file?.eventsAfter(this.lastSentId) ?? []) {
      yield `id: ${id}\nevent: ${event}\ndata: `;
      yield* data;
      yield '\n\n';
    }
    yield `id: ${LAST_EVENT_ID}\nevent: result\ndata: `;
    yield* executionJson(execution, file);
    yield '\n\n';
  }
}
