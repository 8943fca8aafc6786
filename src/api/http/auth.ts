import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Problem } from '../../core/contract/problems.js';
import type { Quotas } from '../../core/contract/quotas.js';
import type { Services } from '../services.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** This is the id of the caller's API key. */
    owner: string;
    keyName: string;
  }
  interface FastifyContextConfig {
    /** The route reduces load, as a cancel does, so a key that is over its rate may still call it. */
    relievesLoad?: boolean;
  }
}

export function apiKeyOf({ headers }: FastifyRequest): string | undefined {
  const apiKeyHeader = headers['x-api-key'];
  // A proxy in front may use Authorization for itself, so the header that can only be ours comes first.
  if (typeof apiKeyHeader === 'string' && apiKeyHeader) return apiKeyHeader;
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

function unknownKey(): Problem {
  return new Problem(
    'unauthorized',
    'The API key is unknown or revoked. The operator makes one with: fumehood keys create',
  );
}

/** Throws if the key of a request that has had to wait was revoked meanwhile. */
export async function recheckKey(
  request: FastifyRequest,
  { keys, config }: Pick<Services, 'keys' | 'config'>,
): Promise<void> {
  if (!(await keys.admit(apiKeyOf(request) ?? '', config().quotas.eachKey))) throw unknownKey();
}

/** Checks the API key and its rate limit on every route of `scope`, before any of the body is read. */
export function requireKey(scope: FastifyInstance, { keys, config }: Services): void {
  scope.decorateRequest('owner', '');
  scope.decorateRequest('keyName', '');
  scope.addHook('onRequest', async (request) => {
    const key = apiKeyOf(request);
    if (!key) {
      throw new Problem(
        'unauthorized',
        'An API key is required. Send it as "Authorization: Bearer <key>" or "X-API-Key: <key>".',
      );
    }
    const rate = config().quotas.eachKey;
    const admitted = await keys.admit(key, rate);
    if (!admitted) throw unknownKey();
    request.owner = admitted.owner;
    request.keyName = admitted.keyName;
    if (admitted.waitMs === 0 || request.routeOptions.config.relievesLoad) return;
    throw rateLimited(rate, admitted.waitMs);
  });
}

export function rateLimited(rate: Quotas['eachKey'], waitMs: number): Problem {
  return new Problem(
    'rate_limited',
    `This key may make ${rate.requestsPerSecond} requests a second, after a burst of ${rate.requestBurst} ` +
      '(quotas.eachKey). Wait as long as Retry-After says.',
    Math.ceil(waitMs / 1000),
  );
}
