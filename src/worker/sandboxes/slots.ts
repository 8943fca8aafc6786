// Decides whether a worker has room for one more sandbox by count. Whether it has the memory is decided in memory/.
import { SandboxError } from '../../core/contract/sandbox.js';
import type { CreateCall } from '../../core/contract/worker-calls.js';

/** Where a deployment has several API keys, none of them may take this last share of a worker's slots or memory. */
export const SHARE_FOR_OTHER_KEYS = 0.1;

/** The worker has no slot or no memory for another sandbox, which storing a frozen one may change. */
export class WorkerFullError extends SandboxError {
  /** `owner` is set if only the storing of one of that key's sandboxes would help. */
  constructor(
    message: string,
    readonly owner?: string,
  ) {
    super('unavailable', message);
  }
}

export class SandboxSlots {
  /** Maps a sandbox's id to its owner. A sandbox has its slot from before its container is started. */
  private readonly owners = new Map<string, string>();

  constructor(private readonly total: number) {}

  get free(): number {
    return Math.max(0, this.total - this.owners.size);
  }

  ownerOf(id: string): string | undefined {
    return this.owners.get(id);
  }

  /** Throws if the worker is full, or if the caller's key already has its share. */
  take({ id, caller, leavesRoom }: CreateCall): void {
    const { total } = this;
    if (this.owners.has(id))
      throw new SandboxError('unavailable', 'It is still starting that sandbox for an earlier call.');
    const owned = [...this.owners.values()].filter((owner) => owner === caller.owner).length;
    const maxPerKey = Math.max(1, total - Math.ceil(total * SHARE_FOR_OTHER_KEYS));
    if (leavesRoom && owned >= maxPerKey) {
      throw new WorkerFullError(
        `This key has ${owned} of its ${total} places (FUMEHOOD_WORKER_SANDBOXES), and the rest are kept for other keys.`,
        caller.owner,
      );
    }
    if (this.free === 0) {
      throw new WorkerFullError(`It has its ${total} already (FUMEHOOD_WORKER_SANDBOXES).`);
    }
    this.owners.set(id, caller.owner);
  }

  release(id: string): void {
    this.owners.delete(id);
  }
}
