// The types and errors of a sandbox that apis and workers share. The schemas describe data in Redis, so they are also a
// storage format.
import { z } from 'zod';
import { auxiliaryFoldersMb, maxDiskMb } from './disk.js';
import { limitsSchema } from './limits.js';

const HOUR_MS = 60 * 60_000;
const DAY_MS = 24 * HOUR_MS;
/** A sandbox's folders get at most this share of the room that an execution's would have in the same memory. */
const MAX_FOLDER_SHARE = 0.9;

export const SANDBOX_HOME = '/home/user';
export const SANDBOX_USER = 'user';
export const SANDBOX_WORKSPACE = '/workspace';

/** Agent frameworks and models take these folders for granted, so every sandbox can write to them. */
export const SANDBOX_FOLDERS: readonly string[] = [
  SANDBOX_WORKSPACE,
  '/mnt/data',
  '/var/tmp',
  '/root',
  '/code',
  '/app',
  '/large_tool_results',
  '/conversation_history',
];

/** This is the writable folder of a sandbox with root. As a root of saved files, it holds what differs from the image. */
export const SYSTEM_ROOT = '/';

/** The id must be valid in a host name, where E2B's SDKs put it, and unguessable, because it opens public previews. */
export const SANDBOX_ID_PATTERN = /^[a-z0-9]{24}$/;

/** Logs hold only this prefix, because anyone with the full id can open the sandbox's public previews. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

export const sandboxSizeSchema = limitsSchema
  .pick({ cpus: true, diskMb: true })
  .extend({ pids: z.int().min(8).max(8192), memoryMb: z.int().min(128), homeMb: z.int().min(1) });
export type SandboxSize = z.infer<typeof sandboxSizeSchema>;

export const sandboxSettingsSchema = sandboxSizeSchema.extend({
  maxLifetimeMs: z
    .int()
    .min(1000)
    .max(7 * DAY_MS),
  maxPausedMs: z
    .int()
    .min(1000)
    .max(365 * DAY_MS),
  maxFrozenMs: z
    .int()
    .min(0)
    .max(7 * DAY_MS),
  saveIntervalMs: z.int().min(100).max(DAY_MS),
});
export type SandboxSettings = z.infer<typeof sandboxSettingsSchema>;

export const DEFAULT_SANDBOX_SETTINGS: SandboxSettings = {
  memoryMb: 2048,
  cpus: 2,
  pids: 512,
  homeMb: 1024,
  diskMb: 512,
  maxLifetimeMs: DAY_MS,
  maxPausedMs: 30 * DAY_MS,
  maxFrozenMs: HOUR_MS,
  saveIntervalMs: 3 * 60_000,
};

export const DEFAULT_SANDBOX_TIMEOUT_MS = 5 * 60_000;
/** A command reaches the guest in one frame with these variables, so they must leave room for the command's own. */
const MAX_ENV_BYTES = 512 * 1024;

/**
 * Shrinks the home folder and /tmp in proportion, until they fit in the sandbox's memory with some to spare. Files
 * count as memory, and a sandbox with full folders must still be able to run the command that empties them.
 */
export function fitFoldersToMemory(size: SandboxSize): SandboxSize {
  const availableMb = MAX_FOLDER_SHARE * (maxDiskMb(size.memoryMb) + auxiliaryFoldersMb(size.memoryMb).homeMb);
  const factor = Math.min(1, availableMb / (size.homeMb + size.diskMb));
  const scale = (sizeMb: number): number => Math.max(1, Math.floor(sizeMb * factor));
  return { ...size, homeMb: scale(size.homeMb), diskMb: scale(size.diskMb) };
}

export const volumeMountSchema = z.object({ id: z.string(), name: z.string(), path: z.string() });
export type VolumeMount = z.infer<typeof volumeMountSchema>;

/** A sandbox keeps the built image that it was created from, whatever becomes of the template. `id` is a tree's. */
export const pinnedImageSchema = z.object({ id: z.string(), hasRoot: z.boolean() });
export type PinnedImage = z.infer<typeof pinnedImageSchema>;

/** The spec is what is fixed when a sandbox is created. */
export const sandboxSpecSchema = z.object({
  template: z.string(),
  image: pinnedImageSchema.optional(),
  size: z.object(sandboxSizeSchema.shape),
  metadata: z.record(z.string(), z.string()),
  onTimeout: z.enum(['kill', 'pause']),
  /** Whether a call to the sandbox resumes it if it is paused. */
  autoResume: z.boolean(),
  previews: z.object({ isPublic: z.boolean(), host: z.string().nullable() }),
  /** Whether a pause at its timeout gives up its processes at once. */
  pausesWithoutMemory: z.boolean().optional(),
  /** This is the id of the snapshot that it was created from, which was of a sandbox of `template`. */
  snapshot: z.string().optional(),
  volumeMounts: z.array(volumeMountSchema).optional(),
});
export type SandboxSpec = z.infer<typeof sandboxSpecSchema>;

