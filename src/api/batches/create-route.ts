// POST /v1/batches: admission.ts reads the body as it arrives, and this route bounds how many do so, and for how long.
import type { FastifyInstance } from 'fastify';
import { jsonSchemaTransform, type ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { batchRequestSchema, batchSchema } from '../../core/contract/batch.js';
import { Problem } from '../../core/contract/problems.js';
import { MIN_ORPHAN_AGE_MS } from '../../core/store/object-sweeper.js';
import { KeyedLimit } from '../../core/system/keyed-limit.js';
import { leaveBodiesUnread } from '../../core/system/raw-requests.js';
import { CREATE_PROBLEMS, idempotencyKeySchema } from '../executions/create-route.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from '../http/response-schemas.js';
import { withStreamedBody } from '../http/streamed-body.js';
import type { Services } from '../services.js';
import { admitBatch } from './admission.js';
import { batchTooLarge } from './batch-body.js';

/** Each may have one large execution in memory. A key's further uploads wait. */
const MAX_UPLOADS_PER_KEY = 4;
/** A batch must get its record well before the sweep of storage could take its first files for orphans. */
const UPLOAD_TIMEOUT_MS = (MIN_ORPHAN_AGE_MS * 2) / 3;

const schema = {
  tags: ['batches'],
  operationId: 'createBatch',
  summary: 'Queue many executions',
  description:
    'All are accepted or none. A refusal names the line and the index of the first that is wrong. The body may also be ' +
    'JSON Lines, with an execution on each line, and optionally a first line `{"batch": {…}}` with the other fields.',
  headers: z.looseObject({
    'idempotency-key': idempotencyKeySchema.describe(
      'While the batch is kept, the same key and body give the same batch.',
    ),
  }),
  response: {
    202: jsonResponse('It is accepted. `Location` says where to ask.', batchSchema),
    ...problemResponses(...CREATE_PROBLEMS, ...AUTHENTICATED_ROUTE_PROBLEMS),
  },
};

/** Fastify does not read the body, so only the OpenAPI document is given its schema. */
const swaggerTransform: typeof jsonSchemaTransform = (route) =>
  jsonSchemaTransform({ ...route, schema: { ...route.schema, body: batchRequestSchema } });

/** `scope` must be for this route alone, because its bodies are left unread. */
export function registerCreateBatchRoute(scope: FastifyInstance, services: Services): void {
  leaveBodiesUnread(scope);
  const uploads = new KeyedLimit(MAX_UPLOADS_PER_KEY, () => undefined);
  const options = { schema, config: { streamsBody: true, swaggerTransform } };
  scope.withTypeProvider<ZodTypeProvider>().post('/v1/batches', options, async (request, reply) => {
    const { owner, keyName, headers } = request;
    const { batchBytes } = services.config().quotas.eachKey;
    if (Number(headers['content-length']) > batchBytes) throw batchTooLarge(batchBytes);

    const tooLate = new AbortController();
    const { signal } = tooLate;
    const timer = setTimeout(() => {
      tooLate.abort(new Problem('invalid_request', `The batch took over ${UPLOAD_TIMEOUT_MS} ms to arrive. Split it.`));
    }, UPLOAD_TIMEOUT_MS);
    const upload = {
      owner,
      keyName,
      requestId: request.id,
      // Its items only link to this span, so they have no use for a tracestate.
      trace: request.span?.headers().traceparent,
      idempotencyKey: headers['idempotency-key'],
      maxItemBytes: request.routeOptions.bodyLimit,
      signal,
    };
    const batch = await withStreamedBody(
      request.raw,
      (chunks) => uploads.run(owner, () => admitBatch({ ...upload, chunks }, services)),
      signal,
    ).finally(() => clearTimeout(timer));
    request.span?.setAttributes({ 'fumehood.batch.id': batch.id });
    services.batchRunner.start(batch.id, { isCreator: true });
    return reply.status(202).header('location', `/v1/batches/${batch.id}`).send(batch);
  });
}
