// E2B's routes for the files of a volume. They take the volume's token in place of an API key.
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest, FastifySchema } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import {
  attributesSchema,
  listQuerySchema,
  pathQuerySchema,
  type VolumeEntryReply,
  volumeEntrySchema,
  volumeErrorSchema,
  writeQuerySchema,
} from '../../../core/contract/e2b/volumes.js';
import { rateLimited } from '../../../core/contract/quotas.js';
import type { VolumeRecord } from '../../../core/store/volume-records.js';
import { fromRecordText } from '../../../core/trees/records.js';
import { nameOf, type VolumeEntry } from '../../../core/trees/volume-files.js';
import { sendVolumeError } from '../../http/error-replies.js';
import { readBodiesAsJson } from '../../http/json-body.js';
import { withStreamedBody } from '../../http/streamed-body.js';
import type { Services } from '../../services.js';
import {
  DEFAULT_OWNER,
  listFolder,
  makeFolder,
  requireEntry,
  setAttributes,
  toVolumePath,
} from '../../volumes/entries.js';
import type { VolumeContent } from '../../volumes/volume-content.js';
import { volumeOperation, volumeParamsSchema } from './volume-routes.js';

const URL_PREFIX = '/volumecontent/:volumeID';
const TYPES: Record<VolumeEntry['kind'], VolumeEntryReply['type']> = {
  file: 'file',
  folder: 'directory',
  symlink: 'symlink',
  fifo: 'unknown',
};
/** A program can give a file any time, and RFC 3339 cannot express one after the year 9999. */
const MAX_TIMESTAMP_MS = 253_402_300_799_000;
const ERROR_RESPONSES = {
  '4XX': volumeErrorSchema.describe('A refusal.'),
  '5XX': volumeErrorSchema.describe('503: try again.'),
};

/** `scope` must leave bodies unread, so that an upload can be streamed. */
export async function registerVolumeContentRoutes(
  scope: FastifyInstance,
  { volumes, volumeContent, keys, config }: Services,
): Promise<void> {
  scope.setErrorHandler(sendVolumeError);
  scope.decorateRequest('volume', null);
  scope.addHook<{ Params: z.infer<typeof volumeParamsSchema> }>('onRequest', async (request) => {
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const volume = await volumes.getByToken(request.params.volumeID, token);
    const rate = config().quotas.eachKey;
    const waitMs = await keys.admitOwner(volume.owner, rate);
    if (waitMs > 0) throw rateLimited(rate, waitMs);
    request.setDecorator('volume', volume);
  });
  registerFolders(scope, volumeContent);
  registerFiles(scope, volumeContent);
  await scope.register(async (jsonScope) => {
    readBodiesAsJson(jsonScope);
    registerPaths(jsonScope, volumeContent);
  });
}

function registerFolders(scope: FastifyInstance, content: VolumeContent): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const listSchema = {
    ...contentOperation('listVolumeFolder', "A folder's entries"),
    querystring: listQuerySchema,
    response: { 200: z.array(volumeEntrySchema).describe('Depth first, by name.'), ...ERROR_RESPONSES },
  };
  app.get(`${URL_PREFIX}/dir`, { schema: listSchema }, async (request) => {
    const { path, depth = 1 } = request.query;
    return listFolder(await content.read(volumeOf(request)), toVolumePath(path), depth).map(toReply);
  });

  const makeSchema = {
    ...contentOperation('makeVolumeFolder', 'Make a folder'),
    querystring: writeQuerySchema,
    response: { 201: volumeEntrySchema.describe('The folder.'), ...ERROR_RESPONSES },
  };
  app.post(`${URL_PREFIX}/dir`, { schema: makeSchema }, async (request, reply) => {
    const path = toVolumePath(request.query.path);
    const entry = await content.change(volumeOf(request), (files) => makeFolder(files, path, request.query));
    return reply.status(201).send(toReply(entry));
  });
}

