export const MISSED = Symbol('missed the deadline');

/** Waits for `work`, but no longer than `ms`. The work itself is not stopped. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | typeof MISSED> {
  let timer: NodeJS.Timeout | undefined;
  const missed = new Promise<typeof MISSED>((resolve) => {
    timer = setTimeout(resolve, ms, MISSED);
  });
  try {
    return await Promise.race([work, missed]);
  } finally {
    clearTimeout(timer);
  }
}
