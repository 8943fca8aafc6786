// What an api does to executions in the background. Any number of apis may do it at once, and each script does a
// bounded amount of work, so that Redis stays responsive.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { MB } from '../contract/disk.js';
import { type EndedExecutions, priorStateSchema, STOCK_OUTCOMES } from './ended-executions.js';
import { loadScript } from './lua-script.js';

const scripts = {
  endOverdue: loadScript<typeof STOCK_OUTCOMES & { mayLoseWorkers: boolean }>('maintenance/end-overdue'),
  removeExpired: loadScript('maintenance/remove-expired'),
  eraseExpiredBatch: loadScript('maintenance/erase-expired-batch'),
  eraseRevoked: loadScript('maintenance/erase-revoked'),
  addMissingJobs: loadScript<{ cursor: string }>('maintenance/add-missing-jobs'),
  listParkedOwners: loadScript<{ capacityBytes?: number }>('maintenance/list-parked-owners'),
  unpark: loadScript<{ owner: string; storedQuotaBytes: number }>('maintenance/unpark'),
};

const overdueSchema = z.array(z.tuple([z.enum(['queue_timeout', 'worker_lost', 'cancelled']), priorStateSchema]));
const erasedSchema = z.array(priorStateSchema).nullable();
const missingJobsSchema = z.tuple([z.string(), z.array(z.string())]);
const parkedOwnersSchema = z.array(z.tuple([z.string(), z.string()]));

export class Maintenance {
  private missingJobsCursor = '0';

  constructor(
    private readonly redis: Redis,
    private readonly endedExecutions: EndedExecutions,
  ) {}

  /** `mayLoseWorkers` must be false just after an outage of Redis, when healthy workers look silent too. */
  async endOverdue(mayLoseWorkers: boolean): Promise<void> {
    const ended = overdueSchema.parse(await scripts.endOverdue(this.redis, { ...STOCK_OUTCOMES, mayLoseWorkers }));
    for (const [reason, prior] of ended) {
      if (reason === 'cancelled') await this.endedExecutions.report(prior, 'cancelled');
      else await this.endedExecutions.report(prior, 'error', reason);
    }
  }

  async removeExpired(): Promise<void> {
    await scripts.removeExpired(this.redis, {});
  }

  async eraseExpiredBatches(stopping: AbortSignal): Promise<void> {
    let hasErased = true;
    while (hasErased && !stopping.aborted) hasErased = (await scripts.eraseExpiredBatch(this.redis, {})) === 1;
  }

  /** Cancels and erases all batches and executions of revoked keys, the running ones first. */
  async eraseRevoked(stopping?: AbortSignal): Promise<void> {
    while (!stopping?.aborted) {
      const erased = erasedSchema.parse(await scripts.eraseRevoked(this.redis, {}));
      if (!erased) return;
      await Promise.all(erased.map((prior) => this.endedExecutions.reportErased(prior)));
    }
  }

  /**
   * A queued record has no job if its api died, or Redis failed, between two writes. Each call checks one more page
   * of open executions, and returns the ids of those that it gave a job.
   */
  async addMissingJobs(): Promise<string[]> {
    const reply = await scripts.addMissingJobs(this.redis, { cursor: this.missingJobsCursor });
    const [nextCursor, ids] = missingJobsSchema.parse(reply);
    this.missingJobsCursor = nextCursor;
    return ids;
  }

  /** Gives jobs back to executions that waited for their API key to get below its stored limit. */
  async unpark(storedMbOf: (keyName: string) => number, capacityBytes: number): Promise<void> {
    const owners = await scripts.listParkedOwners(this.redis, {
      capacityBytes: Number.isFinite(capacityBytes) ? capacityBytes : undefined,
    });
    for (const [owner, keyName] of parkedOwnersSchema.parse(owners)) {
      await scripts.unpark(this.redis, { owner, storedQuotaBytes: storedMbOf(keyName) * MB });
    }
  }
}
