// The routes that tell a caller which languages and templates its key can run.
import type { FastifyInstance, FastifySchema } from 'fastify';
import type { z } from 'zod';
import { policyOf } from '../../core/config/config.js';
import type { Template } from '../../core/config/template.js';
import { languagesSchema, templatesSchema } from '../../core/contract/catalog.js';
import { type Limits, resolveLimits } from '../../core/contract/limits.js';
import { LANGUAGES } from '../../core/languages/index.js';
import { templateLimits } from '../../core/planning/plan.js';
import { whyTemplateDenied } from '../../core/policy/templates.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';

interface RunnableTemplate {
  template: Template;
  /** This describes the image that the workers have, which may be older than the config file. */
  description: string;
  /** The key is a language's name. */
  versions: Record<string, string>;
  /** Both routes give these fields as they are. */
  imageAndLimits: { image: string; defaultLimits: Limits; maxLimits: Limits };
}

export function registerCatalogRoutes(app: FastifyInstance, services: Services): void {
  const listLanguages = catalogSchema('listLanguages', 'The languages that this key can run now', languagesSchema);
  app.get('/v1/languages', { schema: listLanguages }, async ({ keyName }) => {
    const runnable = await findRunnableTemplates(services, keyName);
    const languages = LANGUAGES.flatMap(({ name, aliases, template, build }) => {
      const found = runnable.find((candidate) => candidate.template.name === template);
      const version = found?.versions[name];
      if (!version) return [];
      return { name, aliases, version, compiled: build !== undefined, template, ...found.imageAndLimits };
    });
    return { languages };
  });

  const listTemplates = catalogSchema('listTemplates', 'The templates that this key can run now', templatesSchema);
  app.get('/v1/templates', { schema: listTemplates }, async ({ keyName }) => {
    const runnable = await findRunnableTemplates(services, keyName);
    const templates = runnable.map(({ template, description, versions, imageAndLimits }) => ({
      name: template.name,
      description,
      instructions: template.instructions ?? null,
      root: template.root,
      network: template.network,
      languages: Object.entries(versions).map(([name, version]) => ({ name, version })),
      ...imageAndLimits,
    }));
    return { templates };
  });
}

function catalogSchema(operationId: string, summary: string, replySchema: z.ZodType): FastifySchema {
  return {
    tags: ['catalog'],
    operationId,
    summary,
    response: { 200: jsonResponse(`${summary}.`, replySchema), ...problemResponses(...AUTHENTICATED_ROUTE_PROBLEMS) },
  };
}

async function findRunnableTemplates({ fleet, config }: Services, keyName: string): Promise<RunnableTemplate[]> {
  const snapshot = await fleet.current();
  const policy = policyOf(config(), keyName);
  return [...config().templates.values()].flatMap((template) => {
    const installed = snapshot.installedTemplate(template);
    if (!installed || whyTemplateDenied(template, policy) || snapshot.lacksTemplate(template, policy.runtime)) {
      return [];
    }
    const { defaults, max } = templateLimits(template, config(), snapshot.hostSizeFor(template), policy);
    return {
      template,
      description: installed.description ?? template.description,
      versions: installed.versions,
      imageAndLimits: { image: installed.image, defaultLimits: resolveLimits({}, defaults, max), maxLimits: max },
    };
  });
}
