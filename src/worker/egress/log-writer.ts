// Writes the proxy's decisions to the egress log in Redis in batches, and keeps them in memory while Redis is down.
import type { EgressEntry } from '../../core/contract/egress-log.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { EgressLog, EgressRetention } from '../../core/store/egress-log.js';
import type { Log } from '../../core/telemetry/log.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { UsageMeter } from '../usage-meter.js';

const FLUSH_INTERVAL_MS = 500;
const MAX_ENTRIES_PER_APPEND = 500;
/** Beyond this many pending entries for one API key, the oldest are dropped, as they would be in Redis. */
const MAX_PENDING_ENTRIES = 10_000;
/**
 * One container gets entries for this many distinct denials between two flushes. Further ones are only counted, in an
 * entry with no host, so that a flood of denials does not push everything else out of the log.
 */
const MAX_DISTINCT_DENIALS = 32;

export interface EgressLogWriterOptions {
  store: Pick<EgressLog, 'append'>;
  retention(): EgressRetention;
  meter: Pick<UsageMeter, 'add'>;
  metrics: Metrics;
  log: Log;
}

function denialKeyOf({ host, port, reason }: EgressEntry): string {
  return [host, port, reason].join();
}

export class EgressLogWriter {
  private readonly pendingByOwner = new Map<string, { caller: Caller; entries: EgressEntry[] }>();
  /** This indexes the pending denials by container and then by `denialKeyOf`, so that a repeat can find its entry. */
  private readonly pendingDenials = new Map<string, Map<string, EgressEntry>>();
  private flushTimer: NodeJS.Timeout | undefined;
  private lastFlush: Promise<void> = Promise.resolve();

  constructor(private readonly options: EgressLogWriterOptions) {}

  add(caller: Caller, entry: EgressEntry): void {
    const { egressConnections, egressBytes } = this.options.metrics;
    egressConnections.inc({ decision: entry.decision, reason: entry.reason });
    egressBytes.inc({ direction: 'sent' }, entry.sentBytes);
    egressBytes.inc({ direction: 'received' }, entry.receivedBytes);
    this.options.meter.add(caller, 'egressBytes', entry.sentBytes + entry.receivedBytes);

    const isDenialWithoutTraffic = entry.decision === 'denied' && entry.sentBytes + entry.receivedBytes === 0;
    const newEntry = isDenialWithoutTraffic ? this.coalesceDenial(entry) : entry;
    if (newEntry) this.setPending(caller, [...this.pendingFor(caller), newEntry]);
  }

  /** Resolves when every entry added so far is stored, or Redis has failed. It never rejects. */
  flush(): Promise<void> {
    this.lastFlush = this.lastFlush.then(() => this.writePending());
    return this.lastFlush;
  }

  /** Returns the entry to log for the denial, or undefined if it was counted in an entry that is already pending. */
  private coalesceDenial(denial: EgressEntry): EgressEntry | undefined {
    const containerId = denial.executionId ?? denial.sandboxId ?? denial.buildId ?? '';
    const denials = this.pendingDenials.get(containerId) ?? new Map<string, EgressEntry>();
    this.pendingDenials.set(containerId, denials);

    const isFlood = denials.size >= MAX_DISTINCT_DENIALS && !denials.has(denialKeyOf(denial));
    const entry = isFlood ? { ...denial, host: null, port: null, rule: null, address: null } : denial;
    const earlier = denials.get(denialKeyOf(entry));
    if (earlier) {
      earlier.count++;
      return undefined;
    }
    denials.set(denialKeyOf(entry), entry);
    return entry;
  }

  private pendingFor(caller: Caller): EgressEntry[] {
    return this.pendingByOwner.get(caller.owner)?.entries ?? [];
  }

  private setPending(caller: Caller, entries: EgressEntry[]): void {
    this.pendingByOwner.set(caller.owner, { caller, entries: entries.slice(-MAX_PENDING_ENTRIES) });
    this.flushTimer ??= setTimeout(() => this.flush(), FLUSH_INTERVAL_MS).unref();
  }

  private async writePending(): Promise<void> {
    const { store, retention, log } = this.options;
    const batches = [...this.pendingByOwner.values()];
    clearTimeout(this.flushTimer);
    this.flushTimer = undefined;
    this.pendingByOwner.clear();
    this.pendingDenials.clear();

    for (const { caller, entries } of batches) {
      try {
        while (entries.length > 0) {
          await store.append(caller, entries.slice(0, MAX_ENTRIES_PER_APPEND), retention());
          entries.splice(0, MAX_ENTRIES_PER_APPEND);
        }
      } catch (err) {
        log.debug({ err }, 'the egress log waits for Redis');
        // The entries that were not stored go back in front of any that were added in the meantime.
        this.setPending(caller, [...entries, ...this.pendingFor(caller)]);
      }
    }
  }
}
