import type { Limits } from '../contract/limits.js';

export const WORK_DIR = '/tmp/work';
/** Everything that a build leaves here is copied to the same path in the program's container. */
export const BUILD_DIR = '/tmp/.build';
/** A build that makes a native executable leaves it at this path. */
export const PROGRAM_PATH = `${BUILD_DIR}/main`;

export interface Sources {
  /** The file that holds the request's `code`. Like `paths`, it is relative and safe as an argument. */
  main: string;
  code: string;
  /** Every file in the working directory, `main` first. */
  paths: readonly string[];
}

/**
 * Describes how to start a language's normal run command before a request arrives. A shim in src/guest/drivers then
 * pauses the interpreter just before it opens the main file, so the request doesn't wait for start-up.
 */
export interface WaitingInterpreterSpec {
  /** Returns the variables to set over `baseEnv` so that the shim is loaded. The shim restores their old values. */
  env(baseEnv: Readonly<Record<string, string>>, preload: readonly string[]): Record<string, string>;
  /**
   * Matches the variables that the interpreter, or a library that it preloads, reads at start-up. A request that sets
   * one needs a fresh interpreter.
   */
  readsAtStart: RegExp;
  /**
   * Whether these files would behave the same in the waiting interpreter, and would gain from `preload`. `loaded` holds
   * the modules that the shim reported as already imported.
   */
  canRun(
    files: readonly { path: string; content: Buffer }[],
    preload: readonly string[],
    loaded: ReadonlySet<string>,
  ): boolean;
  /** This is set if the shim can also make the interpreter a fork server, whose forks are waiting interpreters. */
  forkServer?: {
    /** These variables are set over the shim's own. */
    env: Readonly<Record<string, string>>;
    /** This is the path of a program in the language that prints its process's rights, for the proof of a fork. */
    proofProgram: string;
  };
}

/** These match a language's own messages, for hints. worker/hints has the messages that many languages share. */
export interface ErrorPatterns {
  stackOverflow?: RegExp;
  /** The runtime stopped a recursion at a limit of its own, which `limits.stackMb` does not raise. */
  depthLimit?: RegExp;
  /** The runtime gave up at the limit of its heap, before the kernel had to kill anything. */
  noMemory?: RegExp;
  /** The first group that matches captures the package's name. */
  missingPackage?: RegExp;
}

export interface ProgramLimits extends Limits {
  /** A write for each line costs CPU time, so a program that is judged by that may buffer its output. */
  isJudgedByCpu?: boolean;
}

export interface Language {
  name: string;
  aliases: readonly string[];
  /** The name of the template that it uses by default. */
  template: string;
  /** A command that prints a line whose first dotted number is the version. */
  version: readonly string[];
  filename(code: string): string;
  /** Returns variables for every process in a template that has this language, including builds and `command`s. */
  env?(limits: Pick<ProgramLimits, 'memoryMb' | 'cpus' | 'isJudgedByCpu'>): Record<string, string>;
  /** Returns the build command, which runs in a container of its own under the compile limits. */
  build?(sources: Sources): string[];
  run(sources: Sources, limits: ProgramLimits): string[];
  /**
   * The runtime stops endless recursion by itself. Its default stack then need not shrink with a request's memory, which
   * would rule out a waiting interpreter.
   */
  boundsRecursion?: boolean;
  waiting?: WaitingInterpreterSpec;
  errors?: ErrorPatterns;
}
