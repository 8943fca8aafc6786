// E2B's routes that build a template: `Template.build` calls them in the order in which they stand here.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { type BuildSpec, filesHashSchema, type RegistryLogin } from '../../../core/contract/builds.js';
import { unsupportedError } from '../../../core/contract/e2b/errors.js';
import {
  buildStatusQuerySchema,
  buildStatusReplySchema,
  newBuildReplySchema,
  newBuildSchema,
  type StartBuildBody,
  startBuildSchema,
  uploadReplySchema,
} from '../../../core/contract/e2b/templates.js';
import { rateLimited } from '../../../core/contract/quotas.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import type { Caller } from '../../../core/store/api-keys.js';
import { isSameSecret } from '../../../core/system/http.js';
import { withStreamedBody } from '../../http/streamed-body.js';
import type { Services } from '../../services.js';
import type { BuildService } from '../../templates/build-service.js';
import { TEMPLATE_ID_PATTERN } from '../../templates/catalogue.js';
import { UploadRefusedError } from '../../templates/upload-archive.js';
import { mendDockerfileSpec } from './dockerfile-steps.js';
import { ERROR_RESPONSES } from './route-parts.js';
import { templateOperation, templateParamsSchema } from './template-routes.js';

const FILES_URL = '/templates/:templateID/files/:hash';
const filesParamsSchema = templateParamsSchema.extend({ hash: filesHashSchema });
const buildParamsSchema = templateParamsSchema.extend({ buildID: z.string() });

/** The SDKs start from E2B's own images unless they are told otherwise, and we have a template in place of each. */
const TEMPLATES_BY_IMAGE = new Map([
  ['e2bdev/base', 'base'],
  ['e2bdev/code-interpreter', 'code-interpreter-v1'],
]);
/** A Dockerfile can name only an image, so an image's name with this prefix stands for a template. */
const TEMPLATE_PREFIX = 'template/';

export function registerBuildRoutes(
  scope: FastifyInstance,
  { builds, uploads, catalogue, templateRecords }: Services,
): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();
  const beginSchema = {
    ...templateOperation('beginBuild', 'Begin a build, which waits for its files and its steps'),
    body: newBuildSchema,
    response: { 202: newBuildReplySchema.describe('It is waiting.'), ...ERROR_RESPONSES },
  };
  app.post('/v3/templates', { schema: beginSchema }, async (request, reply) => {
    const { body, keyName } = request;
    const size = { cpus: body.cpuCount ?? undefined, memoryMb: body.memoryMB ?? undefined };
    const { templateId, buildId, name, tags } = await builds.begin(request, {
      name: body.name,
      tags: body.tags ?? [],
      size,
    });
    const names = [`${keyName.toLowerCase()}/${name}`];
    return reply
      .status(202)
      .send({ templateID: templateId, buildID: buildId, public: false, names, aliases: [name], tags });
  });

  const findUploadSchema = {
    ...templateOperation('findUpload', "Where to upload a COPY step's files, and whether they are there already"),
    params: filesParamsSchema,
    response: { 201: uploadReplySchema.describe('The place.'), ...ERROR_RESPONSES },
  };
  app.get(FILES_URL, { schema: findUploadSchema }, async (request, reply) => {
    const { templateID, hash } = request.params;
    const { record } = await catalogue.requireOwnEntry(request, templateID);
    const url = `${originOf(request)}/templates/${record.id}/files/${hash}?token=${record.uploadToken}`;
    return reply.status(201).send({ present: await uploads.keep(request, record, hash), url });
  });

  const startSchema = {
    ...templateOperation('startBuild', 'Give a build its steps, and have a worker run them'),
    params: buildParamsSchema,
    body: startBuildSchema,
    response: { 202: z.undefined().describe('A worker has it.'), ...ERROR_RESPONSES },
  };
  app.post('/v2/templates/:templateID/builds/:buildID', { schema: startSchema }, async (request, reply) => {
    const { owner, keyName, params, body } = request;
    const caller = { owner, keyName };
    const call = { action: 'build' as const, buildId: params.buildID, caller, requestId: request.id };
    await builds.start(params.templateID, call, () => toBuildSpec(body, caller, builds));
    return reply.status(202).send();
  });

  const statusSchema = {
    ...templateOperation('getBuildStatus', "A build's status, and a page of its log"),
    params: buildParamsSchema,
    querystring: buildStatusQuerySchema,
    response: { 200: buildStatusReplySchema.describe('The build.'), ...ERROR_RESPONSES },
  };
  app.get('/templates/:templateID/builds/:buildID/status', { schema: statusSchema }, async (request) => {
    const { params, query } = request;
    const { record } = await catalogue.requireOwnEntry(request, params.templateID);
    const build = await templateRecords.findBuild(record.id, params.buildID);
    if (!build) throw new SandboxError('not_found', 'There is no such build. A template keeps only its latest.');
    // The log is read after the status, so it is whole if the build has ended.
    const logEntries = await templateRecords.readLog(build.id, query.logsOffset, query.limit);
    return {
      templateID: record.id,
      buildID: build.id,
      status: build.status,
      logs: [],
      logEntries,
      reason: build.failure,
    };
  });
}

