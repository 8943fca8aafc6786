import type { IncomingMessage } from 'node:http';
import { PassThrough } from 'node:stream';
import { SandboxError } from '../../core/contract/sandbox.js';

/** After a refusal the rest of the body is still read, or the caller would see a reset instead of the reply. */
export function withStreamedBody<T>(
  raw: IncomingMessage,
  read: (body: AsyncIterable<Buffer>) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const body = new PassThrough().on('error', () => {});
  raw.on('error', () => body.destroy(new SandboxError('invalid', 'The upload was cut short.'))).pipe(body);
  signal?.addEventListener('abort', () => body.destroy(signal.reason));
  return read(body).finally(() => raw.unpipe(body).resume());
}
