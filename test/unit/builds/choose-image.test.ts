import { expect, it } from 'vitest';
import { chooseStored } from '../../../src/worker/images/operator/choose.js';

const storedAs = (digest, inputs, createdAt = 10) => ({ digest, inputs, createdAt });
const lockedAs = (digest, inputs, lockedAt = 5, fetched?) => ({
  digest,
  inputs,
  fetched,
  lockedAt: new Date(lockedAt).toISOString(),
});

// The template's recipe is "new" in each case.
it.each([
  ['the current one on a new host', undefined, [storedAs('a', 'old', 20), storedAs('b', 'new')], 'b'],
  ['the latest outdated one on a new host', undefined, [storedAs('a', 'old'), storedAs('b', 'older')], 'a'],
  ['the current one in place of an outdated one', lockedAs('x', 'old', 99), [storedAs('a', 'new')], 'a'],
  ['no outdated one in place of a current one', lockedAs('x', 'new'), [storedAs('a', 'old')], undefined],
  ['no outdated one in place of another', lockedAs('x', 'old'), [storedAs('a', 'older')], undefined],
  ['a later build of the same recipe', lockedAs('x', 'new'), [storedAs('a', 'new')], 'a'],
  ['no build from before the operator installed one here', lockedAs('x', 'new', 11), [storedAs('a', 'new')], undefined],
  ['not its own image, whatever the clocks say', lockedAs('a', 'new'), [storedAs('a', 'new')], undefined],
  ['not the image that it has fetched', lockedAs('x', 'new', 5, 'a'), [storedAs('a', 'new')], undefined],
  ['whatever has replaced the image that it fetched', lockedAs('x', 'new', 99, 'a'), [storedAs('b', 'new')], 'b'],
])('takes %s', (_case, local, stored, expected) => {
  expect(chooseStored({ local, stored, inputs: 'new', mustBeCurrent: false })?.digest).toBe(expected);
});

it('never takes a guest of another recipe', () => {
  for (const local of [undefined, lockedAs('x', 'old')]) {
    expect(chooseStored({ local, stored: [storedAs('a', 'old')], inputs: 'new', mustBeCurrent: true })).toBeUndefined();
  }
});
