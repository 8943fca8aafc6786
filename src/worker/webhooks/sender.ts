// Delivers webhooks. Workers do this, and not apis, because they are what has a way out to other hosts. A delivery stays
// in Redis until it succeeds or is given up, so it outlives any process, and may arrive more than once.
import { policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { Deliveries, Delivery } from '../../core/store/deliveries.js';
import { logUnlessOutage } from '../../core/store/errors.js';
import type { PubSub } from '../../core/store/pub-sub.js';
import { type RepeatingTask, repeat } from '../../core/system/repeat.js';
import type { Log } from '../../core/telemetry/log.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { Dialler } from '../egress/dialler.js';
import { sendDelivery } from './send.js';

const POLL_INTERVAL_MS = 1000;
const MAX_AT_ONCE = 128;
/** With this limit, one key's slow receiver can't hold up the deliveries of other keys. */
const MAX_AT_ONCE_PER_KEY = 16;
const TRY_TIMEOUT_MS = 20_000;
const LEASE_MS = TRY_TIMEOUT_MS + 10_000;
/** These are the pauses after each failed try, which add up to about a day. */
const RETRY_AFTER_SECONDS = [1, 5, 30, 120, 600, 1800, 3600, 10_800, 21_600, 43_200];
/** Each pause is longer by up to this share, so that deliveries which failed together don't all come back together. */
const JITTER = 0.2;

export interface WebhookSenderOptions {
  deliveries: Deliveries;
  dialler: Dialler;
  pubSub: PubSub;
  config: CurrentConfig;
  metrics: Metrics;
  log: Log;
}

export class WebhookSender {
  private readonly tries = new Set<{ owner: string; abort: AbortController; ended: Promise<void> }>();
  private readonly task: RepeatingTask;
  private readonly unsubscribe: () => void;
  private readonly onError: (error: unknown) => void;
  private isStopping = false;

  constructor(private readonly options: WebhookSenderOptions) {
    this.onError = logUnlessOutage(options.log, 'the worker could not deliver webhooks');
    this.task = repeat(POLL_INTERVAL_MS, () => this.startDue(), this.onError);
    this.unsubscribe = options.pubSub.subscribe('deliveries', 'due', this.task.runNow);
  }

  /** Tries that are under way may go on until `graceOver` aborts. They are then left for another worker. */
  async stop(graceOver: AbortSignal): Promise<void> {
    this.unsubscribe();
    await this.task.stop();
    const abortAll = (): void => {
      this.isStopping = true;
      for (const { abort } of this.tries) abort.abort();
    };
    if (graceOver.aborted) abortAll();
    graceOver.addEventListener('abort', abortAll);
    await Promise.all([...this.tries].map(({ ended }) => ended));
  }

  private async startDue(): Promise<void> {
    const due = await this.options.deliveries.claim({
      room: MAX_AT_ONCE - this.tries.size,
      maxPerOwner: MAX_AT_ONCE_PER_KEY,
      sending: [...this.tries].map(({ owner }) => owner),
      leaseMs: LEASE_MS,
    });
    for (const delivery of due) {
      const abort = new AbortController();
      const timer = setTimeout(() => abort.abort(), TRY_TIMEOUT_MS);
      const ended = this.tryDelivery(delivery, abort.signal).catch(this.onError);
      const underWay = { owner: delivery.caller.owner, abort, ended };
      this.tries.add(underWay);
      void ended.then(() => {
        clearTimeout(timer);
        this.tries.delete(underWay);
        this.task.runNow();
      });
    }
  }

  private async tryDelivery(delivery: Delivery, signal: AbortSignal): Promise<void> {
    const { deliveries, dialler, config, metrics, log } = this.options;
    const { id, caller, tries } = delivery;
    const failure = await sendDelivery(delivery, policyOf(config(), caller.keyName), dialler, signal);
    if (failure && this.isStopping) return deliveries.settle(id, 0);

    const pauseSeconds = failure && !failure.isFinal ? RETRY_AFTER_SECONDS[tries - 1] : undefined;
    await deliveries.settle(id, pauseSeconds && Math.round(pauseSeconds * 1000 * (1 + Math.random() * JITTER)));
    if (!failure) return metrics.webhookTries.inc({ outcome: 'delivered' });
    const outcome = pauseSeconds ? 'retried' : 'given_up';
    metrics.webhookTries.inc({ outcome });
    log.warn(
      { subject: id, keyId: caller.owner, tries, outcome, reason: failure.reason },
      'a webhook was not delivered',
    );
  }
}
