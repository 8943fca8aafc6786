import { Command } from 'commander';
import { liveConfig } from '../config/live-config.js';
import type { Settings } from '../config/settings.js';
import { OperatorError } from '../system/errors.js';
import { print } from './terminal.js';

function check(file: string | undefined): void {
  if (!file) throw new OperatorError('Name the file, or set FUMEHOOD_CONFIG.');
  liveConfig(file, () => {})();
  print(`${file} is valid.`);
}

export function configCommand(settings: () => Settings): Command {
  const command = new Command('config').description('work with the config file');
  command
    .command('check')
    .description('validate the whole file, and give the line of each fault')
    .argument('[file]', 'default: FUMEHOOD_CONFIG')
    .action((file: string | undefined) => check(file ?? settings().FUMEHOOD_CONFIG));
  return command;
}
