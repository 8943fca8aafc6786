// E2B's routes that create, list and delete volumes. They take the API key.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { newVolumeSchema, volumeHandleSchema, volumeSchema } from '../../../core/contract/e2b/volumes.js';
import type { VolumeRecord } from '../../../core/store/volume-records.js';
import type { VolumeService } from '../../volumes/volume-service.js';
import { ERROR_RESPONSES, NO_CONTENT_RESPONSES, type OperationDocs } from './route-parts.js';

/**
 * With no E2B_VOLUME_API_URL, the SDKs send a volume's token and files to this domain, and with no domain at all to E2B's
 * own. This one cannot resolve, and its name in the error says what to do.
 */
const PLACEHOLDER_DOMAIN = 'set-e2b-volume-api-url.invalid';

export const volumeParamsSchema = z.object({ volumeID: z.string() });

export function volumeOperation(operationId: string, summary: string): OperationDocs {
  return { tags: ['volumes'], operationId, summary };
}

function toHandle({ id, name, token }: VolumeRecord): z.infer<typeof volumeHandleSchema> {
  return { volumeID: id, name, token, domain: PLACEHOLDER_DOMAIN };
}

export function registerVolumeRoutes(scope: FastifyInstance, volumes: VolumeService): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const createSchema = {
    ...volumeOperation('createVolume', 'Create a volume'),
    body: newVolumeSchema,
    response: { 201: volumeHandleSchema.describe('It is empty.'), ...ERROR_RESPONSES },
  };
  app.post('/volumes', { schema: createSchema }, async ({ owner, keyName, body }, reply) =>
    reply.status(201).send(toHandle(await volumes.create({ owner, keyName }, body.name))),
  );

  const listSchema = {
    ...volumeOperation('listVolumes', "This key's volumes"),
    response: { 200: z.array(volumeSchema).describe('All of them, by name.'), ...ERROR_RESPONSES },
  };
  app.get('/volumes', { schema: listSchema }, async ({ owner }) =>
    (await volumes.list(owner)).map(({ id, name }) => ({ volumeID: id, name })),
  );

  const getSchema = {
    ...volumeOperation('getVolume', 'A volume, with its token'),
    params: volumeParamsSchema,
    response: { 200: volumeHandleSchema.describe('The volume.'), ...ERROR_RESPONSES },
  };
  app.get('/volumes/:volumeID', { schema: getSchema }, async ({ owner, params }) =>
    toHandle(await volumes.get(owner, params.volumeID)),
  );

  const deleteSchema = {
    ...volumeOperation('deleteVolume', 'Delete a volume and its files. 409 while a sandbox mounts it'),
    params: volumeParamsSchema,
    response: NO_CONTENT_RESPONSES,
  };
  app.delete('/volumes/:volumeID', { schema: deleteSchema }, async ({ owner, params }, reply) => {
    await volumes.delete(owner, params.volumeID);
    return reply.status(204).send();
  });
}
