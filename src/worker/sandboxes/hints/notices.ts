// What a sandbox's caller should hear of, though no command caused it. Each is told once, as a hint of the next command
// or run of code that ends.

/** A sandbox that nobody calls keeps no more than this many. */
const MAX_NOTICES = 8;

export class SandboxNotices {
  /** Maps each text to whether it waits for something to fail. */
  private readonly pending = new Map<string, boolean>();

  add(text: string): void {
    if (this.pending.size < MAX_NOTICES) this.pending.set(text, false);
  }

  /** This is for a notice that may explain a failure, and that is noise beside a success. */
  addForFailure(text: string): void {
    if (this.pending.size < MAX_NOTICES) this.pending.set(text, true);
  }

  take(hasFailed: boolean): string[] {
    const due = [...this.pending].flatMap(([text, needsFailure]) => (hasFailed || !needsFailure ? text : []));
    for (const text of due) this.pending.delete(text);
    return due;
  }
}
