import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { parseJsonBody } from '../../../core/contract/json.js';
import { Problem } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { parseOrThrowProblem } from '../../../core/contract/validation.js';
import type { SandboxCall } from './call.js';

export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

type MeteredRequest = Pick<SandboxCall, 'request' | 'buffers'>;

/** A reader that stops early leaves the connection open, so that a reply can still be sent. */
export function bodyOf(request: IncomingMessage): AsyncIterable<Buffer> {
  return request.iterator({ destroyOnReturn: false });
}

/**
 * Reads and drops the rest of the body, which would otherwise block the next request on the same connection.
 * `resume()` is not enough, because it does nothing while an earlier reader's iterator is still open.
 */
export function discardBody(request: IncomingMessage): void {
  const discardBuffered = (): void => {
    while (request.read() !== null);
  };
  request.on('readable', discardBuffered);
  discardBuffered();
}

/** Counts each chunk against the call's buffer quota. Use this for a body that is kept in memory. */
export async function* meteredBodyOf({ request, buffers }: MeteredRequest): AsyncGenerator<Buffer> {
  for await (const chunk of bodyOf(request)) {
    buffers.reserve(chunk.length);
    yield chunk;
  }
}

/** Parses and validates a JSON message. An empty message counts as `{}`. */
export function parseMessage<T>(schema: z.ZodType<T>, bytes: Buffer): T {
  try {
    return parseOrThrowProblem(schema, parseJsonBody(bytes) ?? {}, 'the request');
  } catch (error) {
    throw error instanceof Problem ? new SandboxError('invalid', error.message) : error;
  }
}

/** Reads the whole body as one message. */
export async function readMessage<T>(schema: z.ZodType<T>, call: MeteredRequest): Promise<T> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of meteredBodyOf(call)) {
    bytes += chunk.length;
    if (bytes > MAX_MESSAGE_BYTES) throw new SandboxError('invalid', `The request is over ${MAX_MESSAGE_BYTES} bytes.`);
    chunks.push(chunk);
  }
  return parseMessage(schema, Buffer.concat(chunks));
}
