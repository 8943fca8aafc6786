// Adds up what each key uses on this worker, and reports it every few seconds, so that no execution waits for that.
import type { Caller } from '../core/store/api-keys.js';
import type { DailyUsage, MeasuredCounter, UsageReport } from '../core/store/daily-usage.js';

export class UsageMeter {
  private readonly amounts = new Map<string, UsageReport['amounts'][number]>();
  /** A report that got no answer is sent again as it was, so that Redis can tell whether it has counted it. */
  private unanswered: UsageReport | undefined;
  private reportCount = 0;

  constructor(
    private readonly worker: string,
    private readonly store: Pick<DailyUsage, 'report'>,
  ) {}

  add({ owner, keyName }: Caller, counter: MeasuredCounter, amount: number): void {
    if (!(amount > 0)) return;
    const id = `${owner} ${counter}`;
    this.amounts.set(id, [owner, keyName, counter, (this.amounts.get(id)?.[3] ?? 0) + amount]);
  }

  /** Calls must not overlap. */
  async report(): Promise<void> {
    if (this.unanswered) await this.store.report(this.unanswered);
    this.unanswered = undefined;
    if (this.amounts.size === 0) return;
    const amounts = [...this.amounts.values()];
    this.amounts.clear();
    for (const entry of amounts) entry[3] = Math.round(entry[3]);
    this.unanswered = { worker: this.worker, number: ++this.reportCount, amounts };
    await this.store.report(this.unanswered);
    this.unanswered = undefined;
  }
}
