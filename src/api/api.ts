import { setMaxListeners } from 'node:events';
import type { Server } from 'node:http';
import type { FastifyInstance } from 'fastify';
import type { Redis } from 'ioredis';
import { requiredRuntimes } from '../config/config.js';
import type { CurrentConfig } from '../config/live-config.js';
import { TRAFFIC_TOKEN_HEADER } from '../e2b/gateway.js';
import { Link } from '../sandbox/remote/link.js';
import { createPreviewServer } from '../sandbox/remote/previews.js';
import { Sandboxes } from '../sandbox/remote/sandboxes.js';
import { EgressLog } from '../store/egress-log.js';
import { Keys } from '../store/keys.js';
import type { Notices } from '../store/notices.js';
import { Queues, queueFor } from '../store/queues.js';
import { Records } from '../store/records.js';
import { Roster } from '../store/roster.js';
import { SandboxRecords } from '../store/sandboxes.js';
import { Submissions } from '../store/submissions.js';
import { repeat } from '../system/repeat.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import { type AppOptions, buildApp } from './app.js';
import { Fleet } from './fleet.js';
import type { Services } from './services.js';

const SWEEP_EVERY_MS = 250;
const TEND_EVERY_MS = 1000;
/** After an outage, the time that workers get to show that they are alive. */
const SETTLE_MS = 15_000;
/** After the grace period, the time that the last replies get to leave. */
const LAST_WORDS_MS = 2000;

export interface ApiOptions extends AppOptions {
  redis: Redis;
  notices: Notices;
  config: CurrentConfig;
  log: Log;
}

export interface Api {
  app: FastifyInstance;
  /** Not listening either. Undefined with no preview domain. */
  previews: Server | undefined;
  fleet: Fleet;
  /** Calls that are waiting may go on until `graceOver`. */
  stop(graceOver: AbortSignal): Promise<void>;
}

/** Not listening yet. It keeps no state, so any number can share one Redis. */
export async function createApi({ redis, notices, config, ...options }: ApiOptions): Promise<Api> {
  const { metrics, log } = options;
  const [draining, cutOff] = [new AbortController(), new AbortController()];
  setMaxListeners(0, cutOff.signal);
  const queues = new Queues(redis);
  const roster = new Roster(redis);
  const fleet = new Fleet(roster);
  const sandboxRecords = new SandboxRecords(redis);
  const sandboxes = new Sandboxes(sandboxRecords, roster, new Link(roster), config);
  const submissions = new Submissions(redis, queues, (executionId, { language }, status, fault) => {
    metrics.countEnd(language, status, fault);
    log.info({ executionId, status, fault }, 'execution ended');
  });
  const services: Services = {
    config,
    keys: new Keys(redis),
    records: new Records(redis),
    egressLog: new EgressLog(redis),
    submissions,
    sandboxes,
    notices,
    fleet,
    draining: draining.signal,
    graceOver: cutOff.signal,
  };
  const app = await buildApp(services, options);
  const { previewDomain: domain } = options;
  const previews = domain
    ? createPreviewServer(sandboxes, { ...options, domain, tokenHeader: TRAFFIC_TOKEN_HEADER })
    : undefined;
  metrics.beforeScrape(() => measureFleet(metrics, queues, services));

  let troubleAt = performance.now();
  const sweeping = repeat(
    SWEEP_EVERY_MS,
    () => submissions.sweep(performance.now() - troubleAt > SETTLE_MS),
    () => {
      troubleAt = performance.now();
    },
  );

  // The connection reports an outage.
  const tending = repeat(
    TEND_EVERY_MS,
    () => sandboxRecords.tend(),
    () => {},
  );

  const stop = async (graceOver: AbortSignal): Promise<void> => {
    draining.abort();
    const servers = [app.server, ...(previews ? [previews] : [])];
    // A server closes only the connections that are idle when it is told to.
    const closeIdle = setInterval(() => servers.map((server) => server.closeIdleConnections()), 50);
    const cutAll = (): void => {
      for (const server of servers) server.closeAllConnections();
      // A connection that has switched protocols is no longer its server's, and ends with its tunnel.
      void sandboxes.link.close();
    };
    const endGrace = (): void => {
      cutOff.abort();
      setTimeout(cutAll, LAST_WORDS_MS).unref();
    };
    if (graceOver.aborted) endGrace();
    graceOver.addEventListener('abort', endGrace);
    await Promise.all([app.close(), previews && new Promise((resolve) => previews.close(resolve))]);
    clearInterval(closeIdle);
    await Promise.all([sandboxes.link.close(), sweeping.stop(), tending.stop()]);
    await queues.close();
  };
  return { app, previews, fleet, stop };
}

async function measureFleet(metrics: Metrics, queues: Queues, { config, fleet }: Services): Promise<void> {
  try {
    const templates = [...config().templates.keys()];
    const depthOf = async (template: string): Promise<number> => {
      const lanes = [undefined, ...requiredRuntimes(config())].map((runtime) => queueFor({ template, runtime }));
      return (await Promise.all(lanes.map((name) => queues.depth(name)))).reduce((sum, each) => sum + each, 0);
    };
    const [{ workers, ready }, depths] = await Promise.all([fleet.now(), Promise.all(templates.map(depthOf))]);
    for (const [index, template] of templates.entries()) metrics.queueDepth.set({ template }, depths[index] ?? 0);
    metrics.workers.set({ state: 'ready' }, ready.length);
    metrics.workers.set({ state: 'not_ready' }, workers.length - ready.length);
  } catch {
    // With Redis away, no figure is better than an old one.
    metrics.queueDepth.reset();
    metrics.workers.reset();
  }
}
