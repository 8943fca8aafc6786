// Signing in to the console, and out of it.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { type NewSession, SESSION_PATH, type SessionInfo } from '../../core/contract/console.js';
import { requireKey } from '../http/auth.js';
import type { Services } from '../services.js';
import { requireSameOrigin, sessionTokensOf, setSessionCookie } from './session-cookie.js';

const OPTIONS = { schema: { hide: true }, config: { relievesLoad: true } };

function describeSession({ keyName, admin }: FastifyRequest): SessionInfo {
  return { keyName, isAdmin: admin !== undefined };
}

export async function registerSessionRoutes(app: FastifyInstance, services: Services): Promise<void> {
  const { sessions } = services;

  // Signing in takes the key itself, so that a session can't prolong its own life.
  await app.register(async (scope) => {
    requireKey(scope, services);
    scope.post(SESSION_PATH, { schema: OPTIONS.schema }, async (request, reply) => {
      requireSameOrigin(request);
      const { pageToken, cookieToken } = await sessions.create(request.owner, request.keyHash);
      const session: NewSession = { ...describeSession(request), pageToken };
      setSessionCookie(reply, cookieToken);
      return reply.status(201).header('cache-control', 'no-store').send(session);
    });
  });

  await app.register(async (scope) => {
    requireKey(scope, services, { takesSession: true });
    scope.get(SESSION_PATH, OPTIONS, async (request) => describeSession(request));
  });

  // Signing out does not check the key, so that it also ends a session whose key has expired for now.
  app.delete(SESSION_PATH, OPTIONS, async (request, reply) => {
    const tokens = sessionTokensOf(request);
    if (tokens) {
      await sessions.end(tokens);
      setSessionCookie(reply);
    }
    return reply.status(204).send();
  });
}
