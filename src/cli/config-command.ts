import { Command } from 'commander';
import { liveConfig } from '../config/live-config.js';
import type { Settings } from '../config/settings.js';
import { whatIsMissing } from '../egress/egress.js';
import { OperatorError } from '../system/errors.js';
import { print, tell } from './terminal.js';

function check(file: string | undefined, settings: Settings): void {
  if (!file) throw new OperatorError('Name the file, or set FUMEHOOD_CONFIG.');
  const config = liveConfig(file, () => {})();
  // Not a fault of the file, which is often checked where the secrets are not.
  for (const missing of whatIsMissing(config, settings.variable))
    tell(`warning: a worker would not start here. ${missing}`);
  print(`${file} is valid.`);
}

export function configCommand(settings: () => Settings): Command {
  const command = new Command('config').description('work with the config file');
  command
    .command('check')
    .description('validate the whole file, and give the line of each fault')
    .argument('[file]', 'default: FUMEHOOD_CONFIG')
    .action((file: string | undefined) => check(file ?? settings().FUMEHOOD_CONFIG, settings()));
  return command;
}
