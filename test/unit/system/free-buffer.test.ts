import { expect, it } from 'vitest';
import { freeBuffer } from '../../../src/core/system/free-buffer.js';

it("frees the buffer of a socket's read at once", () => {
  const chunk = Buffer.alloc(64 * 1024);
  const view = chunk.subarray(10);
  freeBuffer(chunk.buffer);
  expect([chunk.buffer.byteLength, view.length]).toEqual([0, 0]);
});

it('leaves alone the pool that small buffers share', () => {
  const small = Buffer.from('pooled');
  expect(small.buffer.byteLength).toBeGreaterThan(small.length);
  freeBuffer(small.buffer);
  expect(small.toString()).toBe('pooled');
});
