// `fumehood templates build`: reads the definition, uploads its files, and follows the build to its end.
import { readdir, readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { BuildHandle, TemplateClient } from '../../../client/templates.js';
import type { BuildStep } from '../../../core/contract/builds.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { codeOf, messageOf, OperatorError } from '../../../core/system/errors.js';
import { printToStderr, printToStdout } from '../../../core/system/terminal.js';
import { printNotice, toPrintable } from '../reporting.js';
import { BuildFolder, type Upload } from './build-folder.js';
import { type TemplateDefinition, waitForPort } from './definition.js';
import { parseDockerfile } from './dockerfile.js';
import { parseYamlDefinition } from './yaml-definition.js';

const DEFAULT_FILES = ['Dockerfile', 'template.yaml'];
const MAX_DEFINITION_BYTES = 1024 * 1024;

export interface BuildFlags {
  file?: string;
  buildArg?: string[];
  cache: boolean;
  start?: string;
  readyPort?: number;
  cpus?: number;
  memoryMb?: number;
}

export async function buildTemplate(
  client: TemplateClient,
  name: string,
  path: string,
  flags: BuildFlags,
): Promise<number> {
  const { definition, uploads, steps } = await prepareBuild(path, flags).catch((error: unknown) => {
    throw codeOf(error) ? new OperatorError(messageOf(error)) : error;
  });
  for (const notice of definition.notices) printNotice(notice);
  const build = await client.begin({ name, cpuCount: flags.cpus, memoryMB: flags.memoryMb });
  for (const { step, pack } of uploads) await client.upload(build, step.filesHash, pack);
  const { fromImage, fromTemplate } = definition;
  const startCmd = flags.start ?? definition.startCmd;
  const readyCmd = flags.readyPort ? waitForPort(flags.readyPort) : definition.readyCmd;
  await client.start(build, { fromImage, fromTemplate, steps, startCmd, readyCmd, force: !flags.cache });
  const exitCode = await followBuild(client, build, printToStderr);
  if (exitCode === 0) printToStdout(name);
  return exitCode;
}

/** Prints the build's log as it grows, and returns the exit code. */
export async function followBuild(
  client: TemplateClient,
  build: BuildHandle,
  print: (line: string) => void,
): Promise<number> {
  const { status, reason } = await client.follow(build, ({ level, message }) => {
    print(`${level === 'warn' ? 'warning: ' : ''}${toPrintable(message.replaceAll('\t', '  '))}`);
  });
  if (status === 'ready') return 0;
  const [cause = 'The build has not been started.', ...output] = reason?.message.split('\n') ?? [];
  printNotice(`error: ${cause}`);
  for (const line of output) printToStderr(`  ${toPrintable(line.replaceAll('\t', '  '))}`);
  return 1;
}

/** All that can be wrong with the files is found before the server is called. */
async function prepareBuild(
  path: string,
  flags: BuildFlags,
): Promise<{ definition: TemplateDefinition; uploads: Upload[]; steps: BuildStep[] }> {
  const isFolder = (await stat(path)).isDirectory();
  const file = flags.file ?? (isFolder ? await findDefinition(path) : path);
  if ((await stat(file)).size > MAX_DEFINITION_BYTES)
    throw new OperatorError(`${file} is over ${MAX_DEFINITION_BYTES} bytes.`);
  const text = await readFile(file, 'utf8');
  const definition = /\.ya?ml$/i.test(file)
    ? parseYamlDefinition(text, file)
    : parseDockerfile(text, file, parseBuildArguments(flags));
  const folder = await BuildFolder.open(isFolder ? path : dirname(path));
  const uploads: Upload[] = [];
  const steps: BuildStep[] = [];
  for (const step of definition.steps) {
    if (step.type !== 'COPY') {
      steps.push(step);
      continue;
    }
    const upload = await folder.prepare(step);
    uploads.push(upload);
    steps.push(upload.step);
  }
  return { definition, uploads, steps };
}

/** Letter case does not matter, and .yml is as good as .yaml. */
async function findDefinition(folder: string): Promise<string> {
  const names = await readdir(folder);
  for (const wanted of DEFAULT_FILES) {
    const name = names.find((each) => each.toLowerCase().replace(/\.yml$/, '.yaml') === wanted.toLowerCase());
    if (name) return join(folder, name);
  }
  throw new OperatorError(`${folder} has no ${DEFAULT_FILES.join(' or ')}. Name the file with --file.`);
}

function parseBuildArguments({ buildArg = [] }: BuildFlags): Map<string, string> {
  return new Map(
    buildArg.map((pair) => {
      const equals = pair.indexOf('=');
      if (equals < 1) throw new OperatorError(`--build-arg: ${quoteForMessage(pair)} must be NAME=VALUE.`);
      return [pair.slice(0, equals), pair.slice(equals + 1)];
    }),
  );
}
