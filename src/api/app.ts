// Builds the Fastify app with all of the api's routes, and shows which of them need an API key.
import { randomBytes } from 'node:crypto';
import fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from 'fastify';
import { serializerCompiler } from 'fastify-type-provider-zod';
import type { z } from 'zod';
import { Problem } from '../core/contract/problems.js';
import { parseOrThrowProblem } from '../core/contract/validation.js';
import { leaveBodiesUnread } from '../core/system/raw-requests.js';
import type { Metrics } from '../core/telemetry/metrics.js';
import type { Tracer } from '../core/telemetry/tracing/tracer.js';
import { zeroRouteCounters } from '../core/telemetry/zero-counters.js';
import { registerOwnActivityRoute } from './admin/activity-routes.js';
import { registerOwnApprovalRoute } from './admin/approval-routes.js';
import { auditRefusals } from './admin/refusals.js';
import { registerAdminRoutes } from './admin/routes.js';
import { registerOwnUsageRoutes } from './admin/usage-routes.js';
import { registerCreateBatchRoute } from './batches/create-route.js';
import { registerBatchRoutes } from './batches/routes.js';
import { registerBuildRoutes, registerUploadRoute } from './compat/e2b/build-routes.js';
import { registerControlRoutes } from './compat/e2b/control-routes.js';
import { registerGatewayRoutes } from './compat/e2b/gateway.js';
import { registerSnapshotRoutes } from './compat/e2b/snapshot-routes.js';
import { registerTemplateRoutes } from './compat/e2b/template-routes.js';
import { registerUnsupportedRoutes } from './compat/e2b/unsupported-routes.js';
import { registerVolumeContentRoutes } from './compat/e2b/volume-content-routes.js';
import { registerVolumeRoutes } from './compat/e2b/volume-routes.js';
import { registerJudge0Routes } from './compat/judge0/routes.js';
import { registerSandboxFusionRoutes } from './compat/sandboxfusion/routes.js';
import { registerHostRuleRoute } from './console/host-rule-route.js';
import { registerPageRoutes } from './console/page-routes.js';
import { registerSessionRoutes } from './console/session-routes.js';
import { registerEgressLogRoute } from './egress-log-route.js';
import { registerCreateExecutionRoute } from './executions/create-route.js';
import { registerExecutionPartRoutes } from './executions/part-routes.js';
import { registerExecutionRoutes } from './executions/routes.js';
import { registerHealthRoutes } from './health-routes.js';
import { requireKey } from './http/auth.js';
import { type ConnectionLimits, limitConnections } from './http/connection-limits.js';
import { sendE2bError, sendProblem } from './http/error-replies.js';
import { readBodiesAsJson } from './http/json-body.js';
import { registerOpenApi } from './http/openapi.js';
import { logAndCountRequests } from './http/request-telemetry.js';
import { registerMcpRoutes } from './mcp/routes.js';
import type { Services } from './services.js';
import { registerCatalogRoutes } from './templates/routes.js';

/** A snapshot's id is a part of a path, and is longer than Fastify allows by default. */
const MAX_PARAM_LENGTH = 512;

export interface AppOptions extends ConnectionLimits {
  log: FastifyBaseLogger;
  metrics: Metrics;
  tracer?: Tracer | undefined;
  maxBodyBytes: number;
  previewDomain: string | undefined;
}

export async function buildApp(
  services: Services,
  { log, metrics, tracer, maxBodyBytes, previewDomain, ...connectionLimits }: AppOptions,
): Promise<FastifyInstance> {
  const app = fastify({
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true, requestIdLogLabel: 'requestId' }),
    genReqId: () => `req_${randomBytes(8).toString('hex')}`,
    bodyLimit: maxBodyBytes,
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_PARAM_LENGTH },
    frameworkErrors: sendProblem,
  });
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart }) => (data: unknown) => {
    try {
      return { value: parseOrThrowProblem(schema, data ?? undefined, `the ${httpPart}`) };
    } catch (error) {
      return { error: error as Problem };
    }
  });
  app.setSerializerCompiler(serializerCompiler);
  app.setErrorHandler(sendProblem);
  // A scope that wants bodies parsed says so itself, so the body of a request for an unknown route is never read.
  leaveBodiesUnread(app);
  app.setNotFoundHandler(() => {
    throw new Problem('not_found', 'There is no such route, or not for this method. /docs lists them all.');
  });
  limitConnections(app, connectionLimits);
  logAndCountRequests(app, metrics, tracer);
  auditRefusals(app, services.refusals);
  app.addHook('onRoute', ({ method, url, schema }) => {
    if (method === 'HEAD' || schema?.hide) return;
    const statuses = Object.keys(schema?.response ?? {});
    for (const routeMethod of [method].flat()) zeroRouteCounters(metrics, routeMethod, url, statuses);
  });
  app.addHook('onRequest', async () => {
    if (services.draining.aborted) throw new Problem('shutting_down', 'This api is shutting down. Try again.');
  });

  await registerOpenApi(app);
  registerHealthRoutes(app, services);
  registerPageRoutes(app);
  await registerSessionRoutes(app, services);
  await app.register(async (scope) => {
    readBodiesAsJson(scope);
    requireKey(scope, services, { takesSession: true });
    registerCreateExecutionRoute(scope, services);
    registerExecutionRoutes(scope, services);
    registerExecutionPartRoutes(scope, services);
    registerBatchRoutes(scope, services);
    await scope.register(async (uploadScope) => registerCreateBatchRoute(uploadScope, services));
    registerCatalogRoutes(scope, services);
    registerEgressLogRoute(scope, services);
    registerHostRuleRoute(scope, services);
    registerOwnUsageRoutes(scope, services);
    registerOwnActivityRoute(scope, services);
    registerOwnApprovalRoute(scope, services);
    await scope.register(async (adminScope) => registerAdminRoutes(adminScope, services));
  });
  await app.register(async (scope) => {
    readBodiesAsJson(scope);
    requireKey(scope, services);
    registerMcpRoutes(scope);
  });
  await app.register(async (scope) => registerJudge0Routes(scope, services), { prefix: '/compat/judge0' });
  await app.register(async (scope) => registerSandboxFusionRoutes(scope, services), {
    prefix: '/compat/sandboxfusion',
  });
  await app.register(async (e2bScope) => {
    e2bScope.setErrorHandler(sendE2bError);
    // The routes into a sandbox take that sandbox's token in place of an API key.
    registerGatewayRoutes(e2bScope, services.sandboxes);
    registerUploadRoute(e2bScope, services);
    await e2bScope.register(async (scope) => {
      readBodiesAsJson(scope);
      requireKey(scope, services, { takesSession: true });
      registerControlRoutes(scope, { ...services, previewDomain });
      registerSnapshotRoutes(scope, { ...services, previewDomain });
      registerVolumeRoutes(scope, services.volumes);
      registerTemplateRoutes(scope, services);
      registerBuildRoutes(scope, services);
      registerUnsupportedRoutes(scope);
    });
  });
  await app.register((scope) => registerVolumeContentRoutes(scope, services));
  return app;
}
