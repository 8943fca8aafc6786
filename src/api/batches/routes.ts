// The routes that list, read, cancel and erase batches. create-route.ts has the one that creates them.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { batchIdSchema, batchSchema, JSON_LINES_TYPE, MAX_BATCH_EXECUTIONS } from '../../core/contract/batch.js';
import { statusSchema } from '../../core/contract/execution.js';
import { sendStream } from '../executions/execution-reply.js';
import { MAX_WAIT_MS } from '../executions/prefer-header.js';
import { PAGE_FIELDS, queryIntegerSchema } from '../http/query.js';
import {
  AUTHENTICATED_ROUTE_PROBLEMS,
  jsonResponse,
  pageResponse,
  problemResponses,
} from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { batchNotFound, requireBatch, resultLines, waitForBatch } from './batch-watch.js';

/** A cancel waits this long to see every execution ended. */
const CANCEL_WAIT_MS = 30_000;

const ONE_BATCH = { tags: ['batches'], params: z.object({ id: z.string() }) };
const PROBLEM_RESPONSES = problemResponses('invalid_request', 'not_found', ...AUTHENTICATED_ROUTE_PROBLEMS);

const listSchema = {
  tags: ['batches'],
  operationId: 'listBatches',
  summary: "This key's batches, newest first",
  querystring: z.strictObject(PAGE_FIELDS),
  response: {
    200: pageResponse('batches', batchSchema),
    ...problemResponses('invalid_request', ...AUTHENTICATED_ROUTE_PROBLEMS),
  },
};

const getSchema = {
  ...ONE_BATCH,
  operationId: 'getBatch',
  summary: "A batch's progress",
  querystring: z.strictObject({
    waitMs: queryIntegerSchema(0, MAX_WAIT_MS).default(0).describe('Wait this long at most for its end.'),
  }),
  response: { 200: jsonResponse('The batch, ended or not.', batchSchema), ...PROBLEM_RESPONSES },
};

const resultsSchema = {
  ...ONE_BATCH,
  operationId: 'streamBatchResults',
  summary: "A batch's results, in the order in which they ended",
  querystring: z.strictObject({
    status: statusSchema.exclude(['queued', 'running']).optional(),
    offset: queryIntegerSchema(0, MAX_BATCH_EXECUTIONS).default(0).describe('Leave out this many lines, to resume.'),
    follow: z.enum(['true', 'false']).default('false').describe('Stay open until the batch has ended.'),
  }),
  response: {
    200: {
      description: 'JSON Lines, each an Execution with its index.',
      content: { [JSON_LINES_TYPE]: { schema: z.string() } },
    },
    ...PROBLEM_RESPONSES,
  },
};

const cancelSchema = {
  ...ONE_BATCH,
  operationId: 'cancelBatch',
  summary: 'Cancel the executions of a batch that have not ended. Harmless when all have',
  response: {
    200: jsonResponse('The batch. It is still running only if a worker is slow to answer.', batchSchema),
    ...PROBLEM_RESPONSES,
  },
};

const eraseSchema = {
  ...ONE_BATCH,
  operationId: 'eraseBatch',
  summary: 'Cancel a batch, and erase all that is stored of it',
  response: { 204: z.undefined().describe('Erased.'), ...PROBLEM_RESPONSES },
};

/** This precedes any look-up, so no caller's text gets into a Redis key. */
function batchIdOf({ params }: FastifyRequest<{ Params: { id: string } }>): string {
  if (!batchIdSchema.safeParse(params.id).success) throw batchNotFound();
  return params.id;
}

export function registerBatchRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();
  const { batches } = services;

  app.get('/v1/batches', { schema: listSchema }, (request) => batches.list([request.owner], request.query));

  app.get('/v1/batches/:id', { schema: getSchema }, (request, reply) =>
    waitForBatch(batchIdOf(request), request.query.waitMs, reply, services),
  );

  app.get('/v1/batches/:id/results', { schema: resultsSchema, exposeHeadRoute: false }, async (request, reply) => {
    const { id } = await requireBatch(request.owner, batchIdOf(request), services);
    const query = { ...request.query, follow: request.query.follow === 'true' };
    reply.type(`${JSON_LINES_TYPE}; charset=utf-8`).headers({ 'cache-control': 'no-store', 'x-accel-buffering': 'no' });
    return sendStream(resultLines(id, query, reply, services), reply);
  });

  const config = { relievesLoad: true };
  app.post('/v1/batches/:id/cancel', { schema: cancelSchema, config }, async (request, reply) => {
    const id = batchIdOf(request);
    if (!(await batches.cancel(request.owner, id))) throw batchNotFound();
    return waitForBatch(id, CANCEL_WAIT_MS, reply, services);
  });

  app.delete('/v1/batches/:id', { schema: eraseSchema, config }, async (request, reply) => {
    if (!(await batches.erase(request.owner, batchIdOf(request)))) throw batchNotFound();
    return reply.status(204).send();
  });
}
