// E2B's control plane: the routes that take an API key, and that create, list and change sandboxes. Each translates
// its request into a call to a class of api/sandboxes/.

import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { isReservedName } from '../../../core/config/config.js';
import {
  sandboxHandleSchema,
  sandboxInfoSchema,
  sandboxMetricSchema,
} from '../../../core/contract/e2b/control-replies.js';
import {
  connectSchema,
  listQuerySchema,
  networkUpdateSchema,
  newSandboxSchema,
  secondsSchema,
} from '../../../core/contract/e2b/control-requests.js';
import { rejectIfGiven } from '../../../core/contract/e2b/errors.js';
import { DEFAULT_SANDBOX_TIMEOUT_MS, SandboxError } from '../../../core/contract/sandbox.js';
import { optionalBody } from '../../http/json-body.js';
import { checkTimeout } from '../../sandboxes/sandbox-limits.js';
import { filterAndPaginate } from './listing.js';
import { addSandboxToLog } from './log-fields.js';
import { toNetworkRequest } from './network.js';
import { toSandboxHandle, toSandboxInfo, toSandboxMetric } from './replies.js';
import { fromSnapshot, toCreateRequest } from './requests.js';
import {
  type ControlOptions,
  changeSandbox,
  ERROR_RESPONSES,
  NO_CONTENT_RESPONSES,
  type OperationDocs,
  operation,
  paramsSchema,
  rethrowGoneAsNotFound,
  waitingCallOf,
} from './route-parts.js';

export function registerControlRoutes(app: FastifyInstance, options: ControlOptions): void {
  registerCreate(app, options);
  registerList(app, options);
  registerConnect(app, options);
  registerGet(app, options);
  registerKill(app, options);
  registerSetTimeout(app, options);
  registerPause(app, options);
  registerSetPausedRetention(app, options);
  registerUpdateNetwork(app, options);
  registerMetrics(app, options);
}

function registerCreate(app: FastifyInstance, options: ControlOptions): void {
  const { sandboxCreator, snapshots, volumes, config, previewDomain } = options;
  const variants = [
    { url: '/v2/sandboxes', docs: operation('createSandbox', 'Create a sandbox') },
    { url: '/sandboxes', docs: olderOperation('createSandboxV1', 'POST /v2/sandboxes') },
  ];
  for (const { url, docs } of variants) {
    const schema = {
      ...docs,
      headers: z.looseObject({ 'idempotency-key': z.string().min(1).max(256).optional() }),
      body: optionalBody(newSandboxSchema),
      response: { 201: sandboxHandleSchema.describe('It is running.'), ...ERROR_RESPONSES },
    };
    app.withTypeProvider<ZodTypeProvider>().post(url, { schema }, async (request, reply) => {
      const { body, keyName } = request;
      const asked = toCreateRequest(body, request.headers['idempotency-key']);
      const snapshot = isReservedName(config(), body.templateID)
        ? undefined
        : await snapshots.find(request, body.templateID);
      const newSandbox = snapshot ? fromSnapshot(asked, snapshot, request) : asked;
      const volumeMounts = await volumes.resolveMounts(request.owner, body.volumeMounts ?? []);
      // Older SDKs send `true` whether or not their user asked for it, so only `false` counts here.
      const allowInternetAccess = body.allow_internet_access === false ? false : undefined;
      const network = toNetworkRequest(body.network ?? {}, allowInternetAccess, config(), keyName);
      const call = waitingCallOf(request, reply, options);
      const sandbox = await sandboxCreator.create(request, { ...newSandbox, network, volumeMounts }, call);
      addSandboxToLog(request, sandbox.id);
      return reply.status(201).send(toSandboxHandle(sandbox, previewDomain));
    });
  }
}

