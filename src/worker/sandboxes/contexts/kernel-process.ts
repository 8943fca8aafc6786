// What code contexts need from the process that runs a kernel. sandbox.ts provides it through the guest.
import type { Readable, Writable } from 'node:stream';
import type { ProcessHandle } from '../../guest-client/live-process.js';

export interface KernelExit {
  exitCode: number | null;
  signal: string | null;
  oomKills: number | null;
  startError: string | null;
}

export interface KernelProcess {
  /** Without this, the kernel is not kept when its sandbox's memory is saved. */
  readonly handle?: ProcessHandle;
  /** All three streams have back-pressure, and all three are destroyed when the kernel is no longer needed. */
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Signals the whole process group. It never throws, and is also called after the exit, for any children left. */
  signal(name: 'SIGINT' | 'SIGKILL'): void;
  /** Whether the sandbox is paused, or was in the last `ms`. */
  wasFrozenWithin?(ms: number): boolean;
  /** Rejects if the sandbox is gone. The streams may stay open after the exit, if a child holds them. */
  exited: Promise<KernelExit>;
}

/** `env` overrides the sandbox's variables. The process leads a new session. */
export type StartKernel = (command: {
  argv: readonly string[];
  env: Record<string, string>;
  cwd: string;
}) => Promise<KernelProcess>;
