// The engine uses cgroups through these interfaces, which v1.ts and v2.ts implement.
import type { ContainerSize, ContainerStats } from '../../engine.js';

export const CGROUP_DIR = '/sys/fs/cgroup';
export const CPU_PERIOD_US = 100_000;
/** Besides a program's own tasks, a cgroup holds the guest. */
export const OVERHEAD_TASKS = 1;

/** A container mounts a file system of this type at this path, which shows it its own cgroup. */
export interface CgroupMount {
  path: string;
  type: 'cgroup' | 'cgroup2';
  options: string;
}

export type ControlWrite = readonly [path: string, value: string | number];

export interface Cgroup {
  /** The cgroup consists of these folders: one under v2, and one for each controller's tree under v1. */
  readonly folders: readonly string[];
  /** A process with one thread joins the cgroup by writing 0 to each of these files. */
  readonly joinFiles: readonly string[];
  /** This file has the count of OOM kills. */
  readonly oomFile: string;
  /** These writes let a frozen process die, if it can't otherwise. */
  readonly thawWrites: readonly ControlWrite[];
  /** Returns the writes that set these limits, in their order. With `isNew`, the cgroup has no limits yet. */
  limitWrites(size: Omit<ContainerSize, 'diskMb'>, isNew: boolean): ControlWrite[];
  readOomKills(): number;
  readUsage(): ContainerStats;
  /** Asks for the change and returns at once. `isFrozen()` says when all the processes have stopped. */
  freeze(isFrozen: boolean): void;
  isFrozen(): boolean;
  /** Kills all of the cgroup's processes in one step. Returns false if this kernel can't. */
  killAtOnce(): boolean;
  listProcesses(): number[];
}

/** A worker makes its containers' cgroups below its own, so that its limits hold for them all together. */
export interface CgroupTree {
  /** The containers' cgroups are made in these folders. */
  readonly parents: readonly string[];
  readonly mounts: readonly CgroupMount[];
  /** The cgroups above allow this much. A value is Infinity where they set no limit. */
  readonly ceiling: { cpus: number; memoryMb: number };
  /** Returns a handle to the cgroup of this name, which need not exist yet. */
  cgroupNamed(name: string): Cgroup;
}