function registerList(app: FastifyInstance, { sandboxes, previewDomain }: ControlOptions): void {
  const variants = [
    {
      url: '/v2/sandboxes',
      docs: operation('listSandboxes', "This key's sandboxes. X-Next-Token leads to the next page"),
    },
    {
      url: '/sandboxes',
      docs: olderOperation('listSandboxesV1', 'GET /v2/sandboxes, with all that are running'),
      fixedQuery: { state: 'running', limit: Infinity },
    },
  ];
  for (const { url, docs, fixedQuery } of variants) {
    const schema = {
      ...docs,
      querystring: listQuerySchema,
      response: { 200: z.array(sandboxInfoSchema).describe('A page.'), ...ERROR_RESPONSES },
    };
    app.withTypeProvider<ZodTypeProvider>().get(url, { schema }, async (request, reply) => {
      const owned = await sandboxes.list(request.owner);
      const { page, nextToken } = filterAndPaginate(owned, { ...request.query, ...fixedQuery });
      if (nextToken) reply.header('x-next-token', nextToken);
      return page.map((sandbox) => toSandboxInfo(sandbox, previewDomain));
    });
  }
}

function registerConnect(app: FastifyInstance, { sandboxes, config, previewDomain }: ControlOptions): void {
  const variants = [
    {
      url: '/v2/sandboxes/:sandboxID/connect',
      docs: operation('connectSandbox', "Get a sandbox's tokens, and resume it if it is paused"),
    },
    { url: '/sandboxes/:sandboxID/connect', docs: olderOperation('connectSandboxV1', 'connect') },
    { url: '/sandboxes/:sandboxID/resume', docs: olderOperation('resumeSandbox', 'connect'), mustBePaused: true },
  ];
  for (const { url, docs, mustBePaused } of variants) {
    const schema = {
      ...docs,
      params: paramsSchema,
      body: optionalBody(connectSchema),
      response: {
        200: sandboxHandleSchema.describe('It was running.'),
        201: sandboxHandleSchema.describe('It was paused.'),
        ...ERROR_RESPONSES,
      },
    };
    app.withTypeProvider<ZodTypeProvider>().post(url, { schema }, async (request, reply) => {
      const { timeout, memory, cpuCount, memoryMB } = request.body;
      rejectIfGiven(cpuCount ?? memoryMB, 'resizing a sandbox');
      const defaultMs = Math.min(DEFAULT_SANDBOX_TIMEOUT_MS, config().sandboxes.maxLifetimeMs);
      const ms = timeout == null ? defaultMs : timeout * 1000;
      checkTimeout(config(), ms);
      if (memory === false) await changeSandbox(sandboxes, request, { action: 'dropMemory' });
      const sandbox = await changeSandbox(sandboxes, request, { action: 'wake', ms });
      const wasPaused = sandbox.stateChanged;
      if (mustBePaused && !wasPaused) throw new SandboxError('conflict', 'The sandbox is running already.');
      return reply.status(wasPaused ? 201 : 200).send(toSandboxHandle(sandbox, previewDomain));
    });
  }
}

function registerGet(app: FastifyInstance, { sandboxes, previewDomain }: ControlOptions): void {
  const schema = {
    ...operation('getSandbox', 'A sandbox'),
    params: paramsSchema,
    response: { 200: sandboxInfoSchema.describe('The sandbox.'), ...ERROR_RESPONSES },
  };
  app.withTypeProvider<ZodTypeProvider>().get('/sandboxes/:sandboxID', { schema }, async (request) => {
    const sandbox = await changeSandbox(sandboxes, request, { action: 'look' });
    return toSandboxInfo(sandbox, previewDomain);
  });
}

function registerKill(app: FastifyInstance, { sandboxes }: ControlOptions): void {
  const schema = { ...operation('killSandbox', 'End a sandbox'), params: paramsSchema, response: NO_CONTENT_RESPONSES };
  const config = { relievesLoad: true };
  app
    .withTypeProvider<ZodTypeProvider>()
    .delete('/sandboxes/:sandboxID', { schema, config }, async (request, reply) => {
      addSandboxToLog(request, request.params.sandboxID);
      await sandboxes.kill(request.owner, request.params.sandboxID).catch(rethrowGoneAsNotFound);
      return reply.status(204).send();
    });
}

