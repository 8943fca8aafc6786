import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { type Config, parseConfig } from '../core/config/config.js';
import { readConfigText } from '../core/config/live-config.js';
import { WILDCARD_KEY } from '../core/config/policy.js';
import { splitLines } from '../core/config/yaml-file.js';
import { ApiKeyStore } from '../core/store/api-keys.js';
import { messageOf, OperatorError } from '../core/system/errors.js';
import { printToStderr, printToStdout } from '../core/system/terminal.js';
import type { Settings } from '../server/settings.js';
import { readTracingSettings } from '../server/tracing/settings.js';
import { findMissingEgressInputs } from '../worker/egress/egress.js';
import { withRedis } from './with-redis.js';

const MAX_KEYS_LISTED = 20;

/** These characters leave the file valid, but with a value that is probably not the one that was meant. */
const SUSPECT_CHARACTERS = [
  { pattern: /\uFFFD/, warning: 'this line has bytes that are not UTF-8. Save the file as UTF-8.' },
  {
    pattern: /(?:: |- |\[ ?)[“‘„]/,
    warning: 'a value here starts with a curly quote, which becomes part of it. Type a straight one.',
  },
];

function warn(message: string): void {
  printToStderr(`warning: ${message}`);
}

function warnOfSuspectCharacters(text: string, file: string): void {
  const lines = splitLines(text);
  for (const { pattern, warning } of SUSPECT_CHARACTERS) {
    const index = lines.findIndex((line) => pattern.test(line));
    if (index >= 0) warn(`${file}:${index + 1}: ${warning}`);
  }
}

function describeKeysWithoutPolicy(names: readonly string[]): string {
  if (names.length === 0) return '';
  const more = names.length > MAX_KEYS_LISTED ? ' and more' : '';
  return ` These keys have no policy of their own: ${names.slice(0, MAX_KEYS_LISTED).join(', ')}${more}.`;
}

/** A policy under a misspelt name applies to no key, so the key that was meant can do more than it should. */
async function warnOfUnknownKeys({ policies }: Config, settings: Settings): Promise<void> {
  // The key named "default" need not exist yet, because an api makes it as it starts.
  const policyNames = [...policies.named.keys()].filter((name) => name !== WILDCARD_KEY && name !== 'default');
  if (policyNames.length === 0) return;
  const warnUnchecked = (reason: string): void => warn(`the names under keys were not checked. ${reason}`);
  if (!settings.REDIS_URL && !existsSync(join(settings.FUMEHOOD_DATA_DIR, 'redis'))) {
    warnUnchecked('REDIS_URL is not set, and the data folder holds no deployment.');
    return;
  }

  await withRedis(settings, async (redis) => {
    const keys = await new ApiKeyStore(redis).list();
    const keyNames = new Set(keys.map(({ name }) => name));
    const candidates = describeKeysWithoutPolicy([...keyNames].filter((name) => !policies.named.has(name)));
    for (const name of policyNames) {
      if (keyNames.has(name)) continue;
      warn(`keys.${name}: there is no key of that name, so this policy binds nobody.${candidates}`);
    }
  }).catch((error: unknown) => warnUnchecked(messageOf(error)));
}

async function checkConfigFile(file: string | undefined, settings: Settings, isForWorker: boolean): Promise<void> {
  if (!file) throw new OperatorError('Name the file, or set FUMEHOOD_CONFIG.');
  const text = readConfigText(file);
  const config = parseConfig(text, file);
  warnOfSuspectCharacters(text, file);
  // Missing secrets and unknown keys are only warnings, because the file is often checked on a machine that has
  // neither.
  if (isForWorker) readTracingSettings(settings.readVariable);
  const missingInputs = findMissingEgressInputs(config, settings.readVariable);
  if (isForWorker && missingInputs.length > 0) throw new OperatorError(missingInputs.join('\n'));
  for (const missing of missingInputs) {
    warn(`a worker would not start here. ${missing}`);
  }
  await warnOfUnknownKeys(config, settings);
  printToStdout(`${file} is valid.`);
}

export function configCommand(settings: () => Settings): Command {
  const command = new Command('config').description('work with the config file');
  command
    .command('check')
    .description('validate the whole file, and give the line of each fault')
    .argument('[file]', 'default: FUMEHOOD_CONFIG')
    .option('--worker', 'fail if a worker would not start here, for a secret, a file or an OTEL_* variable')
    .action((file: string | undefined, flags: { worker?: boolean }) =>
      checkConfigFile(file ?? settings().FUMEHOOD_CONFIG, settings(), flags.worker === true),
    );
  return command;
}
