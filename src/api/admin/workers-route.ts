import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { type AdminWorker, adminWorkerSchema } from '../../core/contract/admin/work.js';
import type { WorkerStatus } from '../../core/store/worker-registry.js';
import { pageResponse } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { ADMIN_PROBLEMS, adminOperation } from './route-parts.js';

const workersSchema = {
  ...adminOperation('listWorkers', 'The workers that are running'),
  response: { 200: pageResponse('workers', adminWorkerSchema), ...ADMIN_PROBLEMS },
};

export function registerWorkersRoute(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  app.get('/v1/admin/workers', { schema: workersSchema }, async () => ({
    workers: (await services.fleet.current()).workers.map(toAdminWorker),
    nextCursor: null,
  }));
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
