// What can go wrong in a call to Redis, and which of it is an outage.
import { StorageUnavailableError } from '../storage/storage.js';
import { codeOf, messageOf } from '../system/errors.js';
import type { Log } from '../telemetry/log.js';

/** Redis is down, frozen or refusing. The message is fit for callers, and `cause` has the original one. */
export class RedisUnavailableError extends Error {
  override name = 'RedisUnavailableError';
  /** This is true if Redis refused the command. Otherwise Redis may have run the command, or may still run it. */
  wasAnswered: boolean = false;
}

export class RedisFullError extends Error {
  override name = 'RedisFullError';
}

/** Redis 6 wraps the error of a command in that of its script, so these patterns are not anchored. */
const REFUSALS: [pattern: RegExp, message: string][] = [
  [/\bREADONLY\b|\bMASTERDOWN\b/, 'Redis is a replica, and takes no writes.'],
  [/\bMISCONF\b/, 'Redis cannot write to its disk, which may be full, and takes no writes.'],
  [/\bNOREPLICAS\b/, 'Redis has too few replicas, and takes no writes.'],
  [/\bLOADING\b/, 'Redis is still loading its data.'],
  [/\bBUSY\b/, 'Redis is busy with a script.'],
  [/\bNOAUTH\b|\bWRONGPASS\b|\bNOPERM\b/, "Redis refuses Fumehood's password, or a command of its user."],
];
const NO_ANSWER_PATTERN =
  /Stream isn't writeable|max retries|Connection is closed|connection (close|handoff)|Command timed out/;

/** Returns a `RedisUnavailableError`, a `RedisFullError`, or a plain `Error` for a bug or damaged data. */
export function toStoreError(error: unknown): Error {
  // What follows "with args" is the command's arguments, which hold callers' code.
  const reason = messageOf(error).split(', with args')[0] ?? '';
  if (/\bOOM\b/.test(reason)) return new RedisFullError('Redis has no memory left for new work.');
  for (const [pattern, message] of REFUSALS) {
    if (!pattern.test(reason)) continue;
    const refusal = new RedisUnavailableError(message, { cause: reason });
    refusal.wasAnswered = true;
    return refusal;
  }
  const isSocketError = /^E[A-Z_]+$/.test(codeOf(error) ?? '');
  if (isSocketError || NO_ANSWER_PATTERN.test(reason)) {
    return new RedisUnavailableError('Redis does not answer.', { cause: reason });
  }
  return new Error(`A call to Redis failed: ${reason}`);
}

/** Tells whether Redis's access list forbade Fumehood's user to run the command. */
export function isForbidden(error: unknown): boolean {
  return error instanceof RedisUnavailableError && /\bNOPERM\b/.test(String(error.cause));
}

/** An outage passes with no help from the code that met it, so the call is worth repeating. */
export function isOutage(error: unknown): boolean {
  return (
    error instanceof RedisUnavailableError ||
    error instanceof RedisFullError ||
    error instanceof StorageUnavailableError
  );
}

/** A permission can be missing for one command or one folder. That needs the operator, and no health check notices it. */
export function passesByItself(error: unknown): boolean {
  const isMisconfigured = error instanceof StorageUnavailableError && error.fault === 'misconfigured';
  return isOutage(error) && !isForbidden(error) && !isMisconfigured;
}

const REPEATED_ERROR_LOG_INTERVAL_MS = 60_000;

/**
 * Returns an error handler for background work. It skips outages, which the health check reports once, and it logs an
 * error that recurs only once a minute.
 */
export function logUnlessOutage(log: Pick<Log, 'error'>, message: string): (error: unknown) => void {
  let lastReason: string | undefined;
  let loggedAt = -Infinity;
  return (error) => {
    if (passesByItself(error)) return;
    if (messageOf(error) === lastReason && performance.now() - loggedAt < REPEATED_ERROR_LOG_INTERVAL_MS) return;
    lastReason = messageOf(error);
    loggedAt = performance.now();
    const cause = error instanceof Error && error.cause ? messageOf(error.cause) : undefined;
    log.error({ err: error, cause }, message);
  };
}
