// The life of a `fumehood api`, `fumehood worker` or `fumehood serve` process, from start-up to shutdown.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import type { Api } from '../api/api.js';
import { liveConfig } from '../core/config/live-config.js';
import type { StoreHealth } from '../core/store/health.js';
import { printToStderr } from '../core/system/terminal.js';
import { createLog } from '../core/telemetry/log.js';
import type { Worker } from '../worker/worker.js';
import { buildApi, listenForRequests } from './api-role.js';
import { type DefaultKey, keepDefaultKeyStored, loadDefaultKey } from './default-key.js';
import { createMetrics, startMetricsServer } from './metrics.js';
import type { Closer, Roles, SharedParts } from './parts.js';
import { urlOfServer } from './ports.js';
import type { Settings } from './settings.js';
import { listenForShutdown } from './shutdown-signals.js';
import { openStores } from './stores.js';
import { openTracer } from './tracing/open-tracer.js';
import { listenForSandboxCalls, openWorkerEngine, startWorker } from './worker-role.js';

const READY_POLL_INTERVAL_MS = 100;

/** Resolves once a signal has asked the process to stop and everything is closed. */
export async function runService(roles: Roles, settings: Settings): Promise<void> {
  limitHeapGrowth();
  const log = createLog(settings.FUMEHOOD_LOG_LEVEL);
  const config = liveConfig(settings.FUMEHOOD_CONFIG, (reason) =>
    log.error({ reason }, 'the config file has a fault, so the last good one stays'),
  );
  const shutdown = listenForShutdown(settings.FUMEHOOD_SHUTDOWN_GRACE_MS);
  const closers: Closer[] = [];
  let api: Api | undefined;
  let worker: Worker | undefined;
  let isListening = false;
  try {
    const tracer = await openTracer(roles, settings, log, closers);
    const workerEngine = roles.worker ? await openWorkerEngine(settings, closers) : undefined;
    const stores = await openStores(roles, settings, log, closers);
    const metrics = createMetrics(stores.health);
    const checkReadiness = (): string | undefined => {
      // A load balancer must not send calls to an api that has yet to open its port, or that refuses them.
      if (roles.api && shutdown.requested.aborted) return 'The api is shutting down.';
      return whyNotReady(roles, stores.health, worker) ?? (isListening ? undefined : 'The process is starting.');
    };
    const metricsServer = await startMetricsServer(settings, metrics, checkReadiness, closers);
    const shared: SharedParts = { ...stores, config, metrics, log, tracer };

    let defaultKey: DefaultKey | undefined;
    if (roles.api) {
      defaultKey = await loadDefaultKey(settings, log);
      closers.push(keepDefaultKeyStored(stores.redis, defaultKey, log).stop);
      api = await buildApi(settings, shared);
      await listenForRequests(api, settings);
    }
    if (workerEngine) {
      worker = await startWorker(settings, shared, workerEngine);
      if (settings.FUMEHOOD_WORKER_SANDBOXES > 0) await listenForSandboxCalls(worker, settings, stores.redis);
    }
    isListening = true;
    const url = api && urlOfServer(api.app.server);
    const previewUrl = api?.previews && urlOfServer(api.previews);
    log.info({ roles, url, metricsUrl: urlOfServer(metricsServer), previewUrl }, 'started');
    if (api && worker && defaultKey) await announceWhenReady(api, worker, defaultKey, shutdown.requested);

    if (!shutdown.requested.aborted) await once(shutdown.requested, 'abort');
    log.info('stopping');
  } finally {
    await stopRoles(api, worker, shutdown.graceOver);
    for (const close of closers.reverse()) await close();
  }
}

/** On a large host V8 lets the heap grow to four times what is live, which takes memory from callers' programs. */
function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=30 --semi-space-growth-factor=1');
}

function whyNotReady(roles: Roles, health: StoreHealth, worker: Worker | undefined): string | undefined {
  if (health.whyNotReady) return health.whyNotReady;
  if (!roles.worker) return undefined;
  return worker ? worker.whyNotReady : 'The worker is starting.';
}

/** Waits until an execution could run, then prints a first command to try. */
async function announceWhenReady(api: Api, worker: Worker, key: DefaultKey, stopping: AbortSignal): Promise<void> {
  while (worker.whyNotReady || !(await seesReadyWorker(api))) {
    if (stopping.aborted) return;
    await sleep(READY_POLL_INTERVAL_MS);
  }
  const url = urlOfServer(api.app.server);
  const body = JSON.stringify({ language: 'python', code: 'print(sum(range(101)))' });
  printToStderr(`\nFumehood is ready. The console is at ${url}/console, and the reference at ${url}/docs. Try:\n`);
  printToStderr(`curl ${url}/v1/executions -H "Authorization: Bearer ${key.shellExpression}" -d '${body}'`);
}

async function seesReadyWorker(api: Api): Promise<boolean> {
  const snapshot = await api.fleet.current().catch(() => undefined);
  return snapshot !== undefined && snapshot.ready.length > 0;
}

/**
 * Stops both roles at once. In a process that has both, the first to stop cuts the other's grace period short: without
 * the worker, the api has no results left to wait for, and without the api, the sandboxes have no calls left to answer.
 */
async function stopRoles(api: Api | undefined, worker: Worker | undefined, graceOver: AbortSignal): Promise<void> {
  const workerStopped = new AbortController();
  const apiStopped = new AbortController();
  await Promise.all([
    worker?.stop(graceOver, AbortSignal.any([graceOver, apiStopped.signal])).then(() => workerStopped.abort()),
    api?.stop(AbortSignal.any([graceOver, workerStopped.signal])).then(() => apiStopped.abort()),
  ]);
}
