// The server's side of the Connect RPC protocol. It turns a handler of typed messages into a handler of HTTP requests.
// JSON is the only codec, because E2B's SDKs use no other.
import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import type { StreamingRoute, UnaryRoute } from '../../../core/contract/e2b/envd/route.js';
import {
  CONNECT_STREAM_TYPE,
  ENVELOPE_FLAGS,
  ENVELOPE_HEADER_BYTES,
  encodeEnvelope,
} from '../../../core/contract/e2b/envelopes.js';
import { toConnectError, toRestError } from '../../../core/contract/e2b/errors.js';
import { decodeEnvelopes } from '../../../core/contract/e2b/request-envelopes.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { toSandboxError } from '../errors.js';
import { checkUser, type HttpHandler, type SandboxCall, sendJson } from './call.js';
import { MAX_MESSAGE_BYTES, meteredBodyOf, parseMessage, readMessage } from './request-body.js';
import { streamResponse } from './streaming.js';

const KEEP_ALIVE_SECONDS = { default: 50, min: 1, max: 90 };
/** Node's timers overflow beyond this, and no sandbox lives so long. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export type UnaryHandler<Request, Reply> = (request: Request, call: SandboxCall) => Reply | Promise<Reply>;

/** For a stream, `call.signal` also aborts when the caller's Connect-Timeout-Ms has passed. */
export type StreamingHandler<Request, Reply> = (
  requests: AsyncIterable<Request>,
  call: SandboxCall,
) => AsyncIterable<Reply>;

export function connectTimeoutOf({ headers }: IncomingMessage): number | undefined {
  const timeoutMs = Number(headers['connect-timeout-ms']);
  return timeoutMs > 0 ? Math.min(timeoutMs, MAX_TIMEOUT_MS) : undefined;
}

function keepAliveIntervalOf({ headers }: IncomingMessage): number {
  const seconds = Number(headers['keepalive-ping-interval']) || KEEP_ALIVE_SECONDS.default;
  return 1000 * Math.max(KEEP_ALIVE_SECONDS.min, Math.min(KEEP_ALIVE_SECONDS.max, seconds));
}

function checkCodecAndUser({ headers }: IncomingMessage): void {
  if (headers['content-type']?.includes('proto')) {
    throw new SandboxError('unsupported', 'Send JSON. Binary Protobuf is not supported.');
  }
  // The SDKs name the user in Basic credentials with no password. Credentials with one are meant for a proxy in front.
  const credentials = /^Basic +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
  const [user, password] = Buffer.from(credentials, 'base64').toString().split(':');
  if (!password) checkUser(user);
}

export function serveUnary<Request, Reply>(
  route: UnaryRoute<Request, Reply>,
  handler: UnaryHandler<Request, Reply>,
): HttpHandler {
  return async (call) => {
    try {
      checkCodecAndUser(call.request);
      const message = await readMessage(route.request, call);
      sendJson(call.response, 200, await handler(message, call));
    } catch (error) {
      const failure = toSandboxError(error);
      sendJson(call.response, toRestError(failure).code, toConnectError(failure));
    }
  };
}

async function* readRequests<Request>(schema: z.ZodType<Request>, call: SandboxCall): AsyncGenerator<Request> {
  checkCodecAndUser(call.request);
  for await (const bytes of decodeEnvelopes(meteredBodyOf(call), MAX_MESSAGE_BYTES)) {
    yield parseMessage(schema, bytes);
    call.buffers.release(ENVELOPE_HEADER_BYTES + bytes.length);
  }
}

export function serveStream<Request, Reply>(
  route: StreamingRoute<Request, Reply>,
  handler: StreamingHandler<Request, Reply>,
): HttpHandler {
  return async (call) => {
    const { request, response } = call;
    const timeoutOrClose = new AbortController();
    const { signal } = timeoutOrClose;
    const abort = (): void => timeoutOrClose.abort();
    const timeoutMs = connectTimeoutOf(request);
    const timer = timeoutMs ? setTimeout(abort, timeoutMs) : undefined;
    call.signal.addEventListener('abort', abort);

    let failure: SandboxError | undefined;
    try {
      const replies = handler(readRequests(route.request, call), { ...call, signal });
      await streamResponse(call, replies, {
        contentType: CONNECT_STREAM_TYPE,
        encode: (message) => encodeEnvelope(ENVELOPE_FLAGS.message, message),
        keepAlive: route.keepAlive ? { message: route.keepAlive, intervalMs: keepAliveIntervalOf(request) } : undefined,
      });
    } catch (error) {
      if (!signal.aborted) failure = toSandboxError(error);
    } finally {
      clearTimeout(timer);
    }
    if (signal.aborted) failure = new SandboxError('timed_out', `The call ran past its timeout of ${timeoutMs} ms.`);
    // The SDKs learn that a sandbox has died from a broken stream, and never from a clean end.
    if (failure?.code === 'gone') response.destroy();
    else response.end(encodeEnvelope(ENVELOPE_FLAGS.end, failure ? { error: toConnectError(failure) } : {}));
  };
}

export async function firstRequest<Request>(requests: AsyncIterable<Request>): Promise<Request> {
  for await (const request of requests) return request;
  throw new SandboxError('invalid', 'The stream held no message.');
}
