import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { decisionSchema, egressEntrySchema } from '../core/contract/egress-log.js';
import { queryIntegerSchema } from './http/query.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from './http/response-schemas.js';
import type { Services } from './services.js';

const CURSOR_PATTERN = /^[1-9]\d{0,15}-\d{1,9}$/;

const pageSchema = z.object({
  entries: z.array(egressEntrySchema),
  nextCursor: z.string().nullable(),
  newestCursor: z
    .string()
    .nullable()
    .describe("To follow the log, pass a first page's as `after`. It is null if nothing was there to read."),
});

const schema = {
  tags: ['network'],
  operationId: 'listEgressLog',
  summary: "This key's allowed and denied connections, newest first",
  querystring: z.strictObject({
    decision: decisionSchema.optional(),
    executionId: z.string().max(64).optional(),
    sandboxId: z.string().max(64).optional(),
    limit: queryIntegerSchema(1, 1000).default(100),
    cursor: z.string().regex(CURSOR_PATTERN, 'must be the nextCursor of the page before.').optional(),
    after: z
      .string()
      .regex(CURSOR_PATTERN, 'must be the newestCursor of an earlier first page.')
      .optional()
      .describe('Only the entries that were written since.'),
  }),
  response: {
    200: jsonResponse('A page. Go on until nextCursor is null.', pageSchema),
    ...problemResponses('invalid_request', ...AUTHENTICATED_ROUTE_PROBLEMS),
  },
};

export function registerEgressLogRoute(app: FastifyInstance, { egressLog }: Services): void {
  app
    .withTypeProvider<ZodTypeProvider>()
    .get('/v1/egress-log', { schema }, (request) => egressLog.page(request.owner, request.query));
}
