import type { ErrorEvent, RunEvent, TextEvent } from '../../../core/contract/run-event.js';
import { CONTEXT_TIMEOUTS_MS } from './limits.js';
import type { KernelRecord } from './records.js';

export interface RunReader {
  /** Resolves when the event has been taken, or never will be. */
  put(event: RunEvent): Promise<void>;
  /** This aborts when the caller has stopped reading. */
  abandoned: AbortSignal;
}

/** This says how far a run has come. */
export interface RunProgress {
  openStreams: TextEvent['type'][];
  hasBegun: boolean;
}

interface KernelControls {
  interrupt(): void;
  kill(): void;
  wasFrozenWithin(ms: number): boolean;
}

/** One run in a kernel. It passes the output on, and stops the code if its reader leaves. */
export class KernelRun {
  readonly ended: Promise<void>;
  private markEnded: () => void = () => {};
  private readonly openStreams: Set<TextEvent['type']>;
  private hasBegun: boolean;
  /** The error is held back until the run ends, so that it follows the output of both streams. */
  private error: ErrorEvent | undefined;
  private killTimer: NodeJS.Timeout | undefined;
  private interruptTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly reader: RunReader,
    private readonly controls: KernelControls,
    { openStreams, hasBegun }: RunProgress = { openStreams: ['stdout', 'stderr'], hasBegun: false },
  ) {
    this.openStreams = new Set(openStreams);
    this.hasBegun = hasBegun;
    this.ended = new Promise((resolve) => {
      this.markEnded = resolve;
    });
    reader.abandoned.addEventListener('abort', this.stopIfAbandoned);
    this.stopIfAbandoned();
  }

  get progress(): RunProgress {
    return { openStreams: [...this.openStreams], hasBegun: this.hasBegun };
  }

  get isOver(): boolean {
    return this.openStreams.size === 0;
  }

  get isAbandoned(): boolean {
    return this.reader.abandoned.aborted;
  }

  listensTo(stream: TextEvent['type']): boolean {
    return this.openStreams.has(stream);
  }

  async handle(stream: TextEvent['type'], item: KernelRecord | TextEvent): Promise<void> {
    if ('text' in item || item.type === 'result') {
      await this.reader.put(item);
    } else if (item.type === 'error') {
      this.error = item;
    } else if (item.type === 'begin') {
      this.hasBegun = true;
      this.stopIfAbandoned();
    } else if (item.type === 'end') {
      // Each stream has an `end` of its own, and the run is over at the second.
      if (this.openStreams.size === 1) this.finish(this.error);
      this.openStreams.delete(stream);
    }
  }

  finish(error: ErrorEvent | undefined): void {
    if (this.isOver) return;
    this.openStreams.clear();
    this.error = undefined;
    clearTimeout(this.killTimer);
    clearInterval(this.interruptTimer);
    this.reader.abandoned.removeEventListener('abort', this.stopIfAbandoned);
    if (error) void this.reader.put(error);
    this.markEnded();
  }

  private readonly stopIfAbandoned = (): void => {
    if (!this.isAbandoned) return;
    const { kill, interrupt, wasFrozenWithin } = this.controls;
    // A pause abandons every run, and a frozen kernel has had no chance to obey the interrupt, so it gets more time.
    this.killTimer ??= setTimeout(() => {
      if (wasFrozenWithin(CONTEXT_TIMEOUTS_MS.interrupt)) this.killTimer?.refresh();
      else kill();
    }, CONTEXT_TIMEOUTS_MS.interrupt);
    // A kernel ignores an interrupt that comes before it has begun the run.
    if (!this.hasBegun || this.interruptTimer) return;
    this.interruptTimer = setInterval(() => {
      if (!wasFrozenWithin(CONTEXT_TIMEOUTS_MS.interruptAgain)) interrupt();
    }, CONTEXT_TIMEOUTS_MS.interruptAgain);
    interrupt();
  };
}
