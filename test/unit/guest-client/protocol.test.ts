import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as protocol from '../../../src/worker/guest-client/protocol.js';
import { bytes, cut, cutSizes, SEEDED } from '../../support/property.js';

const { CHUNK_BYTES, encodeFields, encodeFrame, FrameParser, FrameType, FRAME_HEADER_BYTES, ProtocolViolationError } =
  protocol;

const frame = fc.record(
  { type: fc.nat(255), id: fc.nat(2 ** 32 - 1), payload: bytes({ maxLength: 100 }) },
  { noNullPrototype: true },
);

function parse(pieces: Buffer[]) {
  const parser = new FrameParser();
  return pieces.flatMap((piece) => [...parser.push(piece)]);
}

describe('the frame parser', () => {
  it('gives back the frames, however the stream is cut', () => {
    fc.assert(
      fc.property(fc.array(frame), cutSizes, (frames, sizes) => {
        expect(parse(cut(Buffer.concat(frames.map(encodeFrame)), sizes))).toEqual(frames);
      }),
      SEEDED,
    );
  });

  it('passes bulk data on in pieces, with the same bytes and in the same order', () => {
    const mixed = fc.record({
      type: fc.constantFrom(FrameType.data, 0),
      id: fc.nat(2),
      payload: bytes({ minLength: 1, maxLength: 100 }),
    });
    const byteByByte = (frames) =>
      frames.flatMap(({ type, id, payload }) => [...payload].map((byte) => [type, id, byte]));
    const isWhole = ({ type, id }) => type !== FrameType.data || id !== 1;
    fc.assert(
      fc.property(fc.array(mixed), cutSizes, (frames, sizes) => {
        const parser = new FrameParser((id) => id === 1);
        const parsed = cut(Buffer.concat(frames.map(encodeFrame)), sizes).flatMap((piece) => [...parser.push(piece)]);
        expect(byteByByte(parsed)).toEqual(byteByByte(frames));
        expect(parsed.filter(isWhole)).toEqual(frames.filter(isWhole));
      }),
      SEEDED,
    );
  });

  it('holds back a frame until its last byte', () => {
    fc.assert(
      fc.property(frame, fc.nat(), (one, length) => {
        const whole = encodeFrame(one);
        expect(parse([whole.subarray(0, length % whole.length)])).toEqual([]);
      }),
      SEEDED,
    );
  });

  it('reads any bytes as frames that encode to those bytes, or as a violation', () => {
    const noise = fc.array(fc.oneof({ arbitrary: fc.constant(0), weight: 4 }, { arbitrary: fc.nat(255), weight: 1 }), {
      size: 'large',
    });
    fc.assert(
      fc.property(noise, cutSizes, (values, sizes) => {
        const input = Buffer.from(values);
        const parser = new FrameParser();
        const reencoded: Buffer[] = [];
        try {
          for (const piece of cut(input, sizes)) {
            for (const parsed of parser.push(piece)) reencoded.push(encodeFrame(parsed));
          }
        } catch (error) {
          expect(error).toBeInstanceOf(ProtocolViolationError);
        }
        expect(input.subarray(0, Buffer.concat(reencoded).length)).toEqual(Buffer.concat(reencoded));
      }),
      SEEDED,
    );
  });

  it('refuses an oversized frame from its header alone', () => {
    const header = (length: number) =>
      encodeFrame({ type: 1, id: 1, payload: Buffer.alloc(length) }).subarray(0, FRAME_HEADER_BYTES);
    expect(parse([header(CHUNK_BYTES)])).toEqual([]);
    expect(() => parse([header(CHUNK_BYTES + 1)])).toThrow(ProtocolViolationError);
  });

  it('takes 100,000 frames in one read', () => {
    const one = encodeFrame({ type: 1, id: 1, payload: Buffer.from('x') });
    expect(parse([Buffer.concat(Array(100_000).fill(one))])).toHaveLength(100_000);
  });
});

it('encodes fields as the guest reads them, and never a NUL inside a text', () => {
  expect(encodeFields(258, 'é', ['a']).toString('hex')).toBe(
    '00000102' + '00000002c3a900' + '00000001' + '000000016100',
  );
  expect(() => encodeFields('a\0b')).toThrow('NUL');
});

it('agrees with the C header on every number', () => {
  const header = readFileSync('src/guest/native/protocol.h', 'utf8');
  const types = [...header.matchAll(/FRAME_(\w+) = (\d+)/g)].map(([, name, value]) => [
    name.toLowerCase().replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
    Number(value),
  ]);
  expect(Object.fromEntries(types)).toEqual(FrameType);
  const sizes = [...header.matchAll(/#define (\w+) \(?([\da-fx *]+)/g)].map(([, name, factors]) => [
    name,
    factors.split('*').reduce((a, b) => a * Number(b), 1),
  ]);
  expect(sizes).toHaveLength(7);
  expect(protocol).toMatchObject(Object.fromEntries(sizes));
});
