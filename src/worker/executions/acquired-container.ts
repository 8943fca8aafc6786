import type { Container, ContainerSize, Diagnosis, EngineProfile, RuntimeFeatures } from '../engines/engine.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { WaitingInterpreter } from './waiting-interpreter.js';

/** A container as an execution sees it. Whoever provided it destroys it, after the result is stored. */
export interface AcquiredContainer {
  guest: GuestClient;
  /** True if the container had already started when it was asked for. */
  warm: boolean;
  /** The execution clears this if it has no use for the interpreter and stops it. */
  waiting?: WaitingInterpreter;
  /** True once a process has begun in it. Until then, a container that turns out dead can be swapped for another. */
  hasRun?: boolean;
  /** This is the CPU time of the processes that have ended in it. */
  usedCpuMs?: number;
  /** What the runtime can measure and survive. If this is absent, the guest's reports are taken as they are. */
  runtime?: RuntimeFeatures & Pick<EngineProfile, 'vm'> & Pick<Container, 'hadOom'> & { size: ContainerSize };
  /** Asks the engine why the guest is gone or silent. Throws if the engine is too unhealthy to say. */
  diagnose(): Promise<Pick<Diagnosis, 'oomKilled' | 'engineFault' | 'vmFailure'>>;
}

export type ContainerPurpose = 'build' | 'run' | 'sandbox';

export type AcquireContainer = (size: ContainerSize, purpose: ContainerPurpose) => Promise<AcquiredContainer>;
