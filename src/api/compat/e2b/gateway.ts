// The api's part in a call into a sandbox, such as a command or a file transfer. It checks the caller's token, and
// streams the request and its reply without reading them. The next hop is `WorkerClient.request`
// (api/sandboxes/worker-client.ts), which carries the call to the worker that holds the sandbox.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { SandboxRoute } from '../../../core/contract/e2b/envd/route.js';
import { SANDBOX_ROUTES } from '../../../core/contract/e2b/envd/routes.js';
import { errorReplyFor } from '../../../core/contract/e2b/error-reply.js';
import { Problem } from '../../../core/contract/problems.js';
import { pausedSandboxGone, SandboxError, sandboxGone } from '../../../core/contract/sandbox.js';
import { INTERNAL_HEADERS } from '../../../core/contract/worker-calls.js';
import { RedisUnavailableError } from '../../../core/store/errors.js';
import type { FoundSandbox } from '../../../core/store/sandbox-records.js';
import { endToEndHeaders, isSameSecret, proxyRequest } from '../../../core/system/http.js';
import { queryOf } from '../../../core/system/raw-requests.js';
import type { SandboxService } from '../../sandboxes/sandbox-service.js';
import { throwIfWrongWorker, whenConnected } from '../../sandboxes/worker-client.js';
import { addSandboxToLog } from './log-fields.js';
import { type SignedUrlFields, signatureMatcher } from './signed-urls.js';

export const TRAFFIC_TOKEN_HEADER = 'e2b-traffic-access-token';

/** `scope` must leave bodies unread, so that they can be streamed on. */
export function registerGatewayRoutes(scope: FastifyInstance, sandboxes: SandboxService): void {
  for (const route of SANDBOX_ROUTES) {
    scope.route({
      method: route.method,
      url: route.url,
      exposeHeadRoute: false,
      config: { streamsBody: true },
      // The schema is here only for the OpenAPI document. The worker does the validation.
      schema: route.schema,
      validatorCompiler: () => () => true,
      errorHandler: (error, request, reply) => sendOutageOrRethrow(route, error, request, reply),
      handler: async (request, reply) => {
        const sandbox = await authorize(request, route, sandboxes);
        addSandboxToLog(request, sandbox.id, sandbox.owner);
        if (route.isProbe && (sandbox.worker === undefined || sandbox.isInTransit)) {
          // A health check need not wait for a restore: a sandbox that the next call will restore counts as running.
          if (sandbox.lifetime.state === 'paused') throw pausedSandboxGone();
          return reply.status(204).send();
        }
        await forwardToWorker(request, reply, sandbox, sandboxes);
        return reply.hijack();
      },
    });
  }
}

async function authorize(
  request: FastifyRequest,
  { alternativeAuth }: SandboxRoute,
  sandboxes: SandboxService,
): Promise<FoundSandbox> {
  const id = request.headers['e2b-sandbox-id'];
  const accessToken = request.headers['x-access-token'];
  const trafficToken = request.headers[TRAFFIC_TOKEN_HEADER];
  const query = queryOf(request.raw);
  if (alternativeAuth === 'signature' && !accessToken && query.has('signature')) {
    return authorizeBySignature(request, query, sandboxes);
  }
  if (typeof id !== 'string') throw new SandboxError('invalid', 'E2b-Sandbox-Id: this header must name the sandbox.');
  addSandboxToLog(request, id);
  const sandbox = await sandboxes.locate(id);
  if (isSameSecret(accessToken, sandbox.tokens.access)) return sandbox;
  if (alternativeAuth === 'trafficToken' && isSameSecret(trafficToken, sandbox.tokens.traffic)) return sandbox;
  throw new SandboxError('unauthenticated', "X-Access-Token: this header must be the sandbox's envdAccessToken.");
}

async function authorizeBySignature(
  request: FastifyRequest,
  query: URLSearchParams,
  sandboxes: SandboxService,
): Promise<FoundSandbox> {
  const fields: SignedUrlFields = {
    path: query.get('path') ?? '',
    operation: request.method === 'GET' ? 'read' : 'write',
    username: query.get('username') ?? '',
    signature: query.get('signature') ?? '',
    expiration: query.get('signature_expiration'),
  };
  // An expiration that is not a number fails the comparison, and so counts as expired.
  const isCurrent = fields.expiration === null || Number(fields.expiration) * 1000 >= Date.now();
  if (!isCurrent) throw new SandboxError('unauthenticated', 'signature is already expired');
  const isSigner = signatureMatcher(fields);
  const sandbox = isSigner ? await sandboxes.locateByToken(isSigner) : undefined;
  if (!sandbox) throw new SandboxError('unauthenticated', 'The signature is not valid, or its sandbox has ended.');
  return sandbox;
}

async function forwardToWorker(
  request: FastifyRequest,
  reply: FastifyReply,
  sandbox: FoundSandbox,
  sandboxes: SandboxService,
): Promise<void> {
  const headers = {
    ...endToEndHeaders(request.headers),
    [INTERNAL_HEADERS.sandbox]: sandbox.id,
    [INTERNAL_HEADERS.requestId]: request.id,
  };
  reply.raw.setHeader('x-request-id', request.id);
  const { located, workerRequest } = await sandboxes.reach(
    sandbox,
    async (target) => {
      const outgoing = sandboxes.workerClient.request(target, request.method, request.url, headers);
      return { located: target, workerRequest: await whenConnected(outgoing) };
    },
    request.id,
  );
  // The caller may have hung up while its sandbox was being looked up or restored.
  if (request.raw.socket.destroyed) {
    workerRequest.on('error', () => {}).destroy();
    throw sandboxGone();
  }
  try {
    await proxyRequest(request.raw, reply.raw, workerRequest, (workerResponse) => {
      throwIfWrongWorker(workerResponse);
      return { headers: workerResponse.headers, transforms: [] };
    });
  } catch (error) {
    const canStillReply = !reply.raw.headersSent && !request.raw.socket.destroyed;
    if (canStillReply) throw await sandboxes.explainFailure(error, located);
  }
}

/** An error that is not an outage is thrown on, to the error handler of the enclosing scope. */
function sendOutageOrRethrow(route: SandboxRoute, error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const outage = toOutage(error);
  if (!outage) throw error;
  const { status, contentType, body } = errorReplyFor(route, outage);
  request.failureStatus = 503;
  reply.status(status).header('retry-after', '1').type(contentType).send(body);
}

/** Returns an "unavailable" error if a retry may succeed, or undefined if a retry would meet the same error. */
function toOutage(error: unknown): SandboxError | undefined {
  if (error instanceof RedisUnavailableError) {
    return new SandboxError('unavailable', `${error.message} Try again shortly.`);
  }
  if (error instanceof Problem && error.status === 503) return new SandboxError('unavailable', error.message);
  return error instanceof SandboxError && error.code === 'unavailable' ? error : undefined;
}
