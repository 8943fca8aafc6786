import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { encodeEnvelope } from '../../../src/core/contract/e2b/envelopes.js';
import { decodeEnvelopes } from '../../../src/core/contract/e2b/request-envelopes.js';
import { SandboxError } from '../../../src/core/contract/sandbox.js';
import { all } from '../../support/client.js';
import { bytes, cut, cutSizes, SEEDED } from '../../support/property.js';

const decode = (chunks: Buffer[], maxBytes = 10_000) => all(decodeEnvelopes(Readable.from(chunks), maxBytes));

it('gives back the messages that were framed, however the stream is cut', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.string({ unit: 'grapheme' })), cutSizes, async (messages, sizes) => {
      const whole = Buffer.concat(messages.map((message) => encodeEnvelope(0, message)));
      expect((await decode(cut(whole, sizes))).map((message) => JSON.parse(message.toString()))).toEqual(messages);
      if (whole.length > 0) await expect(decode(cut(whole.subarray(0, -1), sizes))).rejects.toThrow('in the middle');
    }),
    SEEDED,
  );
});

it('decodes any bytes into messages that account for them all, or throws a SandboxError', async () => {
  await fc.assert(
    fc.asyncProperty(bytes({ max: 2, maxLength: 30 }), cutSizes, async (noise, sizes) => {
      const decoded = await decode(cut(noise, sizes), 300).catch((error) => error);
      if (Array.isArray(decoded)) {
        expect(decoded.reduce((sum, message) => sum + 5 + message.length, 0)).toBe(noise.length);
      } else expect(decoded).toBeInstanceOf(SandboxError);
    }),
    SEEDED,
  );
  await expect(decode([Buffer.from([0, 0xff, 0xff, 0xff, 0xff])])).rejects.toThrow('is over 10000 bytes');
});
