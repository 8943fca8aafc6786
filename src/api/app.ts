import { randomBytes } from 'node:crypto';
import fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from 'fastify';
import { serializerCompiler } from 'fastify-type-provider-zod';
import type { z } from 'zod';
import { parseOrRefuse } from '../contract/issues.js';
import { Problem } from '../contract/problems.js';
import type { Metrics } from '../telemetry/metrics.js';
import { requireKey } from './auth.js';
import { boundConnections, type ConnectionLimits } from './connections.js';
import { readBodiesAsJson } from './json-body.js';
import { observeRequests } from './observe-requests.js';
import { describeRoutes } from './openapi.js';
import { refuse } from './refusals.js';
import { catalogRoutes } from './routes/catalog.js';
import { createExecutionRoute } from './routes/create-execution.js';
import { executionRoutes } from './routes/executions.js';
import { healthRoutes } from './routes/health.js';
import type { Services } from './services.js';

/** For a request to arrive whole. The wait for its answer is not bound by this. */
const RECEIVE_TIMEOUT_MS = 120_000;

export interface AppOptions extends ConnectionLimits {
  log: FastifyBaseLogger;
  metrics: Metrics;
  maxBodyBytes: number;
}

export async function buildApp(
  services: Services,
  { log, metrics, maxBodyBytes, ...connectionLimits }: AppOptions,
): Promise<FastifyInstance> {
  const app = fastify({
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true, requestIdLogLabel: 'requestId' }),
    genReqId: () => `req_${randomBytes(8).toString('hex')}`,
    bodyLimit: maxBodyBytes,
    requestTimeout: RECEIVE_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true },
    frameworkErrors: refuse,
  });
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart }) => (data: unknown) => {
    try {
      return { value: parseOrRefuse(schema, data ?? undefined, `the ${httpPart}`) };
    } catch (error) {
      return { error: error as Problem };
    }
  });
  app.setSerializerCompiler(serializerCompiler);
  app.setErrorHandler(refuse);
  app.setNotFoundHandler(() => {
    throw new Problem('not_found', 'There is no such route, or not for this method. /docs lists them all.');
  });
  boundConnections(app, connectionLimits);
  observeRequests(app, metrics);
  app.addHook('onRequest', async () => {
    if (services.draining.aborted) throw new Problem('shutting_down', 'This api is shutting down. Try again.');
  });
  readBodiesAsJson(app);

  await describeRoutes(app);
  healthRoutes(app, services);
  await app.register(async (keyed) => {
    requireKey(keyed, services);
    createExecutionRoute(keyed, services);
    executionRoutes(keyed, services);
    catalogRoutes(keyed, services);
  });
  return app;
}
