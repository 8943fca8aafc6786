// Wires the parts of an api together: its stores, its HTTP routes (app.ts), previews and background tasks.
import { setMaxListeners } from 'node:events';
import type { Server } from 'node:http';
import type { FastifyInstance } from 'fastify';
import type { Redis } from 'ioredis';
import type { CurrentConfig } from '../core/config/live-config.js';
import type { ObjectStore } from '../core/storage/object-store.js';
import { ActivityLog } from '../core/store/activity.js';
import { ApiKeyStore } from '../core/store/api-keys.js';
import { Approvals } from '../core/store/approvals.js';
import { AuditLog } from '../core/store/audit-log.js';
import { BatchItems } from '../core/store/batch-items.js';
import { BatchRecords } from '../core/store/batch-records.js';
import { BatchSteps } from '../core/store/batch-steps.js';
import { DailyUsage } from '../core/store/daily-usage.js';
import { EgressLog } from '../core/store/egress-log.js';
import { EndedExecutions } from '../core/store/ended-executions.js';
import { logUnlessOutage } from '../core/store/errors.js';
import { ExecutionRecords } from '../core/store/execution-records.js';
import type { StoreHealth } from '../core/store/health.js';
import { KeyChanges } from '../core/store/key-changes.js';
import { Maintenance } from '../core/store/maintenance.js';
import { Migration } from '../core/store/migration.js';
import type { PubSub } from '../core/store/pub-sub.js';
import { JobQueues } from '../core/store/queues.js';
import { RefusalLog } from '../core/store/refusal-log.js';
import { SandboxRecords } from '../core/store/sandbox-records.js';
import { Sessions } from '../core/store/sessions.js';
import { Submissions } from '../core/store/submissions.js';
import { TemplateRecords } from '../core/store/template-records.js';
import { WorkerRegistry } from '../core/store/worker-registry.js';
import type { Log } from '../core/telemetry/log.js';
import { traceEndWithoutWorker } from '../core/telemetry/tracing/execution-spans.js';
import { TreeStore } from '../core/trees/tree-store.js';
import { type AppOptions, buildApp } from './app.js';
import { mayUseStorage, startBackgroundTasks } from './background-tasks.js';
import { BatchRunner } from './batches/runner.js';
import { TRAFFIC_TOKEN_HEADER } from './compat/e2b/gateway.js';
import { interceptInterpreterHost } from './compat/e2b/interpreter-host.js';
import { Fleet } from './fleet.js';
import { createPreviewServer } from './sandboxes/previews.js';
import { createSandboxServices } from './sandboxes/wiring.js';
import { WorkerClient } from './sandboxes/worker-client.js';
import type { Services } from './services.js';
import { refreshStoreMetrics } from './store-metrics.js';
import { BuildService } from './templates/build-service.js';
import { Catalogue } from './templates/catalogue.js';
import { Uploads } from './templates/uploads.js';

/** Once the grace period is over, the last replies get this long to be sent before their connections are closed. */
const FLUSH_GRACE_MS = 2000;
const CLOSE_IDLE_INTERVAL_MS = 50;

export interface ApiOptions extends AppOptions {
  redis: Redis;
  objects: ObjectStore;
  health: StoreHealth;
  pubSub: PubSub;
  config: CurrentConfig;
  log: Log;
}

export interface Api {
  app: FastifyInstance;
  /** This is undefined if no preview domain is set. */
  previews: Server | undefined;
  fleet: Fleet;
  /** Refuses new requests at once. Those that are under way may go on until `graceOver` aborts. */
  stop(graceOver: AbortSignal): Promise<void>;
}

