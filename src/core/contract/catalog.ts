// The responses of /v1/languages and /v1/templates.
import { z } from 'zod';
import { DEFAULT_LIMITS, limitsSchema, MAX_LIMITS, maxLimitsOnHost } from './limits.js';

const imageAndLimitsFields = {
  image: z
    .string()
    .describe(
      "The image's digest. Workers on different hosts may differ. A built template has its id in storage here.",
    ),
  defaultLimits: z.object(limitsSchema.shape),
  maxLimits: z.object(limitsSchema.shape),
};
const imageAndLimitsExample = {
  image: 'sha256:…',
  defaultLimits: DEFAULT_LIMITS,
  maxLimits: maxLimitsOnHost({ cpus: 4, memoryMb: 8192 }, MAX_LIMITS),
};

const languageSchema = z.object({
  name: z.string(),
  aliases: z.array(z.string()),
  version: z.string(),
  compiled: z.boolean(),
  template: z.string().describe('The one that it uses by default.'),
  ...imageAndLimitsFields,
});

const installableLanguageSchema = languageSchema
  .pick({ name: true, aliases: true, compiled: true, template: true })
  .extend({ isBuilding: z.boolean().describe('Whether a worker is building its image now.') });

export const languagesSchema = z
  .object({
    languages: z.array(languageSchema).describe('Those that are ready to run.'),
    installable: z
      .array(installableLanguageSchema)
      .describe('Those with no image yet. The first execution in one waits while a worker builds it.'),
  })
  .meta({
    id: 'Languages',
    examples: [
      {
        languages: [
          {
            name: 'python',
            aliases: ['py', 'python3'],
            version: '3.13.5',
            compiled: false,
            template: 'python',
            ...imageAndLimitsExample,
          },
        ],
        installable: [{ name: 'ruby', aliases: ['rb'], compiled: false, template: 'ruby', isBuilding: false }],
      },
    ],
  });

const templateSchema = z.object({
  name: z.string(),
  description: z.string(),
  instructions: z.string().nullable().describe("The operator's words for a model that uses it."),
  root: z.boolean().describe('Whether its sandboxes run as root, with a writable system. Executions never do.'),
  workdir: z.string().describe("Where its sandboxes' commands run, and where their relative paths start."),
  network: z
    .object({ allow: z.array(z.string()), secrets: z.array(z.string()) })
    .describe('What a request with no `network` asks for.'),
  languages: z.array(z.object({ name: z.string(), version: z.string() })).describe('The first is its default.'),
  ...imageAndLimitsFields,
});

export const templatesSchema = z.object({ templates: z.array(templateSchema) }).meta({
  id: 'Templates',
  examples: [
    {
      templates: [
        {
          name: 'python',
          description: 'Python with pytest.',
          instructions: null,
          root: false,
          workdir: '/home/user',
          network: { allow: [], secrets: [] },
          languages: [{ name: 'python', version: '3.13.5' }],
          ...imageAndLimitsExample,
        },
      ],
    },
  ],
});