/** These say why a sandbox's container ended. sandbox-end.ts explains each, and says which of them end the sandbox. */
export const endReasonSchema = z.enum([
  'killed',
  'timeout',
  'paused',
  'rebooted',
  'moved',
  'out_of_memory',
  'worker_memory',
  'lost',
  'shutdown',
  'worker_lost',
  'save_failed',
  'vm_failed',
]);
export type EndReason = z.infer<typeof endReasonSchema>;

/** This describes how a sandbox got a new container, with its saved files. */
const restorationSchema = z.object({
  at: z.number(),
  filesSavedAt: z.number(),
  cause: endReasonSchema,
  /** Its memory was restored too. Without this, it has none of its earlier processes. */
  keptProcesses: z.boolean().optional(),
  /** Files were lost, and the caller has had no reply that says so. */
  isUntold: z.boolean().optional(),
});
export type Restoration = z.infer<typeof restorationSchema>;

/** Times are in milliseconds, by the clock of the sandbox's worker. */
export const lifetimeSchema = z.object({
  state: z.enum(['running', 'paused']),
  startedAt: z.number(),
  /** The time at which the sandbox's timeout passes or, if it is paused, at which it expires. */
  endAt: z.number(),
  /** The longest that the sandbox may stay paused. */
  pausedMs: z.number(),
  /** The limit on how long it may run counts from this time, once it has been resumed. */
  resumedAt: z.number().optional(),
  /** This is its latest restoration. */
  restored: restorationSchema.optional(),
  /** Its worker is about to hand it back, so calls should wait for that. */
  isMoving: z.boolean().optional(),
  /** It is paused, but its files have not been saved yet. */
  isUnsaved: z.boolean().optional(),
});
export type Lifetime = z.infer<typeof lifetimeSchema>;

export const usageSampleSchema = z.object({
  at: z.number(),
  /** This is the share of its `cpus` used since the previous sample, or null if the runtime doesn't report it. */
  cpuShare: z.number().nullable(),
  /** This includes the sandbox's files, and excludes the page cache. */
  memoryBytes: z.number(),
  cacheBytes: z.number(),
  diskBytes: z.number(),
});
export type UsageSample = z.infer<typeof usageSampleSchema>;

export const sandboxErrorCodeSchema = z.enum([
  'invalid',
  'unauthenticated',
  'denied',
  /** A file, a process or a template was not found. */
  'not_found',
  'exists',
  'conflict',
  'exhausted',
  'no_space',
  'timed_out',
  'unsupported',
  /** The sandbox itself is unknown, has ended, or is paused. */
  'gone',
  'unavailable',
  /** The sandbox has lost changes that the call took for granted. */
  'rolled_back',
]);
export type SandboxErrorCode = z.infer<typeof sandboxErrorCodeSchema>;

/** `message` may quote the caller, so it belongs in the reply and must never be logged. */
export class SandboxError extends Error {
  override name = 'SandboxError';

  constructor(
    readonly code: SandboxErrorCode,
    message: string,
    /** A caller who may try again is told to wait this long first. */
    readonly retryAfterSeconds: number = 1,
  ) {
    super(message);
  }
}

/** E2B's SDKs tell a dead sandbox from an unreachable one by the words "was not found". */
export function sandboxGone(why: string = 'It has ended, or never was.'): SandboxError {
  return new SandboxError('gone', `The sandbox was not found. ${why}`);
}

/** This is the error for a call into a paused sandbox, which E2B also reports as not found. */
export function pausedSandboxGone(): SandboxError {
  return sandboxGone('It is paused: connect to it, to resume it.');
}

/** This is the error for a change that needs the sandbox to be running. */
export function pausedSandboxConflict(): SandboxError {
  return new SandboxError('conflict', 'The sandbox is paused. Connect to it, to resume it.');
}

/** This is the error for a call that reaches a worker which is handing the sandbox back, or has just done so. */
export function sandboxMoving(): SandboxError {
  return new SandboxError('unavailable', 'The sandbox is leaving its container. Try again, and it will be restored.');
}

export function checkEnvironmentSize(env: Readonly<Record<string, string>>): void {
  if (Buffer.byteLength(Object.entries(env).join()) <= MAX_ENV_BYTES) return;
  throw new SandboxError('invalid', `envVars: they are over ${MAX_ENV_BYTES} bytes in all. Write the data to a file.`);
}

/** Returns the time at which a sandbox that is running has run for as long as it may without a pause. */
export function latestEndOf({ startedAt, resumedAt }: Lifetime, maxLifetimeMs: number): number {
  return (resumedAt ?? startedAt) + maxLifetimeMs;
}

/** Returns the lifetime with another limit on pauses. A pause that has begun counts from its beginning. */
export function withPausedMs(lifetime: Lifetime, pausedMs: number): Lifetime {
  const { state, endAt } = lifetime;
  return { ...lifetime, pausedMs, endAt: state === 'paused' ? endAt - lifetime.pausedMs + pausedMs : endAt };
}
