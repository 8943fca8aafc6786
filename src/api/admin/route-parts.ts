// What the routes of /v1/admin have in common.
import type { FastifySchema } from 'fastify';
import { keyNameSchema } from '../../core/contract/admin/keys.js';
import type { Caller } from '../../core/store/api-keys.js';
import { keyNotFound } from '../../core/store/key-changes.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';

export const ADMIN_PROBLEMS = problemResponses(
  'invalid_json',
  'invalid_request',
  'forbidden',
  'not_found',
  ...AUTHENTICATED_ROUTE_PROBLEMS,
);
export const CONFLICT_RESPONSE = problemResponses('conflict');

export const KEY_FILTER = { keyName: keyNameSchema.optional().describe('List only what concerns this key.') };

export function adminOperation(
  operationId: string,
  summary: string,
): Pick<FastifySchema, 'tags' | 'operationId' | 'summary'> {
  return { tags: ['admin'], operationId, summary };
}

/** Returns the named key, or every key if none is named. */
export async function chooseKeys(keyName: string | undefined, { keys }: Services): Promise<Caller[]> {
  if (keyName === undefined) return keys.callers();
  const key = await keys.find(keyName);
  if (!key) throw keyNotFound(keyName);
  return [{ owner: key.id, keyName }];
}

export async function chooseOwners(keyName: string | undefined, services: Services): Promise<string[]> {
  return (await chooseKeys(keyName, services)).map(({ owner }) => owner);
}
