import { Command, InvalidArgumentError } from 'commander';
import type { Redis } from 'ioredis';
import { parseQuantity } from '../core/config/quantities.js';
import { type Key, type KeyWithSecret, newKeySchema, rotationSchema } from '../core/contract/admin/keys.js';
import { timeSchema } from '../core/contract/fields.js';
import { parseOrThrowProblem } from '../core/contract/validation.js';
import { ApiKeyStore } from '../core/store/api-keys.js';
import { KeyChanges } from '../core/store/key-changes.js';
import { describeKey } from '../core/store/key-records.js';
import { printTable, printToStderr, printToStdout } from '../core/system/terminal.js';
import type { Settings } from '../server/settings.js';
import { withEndedExecutions, withRedis } from './with-redis.js';

const TIME_HELP = 'a date such as 2027-03-01, a time with its zone, or a span from now such as 30d';
const MAX_SPAN_MS = 100 * 365 * 24 * 60 * 60_000;

/** Returns undefined unless the text is a number with a unit of time. */
function spanMsOf(text: string): number | undefined {
  const span = /[a-z]$/i.test(text) ? parseQuantity('spanMs', text) : undefined;
  return span && 'value' in span && span.value <= MAX_SPAN_MS ? span.value : undefined;
}

function parseSpan(text: string): number {
  const ms = spanMsOf(text);
  if (ms === undefined) throw new InvalidArgumentError('Give a span of time, such as 10m, 2h or 7d.');
  return ms;
}

function parseTime(text: string): string {
  if (timeSchema.safeParse(text).success) return text;
  const ms = spanMsOf(text);
  if (ms === undefined) throw new InvalidArgumentError(`Give ${TIME_HELP}.`);
  return new Date(Date.now() + ms).toISOString();
}

function parseExpiry(text: string): string {
  const word = text.toLowerCase();
  if (word === 'never') return word;
  return word === 'now' ? new Date().toISOString() : parseTime(text);
}

function printSecret({ key }: KeyWithSecret): void {
  printToStdout(key);
  printToStderr('Keep it now: it cannot be shown again.');
}

function toCells({ name, id, createdAt, admin, expiresAt }: Key): string[] {
  return [name, id, createdAt, admin ? 'yes' : 'no', expiresAt ?? 'never'];
}

/** An api would erase them within a second, but none may be running. Their objects in storage are left to an api. */
async function eraseRevokedExecutions(redis: Redis): Promise<void> {
  const { Maintenance } = await import('../core/store/maintenance.js');
  await withEndedExecutions(redis, (ended) => new Maintenance(redis, ended).eraseRevoked());
}

export function keysCommand(settings: () => Settings): Command {
  const withChanges = (use: (keys: KeyChanges, redis: Redis) => Promise<void>): Promise<void> =>
    withRedis(settings(), (redis) => use(new KeyChanges(redis), redis));
  const command = new Command('keys').description('manage API keys');
  command
    .command('create')
    .description('make a key and print it; only its hash is stored')
    .argument('<name>', 'who or what will use it')
    .option('--admin', "let it see and stop every key's work, manage keys and answer approvals")
    .option('--expires <when>', TIME_HELP, parseTime)
    .action((name: string, { admin, expires }: { admin?: boolean; expires?: string }) => {
      const request = parseOrThrowProblem(newKeySchema, { name, admin, expiresAt: expires }, 'the key');
      return withChanges(async (keys) => printSecret(await keys.create(request)));
    });
  command
    .command('list')
    .description('list the keys that have not been revoked')
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) =>
      withRedis(settings(), async (redis) => {
        const keys = (await new ApiKeyStore(redis).list()).map(describeKey);
        if (json) printToStdout(JSON.stringify(keys, null, 2));
        else printTable([['NAME', 'ID', 'CREATED', 'ADMIN', 'EXPIRES'], ...keys.map(toCells)]);
      }),
    );
  command
    .command('rotate')
    .description('give a key a new secret and print it; the key keeps all that it owns')
    .argument('<name>')
    .option('--grace <span>', 'how long the old secret goes on working, such as 1h (default: not at all)', parseSpan)
    .action((name: string, { grace }: { grace?: number }) => {
      const { graceMs } = parseOrThrowProblem(rotationSchema, { graceMs: grace }, '--grace');
      return withChanges(async (keys) => printSecret(await keys.rotate(name, graceMs ?? 0)));
    });
  command
    .command('expire')
    .description('set when a key stops working; it keeps all that it owns')
    .argument('<name>')
    .argument('<when>', `now, never, ${TIME_HELP}`, parseExpiry)
    .action((name: string, when: string) =>
      withChanges(async (keys) => {
        const { expiresAt } = await keys.setExpiry(name, when === 'never' ? null : when);
        printToStderr(expiresAt ? `"${name}" expires at ${expiresAt}.` : `"${name}" never expires.`);
      }),
    );
  command
    .command('revoke')
    .description('end a key for good: cancel its work, end its sandboxes and erase its results')
    .argument('<name>')
    .action((name: string) =>
      withChanges(async (keys, redis) => {
        await keys.revoke(name);
        await eraseRevokedExecutions(redis);
        printToStderr(`Revoked "${name}".`);
      }),
    );
  return command;
}
