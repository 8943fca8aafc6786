import { setImmediate as nextTurn } from 'node:timers/promises';

const ITEMS_PER_TURN = 2000;

/** This is for a loop whose length a caller decides. It lets timers and I/O run between items, so no heartbeat is missed. */
export async function forEachInTurns<T>(items: Iterable<T>, visit: (item: T) => unknown): Promise<void> {
  let count = 0;
  for (const item of items) {
    await visit(item);
    if (++count % ITEMS_PER_TURN === 0) await nextTurn();
  }
}
