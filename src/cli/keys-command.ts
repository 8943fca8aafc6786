import { Command } from 'commander';
import type { Redis } from 'ioredis';
import { ApiKeyStore } from '../core/store/api-keys.js';
import { EndedExecutions } from '../core/store/ended-executions.js';
import { messageOf } from '../core/system/errors.js';
import { printTable, printToStderr, printToStdout } from '../core/system/terminal.js';
import type { Settings } from '../server/settings.js';
import { withRedis } from './with-redis.js';

function withKeys(settings: Settings, use: (keys: ApiKeyStore) => Promise<void>): Promise<void> {
  return withRedis(settings, (redis) => use(new ApiKeyStore(redis)));
}

/** An api would erase them within a second, but none may be running. Their objects in storage are left to an api. */
async function eraseRevokedExecutions(redis: Redis): Promise<void> {
  // The imports are dynamic because BullMQ takes longer to load than the other commands take to run.
  const [{ JobQueues }, { Maintenance }] = await Promise.all([
    import('../core/store/queues.js'),
    import('../core/store/maintenance.js'),
  ]);
  const queues = new JobQueues(redis, (error) => printToStderr(`warning: ${messageOf(error)}`));
  try {
    await new Maintenance(redis, new EndedExecutions(queues, () => {})).eraseRevoked();
  } finally {
    await queues.close();
  }
}

export function keysCommand(settings: () => Settings): Command {
  const command = new Command('keys').description('manage API keys');
  command
    .command('create')
    .description('make a key and print it; only its hash is stored')
    .argument('<name>', 'who or what will use it')
    .action((name: string) =>
      withKeys(settings(), async (keys) => {
        printToStdout(await keys.create(name));
        printToStderr('Keep it now: it cannot be shown again.');
      }),
    );
  command
    .command('list')
    .description('list the keys that work')
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) =>
      withKeys(settings(), async (keys) => {
        const rows = (await keys.list()).map(({ name, id, createdAt }) => ({ name, id, createdAt }));
        if (json) printToStdout(JSON.stringify(rows, null, 2));
        else printTable([['NAME', 'ID', 'CREATED'], ...rows.map(Object.values)]);
      }),
    );
  command
    .command('revoke')
    .description('end a key for good: cancel its work, end its sandboxes and erase its results')
    .argument('<name>')
    .action((name: string) =>
      withRedis(settings(), async (redis) => {
        await new ApiKeyStore(redis).revoke(name);
        await eraseRevokedExecutions(redis);
        printToStderr(`Revoked "${name}".`);
      }),
    );
  return command;
}
