// The last hour's activity, for a caller's own key and for all keys.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { activitySchema } from '../../core/contract/admin/usage.js';
import { ALL_KEYS } from '../../core/store/activity.js';
import { queryIntegerSchema } from '../http/query.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { ADMIN_PROBLEMS, adminOperation } from './route-parts.js';

const activityQuerySchema = z.strictObject({ minutes: queryIntegerSchema(1, 60).default(15) });
const ACTIVITY_RESPONSE = jsonResponse('A point for every 10 seconds.', activitySchema);

export function registerOwnActivityRoute(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  const schema = {
    tags: ['usage'],
    operationId: 'getActivity',
    summary: "The rate, latency and verdicts of this key's executions in the last minutes",
    querystring: activityQuerySchema,
    response: { 200: ACTIVITY_RESPONSE, ...problemResponses('invalid_request', ...AUTHENTICATED_ROUTE_PROBLEMS) },
  };
  app.get('/v1/activity', { schema }, ({ owner, query }) => services.activity.read(owner, query.minutes));
}

export function registerAdminActivityRoute(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  const schema = {
    ...adminOperation('getAllActivity', 'The rate, latency and verdicts of all executions in the last minutes'),
    querystring: activityQuerySchema,
    response: { 200: ACTIVITY_RESPONSE, ...ADMIN_PROBLEMS },
  };
  app.get('/v1/admin/activity', { schema }, ({ query }) => services.activity.read(ALL_KEYS, query.minutes));
}
