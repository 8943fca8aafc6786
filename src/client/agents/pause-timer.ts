import { ApiError } from '../errors.js';
import type { SandboxClient } from '../sandboxes/sandboxes.js';

/** While a caller is at work in a sandbox, its pause is at least this far away. */
export const MIN_ATTENDED_MS = 5 * 60_000;

/** Moves the sandbox's pause to `ms` from now, or as far as the operator allows, which the server's refusal tells. */
export async function postponePause(
  sandboxes: SandboxClient,
  id: string,
  ms: number,
  signal?: AbortSignal,
): Promise<void> {
  try {
    await sandboxes.setTimeout(id, Math.ceil(ms / 1000), signal);
  } catch (error) {
    const maxSeconds =
      error instanceof ApiError && error.status === 400 && /(\d+)(?:\.\d+)? seconds/.exec(error.message)?.[1];
    if (!maxSeconds) throw error;
    await sandboxes.setTimeout(id, Number(maxSeconds), signal);
  }
}
