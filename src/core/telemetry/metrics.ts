// Defines every metric, and is the only file that imports prom-client. No label may hold a caller's text or an id.
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';

const DURATION_BUCKETS_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export class Metrics {
  readonly registry = new Registry();

  readonly httpRequests = this.counter('http_requests_total', 'Requests answered.', ['method', 'route', 'status']);
  readonly httpSeconds = this.histogram('http_request_duration_seconds', 'Time to answer a request.', [
    'method',
    'route',
  ]);
  readonly queueDepth = this.gauge('queue_depth', 'Executions waiting for a worker.', ['template']);
  readonly workers = this.gauge('workers', 'Live workers.', ['state']);
  readonly pendingApprovals = this.gauge('pending_approvals', 'Requests that wait for a person.', []);
  readonly redisMemory = this.gauge('redis_memory_bytes', "Redis's memory, and its maxmemory.", ['state']);
  readonly storageBytes = this.gauge('storage_bytes', 'Stored results, and the room left for them.', ['state']);
  readonly storeWritable = this.gauge('store_writable', '1 while this process can write there.', ['store']);
  readonly executions = this.counter('executions_total', 'Executions ended.', ['language', 'status']);
  readonly executionErrors = this.counter('execution_errors_total', 'Executions ended by a fault of ours.', ['code']);
  readonly queueSeconds = this.histogram('queue_wait_seconds', 'Time from acceptance to a worker.', ['template']);
  readonly runSeconds = this.histogram('run_duration_seconds', "Programs' wall time.", ['language']);
  readonly compileSeconds = this.histogram('compile_duration_seconds', "Compilers' wall time.", ['language']);
  readonly containers = this.gauge('containers', "This worker's containers.", ['state']);
  readonly poolSize = this.gauge('pool_size', 'Started containers that wait for an execution.', ['template']);
  readonly poolTarget = this.gauge('pool_target', 'How many the pool is trying to keep.', ['template']);
  readonly poolHits = this.counter('pool_hits_total', 'Containers that were ready when asked for.', ['template']);
  readonly poolMisses = this.counter('pool_misses_total', 'Containers that had to be waited for.', [
    'template',
    'reason',
  ]);
  readonly waitingUsed = this.counter(
    'waiting_interpreters_used_total',
    'Programs that ran in an interpreter started ahead of need.',
    ['template'],
  );
  readonly forksUsed = this.counter('forks_used_total', "Those of them that a fork server's fork ran.", ['template']);
  readonly forkServers = this.gauge('fork_servers', 'Proved fork servers, each of which serves one key.', ['template']);
  readonly containerStartSeconds = this.histogram(
    'container_start_seconds',
    "Time from asking for a container to its guest's hello.",
    ['template'],
  );
  readonly containerFailures = this.counter('container_failures_total', 'Engine calls that failed.', ['operation']);
  readonly containersReaped = this.counter('containers_reaped_total', 'Abandoned containers removed.', []);
  readonly isolationProved = this.gauge('isolation_proved', "1 while the worker's proof of isolation stands.", [
    'engine',
  ]);
  readonly runtimeProved = this.gauge('runtime_proved', '1 while the proof for this runtime stands.', ['runtime']);
  readonly proofs = this.counter('isolation_proofs_total', 'Proofs of isolation made.', ['runtime', 'outcome']);
  readonly sandboxes = this.gauge('sandboxes', "This worker's sandboxes.", ['state']);
  readonly sandboxMemory = this.gauge('sandbox_memory_bytes', 'What they use together, with their files.', []);
  readonly sandboxesStarted = this.counter('sandboxes_started_total', 'Sandboxes created or restored.', ['template']);
  readonly sandboxesEnded = this.counter('sandboxes_ended_total', 'Sandboxes whose containers ended.', ['reason']);
  readonly saves = this.counter('sandbox_saves_total', "Saves of a sandbox's files or of a volume.", ['outcome']);
  readonly savedBytes = this.counter(
    'sandbox_saved_bytes_total',
    "New content that saves of sandboxes' files stored.",
    [],
  );
  readonly restores = this.counter('sandbox_restores_total', 'Stored sandboxes brought back.', ['files']);
  readonly builds = this.counter('template_builds_total', 'Builds of templates that this worker ended.', ['status']);
  readonly imageFetchSeconds = this.histogram('image_fetch_seconds', 'Time to fetch an image from storage.', []);
  readonly fetchedImageBytes = this.gauge('fetched_image_bytes', "What fetched images take of this worker's disk.", []);
  readonly egressConnections = this.counter('egress_connections_total', 'Connections that programs asked for.', [
    'decision',
    'reason',
  ]);
  readonly egressBytes = this.counter('egress_bytes_total', 'Bytes of connections that have closed.', ['direction']);
  readonly webhookTries = this.counter('webhook_tries_total', 'Tries at delivering a webhook.', ['outcome']);

  private readonly refreshers: (() => Promise<void>)[] = [];

  constructor() {
    collectDefaultMetrics({ register: this.registry, prefix: 'fumehood_' });
  }

  /** Registers a callback that updates gauges before each scrape. If it fails, the other metrics are still served. */
  beforeScrape(refresh: () => Promise<void>): void {
    this.refreshers.push(refresh);
  }

  async scrape(): Promise<string> {
    await Promise.allSettled(this.refreshers.map((refresh) => refresh()));
    return this.registry.metrics();
  }

  /** Counts an execution that has ended. `faultCode` is given if the service, and not the program, failed. */
  countEndedExecution(language: string | null, status: string, faultCode?: string): void {
    this.executions.inc({ language: language ?? 'none', status });
    if (faultCode) this.executionErrors.inc({ code: faultCode });
  }

  private counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `fumehood_${name}`, help, labelNames, registers: [this.registry] });
  }

  private gauge<Label extends string>(name: string, help: string, labelNames: Label[]): Gauge<Label> {
    return new Gauge({ name: `fumehood_${name}`, help, labelNames, registers: [this.registry] });
  }

  private histogram<Label extends string>(name: string, help: string, labelNames: Label[]): Histogram<Label> {
    return new Histogram({
      name: `fumehood_${name}`,
      help,
      labelNames,
      buckets: DURATION_BUCKETS_SECONDS,
      registers: [this.registry],
    });
  }
}
