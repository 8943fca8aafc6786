// Turns a template's YAML file into a build's steps. Its fields are those of a template in the config file, as far as a
// caller may set them.
import { z } from 'zod';
import { templateSchema } from '../../../core/config/file-schema.js';
import { installCommands, PATH_WITH_NPM_PROGRAMS } from '../../../core/config/install-commands.js';
import { joinPackages, NO_PACKAGES } from '../../../core/config/template.js';
import { YamlFile } from '../../../core/config/yaml-file.js';
import { formatFieldPath } from '../../../core/contract/validation.js';
import { OperatorError } from '../../../core/system/errors.js';
import { type DefinedStep, type TemplateDefinition, toCommandLine, waitForPort } from './definition.js';

const DEFAULT_BASE = 'base';

const fileSchema = templateSchema
  .pick({ from: true, apt: true, pip: true, npm: true, run: true, start: true, readyPort: true })
  .extend({
    image: z.string().min(1).nullish(),
    env: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()], 'must be a text.')).nullish(),
    copy: z.record(z.string(), z.string().min(1)).nullish(),
    workdir: z.string().min(1).nullish(),
  })
  .refine(({ from, image }) => !(from && image), 'has both from and image. Keep one.')
  .refine(({ start, readyPort }) => start || !readyPort, {
    path: ['readyPort'],
    error: 'needs a start command beside it.',
  });

function parseFile(source: YamlFile, file: string): z.infer<typeof fileSchema> {
  const parsed = source.data === undefined ? undefined : fileSchema.safeParse(source.data);
  const shapeIssues = (parsed?.error?.issues ?? []).map((issue) => {
    const isUnknown = issue.code === 'unrecognized_keys';
    const path = [...issue.path, ...(isUnknown ? issue.keys.slice(0, 1) : [])].map((part) =>
      typeof part === 'number' ? part : String(part),
    );
    const message = isUnknown
      ? `is not a field. There are: ${Object.keys(fileSchema.shape).join(', ')}.`
      : issue.message;
    return { line: source.lineOf(path), message: `${formatFieldPath(path) || 'the file'}: ${message}` };
  });
  const issues = [...source.issues, ...shapeIssues];
  if (parsed?.data && issues.length === 0) return parsed.data;
  throw new OperatorError(issues.map(({ line, message }) => `${file}:${line}: ${message}`).join(' '));
}

/** `file` is only for messages. */
export function parseYamlDefinition(text: string, file: string): TemplateDefinition {
  const source = new YamlFile(text);
  const entry = parseFile(source, file);
  const packages = joinPackages(NO_PACKAGES, entry);
  const asRoot = (argv: readonly string[]): DefinedStep => ({ type: 'RUN', args: [toCommandLine(argv), 'root'] });
  const steps = installCommands(packages).map(asRoot);
  if (packages.npm.length > 0) steps.push({ type: 'ENV', args: ['PATH', PATH_WITH_NPM_PROGRAMS], persist: true });
  // A number such as 3.10 is taken as it was written.
  const variables = Object.entries(entry.env ?? {}).flatMap(([name, value]) => [
    name,
    typeof value === 'string' ? value : (source.sourceTextAt(['env', name]) ?? String(value)),
  ]);
  if (variables.length > 0) steps.push({ type: 'ENV', args: variables, persist: true });
  if (entry.workdir) steps.push({ type: 'WORKDIR', args: [entry.workdir] });
  for (const [path, target] of Object.entries(entry.copy ?? {}))
    steps.push({ type: 'COPY', sources: [path], target, mode: '' });
  for (const script of entry.run ?? []) steps.push({ type: 'RUN', args: [`set -e\n${script}`] });
  return {
    ...(entry.image ? { fromImage: entry.image } : { fromTemplate: entry.from ?? DEFAULT_BASE }),
    steps,
    startCmd: entry.start,
    readyCmd: entry.readyPort ? waitForPort(entry.readyPort) : undefined,
    notices: [],
  };
}
