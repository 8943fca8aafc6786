import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Problem } from '../contract/problems.js';
import type { Keys } from '../store/keys.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** The id of the caller's key. */
    owner: string;
  }
}

function keyOf({ headers }: FastifyRequest): string | undefined {
  const inOwnHeader = headers['x-api-key'];
  // A proxy in front may use Authorization for itself, so the header that can only be ours comes first.
  return (typeof inOwnHeader === 'string' && inOwnHeader) || /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** Guards every route of `scope`, before any of the body is read. */
export function requireKey(scope: FastifyInstance, keys: Keys): void {
  scope.decorateRequest('owner', '');
  scope.addHook('onRequest', async (request) => {
    const key = keyOf(request);
    if (!key)
      throw new Problem(
        'unauthorized',
        'An API key is required. Send it as "Authorization: Bearer <key>" or "X-API-Key: <key>".',
      );
    const owner = await keys.ownerOf(key);
    if (!owner)
      throw new Problem(
        'unauthorized',
        'The API key is unknown or revoked. The operator makes one with: fumehood keys create',
      );
    request.owner = owner;
  });
}
