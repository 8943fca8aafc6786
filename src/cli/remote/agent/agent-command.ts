// The arguments of `fumehood agent`. What it does is loaded only when needed, so that other commands start no slower.
import { Command, Option, type ParseOptionsResult } from 'commander';
import type { Command as AgentArgv } from '../../../client/agents/types.js';
import { MODEL_PROVIDERS, READY_AGENTS } from '../../../core/config/ready-agents.js';
import { OperatorError } from '../../../core/system/errors.js';
import type { Settings } from '../../../server/settings.js';
import type { SetupFlags } from '../../agent-setup.js';
import { EXIT_CODES } from '../exit-codes.js';
import { collectRepeated, parsePlainNumber } from '../flags.js';
import { runAndSetExitCode, withUsageExitCode } from '../reporting.js';
import type { EnvironmentReader } from '../run-request.js';
import { ACCESS_HELP } from '../server-access.js';
import type * as Actions from './actions.js';
import type { PatchFlags } from './hand-over.js';

const HELP = `
Examples:
  fumehood agent setup pi
  fumehood agent -- pi
  fumehood agent --apply -- pi -p 'Make the tests pass'
  fumehood agent --patch fix.patch -- sh -c 'npm install && npm run format'

On a terminal, Ctrl-\\ detaches. The exit code is the command's, or ${EXIT_CODES.fumehoodFailed} if Fumehood failed or the patch
did not apply.`;

/** Commander would take the first word after `--` for a subcommand, so `-- diff a b` would not run diff. */
class CommandWithTail extends Command {
  tail: AgentArgv | undefined;

  override parseOptions(args: string[]): ParseOptionsResult {
    const separator = args.includes('--') ? args.indexOf('--') : args.length;
    const [program, ...rest] = args.slice(separator + 1);
    this.tail = program ? [program, ...rest] : undefined;
    return super.parseOptions(args.slice(0, separator));
  }
}

function withPatchOptions(command: Command): Command {
  return command
    .option('--patch <file>', 'save the patch here (default: in "patches" in the data folder)')
    .option('--apply', 'apply the patch to the checkout, wholly or not at all');
}

function withFollowOptions(command: Command): Command {
  return withPatchOptions(command)
    .option('--keep', 'keep the sandbox, paused, when the command has ended')
    .option('-d, --detach', "start the command, print the agent's id, and return")
    .option('-n, --no-stdin', 'give the command no input and no terminal')
    .option('--allow-host <host>', "let it reach this host too, within the key's policy (repeatable)", collectRepeated);
}

function setupCommand(settings: () => Settings): Command {
  return new Command('setup')
    .description("as the operator, add a ready agent's template, secret and hosts to the config file")
    .argument('<name>', READY_AGENTS.map(({ name, title }) => `${name} (${title})`).join(', '))
    .addOption(
      new Option('--provider <name>', "whose models it calls (default: the agent's first)").choices(
        Object.keys(MODEL_PROVIDERS),
      ),
    )
    .option('--key <name>', 'the API key that gets the grants', 'default')
    .option('--packages', 'also let it reach npm and PyPI')
    .option('--secret-from-env', "have workers read the model's key from their own environment, and store nothing")
    .option('--dry-run', 'print the new config file and what it would grant, and change nothing')
    .action((name: string, flags: SetupFlags) =>
      runAndSetExitCode(1, async () => (await import('../../agent-setup.js')).setUpAgent(name, flags, settings())),
    );
}

export function agentCommand(settings: () => Settings, readVariable: EnvironmentReader): Command {
  const agent = new CommandWithTail('agent');
  const run = (action: (actions: typeof Actions) => Promise<number>): Promise<void> =>
    runAndSetExitCode(EXIT_CODES.fumehoodFailed, async () => action(await import('./actions.js')));

  withFollowOptions(withUsageExitCode(agent, EXIT_CODES.fumehoodFailed))
    .summary('run a coding agent on a copy of this git checkout, and get its patch')
    .description(
      "Copy this git checkout into a sandbox's /workspace, run the command there, and show and save what it changed. " +
        'The checkout is untouched unless --apply is given.',
    )
    .usage('[options] -- <command...>')
    .enablePositionalOptions()
    .option('-t, --template <name>', "default: a ready agent's own, or base")
    .option('-e, --env <name=value>', 'set a variable; a bare name passes on yours (repeatable)', collectRepeated)
    .option('--secret <name>', "let it use this secret of the operator's too (repeatable)", collectRepeated)
    .option('--no-history', 'copy only the latest commit')
    .option(
      '--pause-after-ms <n>',
      'pause when nobody has been attached for this long (default: an hour)',
      parsePlainNumber,
    )
    .showHelpAfterError('The command goes after --, as in: fumehood agent -- pi')
    .addHelpText('after', HELP)
    .addHelpText('afterAll', ACCESS_HELP)
    .action((flags: Actions.StartFlags) =>
      run(async ({ startAgent }) => {
        if (!agent.tail) throw new OperatorError('Give a command after --, as in: fumehood agent -- pi');
        return startAgent(agent.tail, flags, settings(), readVariable);
      }),
    )
    .hook('preSubcommand', (_agent, subcommand) => {
      const early = agent.options.find((option) => agent.getOptionValueSource(option.attributeName()) === 'cli');
      if (early) agent.error(`error: put ${early.long} after "${subcommand.name()}".`);
      if (agent.tail && subcommand.name() !== 'attach') agent.error(`error: "${subcommand.name()}" takes no command.`);
    });

  const ID_HELP = 'its first characters will do (default: the one agent of this checkout)';
  agent
    .command('list')
    .description("list this key's agents, newest first")
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) => run(({ listAgents }) => listAgents(json, settings())));
  withFollowOptions(agent.command('attach'))
    .description('come back to an agent, or start another command in its sandbox')
    .usage('[options] [id] [-- <command...>]')
    .argument('[id]', ID_HELP)
    .action((id: string | undefined, flags: Actions.StartFlags) =>
      run(({ attachAgent }) => attachAgent(id, agent.tail, flags, settings())),
    );
  withPatchOptions(agent.command('diff'))
    .description('show and save the changes so far; with "--patch -" the patch goes to stdout')
    .argument('[id]', ID_HELP)
    .option('--json', 'print every change and denied host as JSON')
    .action((id: string | undefined, flags: PatchFlags) => run(({ showDiff }) => showDiff(id, flags, settings())));
  agent
    .command('apply')
    .description('check a saved patch, and apply it to this checkout wholly or not at all')
    .argument('<file>')
    .option('--dry-run', 'only list its changes and warnings, all of them')
    .action((file: string, { dryRun }: { dryRun?: boolean }) =>
      run(({ applySavedPatch }) => applySavedPatch(file, dryRun)),
    );
  agent
    .command('kill')
    .description('end agents, with their files')
    .argument('<ids...>', 'from "fumehood agent list"')
    .action((ids: string[]) => run(({ killAgents }) => killAgents(ids, settings())));
  return agent.addCommand(setupCommand(settings));
}
