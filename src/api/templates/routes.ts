// The routes that tell a caller which languages and templates its key can run.
import type { FastifyInstance, FastifySchema } from 'fastify';
import type { z } from 'zod';
import { BUILT_DESCRIPTION, givesRootToBuilt } from '../../core/config/built-template.js';
import { type Config, isReservedName, policyOf } from '../../core/config/config.js';
import { BUILT_TEMPLATES, type Template } from '../../core/config/template.js';
import { languagesSchema, templatesSchema } from '../../core/contract/catalog.js';
import { type Limits, mergeLimits, resolveLimits } from '../../core/contract/limits.js';
import { SANDBOX_HOME } from '../../core/contract/sandbox.js';
import { templateLimits } from '../../core/planning/plan.js';
import { whyTemplateDenied } from '../../core/policy/templates.js';
import type { Caller } from '../../core/store/api-keys.js';
import { smallestHost, workersAbleToServe, workersServing } from '../../core/store/worker-registry.js';
import type { FleetSnapshot } from '../fleet.js';
import { AUTHENTICATED_ROUTE_PROBLEMS, jsonResponse, problemResponses } from '../http/response-schemas.js';
import type { Services } from '../services.js';

type ListedTemplate = z.infer<typeof templatesSchema>['templates'][number];
type InstallableLanguage = z.infer<typeof languagesSchema>['installable'][number];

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
    const snapshot = await services.fleet.current();
    const config = services.config();
    const runnable = findRunnableTemplates(snapshot, config, keyName);
    const languages = config.languages.flatMap(({ name, aliases, template, build }) => {
      const found = runnable.find((candidate) => candidate.template.name === template);
      const version = found?.versions[name];
      if (!version) return [];
      return { name, aliases, version, compiled: build !== undefined, template, ...found.imageAndLimits };
    });
    return { languages, installable: findInstallableLanguages(snapshot, config, keyName) };
  });

  const listTemplates = catalogSchema('listTemplates', 'The templates that this key can run now', templatesSchema);
  app.get('/v1/templates', { schema: listTemplates }, async (request) => {
    const built = await describeBuiltTemplates(services, request);
    const runnable = findRunnableTemplates(await services.fleet.current(), services.config(), request.keyName).filter(
      ({ template }) => !built.some(({ name }) => name === template.name),
    );
    const templates = runnable.map(({ template, description, versions, imageAndLimits }) => ({
      name: template.name,
      description,
      instructions: template.instructions ?? null,
      root: template.root,
      workdir: SANDBOX_HOME,
      network: template.network,
      languages: toLanguageList(versions),
      ...imageAndLimits,
    }));
    return { templates: [...templates, ...built] };
  });
}

function toLanguageList(versions: Record<string, string>): { name: string; version: string }[] {
  return Object.entries(versions).map(([name, version]) => ({ name, version }));
}

/** Each is described by the build that has its default tag. */
async function describeBuiltTemplates(
  { catalogue, fleet, config }: Services,
  caller: Caller,
): Promise<ListedTemplate[]> {
  const policy = policyOf(config(), caller.keyName);
  const entries = (await catalogue.listEntries(caller)).filter(({ name }) => !isReservedName(config(), name));
  if (entries.length === 0) return [];
  const host = smallestHost(workersServing((await fleet.recent()).workers, BUILT_TEMPLATES));
  // No host's size is known while no worker can run a built template.
  if (!Number.isFinite(host.cpus)) return [];
  const builds = await Promise.all(entries.map(({ record }) => catalogue.findReadyBuild(record)));
  return entries.flatMap(({ name }, index) => {
    const image = builds[index]?.image;
    if (!image) return [];
    const { defaults, max } = templateLimits({ limits: mergeLimits({}, image.limits) }, config(), host, policy);
    return {
      name,
      description: BUILT_DESCRIPTION,
      instructions: null,
      root: givesRootToBuilt(policy),
      workdir: image.workdir ?? SANDBOX_HOME,
      network: { allow: [], secrets: [] },
      languages: toLanguageList(image.versions),
      image: image.id,
      defaultLimits: resolveLimits({}, defaults, max),
      maxLimits: max,
    };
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

/** Returns the languages whose image a ready worker would build for the key's first execution. */
function findInstallableLanguages(snapshot: FleetSnapshot, config: Config, keyName: string): InstallableLanguage[] {
  const policy = policyOf(config, keyName);
  return config.languages.flatMap(({ name, aliases, template: templateName, build }) => {
    const template = config.templates.get(templateName);
    if (!template || snapshot.installedTemplate(template) || whyTemplateDenied(template, policy)) return [];
    const hasLanguage = template.languages.some((language) => language.name === name);
    if (!hasLanguage || workersAbleToServe(snapshot.ready, templateName, policy.runtime).length === 0) return [];
    const isBuilding = snapshot.buildProgressOf(templateName) !== undefined;
    return { name, aliases: [...aliases], compiled: build !== undefined, template: templateName, isBuilding };
  });
}

function findRunnableTemplates(snapshot: FleetSnapshot, config: Config, keyName: string): RunnableTemplate[] {
  const policy = policyOf(config, keyName);
  return [...config.templates.values()].flatMap((template) => {
    const installed = snapshot.installedTemplate(template);
    if (!installed || whyTemplateDenied(template, policy) || snapshot.lacksTemplate(template, policy.runtime)) {
      return [];
    }
    const { defaults, max } = templateLimits(template, config, snapshot.hostSizeFor(template), policy);
    return {
      template,
      description: installed.description ?? template.description,
      versions: installed.versions,
      imageAndLimits: { image: installed.image, defaultLimits: resolveLimits({}, defaults, max), maxLimits: max },
    };
  });
}
