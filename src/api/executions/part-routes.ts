// The routes that give one part of an execution: its request, or the bytes of an artifact.
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { Problem } from '../../core/contract/problems.js';
import type { ObjectStore } from '../../core/storage/object-store.js';
import { ObjectNotFoundError } from '../../core/storage/storage.js';
import type { StoredRequest } from '../../core/store/planned-execution.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { openOutputFile } from './execution-reply.js';
import { executionNotFound } from './execution-watch.js';
import { executionIdOf } from './routes.js';

const SLICE_BYTES = 256 * 1024;
const PROBLEM_RESPONSES = problemResponses('not_found', ...AUTHENTICATED_ROUTE_PROBLEMS);
/** A program chose these bytes, so no browser may take them for a page of this origin. */
const DOWNLOAD_HEADERS = {
  'content-type': 'application/octet-stream',
  'content-disposition': 'attachment',
  'x-content-type-options': 'nosniff',
};

export const STORED_REQUEST_RESPONSE = jsonResponse(
  'An ExecutionRequest, with its defaults filled in and without its webhook.',
  z.record(z.string(), z.unknown()),
);

const requestRouteSchema = {
  tags: ['executions'],
  operationId: 'getExecutionRequest',
  summary: 'The code and inputs of an execution that was sent with keepRequest',
  params: z.object({ id: z.string() }),
  response: { 200: STORED_REQUEST_RESPONSE, ...PROBLEM_RESPONSES },
};

const artifactRouteSchema = {
  tags: ['executions'],
  operationId: 'getArtifact',
  summary: "One artifact's bytes. The rest of the URL is its path",
  params: z.object({ id: z.string(), '*': z.string() }),
  response: {
    200: { description: 'The file.', content: { 'application/octet-stream': { schema: z.unknown() } } },
    ...PROBLEM_RESPONSES,
  },
};

/** A large request goes from storage to the caller a slice at a time. */
export async function sendStoredRequest(
  content: NonNullable<StoredRequest['content']>,
  reply: FastifyReply,
  objects: ObjectStore,
): Promise<FastifyReply> {
  if (typeof content === 'string') return reply.type('application/json; charset=utf-8').send(content);
  const { key, sizeBytes } = content;
  const sliceAt = (offset: number): Promise<Buffer> => objects.read(key, { offset, length: SLICE_BYTES });
  const first = await sliceAt(0).catch((error: unknown) => {
    throw error instanceof ObjectNotFoundError ? executionNotFound() : error;
  });
  async function* slices(): AsyncGenerator<Buffer> {
    yield first;
    for (let offset = SLICE_BYTES; offset < sizeBytes; offset += SLICE_BYTES) yield await sliceAt(offset);
  }
  reply.type('application/json; charset=utf-8').header('content-length', sizeBytes);
  return reply.send(Readable.from(slices(), { objectMode: false }));
}

export function registerExecutionPartRoutes(instance: FastifyInstance, { records, objects }: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  app.get('/v1/executions/:id/request', { schema: requestRouteSchema }, async (request, reply) => {
    const stored = await records.findRequest(request.owner, executionIdOf(request));
    if (!stored) throw executionNotFound();
    if (stored.isKept && stored.content) return sendStoredRequest(stored.content, reply, objects);
    throw new Problem(
      'not_found',
      'Its request was not kept. Send "keepRequest": true, or have the operator set keepRequest in the policy of the key.',
    );
  });

  app.get('/v1/executions/:id/artifacts/*', { schema: artifactRouteSchema }, async (request, reply) => {
    const path = request.params['*'];
    const execution = await records.get(request.owner, executionIdOf(request));
    if (!execution) throw executionNotFound();
    const inline = execution.artifacts?.find((artifact) => artifact.path === path);
    if (inline) return reply.headers(DOWNLOAD_HEADERS).send(Buffer.from(inline.content, 'base64'));
    const stored = (await openOutputFile(execution, reply, records))?.findArtifact(path);
    if (!stored)
      throw new Problem('not_found', "There is no artifact at that path. The execution's artifacts list them.");
    reply.headers({ ...DOWNLOAD_HEADERS, 'content-length': stored.sizeBytes });
    return reply.send(Readable.from(stored.bytes, { objectMode: false }));
  });
}
