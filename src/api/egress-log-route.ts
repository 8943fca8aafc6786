import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { decisionSchema, egressEntrySchema } from '../core/contract/egress-log.js';
import { queryIntegerSchema } from './http/query.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, pageResponse, problemResponses } from './http/response-schemas.js';
import type { Services } from './services.js';

const schema = {
  tags: ['network'],
  operationId: 'listEgressLog',
  summary: "This key's allowed and denied connections, newest first",
  querystring: z.strictObject({
    decision: decisionSchema.optional(),
    executionId: z.string().max(64).optional(),
    sandboxId: z.string().max(64).optional(),
    limit: queryIntegerSchema(1, 1000).default(100),
    cursor: z
      .string()
      .regex(/^[1-9]\d{0,15}-\d{1,9}$/, 'must be the nextCursor of the page before.')
      .optional(),
  }),
  response: {
    200: pageResponse('entries', egressEntrySchema),
    ...problemResponses('invalid_request', ...AUTHENTICATED_ROUTE_PROBLEMS),
  },
};

export function registerEgressLogRoute(app: FastifyInstance, { egressLog }: Services): void {
  app
    .withTypeProvider<ZodTypeProvider>()
    .get('/v1/egress-log', { schema }, (request) => egressLog.page(request.owner, request.query));
}
