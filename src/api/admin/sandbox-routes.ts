// The routes that list and kill every key's sandboxes.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { type AdminSandbox, adminSandboxSchema } from '../../core/contract/admin/work.js';
import { Problem } from '../../core/contract/problems.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { type SandboxRecord, sortKeyOf } from '../../core/store/sandbox-rows.js';
import { PAGE_FIELDS } from '../http/query.js';
import { pageResponse } from '../http/response-schemas.js';
import type { Services } from '../services.js';
import { actFor, auditIntervention } from './access.js';
import { ADMIN_PROBLEMS, adminOperation, CONFLICT_RESPONSE, chooseKeys, KEY_FILTER } from './route-parts.js';

/** A page of sandboxes looks at this many keys at most. */
const MAX_KEYS_PER_PAGE = 500;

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

export function registerAdminSandboxRoutes(instance: FastifyInstance, services: Services): void {
  const app = instance.withTypeProvider<ZodTypeProvider>();
  const { sandboxes } = services;
  const config = { relievesLoad: true };

  app.get('/v1/admin/sandboxes', { schema: sandboxesSchema }, ({ query }) => listSandboxes(query, services));

  app.delete('/v1/admin/sandboxes/:sandboxID', { schema: killSchema, config }, async (request, reply) => {
    const { id, owner } = await sandboxes.locate(request.params.sandboxID).catch(rethrowAsProblem);
    await actFor(owner, request, services);
    await auditIntervention(request, 'sandbox.kill', services);
    await sandboxes.kill(owner, id).catch(rethrowAsProblem);
    return reply.status(204).send();
  });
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
