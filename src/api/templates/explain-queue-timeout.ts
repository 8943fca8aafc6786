import type { Execution } from '../../core/contract/execution.js';
import type { Fleet } from '../fleet.js';

/**
 * Tells a caller whose execution has just run out of time in its queue that its image is still being built. The stored
 * error can't say so, because it is the same for every execution.
 */
export async function explainQueueTimeout<Ended extends Pick<Execution, 'error' | 'template'>>(
  execution: Ended,
  fleet: Pick<Fleet, 'current'>,
): Promise<Ended> {
  const { error, template } = execution;
  if (error?.code !== 'queue_timeout') return execution;
  // The caller gets its result even if Redis has just gone away.
  const progress = (await fleet.current().catch(() => undefined))?.buildProgressOf(template);
  if (!progress) return execution;
  const message =
    `The template "${template}" is being built for its first use, which took longer than queueTimeoutMs. ${progress}. ` +
    'The build goes on, so send it again, with a longer queueTimeoutMs if you can wait.';
  return { ...execution, error: { ...error, message } };
}
