/** A sleep that can be cut short. A ring while nobody sleeps ends the next sleep at once, so none is lost. */
export class Alarm {
  private rung = false;
  private wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (!this.rung && !signal?.aborted) {
      const timer = setTimeout(this.ring, ms);
      signal?.addEventListener('abort', this.ring);
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
      clearTimeout(timer);
      signal?.removeEventListener('abort', this.ring);
    }
    this.rung = false;
    this.wake = undefined;
  }
}
