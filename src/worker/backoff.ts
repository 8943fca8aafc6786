const DEFAULT_MAX_MS = 30_000;

/** Returns how long to wait after a failure. The wait doubles with each failure in a row, up to `maxMs`. */
export function backoffMs(firstMs: number, earlierFailures: number, maxMs: number = DEFAULT_MAX_MS): number {
  return Math.min(maxMs, firstMs * 2 ** earlierFailures);
}
