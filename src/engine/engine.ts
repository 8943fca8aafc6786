// The line between what makes containers and all the rest, which is written once for every engine.
import type { Duplex } from 'node:stream';

export interface ContainerSize {
  memoryMb: number;
  cpus: number;
  pids: number;
  /** Of /tmp. */
  diskMb: number;
}

export interface ContainerSpec extends ContainerSize {
  /** A digest from the image lock. */
  image: string;
}

export interface Container {
  readonly id: string;
  /** The guest's stdin and stdout. */
  readonly stream: Duplex;
  /** For when the guest is gone or silent. Throws if the engine is not well enough to say. */
  examine(): Promise<{ oomKilled: boolean; guestLog: string }>;
  /** Mounts stay as they are. Only if the launcher's profile says that it can, and never below what is in use. */
  resize(size: Omit<ContainerSize, 'diskMb'>): Promise<void>;
  destroy(): Promise<void>;
}

export interface EngineProfile {
  engine: string;
  runtime: string;
  cpus: number;
  memoryMb: number;
  /** Code branches on what an engine can do, never on its name. */
  canResize: boolean;
}

/** One way to make containers. An engine may have several, and the proof of isolation picks among them. */
export interface Launcher {
  readonly profile: EngineProfile;
  start(spec: ContainerSpec): Promise<Container>;
}

export interface Engine {
  /** Checks the host and installs the guest. The fastest launcher comes first, and none is proved yet. */
  prepare(guestImage: string): Promise<Launcher[]>;
  ping(): Promise<void>;
  /** False if the image is absent. Throws `ImageRefused` if it can't be run safely. */
  canRun(image: string): Promise<boolean>;
  /** This deployment's containers on the host that this process isn't using, in any state. */
  listOthers(): Promise<{ id: string; worker: string }[]>;
  remove(id: string): Promise<void>;
}

export class EngineError extends Error {
  override name = 'EngineError';
}

export class ImageRefused extends EngineError {
  override name = 'ImageRefused';
}
