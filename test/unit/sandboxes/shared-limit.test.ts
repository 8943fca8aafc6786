import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { SharedLimit } from '../../../src/worker/sandboxes/saving/shared-limit.js';

it("keeps half of the places for others while one key's work hangs", async () => {
  const limit = new SharedLimit(4);
  const started: string[] = [];
  for (const owner of 'aaaaabbbc') void limit.for(owner)(() => new Promise(() => started.push(owner)));
  await nextTurn();
  expect(started.join('')).toBe('aabb');
});
