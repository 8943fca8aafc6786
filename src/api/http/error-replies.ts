import type { FastifyReply, FastifyRequest } from 'fastify';
import { toConnectError, toRestError } from '../../core/contract/e2b/errors.js';
import { PROBLEM_CONTENT_TYPE, Problem } from '../../core/contract/problems.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { StorageUnavailableError } from '../../core/storage/storage.js';
import { RedisFullError, RedisUnavailableError } from '../../core/store/errors.js';
import { codeOf, messageOf } from '../../core/system/errors.js';
import { DamagedTreeError, StaleTreeError } from '../../core/trees/errors.js';

const STORE_FULL_RETRY_SECONDS = 30;
/** Fastify's own error messages can quote the caller's text, so they are cut to this length. */
const MAX_DETAIL_CHARACTERS = 200;

export function toProblem(error: unknown, request: FastifyRequest): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof SandboxError && error.code === 'invalid') return new Problem('invalid_request', error.message);
  if (error instanceof RedisFullError || (error instanceof StorageUnavailableError && error.fault === 'full')) {
    return new Problem(
      'store_full',
      `${error.message} Try again when results have expired, or erase those that you no longer need.`,
      STORE_FULL_RETRY_SECONDS,
    );
  }
  if (error instanceof RedisUnavailableError || error instanceof StorageUnavailableError) {
    return new Problem('store_unavailable', `${error.message} Try again shortly.`);
  }
  if (error instanceof StaleTreeError) return new Problem('store_unavailable', error.message);
  if (codeOf(error) === 'FST_ERR_CTP_BODY_TOO_LARGE') {
    return new Problem(
      'body_too_large',
      `The body is over ${request.routeOptions.bodyLimit} bytes. Send less, or have the operator raise FUMEHOOD_MAX_BODY_BYTES.`,
    );
  }
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  if (status >= 400 && status < 500) {
    return new Problem('invalid_request', messageOf(error).slice(0, MAX_DETAIL_CHARACTERS));
  }
  request.log.error({ err: error }, 'a request failed');
  if (error instanceof DamagedTreeError) return new Problem('internal_error', error.message);
  return new Problem('internal_error', "The api failed. Its log has the cause, under this reply's requestId.");
}

export function setStatusAndHeaders(reply: FastifyReply, status: number, retryAfterSeconds: number): FastifyReply {
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  if (status === 429 || status === 503) reply.header('retry-after', String(retryAfterSeconds));
  // Fastify would hang up, and a caller that is still sending would see a reset in place of this reply.
  if (status === 413) reply.removeHeader('connection');
  return reply.status(status);
}

/** Turns anything thrown into a reply in the form of RFC 9457, which Fumehood's own routes use. */
export function sendProblem(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const problem = toProblem(error, request);
  setStatusAndHeaders(reply, problem.status, problem.retryAfterSeconds)
    .type(PROBLEM_CONTENT_TYPE)
    .send(JSON.stringify(problem.toBody(request.id)));
}

function toFailure(error: unknown, request: FastifyRequest): SandboxError | Problem {
  return error instanceof SandboxError ? error : toProblem(error, request);
}

/** Turns anything thrown into the error that E2B's SDKs read. */
export function toE2bError(error: unknown, request: FastifyRequest): ReturnType<typeof toRestError> {
  return toRestError(toFailure(error, request));
}

export function sendE2bError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const failure = toFailure(error, request);
  const body = toRestError(failure);
  setStatusAndHeaders(reply, body.code, failure.retryAfterSeconds).type('application/json').send(JSON.stringify(body));
}

/** In E2B's API for the files of volumes, an error's code is a word. */
export function sendVolumeError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const failure = toFailure(error, request);
  const body =
    failure instanceof SandboxError ? toConnectError(failure) : { code: failure.code, message: failure.message };
  setStatusAndHeaders(reply, toRestError(failure).code, failure.retryAfterSeconds)
    .removeHeader('content-length')
    .type('application/json')
    .send(JSON.stringify(body));
}
