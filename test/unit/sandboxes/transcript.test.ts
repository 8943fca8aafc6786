import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Transcript } from '../../../src/worker/sandboxes/commands/transcript.js';
import { bytes, SEEDED } from '../../support/property.js';

const chunk = fc.record({
  type: fc.constantFrom('stdout' as const, 'stderr' as const),
  bytes: bytes({ maxLength: 50, size: 'max' }),
});
const eachByte = (chunks: { type: string; bytes: Buffer }[]) =>
  chunks.flatMap(({ type, bytes }) => [...bytes].map((byte) => `${type} ${byte}`));

it('replays exactly what came after an offset, as far as it is kept', () => {
  const capacity = 32;
  fc.assert(
    fc.property(fc.array(chunk), fc.nat(40), fc.nat(300), (chunks, firstOffset, wanted) => {
      const transcript = new Transcript(firstOffset, capacity);
      for (const each of chunks) transcript.add(each);
      const all = eachByte(chunks);
      const end = firstOffset + all.length;
      const replay = transcript.replayFrom(wanted);
      expect(replay.offset).toBe(Math.min(Math.max(wanted, firstOffset, end - capacity), end));
      expect(eachByte(replay.chunks)).toEqual(all.slice(replay.offset - firstOffset));
      expect(replay.bytes).toBe(end - replay.offset);
    }),
    SEEDED,
  );
});

it('keeps a bounded number of switches between the streams', () => {
  const transcript = new Transcript();
  for (let index = 0; index < 10_000; index++) {
    transcript.add({ type: index % 2 ? 'stderr' : 'stdout', bytes: Buffer.from('x') });
  }
  const { offset, chunks } = transcript.replayFrom(0);
  expect([offset, chunks.length]).toEqual([10_000 - 4096, 4096]);
});
