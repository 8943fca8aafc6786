// POST /v1/executions: admission.ts accepts the execution, and this route then waits for it or streams its events.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { executionSchema, hasEnded } from '../../core/contract/execution.js';
import { Problem, type ProblemCode } from '../../core/contract/problems.js';
import { requestSchema } from '../../core/contract/request.js';
import { settleKeyCheck } from '../http/auth.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { explainQueueTimeout } from '../templates/explain-queue-timeout.js';
import { admitExecution } from './admission.js';
import { eventsSchema } from './event-schema.js';
import { EVENT_STREAM_TYPE, lastEventIdSchema, sendEvents } from './event-stream.js';
import { sendExecution } from './execution-reply.js';
import { hasHungUp, waitForEnd } from './execution-watch.js';
import { preferredWaitMs } from './prefer-header.js';

export const idempotencyKeySchema = z.string().min(1).max(256).optional();

/** A request to run code can get these, alone or in a batch. */
export const CREATE_PROBLEMS: ProblemCode[] = [
  'invalid_json',
  'invalid_request',
  'unknown_language',
  'unknown_template',
  'template_not_installed',
  'limit_out_of_range',
  'policy_denied',
  'idempotency_conflict',
  'body_too_large',
  'queue_full',
  'storage_quota',
  'not_ready',
  'store_full',
];

const schema = {
  tags: ['executions'],
  operationId: 'createExecution',
  summary: 'Run code',
  description:
    'Waits for the end, and answers 200 whatever the program did. If the caller hangs up first, the execution is ' +
    'cancelled, unless it has an idempotency key. With `Accept: text/event-stream` it streams the events instead.',
  headers: z.looseObject({
    prefer: z
      .string()
      .optional()
      .describe('`respond-async` answers 202 at once. `wait=N` waits at most N seconds first.'),
    'idempotency-key': idempotencyKeySchema.describe(
      'While the execution is kept, the same key and body give the same execution.',
    ),
    'last-event-id': lastEventIdSchema,
  }),
  body: requestSchema,
  response: {
    200: {
      description: 'It has ended.',
      content: { 'application/json': { schema: executionSchema }, [EVENT_STREAM_TYPE]: { schema: eventsSchema } },
    },
    202: jsonResponse('It has not ended yet. `Location` says where to ask.', executionSchema),
    ...problemResponses(...CREATE_PROBLEMS, 'not_found', 'concurrency_limit', ...AUTHENTICATED_ROUTE_PROBLEMS),
  },
};

/** The type that is listed first wins, because clients such as MCP's accept both and list JSON first. */
function wantsEvents(accept: string | undefined): boolean {
  const firstKnownType = /application\/json|text\/event-stream/i.exec(accept ?? '')?.[0];
  return firstKnownType?.toLowerCase() === EVENT_STREAM_TYPE;
}

export function registerCreateExecutionRoute(app: FastifyInstance, services: Services): void {
  const options = {
    schema,
    config: { defersKeyCheck: true },
    errorHandler: async (error: unknown, request: FastifyRequest): Promise<void> => {
      await settleKeyCheck(request, error, services);
      throw error;
    },
  };
  app.withTypeProvider<ZodTypeProvider>().post('/v1/executions', options, async (request, reply) => {
    const { owner, keyName, deferredKeyCheck: keyCheck, headers } = request;
    const idempotencyKey = headers['idempotency-key'];
    const waitMs = preferredWaitMs(headers.prefer);
    const streamsEvents = wantsEvents(headers.accept);
    const waitsForResult = waitMs !== 0 && !streamsEvents;
    const accepted = await admitExecution(
      request.body,
      {
        owner,
        keyName,
        keyCheck,
        requestId: request.id,
        span: request.span,
        idempotencyKey,
        isAsync: waitMs !== undefined,
        waitsForResult,
      },
      services,
    );
    request.deferredKeyCheck = undefined;
    const { id } = accepted;
    request.executionId = id;
    // The execution is accepted now, so even a 503 from here on must tell the caller where to find it.
    reply.header('location', `/v1/executions/${id}`);
    if (streamsEvents) return sendEvents(id, headers['last-event-id'], reply, services);

    const created = accepted.outcome === 'created' ? accepted.execution : undefined;
    const execution =
      created && waitMs === 0 ? created : await waitForEnd(id, waitMs ?? Infinity, reply, services, created);
    if (hasEnded(execution.status)) {
      return sendExecution(await explainQueueTimeout(execution, services.fleet), reply, services.records);
    }
    if (waitMs !== undefined) return sendExecution(execution, reply.status(202), services.records);

    // A wait with no limit ends early only if the caller has hung up, or if the api is stopping.
    if (hasHungUp(reply) && !idempotencyKey) await services.submissions.cancel(owner, id);
    throw new Problem(
      'shutting_down',
      `This api is shutting down. The execution goes on: ask for /v1/executions/${id}`,
    );
  });
}
