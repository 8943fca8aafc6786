import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import {
  keyChangeSchema,
  keyNameSchema,
  keySchema,
  keyWithSecretSchema,
  newKeySchema,
  rotationSchema,
} from '../../core/contract/admin/keys.js';
import { describeKey } from '../../core/store/key-records.js';
import { optionalBody } from '../http/json-body.js';
import { queryIntegerSchema } from '../http/query.js';
import { jsonResponse, pageResponse } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { actorOf } from './access.js';
import { ADMIN_PROBLEMS, adminOperation, CONFLICT_RESPONSE } from './route-parts.js';

const params = z.object({ name: keyNameSchema });
const PROBLEMS = { ...ADMIN_PROBLEMS, ...CONFLICT_RESPONSE };

const listSchema = {
  ...adminOperation('listKeys', 'The keys that have not been revoked, by name'),
  querystring: z.strictObject({ limit: queryIntegerSchema(1, 1000).default(1000), cursor: keyNameSchema.optional() }),
  response: { 200: pageResponse('keys', keySchema), ...ADMIN_PROBLEMS },
};

const createSchema = {
  ...adminOperation('createKey', 'Make a key'),
  body: newKeySchema,
  response: { 201: jsonResponse('The key, with its secret.', keyWithSecretSchema), ...PROBLEMS },
};

const changeSchema = {
  ...adminOperation('changeKey', 'Set when a key expires. An expired key keeps what it owns'),
  params,
  body: keyChangeSchema,
  response: { 200: jsonResponse('The key.', keySchema), ...PROBLEMS },
};

const rotateSchema = {
  ...adminOperation('rotateKey', 'Give a key a new secret. It keeps what it owns'),
  params,
  body: optionalBody(rotationSchema),
  response: { 200: jsonResponse('The key, with its new secret.', keyWithSecretSchema), ...PROBLEMS },
};

const revokeSchema = {
  ...adminOperation('revokeKey', 'End a key for good, with its work, its sandboxes and all that it has stored'),
  params,
  response: { 204: z.undefined().describe('Revoked.'), ...ADMIN_PROBLEMS },
};

export function registerKeyRoutes(instance: FastifyInstance, { keys, keyChanges }: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();

  app.get('/v1/admin/keys', { schema: listSchema }, async ({ query: { limit, cursor } }) => {
    const rest = (await keys.list()).filter(({ name }) => cursor === undefined || name.localeCompare(cursor) > 0);
    const page = rest.slice(0, limit).map(describeKey);
    return { keys: page, nextCursor: rest.length > limit ? (page.at(-1)?.name ?? null) : null };
  });

  app.post('/v1/admin/keys', { schema: createSchema }, async (request, reply) =>
    reply.status(201).send(await keyChanges.create(request.body, actorOf(request))),
  );

  app.patch('/v1/admin/keys/:name', { schema: changeSchema }, (request) =>
    keyChanges.setExpiry(request.params.name, request.body.expiresAt, actorOf(request)),
  );

  app.post('/v1/admin/keys/:name/rotate', { schema: rotateSchema }, (request) =>
    keyChanges.rotate(request.params.name, request.body.graceMs ?? 0, actorOf(request)),
  );

  app.delete(
    '/v1/admin/keys/:name',
    { schema: revokeSchema, config: { relievesLoad: true } },
    async (request, reply) => {
      await keyChanges.revoke(request.params.name, actorOf(request));
      return reply.status(204).send();
    },
  );
}