/** The SDKs send no API key with an upload, so its URL has a token. `scope` must leave bodies unread. */
export function registerUploadRoute(
  scope: FastifyInstance,
  { uploads, templateRecords, keys, config }: Services,
): void {
  const schema = {
    ...templateOperation('uploadFiles', "Upload a COPY step's files, as a tar archive, plain or in gzip"),
    security: [],
    params: filesParamsSchema,
    querystring: z.object({ token: z.string() }),
    response: { 204: z.undefined().describe('They are stored.'), ...ERROR_RESPONSES },
  };
  scope
    .withTypeProvider<ZodTypeProvider>()
    .put(FILES_URL, { schema, attachValidation: true, config: { streamsBody: true } }, async (request, reply) => {
      const { params, query, raw } = request;
      await withStreamedBody(raw, async (body) => {
        const template = TEMPLATE_ID_PATTERN.test(params.templateID)
          ? await templateRecords.find(params.templateID)
          : undefined;
        const keyName =
          template && isSameSecret(String(query.token), template.uploadToken) && (await keys.nameOf(template.owner));
        if (!keyName) throw new SandboxError('unauthenticated', 'The address for the upload is not valid any more.');
        // As on every route, a caller who is not known learns nothing else of its request.
        if (request.validationError) throw request.validationError;
        const rate = config().quotas.eachKey;
        const waitMs = await keys.admitOwner(template.owner, rate);
        if (waitMs > 0) throw rateLimited(rate, waitMs);
        await uploads.store({ owner: template.owner, keyName }, template, params.hash, body);
      }).catch((error: unknown) => {
        if (error instanceof UploadRefusedError) reply.raw.statusMessage = error.phrase;
        throw error;
      });
      return reply.status(204).send();
    });
}

/** The URL goes only to the caller, so the headers of a proxy in front need no trust. */
function originOf({ headers }: FastifyRequest): string {
  const firstOf = (name: string): string | undefined =>
    String(headers[name] ?? '')
      .split(',')[0]
      ?.trim() || undefined;
  return `${firstOf('x-forwarded-proto') === 'https' ? 'https' : 'http'}://${firstOf('x-forwarded-host') ?? headers.host}`;
}

async function toBuildSpec(body: StartBuildBody, caller: Caller, builds: BuildService): Promise<BuildSpec> {
  const { fromImage, fromTemplate, fromImageRegistry } = body;
  const name = fromTemplate ?? fromImage;
  if (!name || (fromTemplate && fromImage)) throw new SandboxError('invalid', 'Give either fromImage or fromTemplate.');
  const template = fromTemplate ?? templateOfImage(name);
  return mendDockerfileSpec({
    base: template
      ? await builds.findBase(caller, template)
      : { kind: 'registry', name: name.trim(), login: toLogin(fromImageRegistry) },
    steps: body.steps ?? [],
    force: body.force ?? false,
    startCommand: body.startCmd ?? undefined,
    readyCommand: body.readyCmd ?? undefined,
  });
}

function templateOfImage(image: string): string | undefined {
  if (image.startsWith(TEMPLATE_PREFIX)) return image.slice(TEMPLATE_PREFIX.length);
  return TEMPLATES_BY_IMAGE.get(image.replace(/^docker\.io\/|:latest$/g, ''));
}

function toLogin(registry: StartBuildBody['fromImageRegistry']): RegistryLogin | undefined {
  if (!registry) return undefined;
  if (registry.type === 'registry') return { username: registry.username, password: registry.password };
  if (registry.type === 'gcp') return { username: '_json_key', password: registry.serviceAccountJson };
  throw unsupportedError(
    "AWS's keys for a registry",
    'Give the user AWS, and the password from `aws ecr get-login-password`.',
  );
}
