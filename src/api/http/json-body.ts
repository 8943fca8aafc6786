import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { parseJsonBody } from '../../core/contract/json.js';

/** A request with no body is validated as if it had sent `{}`. */
export function optionalBody<T extends z.ZodType>(schema: T): z.ZodPrefault<T> {
  return z.prefault(schema, {} as z.input<T>);
}

/**
 * Parses every body as JSON whatever its Content-Type, because `curl -d` labels it as a form. This opens no way to
 * CSRF, since the console's cookie counts only together with a header that no other site can know or send.
 */
export function readBodiesAsJson(scope: FastifyInstance): void {
  scope.removeAllContentTypeParsers();
  scope.addHook('onRequest', async ({ headers }) => {
    // Fastify would refuse a malformed Content-Type before asking any parser.
    delete headers['content-type'];
  });
  scope.addContentTypeParser('*', { parseAs: 'buffer' }, async (_request: FastifyRequest, body: Buffer) =>
    parseJsonBody(body),
  );
}
