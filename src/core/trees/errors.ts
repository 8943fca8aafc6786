/** Storage holds other bytes than were saved, or a guest has sent what a correct one never would. */
export class DamagedTreeError extends Error {
  override name = 'DamagedTreeError';

  /** `detail` completes the sentence "The saved files are damaged:". It holds no text of a caller's. */
  constructor(detail: string) {
    super(`The saved files are damaged: ${detail}.`);
  }
}

/** A tree that a change started from was replaced and deleted meanwhile. The change can be made again. */
export class StaleTreeError extends Error {
  override name = 'StaleTreeError';

  constructor() {
    super('The saved files changed while they were being read. Try again.');
  }
}
