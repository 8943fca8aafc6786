import { setMaxListeners } from 'node:events';
import type { Redis } from 'ioredis';
import { Attempts } from '../store/attempts.js';
import type { Notices } from '../store/notices.js';
import { Roster } from '../store/roster.js';
import { type Repeating, repeat } from '../system/repeat.js';
import type { Metrics } from '../telemetry/metrics.js';
import { Dispatcher } from './dispatcher.js';
import { Job, type JobContext } from './job.js';
import { Readiness, type ReadinessOptions } from './readiness.js';
import { REAP_EVERY_MS, Reaper } from './reaper.js';

const CHECK_EVERY_MS = 1000;
const ADVERTISE_EVERY_MS = 2000;

export interface WorkerOptions extends Omit<ReadinessOptions, 'onChange'> {
  id: string;
  engineName: string;
  redis: Redis;
  notices: Notices;
  metrics: Metrics;
  /** The host's cores if undefined. */
  concurrency: number | undefined;
}

export class Worker {
  private readonly readiness: Readiness;
  private readonly roster: Roster;
  private readonly dispatcher: Dispatcher;
  private readonly checking: Repeating;
  private readonly advertising: Repeating;
  private readonly reaping: Repeating;
  private readonly abandon = new AbortController();
  private stopping = false;

  constructor(private readonly options: WorkerOptions) {
    const { id, engine, redis, notices, config, metrics, log } = options;
    const readiness = new Readiness({ ...options, onChange: () => this.onChange() });
    this.readiness = readiness;
    this.roster = new Roster(redis);
    setMaxListeners(0, this.abandon.signal);
    metrics.containers.set({ state: 'busy' }, 0);
    metrics.beforeScrape(async () =>
      metrics.isolationProved.set({ engine: options.engineName }, readiness.launcher ? 1 : 0),
    );

    const context: JobContext = {
      attempts: new Attempts(redis),
      notices,
      config,
      metrics,
      log,
      abandon: this.abandon.signal,
      onEngineFailure: (reason) => {
        readiness.doubt(reason);
        this.checking.hurry();
      },
    };
    this.dispatcher = new Dispatcher({
      redis,
      notices,
      templates: () => (readiness.whyNotReady ? [] : [...readiness.stock.offers.keys()]),
      slots: () => options.concurrency ?? readiness.launcher?.profile.cpus ?? 0,
      handle: (ticket, template) => {
        const [launcher, offer] = [readiness.launcher, readiness.stock.offers.get(template)];
        return launcher && offer ? new Job(ticket, launcher, offer, context).handle() : ticket.giveBack();
      },
    });

    // Outages are reported by the connection and by the readiness check, so these need not repeat them.
    const quietly = (err: unknown): void => log.debug({ err }, 'a background task failed');
    const reaper = new Reaper(engine, this.roster, id);
    this.advertising = repeat(ADVERTISE_EVERY_MS, () => this.advertise(), quietly);
    this.checking = repeat(CHECK_EVERY_MS, (stopping) => readiness.check(stopping), quietly);
    this.reaping = repeat(REAP_EVERY_MS, async () => metrics.containersReaped.inc(await reaper.reap()), quietly);
    redis.on('close', () => reaper.forget());
    redis.on('ready', this.advertising.hurry);
  }

  get whyNotReady(): string | undefined {
    return this.stopping ? 'The worker is shutting down.' : this.readiness.whyNotReady;
  }

  /** Running jobs may finish until `graceOver`. Then they are stopped, and go back to their queues. */
  async stop(graceOver: AbortSignal): Promise<void> {
    this.stopping = true;
    this.advertising.hurry();
    if (graceOver.aborted) this.abandon.abort();
    graceOver.addEventListener('abort', () => this.abandon.abort());
    await Promise.all([this.dispatcher.drain(), this.checking.stop(), this.reaping.stop()]);
    // Last, or another worker's reaper could take the containers of the jobs that are finishing.
    await this.advertising.stop();
    await this.roster.withdraw(this.options.id).catch(() => {});
  }

  private onChange(): void {
    this.advertising.hurry();
    this.dispatcher.reconsider();
  }

  private advertise(): Promise<void> {
    const { launcher, stock } = this.readiness;
    return this.roster.advertise({
      v: 1,
      id: this.options.id,
      whyNotReady: this.whyNotReady ?? null,
      cpus: launcher?.profile.cpus ?? null,
      offers: [...stock.offers.values()],
      faults: stock.faults,
    });
  }
}
