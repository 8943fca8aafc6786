// The routes that show an admin every key's executions and batches.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { adminBatchSchema, adminExecutionSchema } from '../../core/contract/admin/work.js';
import { executionNotFound } from '../executions/execution-watch.js';
import { FILTER_FIELDS, METADATA_FILTER_DOCS, toListQuery, withMetadataFilters } from '../executions/list-query.js';
import { cancelExecution, executionIdOf } from '../executions/routes.js';
import { PAGE_FIELDS } from '../http/query.js';
import { jsonResponse, pageResponse } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { actFor, auditIntervention } from './access.js';
import { ADMIN_PROBLEMS, adminOperation, chooseOwners, KEY_FILTER } from './route-parts.js';

const ONE_EXECUTION = {
  params: z.object({ id: z.string() }),
  response: { 200: jsonResponse('The execution, without its output.', adminExecutionSchema), ...ADMIN_PROBLEMS },
};

const executionsSchema = {
  ...adminOperation('listAllExecutions', "Every key's single executions, newest first"),
  description: METADATA_FILTER_DOCS,
  querystring: withMetadataFilters({ ...KEY_FILTER, ...FILTER_FIELDS }),
  response: { 200: pageResponse('executions', adminExecutionSchema), ...ADMIN_PROBLEMS },
};

const batchesSchema = {
  ...adminOperation('listAllBatches', "Every key's batches, newest first"),
  querystring: z.strictObject({ ...KEY_FILTER, ...PAGE_FIELDS }),
  response: { 200: pageResponse('batches', adminBatchSchema), ...ADMIN_PROBLEMS },
};

export function registerAdminExecutionRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();
  const { records, batches } = services;
  const config = { relievesLoad: true };

  app.get('/v1/admin/executions', { schema: executionsSchema }, async ({ query }) =>
    records.list(await chooseOwners(query.keyName, services), toListQuery(query, services.config().languages)),
  );

  const getSchema = { ...adminOperation('getAnyExecution', "Any key's execution"), ...ONE_EXECUTION };
  app.get('/v1/admin/executions/:id', { schema: getSchema }, async (request) => {
    const id = executionIdOf(request);
    const execution =
      (await actFor(await records.ownerOf(id), request, services)) && (await records.get(request.owner, id));
    if (!execution) throw executionNotFound();
    return { ...execution, keyName: request.keyName };
  });

  const cancelSchema = { ...adminOperation('cancelAnyExecution', "Cancel any key's execution"), ...ONE_EXECUTION };
  app.post('/v1/admin/executions/:id/cancel', { schema: cancelSchema, config }, async (request, reply) => {
    const id = executionIdOf(request);
    if (!(await actFor(await records.ownerOf(id), request, services))) throw executionNotFound();
    await auditIntervention(request, 'execution.cancel', services);
    return { ...(await cancelExecution(id, reply, services)), keyName: request.keyName };
  });

  app.get('/v1/admin/batches', { schema: batchesSchema }, async ({ query }) =>
    batches.list(await chooseOwners(query.keyName, services), query),
  );
}
