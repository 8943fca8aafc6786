// The interface of an engine, which is what makes containers. The rest of the worker is written once, against this.

import type { Duplex, Readable } from 'node:stream';
import type { Allowances } from './allowances.js';

export interface ContainerSize {
  memoryMb: number;
  cpus: number;
  pids: number;
  /** This is the size of /tmp. */
  diskMb: number;
  /** This is the size of /home/user. It defaults to a small share of the memory. */
  homeMb?: number;
  /** These are a sandbox's further writable folders, which take their space from `homeMb`. */
  folders?: readonly string[];
  /** This is set if a caller may have named some of the folders, which no other container may then learn of. */
  hasCallerFolders?: boolean;
}

export interface ContainerSpec extends ContainerSize {
  /** The image is named by a digest from the image lock. */
  image: string;
}

/** A diagnosis says why a container's guest (our PID 1 inside it) has gone or has stopped answering. */
export interface Diagnosis {
  oomKilled: boolean;
  /** This says what the engine did, if it was the engine that cut the stream or ended the container. */
  engineFault?: string;
  /** This says what became of the container's VM, if that failed. The program is taken to have caused it. */
  vmFailure?: 'crashed' | 'hung';
  guestLog: string;
}

/** The host's kernel counts these figures. A runtime can make up the files inside a container, but not these. */
export interface ContainerStats {
  cpuMs: number;
  /** This is how long a CPU quota has been metering the container, or 0 if it has no quota. */
  meteredMs: number;
  /** This is the cap on the container's tasks (processes and threads) on the host. */
  maxTasks: number;
  /** False rules out an OOM. True does not prove one, because caches fill the limit too. */
  metMemoryLimit: boolean;
}

/** Saved memory can be restored only where each of these is the same. */
export type MemoryFormat = Record<'software' | 'processor' | 'image' | 'size', string>;

/** The host sees this of the process that runs a VM. */
export interface HypervisorFacts {
  /** These two are its files in /proc. */
  status: string;
  mountinfo: string;
  /** It has these namespaces in common with the worker. */
  sharedNamespaces: string[];
  /** It is in a cgroup of its own, which has the limits that were asked for. */
  isCapped: boolean;
  /** These are the types of the devices that it gives the VM. */
  devices: string[];
  writableDisks: number;
}

/** These are the things that only a container in a VM can do. */
export interface ContainerVm {
  readonly memoryFormat: MemoryFormat;
  /**
   * Stops the VM while `write` reads all of its state. The guest must be quiesced, and the container not frozen. The
   * stream is bounded, and fails unless the state is whole.
   */
  saveMemory<T>(write: (state: Readable) => Promise<T>): Promise<T>;
  inspect(): Promise<HypervisorFacts>;
}

export interface SavedMemory {
  format: MemoryFormat;
  state: AsyncIterable<Buffer>;
}

export interface Container {
  readonly id: string;
  /** This stream is the guest's stdin and stdout. */
  readonly stream: Duplex;
  readonly vm?: ContainerVm;
  /** Finds out why the guest has gone or is silent. Throws if the engine is not well enough to say. */
  diagnose(): Promise<Diagnosis>;
  readStats(): Promise<ContainerStats>;
  /**
   * Returns whether the host has killed anything in the container for memory, for runtimes whose guest can't tell.
   * The engine can hear of a kill late. With `isLikely` it waits to make sure, which can take a second.
   */
  hadOom(isLikely: boolean): Promise<boolean>;
  /**
   * Changes the limits, and leaves the mounts as they are. Call it only if the launcher's profile has `canResize`, and
   * never with less than the container is using.
   */
  resize(size: Omit<ContainerSize, 'diskMb'>): Promise<void>;
  /** Stops or resumes all of the container's processes, including the guest. */
  freeze(isFrozen: boolean): Promise<void>;
  destroy(): Promise<void>;
}

/**
 * Code and tests branch on these features, and never on a runtime's name. The proof of isolation settles them by what
 * it observes. On the host's kernel it demands `survivesOom`, `appliesSeccomp`, `shieldsGuest` and `boundsInodes`.
 */
export interface RuntimeFeatures {
  /** Each container has a kernel of its own: a VM's, or one that takes some of its memory (`OWN_KERNEL` in hardening.ts). */
  ownKernel: boolean;
  canResize: boolean;
  /** An OOM kills one process, and is counted. Without this feature, it kills the whole container. */
  survivesOom: boolean;
  /** The engine's seccomp profile applies to programs. The guest's filter applies in any case. */
  appliesSeccomp: boolean;
  /** A program cannot kill the guest or write to its stream. If it can, that harms only its own execution. */
  shieldsGuest: boolean;
  /** Each writable folder has a cap on inodes. Without this feature, only the memory limit bounds them. */
  boundsInodes: boolean;
  /** The kernel's count of refused forks can be read. Without this feature, hints rely on what a program prints. */
  keepsCounters: boolean;
  /** CPU time is measured exactly. Without this feature it is only sampled, and results give no figure. */
  measuresCpu: boolean;
}

