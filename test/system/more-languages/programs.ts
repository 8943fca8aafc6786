export const GREETING = 'héllo 世界 🌍';

/** These are one language's test programs. Those that are optional have no meaning in some languages. */
export interface Programs {
  /** Prints GREETING, then each argument in square brackets, then each line of stdin in angle brackets. */
  echoes: string;
  /** The pattern is the toolchain's message. */
  malformed: [code: string, message: RegExp];
  /** Prints "before", and then fails with this message. */
  crashes: [code: string, message: RegExp];
  /** Prints "before", and never ends. */
  loops: string;
  /** Allocates without end. */
  hoards: string;
  /** Reads a number, recurses that deep, and prints it. */
  recurses?: string;
  /** `limits.stackMb` sets the stack, the runtime has a limit of its own, or the stack grows in the heap. */
  stack?: 'limited' | 'fixed' | 'heap';
  lacks?: [code: string, name: string];
  /** Each of these prints 42, and is written as models or judges write it. */
  asWritten: Record<string, string | { code: string; files: Record<string, string> }>;
}
