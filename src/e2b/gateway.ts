// The api's part in a call into a sandbox: check the token, and stream the call to the worker that has it.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { SandboxError, sandboxGone } from '../contract/sandbox.js';
import { HEADERS } from '../sandbox/remote/calls.js';
import { unreachable } from '../sandbox/remote/link.js';
import type { Sandboxes } from '../sandbox/remote/sandboxes.js';
import type { Located } from '../store/sandboxes.js';
import { endToEnd, isSameSecret, relay } from '../system/http.js';
import { queryOf, type SandboxRoute } from './envd/route.js';
import { SANDBOX_ROUTES } from './envd/routes.js';
import { isSignedWith, type Signed } from './signature.js';

export const TRAFFIC_TOKEN_HEADER = 'e2b-traffic-access-token';

async function bySignature(request: FastifyRequest, query: URLSearchParams, sandboxes: Sandboxes): Promise<Located> {
  const signed: Signed = {
    path: query.get('path') ?? '',
    operation: request.method === 'GET' ? 'read' : 'write',
    username: query.get('username') ?? '',
    signature: query.get('signature') ?? '',
    expiration: query.get('signature_expiration'),
  };
  const sandbox = await sandboxes.locateByToken((token) => isSignedWith(token, signed));
  if (!sandbox) throw new SandboxError('unauthenticated', 'The signature is not valid, or its sandbox has ended.');
  if (signed.expiration !== null && !(Number(signed.expiration) * 1000 >= Date.now()))
    throw new SandboxError('unauthenticated', 'signature is already expired');
  return sandbox;
}

async function authorize(request: FastifyRequest, { opensWith }: SandboxRoute, sandboxes: Sandboxes): Promise<Located> {
  const { 'e2b-sandbox-id': id, 'x-access-token': access, [TRAFFIC_TOKEN_HEADER]: traffic } = request.headers;
  const query = queryOf(request.raw);
  if (opensWith === 'signature' && !access && query.has('signature')) return bySignature(request, query, sandboxes);
  if (typeof id !== 'string') throw new SandboxError('invalid', 'E2b-Sandbox-Id: this header must name the sandbox.');
  const sandbox = await sandboxes.locate(id);
  if (isSameSecret(access, sandbox.tokens.access)) return sandbox;
  if (opensWith === 'trafficToken' && isSameSecret(traffic, sandbox.tokens.traffic)) return sandbox;
  throw new SandboxError('unauthenticated', "X-Access-Token: this header must be the sandbox's envdAccessToken.");
}

/** `scope` must leave bodies unread. */
export function gatewayRoutes(scope: FastifyInstance, sandboxes: Sandboxes): void {
  for (const route of SANDBOX_ROUTES) {
    scope.route({
      method: route.method,
      url: route.url,
      exposeHeadRoute: false,
      config: { streamsBody: true },
      // The schemas are here for the reference. The worker validates.
      schema: route.schema,
      validatorCompiler: () => () => true,
      handler: async (request, reply) => {
        const sandbox = await authorize(request, route, sandboxes);
        // The caller left during the look-up.
        if (request.raw.socket.destroyed) throw sandboxGone();
        const headers = { ...endToEnd(request.headers), [HEADERS.sandbox]: sandbox.id };
        reply.raw.setHeader('x-request-id', request.id);
        await relay(
          request.raw,
          reply.raw,
          sandboxes.link.request(sandbox, request.method, request.url, headers),
        ).catch((error: unknown) => {
          if (!reply.raw.headersSent) throw unreachable(error);
        });
        return reply.hijack();
      },
    });
  }
}
