// Judge0's API, as a layer over executions. docs/judges.md says what differs from the original.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Problem } from '../../../core/contract/problems.js';
import { VERSION } from '../../../core/system/package-files.js';
import { queryOf } from '../../../core/system/raw-requests.js';
import { apiKeyOf, basicPasswordOf, requireKey } from '../../http/auth.js';
import { setStatusAndHeaders, toProblem } from '../../http/error-replies.js';
import { readBodiesAsJson } from '../../http/json-body.js';
import type { Services } from '../../services.js';
import { configInfoFor } from './config-info.js';
import { listLanguages } from './languages.js';
import { registerSubmissionRoutes } from './submission-routes.js';
import { STATUSES } from './verdict.js';

/** Judge0's SDK picks its table of languages by this, and knows no other way to write it. */
const JUDGE0_VERSION = '1.14.0';
const HIDDEN = { schema: { hide: true } };

function keyOf(request: FastifyRequest): string | undefined {
  const header = request.headers['x-auth-token'] ?? request.headers['x-rapidapi-key'];
  if (typeof header === 'string' && header) return header;
  return queryOf(request.raw).get('X-Auth-Token') ?? apiKeyOf(request) ?? basicPasswordOf(request);
}

function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const { status, code, message, retryAfterSeconds } = toProblem(error, request);
  setStatusAndHeaders(reply, code === 'queue_full' ? 503 : status, retryAfterSeconds).send({ error: message });
}

export function registerJudge0Routes(scope: FastifyInstance, services: Services): void {
  scope.setErrorHandler(sendError);
  readBodiesAsJson(scope);
  requireKey(scope, services, { keyOf });
  registerSubmissionRoutes(scope, services);

  scope.get('/languages', HIDDEN, async ({ keyName }) =>
    (await listLanguages(keyName, services)).map(({ id, name }) => ({ id, name })),
  );

  scope.get<{ Params: { id: string } }>('/languages/:id', HIDDEN, async ({ keyName, params }) => {
    const language = (await listLanguages(keyName, services)).find(({ id }) => String(id) === params.id);
    if (!language) throw new Problem('not_found', 'There is no language with that id. GET /languages lists them.');
    const { id, name, sourceFile } = language;
    return { id, name, is_archived: false, source_file: sourceFile, compile_cmd: null, run_cmd: null };
  });

  scope.get('/statuses', HIDDEN, async () => STATUSES);

  scope.get('/config_info', HIDDEN, async ({ keyName }) => configInfoFor(keyName, services));

  scope.get('/about', HIDDEN, async () => ({
    version: JUDGE0_VERSION,
    homepage: '/docs',
    source_code: '',
    maintainer: `Fumehood ${VERSION}`,
  }));

  scope.post('/authenticate', HIDDEN, (_request, reply) => reply.send());
}
