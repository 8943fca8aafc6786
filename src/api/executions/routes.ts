// The routes that list, read, cancel and erase executions. create-route.ts has the one that creates them.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { batchIdSchema } from '../../core/contract/batch.js';
import { LAST_EVENT_ID } from '../../core/contract/events.js';
import { executionIdSchema, executionSchema, summarySchema } from '../../core/contract/execution.js';
import { Problem } from '../../core/contract/problems.js';
import type { StoredExecution } from '../../core/store/execution-rows.js';
import { listBatchItems } from '../batches/list-items.js';
import { queryIntegerSchema } from '../http/query.js';
import {
  AUTHENTICATED_ROUTE_PROBLEMS,
  jsonResponse,
  pageResponse,
  problemResponses,
} from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { eventsSchema } from './event-schema.js';
import { EVENT_STREAM_TYPE, lastEventIdSchema, sendEvents } from './event-stream.js';
import { sendExecution } from './execution-reply.js';
import { executionNotFound, waitForEnd } from './execution-watch.js';
import { FILTER_FIELDS, METADATA_FILTER_DOCS, toListQuery, withMetadataFilters } from './list-query.js';
import { MAX_WAIT_MS } from './prefer-header.js';

/** A cancel waits this long to see the program stopped. */
const CANCEL_WAIT_MS = 5000;

const ONE_EXECUTION = { tags: ['executions'], params: z.object({ id: z.string() }) };
const PROBLEM_RESPONSES = problemResponses('invalid_request', 'not_found', ...AUTHENTICATED_ROUTE_PROBLEMS);

const listSchema = {
  tags: ['executions'],
  operationId: 'listExecutions',
  summary: "This key's single executions, newest first",
  description: METADATA_FILTER_DOCS,
  querystring: withMetadataFilters({
    ...FILTER_FIELDS,
    batchId: batchIdSchema.optional().describe('List the executions of this batch, from the last index to the first.'),
  }),
  response: {
    200: pageResponse('executions', summarySchema),
    ...PROBLEM_RESPONSES,
  },
};

const getSchema = {
  ...ONE_EXECUTION,
  operationId: 'getExecution',
  summary: 'An execution',
  querystring: z.strictObject({
    waitMs: queryIntegerSchema(0, MAX_WAIT_MS).default(0).describe('Wait this long at most for its end.'),
  }),
  response: { 200: jsonResponse('The execution, ended or not.', executionSchema), ...PROBLEM_RESPONSES },
};

const streamEventsSchema = {
  ...ONE_EXECUTION,
  operationId: 'streamExecutionEvents',
  summary: "An execution's events, from the start or from where a stream broke off",
  headers: z.looseObject({ 'last-event-id': lastEventIdSchema }),
  response: {
    200: { description: 'The events.', content: { [EVENT_STREAM_TYPE]: { schema: eventsSchema } } },
    204: z.undefined().describe('The caller already has the result. This tells an EventSource to stop.'),
    ...PROBLEM_RESPONSES,
  },
};

const cancelSchema = {
  ...ONE_EXECUTION,
  operationId: 'cancelExecution',
  summary: 'Cancel an execution. Harmless when it has ended',
  response: {
    200: jsonResponse('The execution. It is still running only if its worker is slow to answer.', executionSchema),
    ...PROBLEM_RESPONSES,
  },
};

const eraseSchema = {
  ...ONE_EXECUTION,
  operationId: 'eraseExecution',
  summary: 'Cancel an execution, and erase all that is stored of it',
  response: { 204: z.undefined().describe('Erased.'), ...PROBLEM_RESPONSES },
};

/** Validates the id and adds it to the log. This precedes any look-up, so no caller's text gets into a Redis key. */
export function executionIdOf(request: FastifyRequest<{ Params: { id: string } }>): string {
  const id = executionIdSchema.safeParse(request.params.id).data;
  if (!id) throw executionNotFound();
  request.executionId = id;
  return id;
}

/** Explains why an execution could not be cancelled or erased. */
async function whyUnchanged(owner: string, id: string, { batchItems }: Services): Promise<Problem> {
  const item = await batchItems.get(owner, id);
  if (!item) return executionNotFound();
  return new Problem(
    'invalid_request',
    `It is a part of a batch. Cancel or erase the whole, at /v1/batches/${item.batchId}`,
  );
}

export async function cancelExecution(id: string, reply: FastifyReply, services: Services): Promise<StoredExecution> {
  const { owner } = reply.request;
  if (!(await services.submissions.cancel(owner, id))) throw await whyUnchanged(owner, id, services);
  return waitForEnd(id, CANCEL_WAIT_MS, reply, services);
}

export function registerExecutionRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();
  const { records, submissions } = services;

  app.get('/v1/executions', { schema: listSchema }, ({ owner, query }) => {
    const filters = toListQuery(query, services.config().languages);
    return query.batchId ? listBatchItems(owner, query.batchId, filters, services) : records.list([owner], filters);
  });

  app.get('/v1/executions/:id', { schema: getSchema }, async (request, reply) => {
    const execution = await waitForEnd(executionIdOf(request), request.query.waitMs, reply, services);
    return sendExecution(execution, reply, records);
  });

  app.get(
    '/v1/executions/:id/events',
    { schema: streamEventsSchema, exposeHeadRoute: false },
    async (request, reply) => {
      const id = executionIdOf(request);
      const lastEventId = request.headers['last-event-id'];
      if (!(await records.status(request.owner, id))) throw executionNotFound();
      return lastEventId === LAST_EVENT_ID ? reply.status(204).send() : sendEvents(id, lastEventId, reply, services);
    },
  );

  const config = { relievesLoad: true };
  app.post('/v1/executions/:id/cancel', { schema: cancelSchema, config }, async (request, reply) =>
    sendExecution(await cancelExecution(executionIdOf(request), reply, services), reply, records),
  );

  app.delete('/v1/executions/:id', { schema: eraseSchema, config }, async (request, reply) => {
    const id = executionIdOf(request);
    if (!(await submissions.erase(request.owner, id))) throw await whyUnchanged(request.owner, id, services);
    return reply.status(204).send();
  });
}
