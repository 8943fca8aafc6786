// The routes that list approvals, and by which an admin answers them.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { approvalSchema, approvalStatusSchema, denialSchema } from '../../core/contract/approval.js';
import { Problem } from '../../core/contract/problems.js';
import type { Answer } from '../../core/store/approvals.js';
import { STORED_REQUEST_RESPONSE, sendStoredRequest } from '../executions/part-routes.js';
import { optionalBody } from '../http/json-body.js';
import { PAGE_FIELDS } from '../http/query.js';
import {
  AUTHENTICATED_ROUTE_PROBLEMS,
  jsonResponse,
  pageResponse,
  problemResponses,
} from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { actorOf } from './access.js';
import { ADMIN_PROBLEMS, adminOperation, CONFLICT_RESPONSE, chooseOwners, KEY_FILTER } from './route-parts.js';

const params = z.object({ id: z.string() });
const LIST_FIELDS = { status: approvalStatusSchema.optional(), ...PAGE_FIELDS };
const PAGE_RESPONSE = pageResponse('approvals', approvalSchema);
const ONE_RESPONSE = { 200: jsonResponse('The approval.', approvalSchema), ...ADMIN_PROBLEMS };

const ownListSchema = {
  tags: ['approvals'],
  operationId: 'listApprovals',
  summary: "This key's requests that an ask rule has held, newest first",
  querystring: z.strictObject(LIST_FIELDS),
  response: { 200: PAGE_RESPONSE, ...problemResponses('invalid_request', ...AUTHENTICATED_ROUTE_PROBLEMS) },
};

const listSchema = {
  ...adminOperation('listAllApprovals', "Every key's requests that an ask rule has held, newest first"),
  querystring: z.strictObject({ ...KEY_FILTER, ...LIST_FIELDS }),
  response: { 200: PAGE_RESPONSE, ...ADMIN_PROBLEMS },
};

const getSchema = { ...adminOperation('getApproval', 'An approval'), params, response: ONE_RESPONSE };

const requestSchema = {
  ...adminOperation('getApprovalRequest', 'The whole request of an execution that is waiting for approval'),
  params,
  response: { 200: STORED_REQUEST_RESPONSE, ...ADMIN_PROBLEMS },
};

const approveSchema = {
  ...adminOperation('approveApproval', "Let it go on. A key can't approve its own request"),
  params,
  response: { ...ONE_RESPONSE, ...CONFLICT_RESPONSE },
};

const denySchema = {
  ...adminOperation('denyApproval', 'Deny it'),
  params,
  body: optionalBody(denialSchema),
  response: { ...ONE_RESPONSE, ...CONFLICT_RESPONSE },
};

export function registerOwnApprovalRoute(app: FastifyInstance, { approvals }: Services): void {
  app
    .withTypeProvider<ZodTypeProvider>()
    .get('/v1/approvals', { schema: ownListSchema }, ({ owner, query }) => approvals.list([owner], query));
}

export function registerApprovalRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();
  const { approvals, records, objects } = services;

  app.get('/v1/admin/approvals', { schema: listSchema }, async ({ query }) =>
    approvals.list(await chooseOwners(query.keyName, services), query),
  );

  app.get(
    '/v1/admin/approvals/:id',
    { schema: getSchema },
    async ({ params }) => (await approvals.get(params.id)).approval,
  );

  app.get('/v1/admin/approvals/:id/request', { schema: requestSchema }, async ({ params }, reply) => {
    const { approval, owner } = await approvals.get(params.id);
    const stored = approval.executionId ? await records.findRequest(owner, approval.executionId) : undefined;
    if (stored?.content) return sendStoredRequest(stored.content, reply, objects);
    throw new Problem('not_found', "It is a sandbox's, or its execution has ended and did not keep its request.");
  });

  app.post('/v1/admin/approvals/:id/approve', { schema: approveSchema }, (request) =>
    approvals.answer(request.params.id, { ...answererOf(request), status: 'approved' }),
  );

  app.post('/v1/admin/approvals/:id/deny', { schema: denySchema }, (request) =>
    approvals.answer(request.params.id, {
      ...answererOf(request),
      status: 'denied',
      reason: request.body.reason || undefined,
    }),
  );
}

function answererOf(request: FastifyRequest): Pick<Answer, 'by' | 'actorId'> {
  return { by: actorOf(request), actorId: request.owner };
}
