// E2B's routes that find, list, tag and delete templates. To E2B a snapshot is a kind of template, so two of them take one.
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { isReservedName, policyOf } from '../../../core/config/config.js';
import {
  assignTagsSchema,
  buildInfoSchema,
  buildsQuerySchema,
  pageQuerySchema,
  removeTagsSchema,
  tagInfoSchema,
  templateInfoSchema,
} from '../../../core/contract/e2b/templates.js';
import { DEFAULT_TAG } from '../../../core/contract/names.js';
import { quoteForMessage } from '../../../core/contract/problems.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { whyTemplateDenied } from '../../../core/policy/templates.js';
import type { Caller } from '../../../core/store/api-keys.js';
import { snapshotIdOf } from '../../sandboxes/snapshots.js';
import type { Services } from '../../services.js';
import { tooManyTags } from '../../templates/build-service.js';
import { type Catalogue, type FoundEntry, templateNotFound } from '../../templates/catalogue.js';
import { ERROR_RESPONSES, NO_CONTENT_RESPONSES, type OperationDocs } from './route-parts.js';
import { describeTemplate, toBuildInfo } from './template-replies.js';

export const templateParamsSchema = z.object({ templateID: z.string().describe("A template's id or name.") });

export function templateOperation(operationId: string, summary: string): OperationDocs {
  return { tags: ['templates'], operationId, summary };
}

export function registerTemplateRoutes(app: FastifyInstance, services: Services): void {
  registerExists(app, services);
  registerLists(app, services);
  registerTags(app, services);
  registerDelete(app, services);
}

function registerExists(app: FastifyInstance, { config, snapshots, catalogue }: Services): void {
  const schema = {
    ...templateOperation(
      'findTemplate',
      'Whether this key can create sandboxes from a template or a snapshot of this name',
    ),
    params: z.object({ name: z.string() }),
    response: {
      200: z.object({ templateID: z.string(), public: z.boolean() }).describe('It can.'),
      ...ERROR_RESPONSES,
    },
  };
  app.withTypeProvider<ZodTypeProvider>().get('/templates/aliases/:name', { schema }, async (request) => {
    const { params, keyName } = request;
    const isOperators = isReservedName(config(), params.name);
    const snapshot = isOperators ? undefined : await snapshots.find(request, params.name);
    const template = await (snapshot ? catalogue.findPinned(snapshot) : catalogue.find(request, params.name));
    // The SDKs take a 403 to mean that the template exists, so one that the key may not use is not found either.
    if (!template || whyTemplateDenied(template, policyOf(config(), keyName))) throw templateNotFound(params.name);
    if (snapshot) return { templateID: snapshotIdOf(snapshot, keyName), public: false };
    const entry = isOperators ? undefined : await catalogue.findEntry(request, params.name);
    return { templateID: entry?.record.id ?? template.name, public: entry?.isShared ?? false };
  });
}

function registerLists(scope: FastifyInstance, { catalogue, templateRecords }: Services): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const listSchema = {
    ...templateOperation(
      'listBuiltTemplates',
      'The built templates that this key can use. X-Next-Token leads to the next page',
    ),
    querystring: pageQuerySchema,
    response: { 200: z.array(templateInfoSchema).describe('A page, by name.'), ...ERROR_RESPONSES },
  };
  app.get('/v2/templates', { schema: listSchema }, async (request, reply) => {
    const entries = (await catalogue.listEntries(request)).sort((a, b) => (a.name < b.name ? -1 : 1));
    const page = pageOf(entries, ({ name }) => name, request.query, reply);
    const infos = await Promise.all(page.map((entry) => describeTemplate(entry, request.keyName, templateRecords)));
    return infos.filter((info) => info !== undefined);
  });

  const getSchema = {
    ...templateOperation('getBuiltTemplate', 'A built template'),
    params: templateParamsSchema,
    response: { 200: templateInfoSchema.describe('The template.'), ...ERROR_RESPONSES },
  };
  app.get('/v2/templates/:templateID', { schema: getSchema }, async (request) => {
    const { templateID } = request.params;
    const info = await describeTemplate(
      await requireEntry(catalogue, request, templateID),
      request.keyName,
      templateRecords,
    );
    if (!info) throw templateNotFound(templateID);
    return info;
  });

  const buildsSchema = {
    ...templateOperation('listBuilds', 'The builds that a template still keeps. X-Next-Token leads to the next page'),
    params: templateParamsSchema,
    querystring: buildsQuerySchema,
    response: { 200: z.array(buildInfoSchema).describe('A page, the newest first.'), ...ERROR_RESPONSES },
  };
  app.get('/templates/:templateID/builds', { schema: buildsSchema }, async (request, reply) => {
    const { statuses, tags } = request.query;
    const { record } = await requireEntry(catalogue, request, request.params.templateID);
    const builds = (await templateRecords.buildsOf(record.id))
      .map((build, index) => ({ ...toBuildInfo(build, record), position: String(index).padStart(4, '0') }))
      .filter(
        (build) =>
          (statuses?.includes(build.status) ?? true) && (tags?.some((tag) => build.tags.includes(tag)) ?? true),
      );
    return pageOf(builds, ({ position }) => position, request.query, reply);
  });
}

