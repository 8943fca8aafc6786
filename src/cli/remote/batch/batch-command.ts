import { Command } from 'commander';
import type { Settings } from '../../../server/settings.js';
import { EXIT_CODES } from '../exit-codes.js';
import { runAndSetExitCode, withUsageExitCode } from '../reporting.js';
import { ACCESS_HELP, resolveServerAccess } from '../server-access.js';
import { type BatchFlags, runBatch } from './run-batch.js';

const HELP = `
Examples:
  fumehood batch programs.jsonl                  results go to programs.results.jsonl
  fumehood batch programs.jsonl --out run-2.jsonl
  fumehood batch programs.jsonl --cancel

The batch runs on the server, and goes on if this command is interrupted. Run the same command again to carry on.

Exit code:
  0      every execution has a result, whatever its program did
  1      some ended in error or were cancelled, so they have no verdict
  ${EXIT_CODES.fumehoodFailed}    the batch could not be run, or its results could not be saved
  128+N  signal N interrupted this command`;

export function batchCommand(settings: () => Settings): Command {
  const command = new Command('batch')
    .summary('run a file of executions as one batch, and save the results')
    .description(
      'Run a file of executions as one batch, save the results as JSON Lines, and print how many have each status.',
    )
    .argument('<file>', 'JSON Lines, with a request for /v1/executions on each line')
    .option('-o, --out <file>', 'where to save the results (default: beside the file, as NAME.results.jsonl)')
    .option('--overwrite', 'replace the results of an earlier batch')
    .option('--cancel', 'cancel the batch that an interrupted command has left running, and save what it has')
    .option('--json', 'print the ended batch as JSON, in place of the summary')
    .addHelpText('after', [HELP, ACCESS_HELP].join('\n'))
    .action((file: string, flags: BatchFlags) =>
      runAndSetExitCode(EXIT_CODES.fumehoodFailed, async () =>
        runBatch(file, flags, await resolveServerAccess(settings())),
      ),
    );
  return withUsageExitCode(command, EXIT_CODES.fumehoodFailed);
}
