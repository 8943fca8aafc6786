// Asks for a sandbox, and waits while its template is built for its first use. The server answers each request with the
// build's progress after about a minute.
import { Wakeup } from '../../core/system/wakeup.js';
import { ApiError } from '../errors.js';
import type { SandboxConnection } from '../sandboxes/sandbox-connection.js';
import type { NewSandboxRequest, SandboxClient } from '../sandboxes/sandboxes.js';
import type { AgentOptions } from './types.js';

/** This bounds a call that only tidies up. */
export const CLEAN_UP_TIMEOUT_MS = 5000;
const MAX_BUILD_WAIT_MS = 30 * 60_000;
/** This is less than the server's Retry-After. A request that obeyed that would get no progress until the build's end. */
const BUILD_POLL_INTERVAL_MS = 1000;
const SLOW_NOTICE_DELAY_MS = 5000;

function isBeingBuilt(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 503 && / is being built /.test(error.message);
}

export async function createWhenBuilt(
  sandboxes: SandboxClient,
  request: NewSandboxRequest,
  unwanted: AbortSignal,
  { onEvent }: AgentOptions,
): Promise<SandboxConnection> {
  // A sandbox that is no longer wanted is still waited for a little, because only its id lets us end it.
  const givenUp = new AbortController();
  unwanted.addEventListener('abort', () => setTimeout(() => givenUp.abort(), CLEAN_UP_TIMEOUT_MS).unref());
  const notify = async (message: string): Promise<void> => onEvent?.({ type: 'notice', message });
  const slowTimer = setTimeout(() => {
    notify('Waiting for a sandbox. The first use of a template builds it, which can take minutes.').catch(() => {});
  }, SLOW_NOTICE_DELAY_MS);
  const deadline = performance.now() + MAX_BUILD_WAIT_MS;
  const idempotencyKey = crypto.randomUUID();
  const retries = sandboxes.connection.retries(unwanted);
  const waitAfter = async (error: unknown): Promise<undefined> => {
    if (isBeingBuilt(error) && performance.now() < deadline) {
      await notify(error.message.replace(/ Try again then.*/, ''));
      await new Wakeup().sleep(BUILD_POLL_INTERVAL_MS, unwanted);
    } else {
      await retries.waitAfterFailure(error);
    }
  };
  try {
    for (;;) {
      unwanted.throwIfAborted();
      const sandbox = await sandboxes.tryToCreate(request, idempotencyKey, givenUp.signal).catch(waitAfter);
      if (sandbox) return sandbox;
    }
  } finally {
    clearTimeout(slowTimer);
  }
}
