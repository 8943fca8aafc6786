// Runs the command that the arguments name. This is the one place that reads the environment.

import { Command } from 'commander';
import { VERSION } from '../core/system/package-files.js';
import { printToStderr } from '../core/system/terminal.js';
import { readSettings, type Settings } from '../server/settings.js';
import { agentCommand } from './remote/agent/agent-command.js';
import { batchCommand } from './remote/batch/batch-command.js';
import { mcpCommand } from './remote/mcp-command.js';
import { runCommand } from './remote/run-command.js';
import { sandboxesCommand } from './remote/sandboxes-command.js';
import { templatesCommand } from './remote/templates/templates-command.js';

const settings = (): Settings => readSettings(process.env);
const readVariable = (name: string): string | undefined => process.env[name];

const remoteCommands = [
  runCommand(settings, readVariable),
  agentCommand(settings, readVariable),
  batchCommand(settings),
  sandboxesCommand(settings),
  templatesCommand(settings),
  mcpCommand(settings),
];
// The operator's commands are loaded only when needed: their libraries for Docker and Redis take longer to load than
// a whole `fumehood run` takes.
const isRemote = remoteCommands.some((command) => command.name() === process.argv[2]);
const operator = isRemote ? undefined : await import('./operator-commands.js');

const program = new Command('fumehood')
  .description('Runs code written by AI agents, each run in a single-use hardened container.')
  .version(VERSION)
  // Without this, `fumehood run tool.sh --version` would print our version as if it were the program's output.
  .enablePositionalOptions()
  .addHelpText('after', '\nSettings are environment variables: see docs/configuration.md.');
for (const command of operator?.operatorCommands(settings) ?? []) {
  program.addCommand(command.helpGroup('Run the service:'));
}
for (const command of remoteCommands) program.addCommand(command.helpGroup('Use a running service:'));

try {
  await program.parseAsync();
} catch (error) {
  const message = operator?.operatorMessageFor(error);
  if (message === undefined) throw error;
  printToStderr(`error: ${message}`);
  process.exit(1);
}
