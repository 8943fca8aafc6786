// Writes refusals to the audit log. Anyone can cause a flood of them, so they are gathered and counted first.
import type { AuditEvent } from '../contract/admin/audit.js';
import { type RepeatingTask, repeat } from '../system/repeat.js';
import { type AuditLog, shortenDetail } from './audit-log.js';

const FLUSH_INTERVAL_MS = 2000;
/** One key gets this many distinct entries in each flush, and so do all callers with no valid key together. */
const MAX_DISTINCT_REFUSALS = 4;
const FLOOD_DETAIL = 'Further refusals in quick succession.';

type CountedEvent = AuditEvent & { count: number };

export class RefusalLog {
  /** This holds each key's pending events, by what tells them apart. */
  private pending = new Map<string | undefined, Map<string, CountedEvent>>();
  private readonly task: RepeatingTask;

  constructor(
    private readonly audit: Pick<AuditLog, 'append'>,
    private readonly onError: (error: unknown) => void,
  ) {
    this.task = repeat(FLUSH_INTERVAL_MS, () => this.flush(), onError);
  }

  add(event: AuditEvent): void {
    const { action, actor, keyName, count = 1 } = event;
    const events = this.pending.get(keyName) ?? new Map<string, CountedEvent>();
    this.pending.set(keyName, events);
    const shortened = { ...event, detail: shortenDetail(event.detail ?? '') };
    const isFlood = events.size >= MAX_DISTINCT_REFUSALS && !events.has(identityOf(shortened));
    const kept = isFlood ? { action, actor, keyName, detail: FLOOD_DETAIL } : shortened;
    const counted = events.get(identityOf(kept)) ?? { ...kept, count: 0 };
    counted.count += count;
    events.set(identityOf(kept), counted);
  }

  async stop(): Promise<void> {
    await this.task.stop();
    await this.flush().catch(this.onError);
  }

  private async flush(): Promise<void> {
    const events = [...this.pending.values()].flatMap((each) => [...each.values()]);
    this.pending = new Map();
    try {
      await this.audit.append(...events);
    } catch (error) {
      for (const event of events) this.add(event);
      throw error;
    }
  }
}

function identityOf({ action, subject, address, detail }: AuditEvent): string {
  return JSON.stringify([action, subject, address, detail]);
}
