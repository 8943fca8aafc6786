// The types that the steps of start-up pass to one another.
import type { Redis } from 'ioredis';
import type { CurrentConfig } from '../core/config/live-config.js';
import type { ObjectStore } from '../core/storage/object-store.js';
import type { StoreHealth } from '../core/store/health.js';
import type { PubSub } from '../core/store/pub-sub.js';
import type { Log } from '../core/telemetry/log.js';
import type { Metrics } from '../core/telemetry/metrics.js';
import type { Tracer } from '../core/telemetry/tracing/tracer.js';

/** Says what this process runs. `fumehood serve` runs both. */
export interface Roles {
  api: boolean;
  worker: boolean;
}

/**
 * Closes something that start-up opened. Each step adds its closers to one list as it goes, and they run in reverse
 * order at shutdown, or as soon as a later step fails.
 */
export type Closer = () => unknown;

export interface Stores {
  redis: Redis;
  objects: ObjectStore;
  health: StoreHealth;
  pubSub: PubSub;
}

/** The api and the worker of one process use the same instance of each of these. */
export interface SharedParts extends Stores {
  config: CurrentConfig;
  metrics: Metrics;
  log: Log;
  /** This is undefined if traces are off. */
  tracer: Tracer | undefined;
}
