import { expect, it } from 'vitest';
import { freeBuffer } from '../../../src/core/system/free-buffer.js';

it('frees a large buffer at once', () => {
  const chunk = Buffer.alloc(Buffer.poolSize + 1);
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
