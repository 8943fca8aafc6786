// The work that every api does with no caller asking. Each task has its own loop, so one that fails holds up no other.
import type { Redis } from 'ioredis';
import { storedMbOf } from '../core/config/config.js';
import { logUnlessOutage } from '../core/store/errors.js';
import type { Maintenance } from '../core/store/maintenance.js';
import type { Migration } from '../core/store/migration.js';
import { ObjectSweeper } from '../core/store/object-sweeper.js';
import type { SandboxRecords } from '../core/store/sandbox-records.js';
import { type RepeatingTask, repeat } from '../core/system/repeat.js';
import type { Log } from '../core/telemetry/log.js';
import type { Services } from './services.js';

const SHORT_INTERVAL_MS = 250;
const MEDIUM_INTERVAL_MS = 1000;
const SAMPLE_INTERVAL_MS = 2000;
const STORED_SAMPLE_INTERVAL_MS = 10_000;
const LONG_INTERVAL_MS = 10 * 60_000;
/** After a Redis outage, workers get this long to show that they are alive before any is taken to be lost. */
const OUTAGE_RECOVERY_MS = 15_000;

export interface BackgroundTaskOptions extends Services {
  redis: Redis;
  maintenance: Maintenance;
  migration: Migration;
  sandboxRecords: SandboxRecords;
  log: Log;
}

type Task = (stopping: AbortSignal) => Promise<unknown>;

/** Returns a function that stops the tasks, and that resolves when those under way have finished. */
export function startBackgroundTasks(options: BackgroundTaskOptions): () => Promise<void> {
  const { config, health, maintenance, migration, submissions, sandboxRecords, egressLog, log } = options;
  const sweeper = new ObjectSweeper(options.redis, options.objects);
  const loops: RepeatingTask[] = [];
  const schedule = (intervalMs: number, action: string, task: Task): void => {
    const onError = logUnlessOutage(log, `the api could not ${action}`);
    const runOnce = async (stopping: AbortSignal): Promise<void> => {
      await task(stopping);
    };
    loops.push(repeat(intervalMs, runOnce, onError));
  };
  const scheduleWithStorage = (intervalMs: number, action: string, task: Task): void => {
    schedule(intervalMs, action, async (stopping) => {
      if (mayUseStorage(health)) await task(stopping);
    });
  };

  let lastOutageAt = performance.now();
  schedule(SHORT_INTERVAL_MS, 'end overdue executions', async () => {
    if (health.redisFault) lastOutageAt = performance.now();
    const mayLoseWorkers = performance.now() - lastOutageAt > OUTAGE_RECOVERY_MS;
    try {
      await maintenance.endOverdue(mayLoseWorkers);
    } catch (error) {
      lastOutageAt = performance.now();
      throw error;
    }
  });
  schedule(SHORT_INTERVAL_MS, 'close overdue approvals', () => options.approvals.closeOverdue());
  schedule(SHORT_INTERVAL_MS, 'retract refused executions', () => submissions.retractRefused());
  schedule(SHORT_INTERVAL_MS, 'retract refused batches', () => options.batches.retractRefused());
  scheduleWithStorage(MEDIUM_INTERVAL_MS, 'look for batches to run', () => options.batchRunner.startAll());
  schedule(MEDIUM_INTERVAL_MS, 'erase expired batches', (stopping) => maintenance.eraseExpiredBatches(stopping));
  schedule(SHORT_INTERVAL_MS, 'remove expired executions', () => maintenance.removeExpired());
  scheduleWithStorage(SHORT_INTERVAL_MS, 'resume executions that waited for room', () =>
    maintenance.unpark((keyName) => storedMbOf(config(), keyName), health.capacityBytes),
  );
  schedule(MEDIUM_INTERVAL_MS, "erase revoked keys' executions", (stopping) => maintenance.eraseRevoked(stopping));
  schedule(MEDIUM_INTERVAL_MS, 'add missing jobs', async () => {
    for (const executionId of await maintenance.addMissingJobs()) log.warn({ executionId }, 'a missing job was added');
  });
  schedule(MEDIUM_INTERVAL_MS, 'look after the records of sandboxes', () => sandboxRecords.heartbeatAndPrune());
  schedule(MEDIUM_INTERVAL_MS, 'end overdue builds', async () => {
    for (const buildId of await options.templateRecords.endOverdue()) log.warn({ buildId }, 'a build lost its worker');
  });
  schedule(MEDIUM_INTERVAL_MS, 'let go of saved files', () => options.trees.records.collect());
  scheduleWithStorage(MEDIUM_INTERVAL_MS, 'migrate executions', (stopping) => migration.catchUp(stopping));
  scheduleWithStorage(MEDIUM_INTERVAL_MS, 'delete from storage', (stopping) => sweeper.emptyTrash(stopping));
  scheduleWithStorage(LONG_INTERVAL_MS, 'sweep storage', async (stopping) => {
    const count = await sweeper.deleteOrphans(stopping);
    if (count > 0) log.info({ count }, 'objects with no record were deleted from storage');
  });
  schedule(SAMPLE_INTERVAL_MS, 'sample the queues', async () =>
    options.activity.sample((await options.fleet.current()).ready.length),
  );
  schedule(STORED_SAMPLE_INTERVAL_MS, 'sample stored bytes', async () =>
    options.usage.sampleStored(await options.keys.callers()),
  );
  schedule(MEDIUM_INTERVAL_MS, 'trim the audit log', () => options.audit.trim(config().audit));
  schedule(LONG_INTERVAL_MS, 'trim the egress log', () => egressLog.trim(config().egress.logRetentionMs));

  return async () => {
    await Promise.all(loops.map((loop) => loop.stop()));
  };
}

/**
 * Storage with a fault may belong to another deployment, so it must be neither written nor swept. Storage that is only
 * full is the exception, because sweeping is what makes room in it.
 */
export function mayUseStorage({ redisFault, storageFault }: Services['health']): boolean {
  return !redisFault && (!storageFault || storageFault.fault === 'full');
}
