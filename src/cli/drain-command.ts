// `fumehood drain`, which has workers save their sandboxes and hand them back, as they do when they stop.
import { Command, Option } from 'commander';
import type { Redis } from 'ioredis';
import type { OperatorCall } from '../core/contract/worker-calls.js';
import { WorkerRegistry, type WorkerStatus } from '../core/store/worker-registry.js';
import { OperatorError } from '../core/system/errors.js';
import { printToStderr, printToStdout } from '../core/system/terminal.js';
import type { Settings } from '../server/settings.js';
import { withRedis } from './with-redis.js';
import { callWorkers } from './worker-calls.js';

interface DrainFlags {
  list?: boolean;
  cordon?: boolean;
  uncordon?: boolean;
}

export function drainCommand(settings: () => Settings): Command {
  return new Command('drain')
    .description("save workers' sandboxes and free their containers; the next call to each brings it back")
    .argument('[workers...]', 'ids or host names of workers (default: all)')
    .option('--cordon', 'also give them no more work, until they restart')
    .addOption(new Option('--uncordon', 'only let them take work again').conflicts('cordon'))
    .addOption(new Option('--list', 'only list the workers').conflicts(['cordon', 'uncordon']))
    .action((names: string[], flags: DrainFlags) => withRedis(settings(), (redis) => drain(redis, names, flags)));
}

async function drain(redis: Redis, names: readonly string[], flags: DrainFlags): Promise<void> {
  const workers = chooseWorkers(await new WorkerRegistry(redis).list(), names);
  const call = async (action: OperatorCall['action']): Promise<number> => {
    const { saved, failures } = await callWorkers(redis, workers, action);
    for (const failure of failures) printToStderr(`error: ${failure}`);
    if (failures.length > 0) process.exitCode = 1;
    return saved;
  };
  if (flags.list) {
    for (const { id, host = '', whyNotReady } of workers) printToStdout([id, host, whyNotReady ?? 'ready'].join('\t'));
  } else if (flags.uncordon) {
    await call('uncordon');
  } else {
    if (flags.cordon) await call('cordon');
    printToStderr(`Sandboxes stored: ${await call('drain')}.`);
  }
}

function chooseWorkers(workers: readonly WorkerStatus[], names: readonly string[]): readonly WorkerStatus[] {
  if (workers.length === 0) throw new OperatorError('No worker is running. Check REDIS_URL and FUMEHOOD_DATA_DIR.');
  const isNamed = ({ id, host }: WorkerStatus, name: string): boolean =>
    [id, host?.toLowerCase()].includes(name.toLowerCase());
  const unknown = names.find((name) => !workers.some((worker) => isNamed(worker, name)));
  if (unknown !== undefined)
    throw new OperatorError(`No worker has the id or the host ${unknown}. See: fumehood drain --list`);
  return names.length === 0 ? workers : workers.filter((worker) => names.some((name) => isNamed(worker, name)));
}
