import { Command } from 'commander';
import type { Settings } from '../config/settings.js';
import { Keys } from '../store/keys.js';
import { print, printTable, tell } from './terminal.js';
import { withRedis } from './with-redis.js';

function withKeys(settings: Settings, use: (keys: Keys) => Promise<void>): Promise<void> {
  return withRedis(settings, (redis) => use(new Keys(redis)));
}

export function keysCommand(settings: () => Settings): Command {
  const command = new Command('keys').description('manage API keys');
  command
    .command('create')
    .description('make a key and print it; only its hash is stored')
    .argument('<name>', 'who or what will use it')
    .action((name: string) =>
      withKeys(settings(), async (keys) => {
        print(await keys.create(name));
        tell('Keep it now: it cannot be shown again.');
      }),
    );
  command
    .command('list')
    .description('list the keys that work')
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) =>
      withKeys(settings(), async (keys) => {
        const listed = (await keys.list()).map(({ name, id, createdAt }) => ({ name, id, createdAt }));
        if (json) print(JSON.stringify(listed, null, 2));
        else printTable([['NAME', 'ID', 'CREATED'], ...listed.map(Object.values)]);
      }),
    );
  command
    .command('revoke')
    .description('stop a key from working, at once and for good')
    .argument('<name>')
    .action((name: string) =>
      withKeys(settings(), async (keys) => {
        await keys.revoke(name);
        tell(`Revoked "${name}".`);
      }),
    );
  return command;
}
