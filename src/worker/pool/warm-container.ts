import { MB } from '../../core/contract/disk.js';
import { WORK_DIR } from '../../core/languages/language.js';
import type { BootedContainer } from '../engines/boot.js';
import type { EngineProfile } from '../engines/engine.js';
import { kernelMemoryMb, vmOverheadMb } from '../engines/hardening.js';
import {
  adoptFork,
  type InterpreterCommand,
  startWaitingInterpreter,
  type WaitingInterpreter,
} from '../executions/waiting-interpreter.js';
import { readCgroupMemoryBytes } from '../guest-client/kernel-files.js';

/** Older containers are replaced, so that a hung one is not kept for ever and a change to the host reaches them all. */
const MAX_AGE_MS = 10 * 60_000;
/** The engine's own processes for one container take this much, and the container's cgroup doesn't count them. */
const CONTAINER_OVERHEAD_MB = 12;

/** Returns what a container with this limit costs the host, besides the memory that it uses itself. */
export function overheadMbOf(profile: EngineProfile, memoryMb: number): number {
  return CONTAINER_OVERHEAD_MB + kernelMemoryMb(profile) + vmOverheadMb(profile, memoryMb);
}

export interface Preparation {
  /** If this is set, the container gets a waiting interpreter. */
  interpreter: InterpreterCommand | undefined;
  /** The container comes with a fork, which becomes that interpreter. */
  hasFork: boolean;
  /** Whether to read how much memory the container uses, once it is ready. */
  measuresMemory: boolean;
}

/** A container in a pool, from the moment that it begins to start. */
export class WarmContainer {
  booted: BootedContainer | undefined;
  waiting: WaitingInterpreter | undefined;
  /** The memory that the container uses while it waits. This is undefined unless it has been measured. */
  usedMb: number | undefined;
  isReady = false;
  /** Resolves when the container is ready, or has been taken. Rejects if it could not be started. */
  readonly prepared: Promise<void>;

  private readonly createdAt = performance.now();
  private isTaken = false;
  private hasInterpreterEnded = false;

  constructor(
    readonly booting: Promise<BootedContainer>,
    preparation: Preparation,
  ) {
    this.prepared = this.prepare(preparation);
  }

  get isStale(): boolean {
    const isTooOld = performance.now() - this.createdAt > MAX_AGE_MS;
    return this.hasInterpreterEnded || this.booted?.guest.lost === true || isTooOld;
  }

  /** Stops any further preparation, because the container now belongs to someone else. */
  take(): void {
    this.isTaken = true;
  }

  /** The container can be taken during any await, so each step checks that again. */
  private async prepare({ interpreter, hasFork, measuresMemory }: Preparation): Promise<void> {
    this.booted = await this.booting;
    const { guest } = this.booted;
    // A fork is adopted even in a container that has been taken, and in the very turn in which its taker first sees it.
    if (interpreter && hasFork) {
      this.waiting = adoptFork(guest, interpreter);
    } else if (interpreter && !this.isTaken) {
      await guest.makeFolder(WORK_DIR);
      if (!this.isTaken) this.waiting = startWaitingInterpreter(guest, interpreter);
    }
    // If the interpreter never gets ready, the container is still good for starting a new process in.
    if (await this.waiting?.ready) {
      void this.waiting?.process.waitEnded.then(() => {
        this.hasInterpreterEnded = true;
      });
    }
    if (this.isTaken) return;
    const usedBytes = measuresMemory ? await readCgroupMemoryBytes(guest).catch(() => 0) : 0;
    this.usedMb = Math.ceil(usedBytes / MB) || undefined;
    this.isReady = true;
  }
}
