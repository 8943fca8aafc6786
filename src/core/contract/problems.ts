// Every way in which the api can refuse a request. The codes are stable.
import { STATUS_CODES } from 'node:http';
import { z } from 'zod';

const MAX_QUOTED_LENGTH = 80;

export const PROBLEM_STATUS = {
  invalid_json: 400,
  invalid_request: 400,
  unknown_language: 400,
  unknown_template: 400,
  template_not_installed: 400,
  limit_out_of_range: 400,
  unauthorized: 401,
  policy_denied: 403,
  forbidden: 403,
  not_found: 404,
  idempotency_conflict: 409,
  conflict: 409,
  body_too_large: 413,
  rate_limited: 429,
  queue_full: 429,
  concurrency_limit: 429,
  storage_quota: 429,
  internal_error: 500,
  store_unavailable: 503,
  store_full: 503,
  not_ready: 503,
  shutting_down: 503,
} as const;

export type ProblemCode = keyof typeof PROBLEM_STATUS;

export const PROBLEM_CONTENT_TYPE = 'application/problem+json';

export const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.enum(Object.keys(PROBLEM_STATUS) as ProblemCode[]),
    detail: z.string().describe('Names the field and the remedy.'),
    requestId: z.string().describe("Finds the request in the api's log."),
  })
  .meta({
    id: 'Problem',
    description: 'A refusal, as in RFC 9457.',
    examples: [
      {
        type: 'about:blank',
        title: 'Bad Request',
        status: 400,
        code: 'limit_out_of_range',
        detail: 'limits.memoryMb: 9000 is above the maximum. Ask for 4096 or less.',
        requestId: 'req_5f1c0b7e9a3d4c62',
      },
    ],
  });

/** A refusal that is sent as an RFC 9457 problem. `message` may quote the caller, so it must never be logged. */
export class Problem extends Error {
  override name = 'Problem';
  readonly status: number;

  constructor(
    readonly code: ProblemCode,
    detail: string,
    /** This is sent as Retry-After with a 429 or a 503. */
    readonly retryAfterSeconds: number = 2,
  ) {
    super(detail);
    this.status = PROBLEM_STATUS[code];
  }

  toBody(requestId: string): z.infer<typeof problemSchema> {
    const { status, code, message: detail } = this;
    return { type: 'about:blank', title: STATUS_CODES[status] ?? '', status, code, detail, requestId };
  }
}

/** Quotes, escapes and shortens a caller's text for use in a message. */
export function quoteForMessage(text: string): string {
  const shortened = text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH).toWellFormed()}…` : text;
  return JSON.stringify(shortened);
}

export function idempotencyConflict(earlierId: string): Problem {
  return new Problem(
    'idempotency_conflict',
    `Idempotency-Key: it was used with another body, for ${earlierId}. Use a new key for a new request.`,
  );
}

export function keyRevoked(): Problem {
  return new Problem('unauthorized', 'The API key was revoked while this request arrived.');
}
