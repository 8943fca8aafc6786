// Server-sent events, read from the store a page at a time, so that a slow reader holds back only itself.
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { LAST_EVENT_ID } from '../contract/events.js';
import { hasEnded, type Status } from '../contract/execution.js';
import type { StoredEvent } from '../store/records.js';
import { executionJson } from './execution-reply.js';
import type { Services } from './services.js';
import { Watch } from './watch.js';

export const EVENT_STREAM_TYPE = 'text/event-stream';

export const lastEventIdSchema = z
  .string()
  .regex(new RegExp(`^(\\d{1,9}-\\d{1,9}|${LAST_EVENT_ID})?$`), 'must be the id of an event of this execution.')
  .optional()
  .describe('Resume an event stream after this event.');

const PAGE_EVENTS = 8;
/** Keeps proxies from closing a quiet stream. */
const KEEP_ALIVE_MS = 15_000;

function format({ id, event, data }: StoredEvent): string {
  return `id: ${id}\nevent: ${event}\ndata: ${data}\n\n`;
}

/** The caller has checked that the execution is the owner's. */
export function sendEvents(
  id: string,
  lastEventId: string | undefined,
  reply: FastifyReply,
  services: Services,
): FastifyReply {
  const after = lastEventId && lastEventId !== LAST_EVENT_ID ? lastEventId : '0-0';
  return reply
    .type(`${EVENT_STREAM_TYPE}; charset=utf-8`)
    .headers({ 'cache-control': 'no-store', 'x-accel-buffering': 'no' })
    .send(Readable.from(follow(id, after, reply, services), { objectMode: false }));
}

async function* follow(
  id: string,
  lastEventId: string,
  reply: FastifyReply,
  services: Services,
): AsyncGenerator<string | Buffer> {
  const { records } = services;
  const { owner } = reply.request;
  const watch = new Watch(id, ['progress', 'ended'], reply, services);
  let after = lastEventId;
  let spokeAt = -Infinity;
  // The status is read first: if it has ended, every event is already there.
  const look = (): Promise<[Status | undefined, StoredEvent[]]> =>
    Promise.all([records.status(owner, id), records.eventsAfter(id, after, PAGE_EVENTS)]);
  try {
    for (;;) {
      const [status, events] = (await watch.read(look)) ?? ['running', []];
      if (!status) return;
      if (events.length > 0 || performance.now() - spokeAt > KEEP_ALIVE_MS) {
        yield events.map(format).join('') || ':\n\n';
        spokeAt = performance.now();
        after = events.at(-1)?.id ?? after;
      }
      if (events.length === PAGE_EVENTS) continue;
      const ended = hasEnded(status) && (await watch.read(() => records.get(owner, id)));
      if (ended) {
        yield `id: ${LAST_EVENT_ID}\nevent: result\ndata: `;
        yield* executionJson(ended, records);
        return yield '\n\n';
      }
      if (watch.isOver) return;
      await watch.sleep();
    }
  } finally {
    watch.close();
  }
}