function registerSetTimeout(app: FastifyInstance, { sandboxes }: ControlOptions): void {
  const schema = {
    ...operation('setSandboxTimeout', 'Set the seconds from now until its timeout'),
    params: paramsSchema,
    body: z.object({ timeout: secondsSchema }),
    response: NO_CONTENT_RESPONSES,
  };
  app.withTypeProvider<ZodTypeProvider>().post('/sandboxes/:sandboxID/timeout', { schema }, async (request, reply) => {
    await changeSandbox(sandboxes, request, { action: 'setTimeout', ms: request.body.timeout * 1000 });
    return reply.status(204).send();
  });
}

function registerPause(app: FastifyInstance, { sandboxes }: ControlOptions): void {
  const schema = {
    ...operation('pauseSandbox', 'Freeze a sandbox, and save its files. 409 if it is paused already'),
    params: paramsSchema,
    body: optionalBody(connectSchema.pick({ memory: true })),
    response: NO_CONTENT_RESPONSES,
  };
  app.withTypeProvider<ZodTypeProvider>().post('/sandboxes/:sandboxID/pause', { schema }, async (request, reply) => {
    const action = request.body.memory === false ? 'pauseWithoutMemory' : 'pause';
    const { stateChanged } = await changeSandbox(sandboxes, request, { action });
    if (!stateChanged) throw new SandboxError('conflict', 'The sandbox is paused already.');
    return reply.status(204).send();
  });
}

function registerSetPausedRetention(app: FastifyInstance, { sandboxes, config }: ControlOptions): void {
  const url = '/sandboxes/:sandboxID/paused-retention';
  const schema = {
    ...operation('setPausedRetention', 'Set how long it may stay paused. Null is the most that is allowed'),
    params: paramsSchema,
    body: z.object({ pausedRetentionSeconds: secondsSchema.min(1).nullable() }),
    response: NO_CONTENT_RESPONSES,
  };
  app.withTypeProvider<ZodTypeProvider>().put(url, { schema }, async (request, reply) => {
    const seconds = request.body.pausedRetentionSeconds;
    const ms = seconds === null ? config().sandboxes.maxPausedMs : seconds * 1000;
    await changeSandbox(sandboxes, request, { action: 'setPausedMs', ms });
    return reply.status(204).send();
  });
}

function registerUpdateNetwork(app: FastifyInstance, { sandboxes, config }: ControlOptions): void {
  const schema = {
    ...operation('updateSandboxNetwork', "Replace its rules for egress, within the key's policy"),
    params: paramsSchema,
    body: networkUpdateSchema,
    response: NO_CONTENT_RESPONSES,
  };
  app.withTypeProvider<ZodTypeProvider>().put('/sandboxes/:sandboxID/network', { schema }, async (request, reply) => {
    const { body, keyName } = request;
    const network = toNetworkRequest(body, body.allow_internet_access, config(), keyName);
    await changeSandbox(sandboxes, request, { action: 'setNetwork', network });
    return reply.status(204).send();
  });
}

function registerMetrics(app: FastifyInstance, { sandboxes }: ControlOptions): void {
  const unixSecondsSchema = z.coerce.number({ error: 'must be Unix seconds.' }).optional();
  const schema = {
    ...operation('getSandboxMetrics', 'What it has used, every five seconds of the last hour'),
    params: paramsSchema,
    querystring: z.object({ start: unixSecondsSchema, end: unixSecondsSchema }),
    response: { 200: z.array(sandboxMetricSchema).describe('Oldest first.'), ...ERROR_RESPONSES },
  };
  app.withTypeProvider<ZodTypeProvider>().get('/sandboxes/:sandboxID/metrics', { schema }, async (request) => {
    const { start = 0, end = Infinity } = request.query;
    const { usage, description } = await changeSandbox(sandboxes, request, { action: 'usage' });
    return usage
      .map((sample) => toSandboxMetric(sample, description.size))
      .filter(({ timestampUnix }) => timestampUnix >= start && timestampUnix <= end);
  });
}

/** Documents a path that older SDKs call in place of the current one. */
function olderOperation(operationId: string, current: string): OperationDocs {
  return { ...operation(operationId, `The older form of ${current}`), deprecated: true };
}
