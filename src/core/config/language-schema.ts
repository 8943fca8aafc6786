// The schema of the config file's `languages` section.
import { z } from 'zod';
import { argumentSchema, boundedList, environmentSchema } from '../contract/fields.js';
import { partialLimitsSchema } from '../contract/limits.js';
import { findPlaceholderMistake } from '../languages/placeholders.js';
import { imageNameSchema, packagesSchema, stepsSchema } from './image-fields.js';

const MAX_LANGUAGES = 256;
const MAX_ARGUMENTS = 128;
const SHELL_OPERATORS = ['&&', '||', '|', '>', '<'];

function findShellMistake(argument: string, index: number): string | undefined {
  if (index === 0 && argument === '') return 'must name a program.';
  if (index === 0 && /^[\w./+-]+ +[-{]/.test(argument)) return 'has a space. Put a comma after each argument.';
  if (!SHELL_OPERATORS.includes(argument)) return undefined;
  return "means nothing here, because no shell reads the list. Run a script, as in: [sh, -c, 'one && two']";
}

function commandSchema(field?: 'build' | 'run'): z.ZodType<string[]> {
  const list = boundedList(argumentSchema, MAX_ARGUMENTS, 1).superRefine((argv, context) => {
    for (const [index, argument] of argv.entries()) {
      const message =
        findShellMistake(argument, index) ?? (field && findPlaceholderMistake(argument, field, argv.slice(0, index)));
      if (message) context.addIssue({ code: 'custom', path: [index], message });
    }
  });
  return z.preprocess((value, context) => {
    if (typeof value === 'string') {
      const example = field ? "[tclsh, '{{main}}']" : '[cobc, --version]';
      context.addIssue(`must be a list of arguments, because no shell reads it. Write it as in: ${example}`);
    }
    return value;
  }, list);
}

const variablesSchema = environmentSchema.superRefine((variables, context) => {
  for (const [name, value] of Object.entries(variables)) {
    const message = findPlaceholderMistake(value, 'env');
    if (message) context.addIssue({ code: 'custom', path: [name], message });
  }
});

const aliasSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[\w#+.-]{1,48}$/, 'is no alias: use up to 48 letters, digits and the signs # + . _ -');

const languageSchema = z.strictObject({
  aliases: boundedList(aliasSchema, 16).nullish(),
  filename: z
    .string()
    .regex(/^\w[\w.-]{0,63}\.[\w+]{1,16}$/, 'must be a plain name with an extension, such as main.tcl.'),
  template: z.string().trim().toLowerCase().nullish(),
  description: z.string().max(1000).nullish(),
  apt: packagesSchema,
  conda: boundedList(
    z.string().regex(/^\w[\w.*=<>!,+-]{0,255}$/, 'is no package of conda-forge: give a name, or name=version.'),
    256,
  ).nullish(),
  setup: stepsSchema,
  limits: partialLimitsSchema.nullish(),
  version: commandSchema(),
  env: variablesSchema.nullish(),
  build: commandSchema('build').nullish(),
  run: commandSchema('run'),
});
export type LanguageEntry = z.infer<typeof languageSchema>;

export const languagesSchema = z
  .record(imageNameSchema('language'), languageSchema)
  .refine((entries) => Object.keys(entries).length <= MAX_LANGUAGES, `has over ${MAX_LANGUAGES} languages.`);