export interface EngineProfile extends RuntimeFeatures {
  engine: string;
  runtime: string;
  cpus: number;
  memoryMb: number;
  /** This is set if each container is in a VM of its own, whose kernel has the container's cgroup. */
  vm?: { accelerator: 'kvm' | 'tcg' };
  /** This is the release of the host's kernel, as uname gives it. */
  kernel: string;
  /**
   * This says how one container is kept from using up the host kernel's allowances for the others: see allowances.ts.
   * It is undefined on a host that permits neither way, and for a container with a kernel of its own, which needs none.
   */
  allowances?: Allowances;
  /**
   * `confine` makes a sandbox's further folders out of the home folder's tmpfs, so any of them can use all of its
   * space. Where the host forbids that, each is a tmpfs of its own, with a fixed part of the space.
   */
  sharesFolders: boolean;
  /** `confine` enters this AppArmor profile in place of the engine, on a host where it forbids a user namespace. */
  deferredAppArmor?: string;
  /** Programs are uid 0 of the container's user namespace, and its system is writable. See "Root" in hardening.ts. */
  hasRoot?: boolean;
  /** Containers that share a user have these limits between them. If this is undefined, they have the worker's own. */
  sharedLimits?: { pendingSignals: number; messageQueueBytes: number };
}

/** A launcher is one way to make containers. An engine may offer several, and the proof of isolation picks one. */
export interface Launcher {
  /** This is set if the host refused a better launcher, which would have kept containers' allowances apart. */
  whyNoAllowances?: string;
  readonly profile: EngineProfile;
  /** This makes the same containers with root, and needs a proof of its own. It is undefined if this launcher can't. */
  readonly withRoot?: Launcher;
  start(spec: ContainerSpec): Promise<Container>;
  /** Starts a container as it was when its memory was saved. Throws `MemoryFormatError` if that was of another kind. */
  restore?(spec: ContainerSpec, memory: SavedMemory): Promise<Container>;
  /** The server itself has the limits of `spec` too. This is undefined if no process can join this launcher's containers. */
  startForkServer?(spec: ContainerSpec, command: ForkServerCommand): Promise<ForkServer>;
}

export interface ForkServerCommand {
  argv: readonly string[];
  /** These variables are added to the image's environment, and override it. */
  env: Readonly<Record<string, string>>;
  cwd: string;
  stackMb?: number;
}

/** A fork server is an interpreter that has started, and that copies itself into new containers: see src/guest/native/fork.h. */
export interface ForkServer {
  /** Starts a container whose guest has a fork to adopt, unless the server has failed. */
  start(): Promise<Container>;
  /** Resolves with the cause when the server has ended. */
  readonly ended: Promise<string>;
  /** Ends the server. Its containers go on. */
  close(): Promise<void>;
}

export interface Engine {
  /** Returns what the host offers, none of it proved yet. Throws if the host plainly can't enforce a limit. */
  describe(runtime?: string): Promise<EngineProfile>;
  /**
   * Checks the host, installs the guest, and returns launchers, best first and none of them proved yet.
   * With no `runtime`, they use the engine's default.
   */
  prepare(guestImage: string, runtime?: string): Promise<Launcher[]>;
  ping(): Promise<void>;
  /** Returns false if the image is absent. Throws `ImageRejectedError` if it can't be run safely. */
  canRun(image: string): Promise<boolean>;
  /** Lists this deployment's containers on the host, in any state, that this process isn't using. */
  listUnheldContainers(): Promise<{ id: string; worker: string }[]>;
  remove(id: string): Promise<void>;
  /** Removes whatever else the engine made for this process alone. Call it after destroying the containers. */
  close(): Promise<void>;
}

export class EngineError extends Error {
  override name = 'EngineError';
}

export class ImageRejectedError extends EngineError {
  override name = 'ImageRejectedError';
}

export class MemoryFormatError extends EngineError {
  constructor(readonly difference: keyof MemoryFormat) {
    super(`The memory was saved with another ${difference}.`);
  }
}

/** The host lacks something that only its operator can give. */
export class UnsupportedHostError extends EngineError {
  override name = 'UnsupportedHostError';

  constructor(
    readonly reason: string,
    readonly remedy: string,
  ) {
    super(`${reason} ${remedy}`);
  }
}

/** A call missed its deadline. The engine may just be busy, so this does not show that the request was at fault. */
export class EngineTimeoutError extends EngineError {}

/** Engines take an image only by its digest, because a tag can be moved. */
export function assertDigest(image: string): void {
  if (!/^sha256:[0-9a-f]{64}$/.test(image)) throw new EngineError(`${image} is not a digest.`);
}