function registerFiles(scope: FastifyInstance, content: VolumeContent): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const bytes = { 'application/octet-stream': { schema: z.unknown() } };
  const readSchema = {
    ...contentOperation('readVolumeFile', "A file's bytes"),
    querystring: pathQuerySchema,
    response: { 200: { description: 'The bytes.', content: bytes }, ...ERROR_RESPONSES },
  };
  app.get(
    `${URL_PREFIX}/file`,
    { schema: readSchema, exposeHeadRoute: false },
    async (request, reply: FastifyReply) => {
      const { sizeBytes, chunks } = await content.readFile(volumeOf(request), toVolumePath(request.query.path));
      reply.type('application/octet-stream').header('content-length', String(sizeBytes));
      return reply.send(Readable.from(chunks, { objectMode: false }));
    },
  );

  const writeSchema = {
    ...contentOperation('writeVolumeFile', 'Write a file, whose bytes are the body'),
    querystring: writeQuerySchema,
    response: { 201: volumeEntrySchema.describe('It is stored.'), ...ERROR_RESPONSES },
  };
  app.put(`${URL_PREFIX}/file`, { schema: writeSchema, config: { streamsBody: true } }, async (request, reply) => {
    const { raw, query } = request;
    const path = toVolumePath(query.path);
    const entry = await withStreamedBody(raw, (body) => content.writeFile(volumeOf(request), path, body, query));
    return reply.status(201).send(toReply(entry));
  });
}

function registerPaths(scope: FastifyInstance, content: VolumeContent): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const response = { 200: volumeEntrySchema.describe('The entry.'), ...ERROR_RESPONSES };
  const getSchema = {
    ...contentOperation('getVolumePath', 'A file, folder or link'),
    querystring: pathQuerySchema,
    response,
  };
  app.get(`${URL_PREFIX}/path`, { schema: getSchema }, async (request) =>
    toReply(requireEntry(await content.read(volumeOf(request)), toVolumePath(request.query.path))),
  );

  const updateSchema = {
    ...contentOperation('updateVolumePath', "Set an entry's mode or owner"),
    querystring: pathQuerySchema,
    body: attributesSchema,
    response,
  };
  app.patch(`${URL_PREFIX}/path`, { schema: updateSchema }, async (request) => {
    const path = toVolumePath(request.query.path);
    const { uid, gid, mode } = request.body;
    const attributes = { uid: uid ?? undefined, gid: gid ?? undefined, mode: mode ?? undefined };
    return toReply(
      await content.change(volumeOf(request), (files) => setAttributes(files, requireEntry(files, path), attributes)),
    );
  });

  const removeSchema = {
    ...contentOperation('removeVolumePath', 'Remove a file, or a folder with all that is in it'),
    querystring: pathQuerySchema,
    response: { 204: z.undefined().describe('Done.'), ...ERROR_RESPONSES },
  };
  app.delete(`${URL_PREFIX}/path`, { schema: removeSchema }, async (request, reply) => {
    await content.remove(volumeOf(request), toVolumePath(request.query.path));
    return reply.status(204).send();
  });
}

function contentOperation(
  operationId: string,
  summary: string,
): Omit<FastifySchema, 'body' | 'querystring' | 'response'> {
  return { ...volumeOperation(operationId, summary), params: volumeParamsSchema, security: [{ volumeToken: [] }] };
}

function volumeOf(request: FastifyRequest): VolumeRecord {
  return request.getDecorator<VolumeRecord>('volume');
}

function toTimestamp(timeNs: bigint): string {
  return new Date(Math.max(0, Math.min(MAX_TIMESTAMP_MS, Number(timeNs / 1_000_000n)))).toISOString();
}

function toReply({
  path,
  kind,
  sizeBytes,
  mode,
  owner,
  accessedNs,
  modifiedNs,
  target,
}: VolumeEntry): VolumeEntryReply {
  return {
    name: fromRecordText(nameOf(path)) || '/',
    path: fromRecordText(path) || '/',
    type: TYPES[kind],
    size: Number(sizeBytes),
    mode,
    ...(owner ?? DEFAULT_OWNER),
    atime: toTimestamp(accessedNs),
    mtime: toTimestamp(modifiedNs),
    ctime: toTimestamp(modifiedNs),
    target: kind === 'symlink' ? fromRecordText(target) : undefined,
  };
}
