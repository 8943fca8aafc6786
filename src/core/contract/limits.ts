// The limits of one execution: their schema, their defaults and maximums, and how a request's values are resolved.
import { z } from 'zod';
import { MB, maxDiskMb } from './disk.js';
import { Problem } from './problems.js';

const DAY_MS = 24 * 60 * 60_000;
/** With this much wall time for its CPU time, a program that gets a third of its share of the cores still finishes. */
const WALL_TIME_PER_CPU_TIME = 3;

/** This schema has no maximums, because the operator sets those. `resolveLimits` checks them. */
export const limitsSchema = z.strictObject({
  timeoutMs: z
    .int()
    .min(1)
    .describe('Wall time of the program, for each case. Queueing, start-up and compiling do not count.'),
  totalTimeoutMs: z.int().min(1).describe('Wall time of all the cases together. Those left over are skipped.'),
  cpuMs: z
    .int()
    .min(1)
    .optional()
    .describe('CPU time of the program and all that it starts, for each case. By default there is no such limit.'),
  memoryMb: z.int().min(16).describe('MiB for the program, its children and its files in /tmp. No swap.'),
  stackMb: z.int().min(1).describe('MiB for the stack. What is used of it counts as memory.'),
  cpus: z.number().min(0.1).describe('Cores, or a fraction of one.'),
  pids: z.int().min(8).describe('Processes and threads at once.'),
  diskMb: z.int().min(1).describe('MiB in /tmp, which holds the working directory. It must fit in memoryMb.'),
  artifactBytes: z.int().min(0).describe('All the artifacts together.'),
  outputBytes: z
    .int()
    .min(1)
    .describe('For each stream. Beyond it the head and the tail are kept, and the program runs on.'),
});

export type Limits = z.infer<typeof limitsSchema>;
export type PartialLimits = { [Name in keyof Limits]?: Limits[Name] | null };

export const LIMIT_NAMES = Object.keys(limitsSchema.shape) as (keyof Limits)[];

export const partialLimitsSchema: z.ZodType<PartialLimits> = z.strictObject(
  Object.fromEntries(LIMIT_NAMES.map((name) => [name, limitsSchema.shape[name].nullish()])),
);

export const DEFAULT_LIMITS: Limits = {
  timeoutMs: 10_000,
  totalTimeoutMs: 120_000,
  memoryMb: 256,
  stackMb: 128,
  cpus: 1,
  pids: 64,
  diskMb: 64,
  artifactBytes: 10 * MB,
  outputBytes: 65_536,
};

/** These are the default maximums. `maxLimitsOnHost` bounds `cpus` by the host, and `diskMb` by the memory. */
export const MAX_LIMITS: Limits = {
  timeoutMs: 600_000,
  totalTimeoutMs: 600_000,
  memoryMb: 4096,
  stackMb: 1024,
  cpus: Infinity,
  pids: 1024,
  diskMb: Infinity,
  artifactBytes: 32 * MB,
  outputBytes: 4 * MB,
};

/**
 * An operator can't raise the maximums beyond these, because timers would overflow, a result would outgrow one string,
 * or the JVM would refuse its stack.
 */
export const HARD_MAX_LIMITS: Partial<Limits> = {
  timeoutMs: DAY_MS,
  totalTimeoutMs: DAY_MS,
  cpuMs: DAY_MS,
  stackMb: 1024,
  pids: 65_536,
  artifactBytes: 128 * MB,
  outputBytes: 16 * MB,
};

export function mergeLimits<T extends Partial<Limits>>(base: T, overrides: PartialLimits | null | undefined): T {
  return { ...base, ...Object.fromEntries(Object.entries(overrides ?? {}).filter(([, value]) => value != null)) };
}

/** The most CPUs and memory that a worker can give to one execution. */
export type HostSize = Pick<Limits, 'cpus' | 'memoryMb'>;

export function maxLimitsOnHost(host: HostSize, max: Limits): Limits {
  const memoryMb = Math.min(max.memoryMb, host.memoryMb);
  return {
    ...max,
    // One case can't have more time than all of them together.
    timeoutMs: Math.min(max.timeoutMs, max.totalTimeoutMs),
    cpus: Math.min(max.cpus, host.cpus),
    memoryMb,
    diskMb: Math.min(max.diskMb, maxDiskMb(memoryMb)),
  };
}

/** A limit on CPU time that is only the operator's maximum is a safeguard, and no way of judging the program. */
export function asksForCpuLimit(requested: PartialLimits | null | undefined, defaults: Limits): boolean {
  return (requested?.cpuMs ?? defaults.cpuMs) !== undefined;
}

/**
 * A default that is above its maximum is lowered to it. A requested value is never adjusted: it is granted exactly, or
 * refused with a `Problem`.
 */
export function resolveLimits(
  requested: PartialLimits | null | undefined,
  defaults: Limits,
  max: Limits,
  cases: number = 1,
): Limits {
  const limits = { ...defaults };
  for (const name of LIMIT_NAMES) {
    const value = requested?.[name];
    const maximum = max[name] ?? HARD_MAX_LIMITS[name] ?? Infinity;
    if (value != null && value > maximum) {
      throw new Problem(
        'limit_out_of_range',
        `limits.${name}: ${value} is above the maximum. Ask for ${maximum} or less.`,
      );
    }
    const granted = value ?? Math.min(defaults[name] ?? Infinity, max[name] ?? Infinity);
    if (granted !== Infinity) limits[name] = granted;
  }
  // Unless the caller set the wall times, they grow so that it is the CPU time which decides the verdict.
  const isJudgedByCpu = asksForCpuLimit(requested, defaults);
  if (isJudgedByCpu && requested?.timeoutMs == null) {
    const ampleMs = Math.ceil((WALL_TIME_PER_CPU_TIME * (limits.cpuMs ?? 0)) / Math.min(limits.cpus, 1));
    limits.timeoutMs = Math.min(Math.max(limits.timeoutMs, ampleMs), max.timeoutMs);
  }
  // The default stack leaves half of the memory free, so that endless recursion ends as a stack overflow.
  limits.stackMb = requested?.stackMb ?? Math.min(limits.stackMb, Math.floor(limits.memoryMb / 2));
  // Unless the caller set the total time, it grows to fit the time of one case, or of each if CPU time decides.
  const longEnoughMs = Math.max(limits.totalTimeoutMs, limits.timeoutMs * (isJudgedByCpu ? cases : 1));
  limits.totalTimeoutMs = requested?.totalTimeoutMs ?? Math.min(longEnoughMs, max.totalTimeoutMs);

  const diskMbThatFits = maxDiskMb(limits.memoryMb);
  if (limits.diskMb > diskMbThatFits && requested?.diskMb != null) {
    throw new Problem(
      'limit_out_of_range',
      `limits.diskMb: files count as memory, and ${limits.memoryMb} MiB of memory has room for ${diskMbThatFits} at most. ` +
        'Lower diskMb, or raise limits.memoryMb.',
    );
  }
  return { ...limits, diskMb: Math.min(limits.diskMb, diskMbThatFits) };
}
