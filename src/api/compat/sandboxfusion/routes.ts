// SandboxFusion's API, as a layer over executions. docs/judges.md says what differs from the original.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { hasEnded } from '../../../core/contract/execution.js';
import { Problem } from '../../../core/contract/problems.js';
import { type ExecutionRequest, requestSchema } from '../../../core/contract/request.js';
import { parseOrThrowProblem } from '../../../core/contract/validation.js';
import { findLanguage } from '../../../core/languages/index.js';
import { admitExecution } from '../../executions/admission.js';
import { withOutput } from '../../executions/execution-reply.js';
import { hasHungUp, waitForEnd } from '../../executions/execution-watch.js';
import { apiKeyOf, basicPasswordOf, requireKey } from '../../http/auth.js';
import { toProblem } from '../../http/error-replies.js';
import { readBodiesAsJson } from '../../http/json-body.js';
import type { Services } from '../../services.js';
import { withinMaximums } from '../own-defaults.js';
import { asTheirSource } from '../source-fields.js';
import { type RunCodeReply, toReply } from './reply.js';
import {
  DEFAULT_LIMITS,
  type RunCodeRequest,
  runCodeSchema,
  timeoutsOf,
  toExecutionRequest,
  withTheirFieldNames,
} from './request.js';
import { WaitingLines } from './waiting-line.js';

/** A request may wait for this long, beside its two timeouts. */
const QUEUE_WAIT_MS = 10 * 60_000;
/** verl gives up 10 s after the two timeouts, and tries again only if it has had a 504 by then. */
const VERL_QUEUE_WAIT_MS = 9000;
/** The reply has the whole result, so the record is needed only for as long as it takes to read. */
const RETENTION_MS = 60_000;
const THEIR_STATUS = new Map([
  [400, 422],
  // verl scores any other refusal as a wrong answer, which would corrupt its rewards.
  [429, 504],
  [503, 504],
]);

function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const { status, message } = toProblem(error, request);
  // Fastify would hang up after a 413, and a caller that is still sending would see a reset in place of this reply.
  reply.removeHeader('connection');
  reply.status(THEIR_STATUS.get(status) ?? status).send({ detail: withTheirFieldNames(message) });
}

function checkCompileTimeout(body: RunCodeRequest, request: ExecutionRequest, { config }: Services): void {
  const maxMs = config().limits.compile.timeoutMs;
  const compiles = !request.command && findLanguage(request.language ?? '', config().languages)?.build;
  if (!compiles || (body.compile_timeout ?? 0) * 1000 <= maxMs) return;
  throw new Problem(
    'limit_out_of_range',
    `compile_timeout: a compiler gets ${maxMs / 1000} seconds at most. Ask for less, or have the operator raise limits.compile.timeoutMs.`,
  );
}

async function runCode(
  body: RunCodeRequest,
  reply: FastifyReply,
  lines: WaitingLines,
  services: Services,
): Promise<RunCodeReply> {
  const { owner, keyName, id: requestId, span } = reply.request;
  const { compileMs, runMs } = timeoutsOf(body);
  // Of the published clients, only verl sends this field.
  const queueWaitMs = body.memory_limit_MB === undefined ? QUEUE_WAIT_MS : VERL_QUEUE_WAIT_MS;
  const waitMs = Math.min(compileMs, services.config().limits.compile.timeoutMs) + runMs + queueWaitMs;
  const deadline = performance.now() + waitMs;
  const fields = toExecutionRequest(body, withinMaximums(DEFAULT_LIMITS, keyName, services));
  const request = parseOrThrowProblem(
    requestSchema,
    { ...asTheirSource(fields, services.config().languages), queueTimeoutMs: waitMs, retentionMs: RETENTION_MS },
    'the body',
  );
  checkCompileTimeout(body, request, services);

  const accepted = await lines.admit({
    owner,
    bytes: [request.code, request.stdin, ...(request.files ?? []).map(({ content }) => content)].reduce(
      (sum, text) => sum + (text?.length ?? 0),
      0,
    ),
    admit: () =>
      admitExecution(request, { owner, keyName, requestId, span, isAsync: false, waitsForResult: true }, services),
    hasGivenUp: () => performance.now() > deadline || hasHungUp(reply) || services.draining.aborted,
  });
  reply.request.executionId = accepted.id;
  const created = accepted.outcome === 'created' ? accepted.execution : undefined;
  const execution = await waitForEnd(accepted.id, deadline - performance.now(), reply, services, created);
  if (!hasEnded(execution.status)) {
    await services.submissions.erase(owner, accepted.id);
    throw new Problem(
      'not_ready',
      'No worker finished it in time, and it was dropped. Try again, or send fewer at once.',
    );
  }
  if (execution.error?.retryable) throw new Problem('not_ready', execution.error.message);
  return toReply(await withOutput(execution, reply, services.records), body);
}

export function registerSandboxFusionRoutes(scope: FastifyInstance, services: Services): void {
  scope.setErrorHandler(sendError);
  readBodiesAsJson(scope);
  requireKey(scope, services, { keyOf: (request) => apiKeyOf(request) ?? basicPasswordOf(request) });
  const lines = new WaitingLines();
  const app = scope.withTypeProvider<ZodTypeProvider>();

  app.get('/v1/ping', { schema: { hide: true } }, (_request, reply) => reply.type('application/json').send('"pong"'));

  app.post('/run_code', { schema: { hide: true, body: runCodeSchema } }, (request, reply) =>
    runCode(request.body, reply, lines, services),
  );

  app.post('/run_jupyter', { schema: { hide: true } }, () => {
    throw new Problem(
      'invalid_request',
      "run_jupyter is not served here. Run cells in a sandbox, with E2B's code interpreter SDK.",
    );
  });
}
