// SandboxFusion's clients send many requests at once, and don't back off. So a request that finds its key at a limit waits
// in that key's line, in which only the first tries again.
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../../../core/contract/problems.js';
import { KeyedLimit } from '../../../core/system/keyed-limit.js';

const RETRY_INTERVAL_MS = 50;
/** A line takes this many requests, and this many bytes of them. */
const MAX_WAITING = 4096;
const MAX_WAITING_BYTES = 128 * 1024 * 1024;
/** A large request is stored at each try, so it waits longer by a millisecond for this many bytes. */
const BYTES_PER_EXTRA_MS = 4096;

export interface Waiter<T> {
  owner: string;
  bytes: number;
  admit(): Promise<T>;
  hasGivenUp(): boolean;
}

function isKeyBusy(error: unknown): boolean {
  return error instanceof Problem && (error.code === 'concurrency_limit' || error.code === 'queue_full');
}

export class WaitingLines {
  private readonly lines = new KeyedLimit(1, () => undefined);
  private readonly bytesByOwner = new Map<string, number>();

  async admit<T>(waiter: Waiter<T>): Promise<T> {
    const { owner, bytes } = waiter;
    if (this.lines.countUnder(owner) === 0) {
      try {
        return await waiter.admit();
      } catch (error) {
        if (!isKeyBusy(error)) throw error;
      }
    }
    const isFull =
      this.lines.countUnder(owner) >= MAX_WAITING || (this.bytesByOwner.get(owner) ?? 0) > MAX_WAITING_BYTES;
    if (isFull) throw keyStaysBusy();
    this.addBytes(owner, bytes);
    return this.lines.run(owner, () => tryUntilAdmitted(waiter)).finally(() => this.addBytes(owner, -bytes));
  }

  private addBytes(owner: string, bytes: number): void {
    const total = (this.bytesByOwner.get(owner) ?? 0) + bytes;
    if (total > 0) this.bytesByOwner.set(owner, total);
    else this.bytesByOwner.delete(owner);
  }
}

function keyStaysBusy(): Problem {
  return new Problem('queue_full', 'This key has as many executions queued or running as it may. Send fewer at once.');
}

async function tryUntilAdmitted<T>({ bytes, admit, hasGivenUp }: Waiter<T>): Promise<T> {
  while (!hasGivenUp()) {
    try {
      return await admit();
    } catch (error) {
      if (!isKeyBusy(error)) throw error;
    }
    await sleep(RETRY_INTERVAL_MS + bytes / BYTES_PER_EXTRA_MS);
  }
  throw keyStaysBusy();
}
