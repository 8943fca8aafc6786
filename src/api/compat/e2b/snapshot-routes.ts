// E2B's routes for snapshots and forks. To E2B a snapshot is a kind of template, so template-routes.ts deletes it.
import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { forkResultSchema, snapshotInfoSchema } from '../../../core/contract/e2b/control-replies.js';
import { forkSchema, newSnapshotSchema, snapshotQuerySchema } from '../../../core/contract/e2b/control-requests.js';
import { parseOwnName } from '../../../core/contract/names.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import { toE2bError } from '../../http/error-replies.js';
import { optionalBody } from '../../http/json-body.js';
import { checkTimeout } from '../../sandboxes/sandbox-limits.js';
import { hasName } from '../../sandboxes/snapshots.js';
import { addSandboxToLog } from './log-fields.js';
import { toSandboxHandle, toSnapshotInfo } from './replies.js';
import { toFork } from './requests.js';
import {
  type ControlOptions,
  changeSandbox,
  ERROR_RESPONSES,
  operation,
  paramsSchema,
  rethrowGoneAsNotFound,
  waitingCallOf,
} from './route-parts.js';

export function registerSnapshotRoutes(app: FastifyInstance, options: ControlOptions): void {
  registerCreate(app, options);
  registerList(app, options);
  registerFork(app, options);
}

function registerCreate(app: FastifyInstance, { snapshots }: ControlOptions): void {
  const schema = {
    ...operation('createSnapshot', "Save a sandbox's files and variables, to create others from"),
    params: paramsSchema,
    body: optionalBody(newSnapshotSchema),
    response: { 201: snapshotInfoSchema.describe('It is stored.'), ...ERROR_RESPONSES },
  };
  app
    .withTypeProvider<ZodTypeProvider>()
    .post('/sandboxes/:sandboxID/snapshots', { schema }, async (request, reply) => {
      const { sandboxID } = request.params;
      addSandboxToLog(request, sandboxID);
      const name = request.body.name || undefined;
      if (name && request.admin && request.admin.owner !== request.owner) {
        throw new SandboxError('denied', "name: it could replace a snapshot of the other key's. Leave it out.");
      }
      const snapshot = await snapshots.create(request, sandboxID, name, request.id).catch(rethrowGoneAsNotFound);
      return reply.status(201).send(toSnapshotInfo(snapshot, request.keyName));
    });
}

function registerList(app: FastifyInstance, { snapshots }: ControlOptions): void {
  const schema = {
    ...operation('listSnapshots', "This key's snapshots, the newest first. X-Next-Token leads to the next page"),
    querystring: snapshotQuerySchema,
    response: { 200: z.array(snapshotInfoSchema).describe('A page.'), ...ERROR_RESPONSES },
  };
  app.withTypeProvider<ZodTypeProvider>().get('/snapshots', { schema }, async ({ owner, keyName, query }, reply) => {
    const { sandboxID, name, limit, nextToken } = query;
    const wanted = name ? parseOwnName(name, keyName) : undefined;
    const remaining = (await snapshots.list(owner)).filter(
      (snapshot) =>
        (!sandboxID || snapshot.sandbox === sandboxID) &&
        (!name || (wanted && hasName(snapshot, wanted))) &&
        (!nextToken || snapshot.createdAt < Number(nextToken)),
    );
    if (remaining.length > limit) reply.header('x-next-token', String(remaining[limit - 1]?.createdAt));
    return remaining.slice(0, limit).map((snapshot) => toSnapshotInfo(snapshot, keyName));
  });
}

function registerFork(app: FastifyInstance, options: ControlOptions): void {
  const { sandboxes, sandboxCreator, config, previewDomain } = options;
  const schema = {
    ...operation('forkSandbox', "Create sandboxes with this one's files, variables, network rules and volumes"),
    params: paramsSchema,
    body: optionalBody(forkSchema),
    response: { 201: z.array(forkResultSchema).describe('Each fork succeeds or fails alone.'), ...ERROR_RESPONSES },
  };
  app.withTypeProvider<ZodTypeProvider>().post('/sandboxes/:sandboxID/fork', { schema }, async (request, reply) => {
    const { timeout, count } = request.body;
    const timeoutMs = timeout == null ? undefined : timeout * 1000;
    if (timeoutMs !== undefined) checkTimeout(config(), timeoutMs);
    const source = await changeSandbox(sandboxes, request, { action: 'save' });
    const call = waitingCallOf(request, reply, options);
    const forks = Array.from({ length: count ?? 1 }, () =>
      sandboxCreator.create(request, toFork(source, timeoutMs, config()), call).then(
        (sandbox) => ({ sandbox: toSandboxHandle(sandbox, previewDomain) }),
        (error: unknown) => ({ error: toE2bError(error, request) }),
      ),
    );
    return reply.status(201).send(await Promise.all(forks));
  });
}
