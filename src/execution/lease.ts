import type { ContainerSize } from '../engine/engine.js';
import type { Guest } from '../guest/guest.js';

/** A container for one execution. Whoever lent it destroys it, after the result is stored. */
export interface Lease {
  guest: Guest;
  /** It was started before it was asked for. */
  warm: boolean;
  /** For when the guest is gone or silent. Throws if the engine is at fault. */
  examine(): Promise<{ oomKilled: boolean }>;
}

export type TakeContainer = (size: ContainerSize, purpose: 'build' | 'run') => Promise<Lease>;
