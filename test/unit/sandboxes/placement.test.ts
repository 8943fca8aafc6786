// Where a sandbox with saved memory is placed, when the workers have several engines.
import { expect, it } from 'vitest';
import { Placement } from '../../../src/api/sandboxes/placement.js';
import { givesUpMemory } from '../../../src/api/sandboxes/stored-changes.js';
import { SandboxError } from '../../../src/core/contract/sandbox.js';

/** Every worker refuses, so this returns all the offers that were made, and then the error. */
async function offersFor(ids: string[], { cause = 'moved', hasMemory = true, savedAgoMs = 0 } = {}) {
  const offers: string[] = [];
  const call = async ({ worker }: { worker: string }, { needsMemory }: { needsMemory?: boolean }) => {
    offers.push(needsMemory ? `${worker} with memory` : worker);
    throw new SandboxError('unavailable', 'It is full.');
  };
  const saved = { tree: { memory: hasMemory ? {} : undefined }, savedAt: Date.now() - savedAgoMs };
  const placement = new Placement({ assignTo: async () => 1 } as never, {} as never, { call } as never, {} as never, {
    readSaved: async () => saved as never,
  });
  const workers = ids.map((id) => ({ id, whyNotReady: null, sandboxes: { room: 1, keepsMemory: id === 'vm' } }));
  const placing = placement.place({ workers } as never, { action: 'restore', previous: { cause } } as never);
  return [offers, await placing.catch(({ message }) => message)];
}

it('gives the memory up only after every worker that could restore it has been asked to', async () => {
  expect((await offersFor(['docker', 'vm'], { savedAgoMs: 60_000 }))[0]).toEqual(['vm with memory', 'vm', 'docker']);
});

it('asks no other engine soon after the save, though the worker that could restore the memory refuses', async () => {
  expect(await offersFor(['docker', 'vm'])).toEqual([
    ['vm with memory', 'vm'],
    'No worker could take the sandbox. It is full.',
  ]);
});

it.each([{ cause: 'worker_lost' }, { hasMemory: false }])('asks each worker once, with %j', async (options) => {
  expect((await offersFor(['docker', 'vm'], options))[0].sort()).toEqual(['docker', 'vm']);
});

it('waits a while for a worker that is restarting, and then takes another engine', async () => {
  expect(await offersFor(['docker'])).toEqual([[], 'No worker that can restore its memory is ready.']);
  expect((await offersFor(['docker'], { savedAgoMs: 60_000 }))[0]).toEqual(['docker']);
});

it.each([
  ['dropMemory', 'paused', 'paused', true],
  ['dropMemory', 'paused', 'worker_lost', false],
  ['dropMemory', 'running', 'moved', false],
  ['pauseWithoutMemory', 'running', 'moved', true],
  ['pause', 'running', 'moved', false],
])(
  'knows whether %s gives up the memory of a stored sandbox that is %s, after %s',
  (action, state, storedFor, expected) => {
    expect(givesUpMemory({ action } as never, { lifetime: { state }, storedFor } as never)).toBe(expected);
  },
);
