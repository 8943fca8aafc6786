// The default limits that several languages' templates share.
import type { Limits } from '../contract/limits.js';

/** A `command` such as `make` or `cargo test` runs a compiler under the program's limits, so these are raised. */
export const COMPILER_LIMITS: Partial<Limits> = { memoryMb: 512, stackMb: 256, pids: 128, diskMb: 128 };

/** These are for a runtime whose own memory or threads would leave a program too little of the usual limits. */
export const LARGE_RUNTIME_LIMITS: Partial<Limits> = { memoryMb: 512, pids: 128 };
