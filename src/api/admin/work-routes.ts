// The routes that show an admin what is running across all keys, and stop it.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import {
  type AdminSandbox,
  type AdminWorker,
  adminBatchSchema,
  adminExecutionSchema,
  adminSandboxSchema,
  adminWorkerSchema,
} from '../../core/contract/admin/work.js';
import { Problem } from '../../core/contract/problems.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { type SandboxRecord, sortKeyOf } from '../../core/store/sandbox-rows.js';
import type { WorkerStatus } from '../../core/store/worker-registry.js';
import { executionNotFound } from '../executions/execution-watch.js';
import { FILTER_FIELDS, METADATA_FILTER_DOCS, toListQuery, withMetadataFilters } from '../executions/list-query.js';
import { cancelExecution, executionIdOf } from '../executions/routes.js';
import { PAGE_FIELDS } from '../http/query.js';
import { jsonResponse, pageResponse } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { auditIntervention } from './access.js';
import {
  ADMIN_PROBLEMS,
  adminOperation,
  CONFLICT_RESPONSE,
  chooseKeys,
  chooseOwners,
  KEY_FILTER,
} from './route-parts.js';

/** A page of sandboxes looks at this many keys at most. */
const MAX_KEYS_PER_PAGE = 500;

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

const sandboxesSchema = {
  ...adminOperation('listAllSandboxes', "Every key's sandboxes, by the key's name and then newest first"),
  querystring: z.strictObject({
    ...KEY_FILTER,
    state: adminSandboxSchema.shape.state.optional(),
    limit: PAGE_FIELDS.limit,
    cursor: z
      .string()
      .regex(/^[\w.-]{1,64}:(\d{16}\w{1,64})?$/, 'must be the nextCursor of the page before.')
      .optional(),
  }),
  response: { 200: pageResponse('sandboxes', adminSandboxSchema), ...ADMIN_PROBLEMS },
};
type SandboxQuery = z.infer<typeof sandboxesSchema.querystring>;

const killSchema = {
  ...adminOperation('killAnySandbox', "End any key's sandbox"),
  params: z.object({ sandboxID: z.string() }),
  response: { 204: z.undefined().describe('Ended.'), ...ADMIN_PROBLEMS, ...CONFLICT_RESPONSE },
};

const workersSchema = {
  ...adminOperation('listWorkers', 'The workers that are running'),
  response: { 200: pageResponse('workers', adminWorkerSchema), ...ADMIN_PROBLEMS },
};

export function registerWorkRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();
  const { records, batches, sandboxes } = services;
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

  app.get('/v1/admin/sandboxes', { schema: sandboxesSchema }, ({ query }) => listSandboxes(query, services));

  app.delete('/v1/admin/sandboxes/:sandboxID', { schema: killSchema, config }, async (request, reply) => {
    const { id, owner } = await sandboxes.locate(request.params.sandboxID).catch(rethrowAsProblem);
    await actFor(owner, request, services);
    await auditIntervention(request, 'sandbox.kill', services);
    await sandboxes.kill(owner, id).catch(rethrowAsProblem);
    return reply.status(204).send();
  });

  app.get('/v1/admin/workers', { schema: workersSchema }, async () => ({
    workers: (await services.fleet.current()).workers.map(toAdminWorker),
    nextCursor: null,
  }));
}

/** Makes the request that of the key with this id. Returns false if there is no such key. */
async function actFor(owner: string | undefined, request: FastifyRequest, { keys }: Services): Promise<boolean> {
  const keyName = owner && (await keys.nameOf(owner));
  if (!owner || !keyName) return false;
  request.owner = owner;
  request.keyName = keyName;
  return true;
}

function rethrowAsProblem(error: unknown): never {
  if (!(error instanceof SandboxError)) throw error;
  if (error.code === 'gone') throw new Problem('not_found', error.message);
  throw new Problem(error.code === 'unavailable' ? 'not_ready' : 'conflict', error.message);
}

/** A cursor is a key's name, a colon, and the sort key of that key's last sandbox so far. With none, the key is done. */
async function listSandboxes(
  { keyName: only, state, limit, cursor = ':' }: SandboxQuery,
  services: Services,
): Promise<{ sandboxes: AdminSandbox[]; nextCursor: string | null }> {
  const [lastName = '', lastSortKey = ''] = cursor.split(':');
  const keys = (await chooseKeys(only, services)).filter(({ keyName }) => keyName.localeCompare(lastName) >= 0);
  const sandboxes: AdminSandbox[] = [];
  let position = cursor;
  for (const [index, { owner, keyName }] of keys.entries()) {
    if (index === MAX_KEYS_PER_PAGE) return { sandboxes, nextCursor: position };
    const owned = (await services.sandboxes.list(owner))
      .filter((sandbox) => sandbox.lifetime.state === (state ?? sandbox.lifetime.state))
      .filter((sandbox) => keyName !== lastName || sortKeyOf(sandbox) < lastSortKey)
      .sort((a, b) => (sortKeyOf(a) < sortKeyOf(b) ? 1 : -1));
    for (const sandbox of owned) {
      if (sandboxes.length === limit) return { sandboxes, nextCursor: position };
      sandboxes.push(toAdminSandbox(sandbox, keyName));
      position = `${keyName}:${sortKeyOf(sandbox)}`;
    }
    position = `${keyName}:`;
  }
  return { sandboxes, nextCursor: null };
}

function toAdminSandbox({ id, description, lifetime, worker }: SandboxRecord, keyName: string): AdminSandbox {
  return {
    id,
    keyName,
    template: description.snapshot ?? description.template,
    state: lifetime.state,
    worker: worker ?? null,
    cpus: description.size.cpus,
    memoryMb: description.size.memoryMb,
    metadata: description.metadata,
    startedAt: new Date(lifetime.startedAt).toISOString(),
    endAt: new Date(lifetime.endAt).toISOString(),
  };
}

/** The fields are chosen one by one, because a worker's status also has its secret. */
function toAdminWorker(status: WorkerStatus): AdminWorker {
  return {
    id: status.id,
    host: status.host ?? null,
    ready: status.whyNotReady === null,
    whyNotReady: status.whyNotReady,
    cpus: status.largest?.cpus ?? null,
    memoryMb: status.largest?.memoryMb ?? null,
    templates: status.offers.map(({ template }) => template),
    faults: status.faults,
    runtimes: status.runtimes ?? [],
    sandboxRoom: status.sandboxes?.room ?? 0,
    builds: status.builds ?? 0,
  };
}