function registerTags(scope: FastifyInstance, { catalogue, templateRecords }: Services): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const listSchema = {
    ...templateOperation('listTags', "A template's tags"),
    params: templateParamsSchema,
    response: { 200: z.array(tagInfoSchema).describe('By name.'), ...ERROR_RESPONSES },
  };
  app.get('/templates/:templateID/tags', { schema: listSchema }, async (request) => {
    const { record } = await requireEntry(catalogue, request, request.params.templateID);
    return (await templateRecords.buildsOf(record.id))
      .map((build) => toBuildInfo(build, record))
      .flatMap(({ tags, buildID, updatedAt }) => tags.map((tag) => ({ tag, buildID, createdAt: updatedAt })))
      .sort((a, b) => (a.tag < b.tag ? -1 : 1));
  });

  const assignSchema = {
    ...templateOperation('assignTags', 'Point tags to a build that is ready'),
    body: assignTagsSchema,
    response: {
      201: z.object({ buildID: z.string(), tags: z.array(z.string()) }).describe('Done.'),
      ...ERROR_RESPONSES,
    },
  };
  app.post('/templates/tags', { schema: assignSchema }, async (request, reply) => {
    const { target } = request.body;
    const tags = [...new Set(request.body.tags)];
    const { record, tag } = await catalogue.requireOwnEntry(request, target);
    const build = await catalogue.findReadyBuild(record, tag);
    const outcome = build && (await templateRecords.changeTags(record.id, tags, build.id));
    if (outcome === 'tooManyTags') throw tooManyTags();
    if (!build || outcome === 'gone') throw templateNotFound(target);
    return reply.status(201).send({ buildID: build.id, tags });
  });

  const removeSchema = {
    ...templateOperation('removeTags', 'Remove tags'),
    body: removeTagsSchema,
    response: NO_CONTENT_RESPONSES,
  };
  app.delete('/templates/tags', { schema: removeSchema }, async (request, reply) => {
    const { name, tags } = request.body;
    const { record, tag } = await catalogue.requireOwnEntry(request, name);
    if (tag !== undefined) throw new SandboxError('invalid', 'name: give it with no tag.');
    if (tags.includes(DEFAULT_TAG))
      throw new SandboxError('invalid', `tags: "${DEFAULT_TAG}" can be moved, but not removed.`);
    await templateRecords.changeTags(record.id, tags);
    return reply.status(204).send();
  });
}

function registerDelete(app: FastifyInstance, { snapshots, catalogue, templateRecords }: Services): void {
  const schema = {
    ...templateOperation(
      'deleteTemplate',
      "Delete a built template or a snapshot. With no tag, a snapshot's name stands for all of its tags",
    ),
    params: templateParamsSchema,
    response: NO_CONTENT_RESPONSES,
  };
  app.withTypeProvider<ZodTypeProvider>().delete('/templates/:templateID', { schema }, async (request, reply) => {
    const { templateID } = request.params;
    if (await snapshots.delete(request, templateID)) return reply.status(204).send();
    const { record, tag } = await catalogue.requireOwnEntry(request, templateID);
    if (tag !== undefined) {
      throw new SandboxError(
        'invalid',
        `${quoteForMessage(templateID)} has a tag. Delete the whole template, or remove the tag.`,
      );
    }
    if (!(await templateRecords.erase(record.id))) throw templateNotFound(templateID);
    return reply.status(204).send();
  });
}

async function requireEntry(catalogue: Catalogue, caller: Caller, text: string): Promise<FoundEntry> {
  const entry = await catalogue.findEntry(caller, text);
  if (!entry) throw templateNotFound(text);
  return entry;
}

/** The items must be in the order of their keys. The last key of a page is the token for the next. */
function pageOf<T>(
  items: readonly T[],
  keyOf: (item: T) => string,
  query: z.infer<typeof pageQuerySchema>,
  reply: FastifyReply,
): T[] {
  const { limit, nextToken } = query;
  const after = Buffer.from(nextToken ?? '', 'base64url').toString();
  const remaining = items.filter((item) => keyOf(item) > after);
  const last = remaining.length > limit ? remaining[limit - 1] : undefined;
  if (last) reply.header('x-next-token', Buffer.from(keyOf(last)).toString('base64url'));
  return remaining.slice(0, limit);
}
