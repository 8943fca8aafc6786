// What a sandbox's caller should hear of, though no command caused it. Each is told once, as a hint of the next command
// or run of code that ends.

/** A sandbox that nobody calls keeps no more than this many. */
const MAX_NOTICES = 8;

interface Notice {
  /** The notice may explain a failure, and is noise beside a success. */
  waitsForFailure?: boolean;
  onTold?(): void;
}

export class SandboxNotices {
  private readonly pending = new Map<string, Notice>();

  add(text: string, notice: Notice = {}): void {
    if (this.pending.size < MAX_NOTICES) this.pending.set(text, notice);
  }

  take(hasFailed: boolean): string[] {
    const due = [...this.pending].filter(([, { waitsForFailure }]) => hasFailed || !waitsForFailure);
    for (const [text, { onTold }] of due) {
      this.pending.delete(text);
      onTold?.();
    }
    return due.map(([text]) => text);
  }
}
