import { ApiError } from '../errors.js';
import type { SandboxClient } from '../sandboxes/sandboxes.js';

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
