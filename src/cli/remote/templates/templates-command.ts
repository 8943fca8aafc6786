import { Command, InvalidArgumentError } from 'commander';
import { TemplateClient } from '../../../client/templates.js';
import type { TemplateInfo } from '../../../core/contract/e2b/templates.js';
import { printTable, printToStdout } from '../../../core/system/terminal.js';
import type { Settings } from '../../../server/settings.js';
import { runAndSetExitCode } from '../reporting.js';
import { ACCESS_HELP, resolveServerAccess } from '../server-access.js';
import type { BuildFlags } from './build.js';

/** The server answers an upload only when it has all of it. */
const IDLE_TIMEOUT_MS = 10 * 60_000;

const BUILD_HELP = `
Examples:
  fumehood templates build tools                 from ./Dockerfile, or else ./template.yaml
  fumehood templates build tools:v2 ../tools
  fumehood templates build site site.yaml

The log goes to stderr. If you interrupt this command, the build goes on.`;

function parseWholeNumber(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

function toCells({ aliases, tags, buildStatus, diskSizeMB, updatedAt }: TemplateInfo): string[] {
  const size = diskSizeMB > 0 ? `${diskSizeMB} MiB` : '';
  return [aliases.join(), tags.join(), size, buildStatus, updatedAt.replace(/\.\d+/, '')];
}

async function listTemplates(client: TemplateClient, json: boolean | undefined): Promise<number> {
  const infos = await client.list();
  if (json) printToStdout(JSON.stringify(infos, null, 2));
  else printTable([['NAME', 'TAGS', 'SIZE', 'LATEST BUILD', 'UPDATED'], ...infos.map(toCells)]);
  return 0;
}

async function deleteTemplates(client: TemplateClient, names: readonly string[]): Promise<number> {
  for (const name of names) {
    await client.delete(name);
    printToStdout(name);
  }
  return 0;
}

export function templatesCommand(settings: () => Settings): Command {
  const runWithClient = (work: (client: TemplateClient) => Promise<number>): Promise<void> =>
    runAndSetExitCode(1, async () => {
      const access = await resolveServerAccess(settings());
      return work(new TemplateClient({ ...access, idleTimeoutMs: IDLE_TIMEOUT_MS }));
    });
  // The parsers are loaded only when needed, so that they do not delay `fumehood run`.
  const loadBuild = (): Promise<typeof import('./build.js')> => import('./build.js');
  const command = new Command('templates')
    .description("build this key's own templates, list them, or delete them")
    .addHelpText('afterAll', ACCESS_HELP);
  command
    .command('build')
    .description('build a template from a Dockerfile or from YAML, and show its progress')
    .argument('<name>', 'with a tag after a colon, if you want one')
    .argument('[path]', 'the folder that files are copied from, or a file in it', '.')
    .option('-f, --file <path>', 'the Dockerfile or the YAML file, if it is elsewhere')
    .option(
      '--build-arg <name=value>',
      "a value for a Dockerfile's ARG (repeatable)",
      (pair: string, pairs: string[] = []) => [...pairs, pair],
    )
    .option('--no-cache', 'run every step again')
    .option('--start <command>', 'a command that each sandbox runs as it starts')
    .option('--ready-port <port>', 'the port that it must open before a sandbox is returned', parseWholeNumber)
    .option('--cpus <cores>', "its sandboxes' cores (default: 2)", parseWholeNumber)
    .option('--memory-mb <mb>', "its sandboxes' memory (default: 1024)", parseWholeNumber)
    .addHelpText('after', BUILD_HELP)
    .action((name: string, path: string, flags: BuildFlags) =>
      runWithClient(async (client) => (await loadBuild()).buildTemplate(client, name, path, flags)),
    );
  command
    .command('list')
    .description('list the built templates that this key can use')
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) => runWithClient((client) => listTemplates(client, json)));
  command
    .command('logs')
    .description("print a build's log, and follow it if it is under way. The exit code is 1 if it failed")
    .argument('<name>')
    .argument('[build]', "a build's id (default: the latest)")
    .action((name: string, build: string | undefined) =>
      runWithClient(async (client) => {
        const { templateID, buildID } = await client.get(name);
        return (await loadBuild()).followBuild(client, { templateID, buildID: build ?? buildID }, printToStdout);
      }),
    );
  command
    .command('delete')
    .description(
      'delete templates, and print their names. Sandboxes and snapshots that were made from one go on working',
    )
    .argument('<names...>')
    .action((names: string[]) => runWithClient((client) => deleteTemplates(client, names)));
  return command;
}
