import { setTimeout as sleep } from 'node:timers/promises';
import { StaleTreeError } from './errors.js';

const MAX_RETRY_MS = 30_000;
const FIRST_PAUSE_MS = 10;
const MAX_PAUSE_MS = 1000;

/** Repeats a change of a volume for as long as others get in first. The pauses are random, so that writers draw apart. */
export async function retryWhileStale<T>(change: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + MAX_RETRY_MS;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return await change();
    } catch (error) {
      if (!(error instanceof StaleTreeError) || performance.now() > deadline) throw error;
    }
    await sleep(Math.random() * pauseMs);
  }
}