/** The servers that this returns are not listening yet. An api keeps no state, so any number can share one Redis. */
export async function createApi({ redis, objects, health, pubSub, config, ...options }: ApiOptions): Promise<Api> {
  const { metrics, log } = options;
  const draining = new AbortController();
  const graceEnded = new AbortController();
  // Every request that waits for an execution listens to this signal.
  setMaxListeners(0, graceEnded.signal);
  const onError = logUnlessOutage(log, 'a call to the store failed');
  const queues = new JobQueues(redis, onError);
  const registry = new WorkerRegistry(redis);
  const fleet = new Fleet(registry);
  const sandboxRecords = new SandboxRecords(redis);
  const workerClient = new WorkerClient(registry);
  const keys = new ApiKeyStore(redis);
  const trees = new TreeStore(redis, objects);
  const templateRecords = new TemplateRecords(redis);
  const catalogue = new Catalogue(templateRecords, trees, keys, config);
  const sandboxServices = createSandboxServices({
    catalogue,
    templateRecords,
    redis,
    records: sandboxRecords,
    fleet,
    workerClient,
    keys,
    trees,
    config,
    draining: draining.signal,
  });
  const endedExecutions = new EndedExecutions(queues, (prior, status, fault) => {
    metrics.countEndedExecution(prior.language, status, fault);
    log.info({ executionId: prior.id, status, fault }, 'execution ended');
    if (options.tracer) traceEndWithoutWorker(options.tracer, prior, status, fault);
  });
  const submissions = new Submissions(redis, objects, endedExecutions, onError);
  const migration = new Migration(redis, objects, (executionId, err) =>
    log.error({ executionId, err }, 'a damaged record was not migrated'),
  );
  if (!health.whyNotReady) {
    // Lists of executions are complete only after the migration. If an outage interrupts it, a background task goes on.
    const count = await migration.migrateAll().catch(onError);
    if (count) log.info({ count }, 'executions were migrated to the current format');
  }
  const batchItems = new BatchItems(redis, objects);
  const audit = new AuditLog(redis);
  const services: Services = {
    config,
    health,
    keys,
    keyChanges: new KeyChanges(redis),
    sessions: new Sessions(redis),
    approvals: new Approvals(redis, endedExecutions),
    audit,
    refusals: new RefusalLog(audit, onError),
    usage: new DailyUsage(redis),
    activity: new ActivityLog(redis),
    trees,
    records: new ExecutionRecords(redis, objects, migration, batchItems, onError),
    egressLog: new EgressLog(redis),
    submissions,
    objects,
    batchItems,
    batches: new BatchRecords(redis, endedExecutions),
    batchRunner: new BatchRunner({
      steps: new BatchSteps(redis, objects),
      pubSub,
      config,
      mayUseStorage: () => mayUseStorage(health),
      onError: logUnlessOutage(log, 'the api could not run a batch'),
    }),
    ...sandboxServices,
    catalogue,
    templateRecords,
    builds: new BuildService({
      records: templateRecords,
      catalogue,
      snapshots: sandboxServices.snapshots,
      registry,
      workerClient,
      config,
    }),
    uploads: new Uploads(templateRecords, trees, config),
    pubSub,
    fleet,
    draining: draining.signal,
    graceOver: graceEnded.signal,
  };
  const app = await buildApp(services, options);
  const { previewDomain: domain } = options;
  const previews = domain
    ? createPreviewServer(services.sandboxes, {
        ...options,
        domain,
        tokenHeader: TRAFFIC_TOKEN_HEADER,
        intercept: interceptInterpreterHost(app),
      })
    : undefined;
  metrics.beforeScrape(() => refreshStoreMetrics(metrics, redis, queues, services).catch(onError));
  const stopBackgroundTasks = startBackgroundTasks({
    ...services,
    redis,
    maintenance: new Maintenance(redis, endedExecutions),
    migration,
    sandboxRecords,
    log,
  });

  const stop = async (graceOver: AbortSignal): Promise<void> => {
    draining.abort();
    const servers = previews ? [app.server, previews] : [app.server];
    // A closing server drops only the connections that are idle at that moment, and would wait for the rest to time
    // out.
    const closeIdleTimer = setInterval(() => {
      for (const server of servers) server.closeIdleConnections();
    }, CLOSE_IDLE_INTERVAL_MS);
    const closeAllConnections = (): void => {
      for (const server of servers) server.closeAllConnections();
      // A connection that has switched protocols is no longer its server's, and ends with its tunnel.
      void workerClient.close();
    };
    const endGracePeriod = (): void => {
      graceEnded.abort();
      setTimeout(closeAllConnections, FLUSH_GRACE_MS).unref();
    };
    if (graceOver.aborted) endGracePeriod();
    graceOver.addEventListener('abort', endGracePeriod);
    await Promise.all([app.close(), closeServer(previews)]);
    clearInterval(closeIdleTimer);
    await Promise.all([
      workerClient.close(),
      stopBackgroundTasks(),
      services.batchRunner.stop(),
      services.refusals.stop(),
    ]);
    await queues.close();
  };
  return { app, previews, fleet: services.fleet, stop };
}

async function closeServer(server: Server | undefined): Promise<void> {
  if (server) await new Promise((resolve) => server.close(resolve));
}
