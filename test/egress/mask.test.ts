import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { masking } from '../../src/egress/mask.js';
import { cut, cutSizes, SEEDED } from '../support/property.js';

const letters = (minLength: number, maxLength: number) =>
  fc.string({ unit: fc.constantFrom('a', 'b'), minLength, maxLength });

it('covers every byte of every echo and no other, wherever the stream is cut', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(letters(3, 6), { minLength: 1, maxLength: 3 }),
      letters(0, 80),
      cutSizes,
      async (echoes, body, sizes) => {
        const isInEcho = (at: number) =>
          echoes.some((echo) => [...echo].some((_, back) => back <= at && body.startsWith(echo, at - back)));
        const expected = [...body].map((letter, at) => (isInEcho(at) ? '*' : letter)).join('');
        const pieces = cut(
          Buffer.from(body),
          sizes.map((size) => 1 + (size % 7)),
        );
        expect(await text(Readable.from(pieces).pipe(masking(echoes)))).toBe(expected);
      },
    ),
    SEEDED,
  ));

it('holds back only what could begin an echo', () => {
  const stream = masking(['sk-secret']);
  stream.write('data: one\n\n');
  expect(String(stream.read())).toBe('data: one\n\n');
  stream.write('data: sk-se');
  expect(String(stream.read())).toBe('data: ');
  stream.write('nt\n\n');
  expect(String(stream.read())).toBe('sk-sent\n\n');
});
