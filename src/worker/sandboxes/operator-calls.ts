// Saves or hands back all of a worker's sandboxes: for the operator, or because the worker is stopping.
import { setTimeout as sleep } from 'node:timers/promises';
import { SandboxError, shortId } from '../../core/contract/sandbox.js';
import type { OperatorReply } from '../../core/contract/worker-calls.js';
import type { HostedSandbox } from './hosted-sandbox.js';

const IDLE_POLL_INTERVAL_MS = 100;
const RETRY_INTERVAL_MS = 1000;

/** With `drain`, each sandbox also gives up its container. One that cannot be saved runs on, and is named in the reply. */
export async function saveEach(
  sandboxes: readonly HostedSandbox[],
  action: 'saveAll' | 'drain',
): Promise<OperatorReply> {
  const reply: OperatorReply = { saved: 0, failures: [] };
  const saveOne = async (hosted: HostedSandbox): Promise<void> => {
    const { lifecycle } = hosted.sandbox;
    try {
      await hosted.whenReady;
      await (action === 'drain' ? lifecycle.move().then(() => hosted.whenHandedBack) : lifecycle.save('worker'));
      reply.saved++;
    } catch (error) {
      if (hosted.ended.aborted) return;
      hosted.tellOfSaveFailure(error);
      const cause = error instanceof SandboxError ? error.message : "The worker's log has the cause.";
      reply.failures.push(`${shortId(hosted.id)}: ${cause}`);
    }
  };
  await Promise.all(sandboxes.map(saveOne));
  return reply;
}

/**
 * Hands a sandbox back as soon as it has no call under way, or when the grace period is over. A save that fails is tried
 * again until then, and once more afterwards.
 */
export async function moveBeforeStopping(hosted: HostedSandbox, graceOver: AbortSignal): Promise<void> {
  const { lifecycle } = hosted.sandbox;
  const signal = AbortSignal.any([graceOver, hosted.ended]);
  const wait = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});
  await hosted.whenReady.catch(() => {});
  // What is saved now need not be saved in the little time that is left after the grace period.
  if (hosted.grant.hasCalls && !signal.aborted) hosted.saver.autosave().catch(() => {});
  while (hosted.grant.hasCalls && !signal.aborted) await wait(IDLE_POLL_INTERVAL_MS);

  while (!hosted.ended.aborted) {
    const isLastTry = graceOver.aborted;
    await lifecycle.move().catch(async (error: unknown) => {
      if (!hosted.ended.aborted) hosted.tellOfSaveFailure(error);
      if (isLastTry) lifecycle.end('shutdown');
      else await wait(RETRY_INTERVAL_MS);
    });
  }
}
