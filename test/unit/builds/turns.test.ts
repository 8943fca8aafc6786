import { expect, it } from 'vitest';
import { ResourceBudget } from '../../../src/worker/budget.js';
import { BuildTurns } from '../../../src/worker/builds/turns.js';
import type { EngineProfile } from '../../../src/worker/engines/engine.js';

function setUp() {
  const budget = new ResourceBudget({ memoryMb: 4000 });
  budget.fitTo({ cpus: 2 } as EngineProfile);
  const turns = new BuildTurns(budget, () => {});
  const running = new Map<string, () => void>();
  const waiting: string[] = [];
  const take = async (name: string, { isAtBase = () => false, signal = new AbortController().signal } = {}) => {
    const turn = { owner: name[0], base: 'base', memoryMb: 1000, isAtBase };
    running.set(name, await turns.take(turn, signal, () => waiting.push(name)));
  };
  return { budget, running, waiting, take };
}

it('leaves half of the memory to executions, and gives a free turn to the key with the fewest builds', async () => {
  const { budget, running, waiting, take } = setUp();
  await take('a1');
  await take('a2');
  const giveUp = new AbortController();
  const [third, others] = [take('a3', giveUp), take('b1')];
  await expect.poll(() => waiting).toEqual(['a3', 'b1']);
  expect(budget.freeMemoryMb).toBe(2000);
  expect([2000, 2001].map((memoryMb) => budget.findLastingObstacle({ cpus: 1, memoryMb }))).toEqual([
    undefined,
    'a build',
  ]);
  running.get('a1')?.();
  await others;
  giveUp.abort();
  await expect(third).rejects.toThrow();
  expect([[...running.keys()], budget.freeMemoryMb]).toEqual([['a1', 'a2', 'b1'], 2000]);
});

it('has a build wait while another of its key is storing the same base', async () => {
  const { waiting, take } = setUp();
  let isStoring = true;
  await take('a1', { isAtBase: () => isStoring });
  const second = take('a2');
  await expect.poll(() => waiting).toEqual(['a2']);
  isStoring = false;
  await second;
});
