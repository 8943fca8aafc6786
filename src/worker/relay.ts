// A running attempt's line to the store: output goes out in batches, and cancellation comes back.
import type { OutputEvent } from '../contract/events.js';
import type { Attempt, Attempts, NumberedEvent } from '../store/attempts.js';
import type { Notices } from '../store/notices.js';

/** Short enough to read as live, and long enough that a quick program's output travels with its result. */
const BATCH_MS = 25;
const HEARTBEAT_MS = 2000;
const EVENT_CHARACTERS = 64 * 1024;

export class Relay {
  /** Another worker has the execution now, or it has been ended or erased. */
  superseded = false;
  /** By its caller, and not by the worker. */
  wasCancelled = false;

  private readonly cancellation = new AbortController();
  /** Not yet confirmed. The first `sealed` have been sent at least once, and must not change. */
  private readonly pending: NumberedEvent[] = [];
  private sealed = 0;
  private sequence = 0;
  private sending = false;
  private batchTimer: NodeJS.Timeout | undefined;
  private readonly heartbeat = setInterval(() => this.send(), HEARTBEAT_MS);
  private readonly stopListening: () => void;
  private closed = false;

  constructor(
    private readonly attempts: Attempts,
    private readonly attempt: Attempt,
    notices: Notices,
  ) {
    this.stopListening = notices.listen('cancel', attempt.id, () => this.onCancel());
    if (attempt.cancelRequested) this.onCancel();
  }

  get cancel(): AbortSignal {
    return this.cancellation.signal;
  }

  readonly stopProgram = (): void => this.cancellation.abort();

  readonly emit = (event: OutputEvent): void => {
    // Looks past the other stream's event, or two streams that take turns would make an event of every write.
    const open = this.pending.slice(Math.max(this.sealed, this.pending.length - 2));
    const earlier = open.findLast(
      (each) => each.event.event === event.event || each.event.event === 'truncated',
    )?.event;
    if (!earlier || !this.join(earlier, event)) this.pending.push({ sequence: ++this.sequence, event });
    this.batchTimer ??= setTimeout(() => this.send(), BATCH_MS);
  };

  /** Returns the events that are still to be stored. */
  close(): NumberedEvent[] {
    this.closed = true;
    clearInterval(this.heartbeat);
    clearTimeout(this.batchTimer);
    this.stopListening();
    return [...this.pending];
  }

  private onCancel(): void {
    this.wasCancelled = true;
    this.cancellation.abort();
  }

  private join({ data: earlier }: OutputEvent, { data: later }: OutputEvent): boolean {
    if (
      !('text' in earlier && 'text' in later) ||
      earlier.case !== later.case ||
      earlier.text.length > EVENT_CHARACTERS
    )
      return false;
    const isBase64 = this.attempt.header.outputEncoding === 'base64';
    // Only the last group of four can be padded, so only that is encoded again.
    const cut = isBase64 ? earlier.text.length - 4 : earlier.text.length;
    const bytes = (text: string): Buffer => Buffer.from(text, 'base64');
    const rest = isBase64
      ? Buffer.concat([bytes(earlier.text.slice(cut)), bytes(later.text)]).toString('base64')
      : later.text;
    earlier.text = earlier.text.slice(0, cut) + rest;
    return true;
  }

  private async send(): Promise<void> {
    clearTimeout(this.batchTimer);
    this.batchTimer = undefined;
    if (this.sending || this.closed) return;
    this.sending = true;
    const batch = [...this.pending];
    this.sealed = batch.length;
    // In an outage the program runs on, and the next heartbeat sends the same batch again.
    const verdict = await this.attempts.progress(this.attempt, batch).catch(() => undefined);
    this.sending = false;
    if (!verdict || this.closed) return;
    this.pending.splice(0, batch.length);
    this.sealed = 0;
    this.superseded = verdict === 'superseded';
    if (verdict !== 'go') this.onCancel();
    if (this.pending.length > 0) this.batchTimer ??= setTimeout(() => this.send(), BATCH_MS);
  }
}
