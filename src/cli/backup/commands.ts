// `fumehood backup` and `fumehood restore`, which copy Redis and storage together.
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { Redis } from 'ioredis';
import { MB } from '../../core/contract/disk.js';
import type { ObjectStore } from '../../core/storage/object-store.js';
import { redisKeys } from '../../core/store/keyspace.js';
import { withStoreErrors } from '../../core/store/redis.js';
import { WORKER_STATUS_TTL_MS, WorkerRegistry } from '../../core/store/worker-registry.js';
import { codeOf, OperatorError } from '../../core/system/errors.js';
import { printToStderr } from '../../core/system/terminal.js';
import type { Settings } from '../../server/settings.js';
import { openObjectStore } from '../../server/wiring.js';
import { withRedis } from '../with-redis.js';
import { callWorkers } from '../worker-calls.js';
import type { BackupTotals } from './archive.js';

const STOP_POLL_INTERVAL_MS = 500;

export function backupCommand(settings: () => Settings): Command {
  return new Command('backup')
    .description('copy Redis and storage into one file, while the service runs')
    .argument('<file>', 'the tar file to write, or - for stdout')
    .action((file: string) =>
      withRedis(settings(), async (redis) => backUp(redis, await openObjectStore(settings()), file)),
    );
}

export function restoreCommand(settings: () => Settings): Command {
  return new Command('restore')
    .description('fill Redis and storage from a backup, while every api and worker is stopped')
    .argument('<file>', 'the tar file to read, or - for stdin')
    .option('--replace', 'discard what the deployment has now')
    .action((file: string, { replace }: { replace?: boolean }) =>
      withRedis(settings(), async (redis) => restore(redis, await openObjectStore(settings()), file, replace === true)),
    );
}

async function backUp(redis: Redis, objects: ObjectStore, file: string): Promise<void> {
  if (file === '-' && process.stdout.isTTY)
    throw new OperatorError('A backup is not for a terminal. Redirect it, or name a file.');
  objects.marker = (await withStoreErrors(redis.get(redisKeys.storageIdentity))) ?? undefined;
  if (!objects.marker)
    throw new OperatorError('This Redis holds no deployment. Check REDIS_URL and FUMEHOOD_DATA_DIR.');
  await objects.checkMarker();
  const { failures } = await callWorkers(redis, await new WorkerRegistry(redis).list(), 'saveAll');
  for (const failure of failures) printToStderr(`error: the backup has an earlier save, or none, for ${failure}`);
  if (failures.length > 0) process.exitCode = 1;

  const { writeBackup } = await import('./write-backup.js');
  if (file === '-') return report('Backed up', await writeBackup(redis, objects, process.stdout));
  // An earlier backup of the same name stays until this one is whole.
  const draft = `${file}.${process.pid}.draft`;
  try {
    const output = createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true });
    await once(output, 'open');
    const totals = await writeBackup(redis, objects, output);
    await rename(draft, file);
    report('Backed up', totals);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw toFileError(error, `${file} cannot be written`);
  }
}

async function restore(redis: Redis, objects: ObjectStore, file: string, mayReplace: boolean): Promise<void> {
  const [{ restoreBackup }, { listOwnKeys }] = await Promise.all([
    import('./read-backup.js'),
    import('./redis-dump.js'),
  ]);
  await checkServiceStopped(redis);
  if (!mayReplace && (await listOwnKeys(redis)).length > 0) {
    throw new OperatorError('This Redis holds a deployment already. To discard all that it has, add --replace.');
  }
  const input = file === '-' ? process.stdin : createReadStream(file);
  try {
    const { manifest, totals, revokedNames } = await restoreBackup(redis, objects, input, () =>
      checkServiceStopped(redis),
    );
    for (const name of revokedNames) printToStderr(`The API key ${name} has been revoked since, and stays revoked.`);
    report(`Restored, as of ${manifest.createdAt},`, totals);
  } catch (error) {
    throw toFileError(error, `${file} cannot be read`);
  } finally {
    input.destroy();
  }
}

/** A process that has just stopped leaves its marks in Redis for some seconds. */
async function checkServiceStopped(redis: Redis): Promise<void> {
  const deadline = performance.now() + WORKER_STATUS_TTL_MS + STOP_POLL_INTERVAL_MS;
  const registry = new WorkerRegistry(redis);
  while ((await withStoreErrors(redis.exists(redisKeys.answeringSince))) || (await registry.list()).length > 0) {
    if (performance.now() > deadline)
      throw new OperatorError('An api or a worker is using this Redis. Stop them all first.');
    await sleep(STOP_POLL_INTERVAL_MS);
  }
}

function toFileError(error: unknown, whatFailed: string): unknown {
  const code = codeOf(error) ?? '';
  return /^E[A-Z]+$/.test(code) ? new OperatorError(`${whatFailed} (${code}).`) : error;
}

function report(action: string, { keys, objects, bytes }: BackupTotals): void {
  printToStderr(
    `${action} ${keys} keys of Redis, and ${objects} objects of storage with ${(bytes / MB).toFixed(1)} MiB.`,
  );
}
