import type { FastifyInstance, FastifyRequest } from 'fastify';
import { ON_BEHALF_HEADER, SESSION_HEADER } from '../../core/contract/console.js';
import { Problem } from '../../core/contract/problems.js';
import { rateLimited } from '../../core/contract/quotas.js';
import type { Caller, DeferredKeyCheck } from '../../core/store/api-keys.js';
import { sha256 } from '../../core/system/sha256.js';
import { actOnBehalfIfAsked } from '../admin/on-behalf.js';
import { sessionTokensOf } from '../console/session-cookie.js';
import type { Services } from '../services.js';

/** An api reads no more than this for a key that may have been revoked since its last request. */
const MAX_UNCHECKED_BODY_BYTES = 64 * 1024;

declare module 'fastify' {
  interface FastifyRequest {
    /** This is the id of the caller's API key. */
    owner: string;
    keyName: string;
    /** This is the SHA-256 of the key that the caller sent, or that its session in the console stands for. */
    keyHash: string;
    /** If the caller's key is an admin's, this is that key, even once the two above stand for another. */
    admin: Caller | undefined;
    /** While this is set, `owner` and `keyName` are only what the key was at its last check. */
    deferredKeyCheck: DeferredKeyCheck | undefined;
  }
  interface FastifyContextConfig {
    /** The route reduces load, as a cancel does, so a key that is over its rate may still call it. */
    relievesLoad?: boolean;
    /**
     * The route saves a trip to Redis by making `deferredKeyCheck` as a part of its own call. It must clear that field when it
     * has, and call `settleKeyCheck` before it answers with an error.
     */
    defersKeyCheck?: boolean;
  }
}

export function apiKeyOf({ headers }: FastifyRequest): string | undefined {
  const apiKeyHeader = headers['x-api-key'];
  // A proxy in front may use Authorization for itself, so the header that can only be ours comes first.
  if (typeof apiKeyHeader === 'string' && apiKeyHeader) return apiKeyHeader;
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** Some clients can send a key only in their URL, as in http://user:KEY@host, which becomes this header. */
export function basicPasswordOf({ headers }: FastifyRequest): string | undefined {
  const base64 = /^Basic +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  const login = Buffer.from(base64 ?? '', 'base64').toString();
  return login.includes(':') ? login.slice(login.indexOf(':') + 1) : undefined;
}

function unknownKey(): Problem {
  return new Problem(
    'unauthorized',
    'The API key is unknown or revoked. The operator makes one with: fumehood keys create',
  );
}

function expiredKey(): Problem {
  return new Problem('unauthorized', 'The API key has expired, or has been rotated. Ask the operator for a new one.');
}

/** Throws if the key of a request that has had to wait was revoked meanwhile. */
export async function recheckKey(
  request: FastifyRequest,
  { keys, config }: Pick<Services, 'keys' | 'config'>,
): Promise<void> {
  const admitted = await keys.admit(request.keyHash, config().quotas.eachKey);
  if (!admitted) throw unknownKey();
  if (admitted.hasExpired) throw expiredKey();
}

async function checkKey(request: FastifyRequest, { keys, config }: Services): Promise<void> {
  const rate = config().quotas.eachKey;
  const admitted = await keys.admit(request.keyHash, rate);
  if (!admitted) throw unknownKey();
  request.owner = admitted.owner;
  request.keyName = admitted.keyName;
  if (admitted.hasExpired) throw expiredKey();
  if (admitted.isAdmin) request.admin = { owner: admitted.owner, keyName: admitted.keyName };
  if (admitted.waitMs === 0 || request.routeOptions.config.relievesLoad) return;
  throw rateLimited(rate, admitted.waitMs);
}

/** Returns false if the key must be checked now. */
function deferKeyCheck(request: FastifyRequest, { keys, config }: Services): boolean {
  const hasSmallBody = Number(request.headers['content-length']) <= MAX_UNCHECKED_BODY_BYTES;
  const recalled =
    request.routeOptions.config.defersKeyCheck && hasSmallBody && keys.recall(request.keyHash, config().quotas.eachKey);
  if (!recalled) return false;
  request.owner = recalled.owner;
  request.keyName = recalled.keyName;
  request.deferredKeyCheck = recalled.check;
  return true;
}

/** Makes the request's deferred check now, if it has one. Call this before answering with `error`. */
export async function settleKeyCheck(request: FastifyRequest, error: unknown, services: Services): Promise<void> {
  const check = request.deferredKeyCheck;
  if (!check) return;
  request.deferredKeyCheck = undefined;
  // This error is the check's own answer. A second check could count the request against the rate, though it is refused.
  if (error instanceof Problem && error.code === 'rate_limited') services.keys.forget(check);
  else await checkKey(request, services);
}

export interface KeyOptions {
  /** This finds the key in a request. By default it is in one of the two usual headers. */
  keyOf?: typeof apiKeyOf;
  /** A session in the console may stand in for the key. */
  takesSession?: boolean;
}

async function keyHashOfSession(request: FastifyRequest, { sessions }: Services): Promise<string | undefined> {
  const tokens = sessionTokensOf(request);
  if (!tokens) return undefined;
  const session = await sessions.find(tokens);
  if (!session) throw new Problem('unauthorized', 'This sign-in to the console has ended. Sign in again.');
  return session.keyHash;
}

/** Checks the API key and its rate limit on every route of `scope`, before any of the body is read. */
export function requireKey(
  scope: FastifyInstance,
  services: Services,
  { keyOf = apiKeyOf, takesSession = false }: KeyOptions = {},
): void {
  scope.decorateRequest('owner', '');
  scope.decorateRequest('keyName', '');
  scope.decorateRequest('keyHash', '');
  scope.decorateRequest('admin', undefined);
  scope.decorateRequest('deferredKeyCheck', undefined);
  scope.addHook('onRequest', async (request, reply) => {
    // A session comes first, because a proxy in front may add an Authorization header of its own to a browser's requests.
    const sessionKeyHash =
      takesSession && SESSION_HEADER in request.headers ? await keyHashOfSession(request, services) : undefined;
    // A shared cache would not know that this reply is private, as it does when a request has Authorization.
    if (sessionKeyHash) reply.header('cache-control', 'no-store');
    const key = keyOf(request);
    const keyHash = sessionKeyHash ?? (key && sha256(key));
    if (!keyHash) {
      throw new Problem(
        'unauthorized',
        'An API key is required. Send it as "Authorization: Bearer <key>" or "X-API-Key: <key>".',
      );
    }
    request.keyHash = keyHash;
    if (request.headers[ON_BEHALF_HEADER] === undefined && deferKeyCheck(request, services)) return;
    await checkKey(request, services);
    await actOnBehalfIfAsked(request, services);
  });
}
