// Reads a request's stream of envelopes. This is apart from envelopes.ts, which the console bundles and so imports nothing.
import { SandboxError } from '../sandbox.js';
import { ENVELOPE_FLAGS, EnvelopeParser } from './envelopes.js';

/** Yields the messages of a request's stream, which unlike a reply's has no closing envelope. */
export async function* decodeEnvelopes(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  const parser = new EnvelopeParser((flag, length) => {
    if (flag !== ENVELOPE_FLAGS.message) {
      throw new SandboxError(
        'invalid',
        'Each message must be uncompressed JSON, after a zero byte and its length in 4 bytes.',
      );
    }
    if (length > maxBytes) throw new SandboxError('invalid', `A message is over ${maxBytes} bytes.`);
  });
  for await (const chunk of chunks) {
    for (const { message } of parser.push(chunk)) yield message;
  }
  if (parser.isInsideEnvelope) throw new SandboxError('invalid', 'The stream ended in the middle of a message.');
}
